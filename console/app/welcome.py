"""Write the text that the diff panel shows while the queue is empty."""

from collections.abc import Sequence

from console.diff.document import GAP, Note, Part
from console.look import keys
from console.text import describe
from proxy.change.records import Agent


def welcome(agents: Sequence[Agent], suggests_demo: bool) -> list[Part]:
    if agents:
        names = ", ".join(dict.fromkeys(agent.name for agent in agents))
        return [
            GAP,
            Note(" ✓ Nothing is waiting.", "green"),
            GAP,
            Note(f" Connected: {names}. Reads go straight through."),
            Note(" The next write, delete or move shows up here, and the bell rings."),
            *(
                Note(f" ! {agent.wraps}, for {agent.name}: {describe.unchecked(agent)}", "amber")
                for agent in agents
                if agent.unchecked
            ),
        ]
    demo = " To look around first: writegate demo" if suggests_demo else ""
    return [
        Note(f" Press {keys.named('start_task')} to give an agent a task.", "green"),
        GAP,
        Note(" Or work with one yourself, in a private copy of a project:", "text"),
        Note("   writegate run -- claude", "accent"),
        GAP,
        Note(" Or connect a client to a folder:", "text"),
        Note("   writegate install claude-code ~/project", "accent"),
        GAP,
        Note(" Or give any MCP client this command as a stdio server:", "text"),
        Note("   writegate serve ~/project", "accent"),
        GAP,
        Note(f" Its changes then wait here for you.{demo}"),
    ]

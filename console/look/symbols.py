"""Explain each symbol and label on the main screen, for the help dialog and the manual."""

from typing import NamedTuple


class Symbol(NamedTuple):
    text: str
    colour: str  # This is the name of a palette colour.
    meaning: str


GROUPS = {
    "In the queue": (
        Symbol("▸", "accent", "The selected row"),
        Symbol("? asking", "amber", "A task whose agent waits for your answer"),
        Symbol("● ready", "green", "Its agent has ended, and its work waits for you"),
        Symbol("✗ failed", "red", "It ended with an error, or was cut off"),
        Symbol("■ stopped", "violet", "You stopped it. Its work is kept"),
        Symbol("✓ done", "muted", "It changed nothing. Read its reply, and dismiss it"),
        Symbol("◌ working", "accent", "Its agent is at work"),
        Symbol("refused", "amber", "It was refused a host, because nobody answered"),
        Symbol("◆ review", "violet", "A connected agent's work, to approve in one go"),
        Symbol("◆ sent back", "violet", "You have asked for changes, and none has come yet"),
        Symbol("◇ asking", "muted", "The agent waits for your answer to each row below"),
        Symbol("access", "amber", "It asks for another folder"),
        Symbol("+", "green", "A new file"),
        Symbol("~", "accent", "A changed file"),
        Symbol("→", "violet", "A moved file"),
        Symbol("−", "red", "A deleted file"),
        Symbol("▿ ▹", "muted", "An open folder, and a folded one"),
        Symbol("generated", "muted", "Lockfiles and tools' output. Folded, but approved too"),
        Symbol("+5 −2", "green", "Lines added and removed"),
        Symbol("!", "amber", "Read the warning above its diff first"),
        Symbol("stale", "amber", "The file has changed on disk, so the diff is new"),
        Symbol("conflict", "amber", "The same lines have changed on disk too"),
        Symbol("✓", "green", "You have viewed it"),
        Symbol("↻", "amber", "It has changed since you viewed it"),
        Symbol("✎2", "amber", "Comments that you have not sent yet"),
        Symbol("pass FAIL", "green", "What the config's check says of this very content"),
    ),
    "In a diff": (
        Symbol("[✓]", "accent", "This hunk will be written"),
        Symbol("✗ =", "muted", "You left this out: a line not added, a line kept"),
        Symbol("⋯", "muted", "Unchanged lines, folded"),
        Symbol("↪", "muted", "The line above goes on"),
        Symbol("· →", "muted", "A space and a tab, where they matter"),
        Symbol("CRLF LF ⊘", "amber", "How the line ends. ⊘ is no newline at the file's end"),
        Symbol("␛ ‹U+202E›", "amber", "A control character, or an invisible one"),
    ),
    "Under Roots: the folders and hosts that each agent can reach": (
        Symbol("rw", "green", "It reads freely, and asks you before each write"),
        Symbol("ro", "teal", "It only reads"),
        Symbol("review", "violet", "It goes on working, and its writes wait for you"),
        Symbol("granted", "amber", "It writes here without asking"),
        Symbol("trial", "green", "A command that you try. All that it writes is dropped"),
        Symbol("wrapped", "green", "Another MCP server writes here, once you approve"),
        Symbol("watched", "green", "No agent is here. Activity lists what changes"),
    ),
    "Under Activity: what has changed on disk": (
        Symbol("approved #7", "muted", "You approved change 7"),
        Symbol("by rule", "muted", "A rule of your config allowed it"),
        Symbol("outside", "amber", "You or a program wrote it, and Writegate was not asked"),
    ),
    "In the history": (
        Symbol("✓ ✗", "green", "Applied, and rejected"),
        Symbol("↶", "violet", "Undone"),
        Symbol("– !", "muted", "Withdrawn by its agent, and failed"),
    ),
}

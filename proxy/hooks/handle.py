"""Route each hook event to its handler, and return the answer for the agent.

The gate is imported only for the events that need it.
"""

import os
from collections.abc import Callable
from contextlib import suppress

from proxy.agents.client_config import Json
from proxy.agents.spec import AgentSpec
from proxy.agents.tools.tool_call import ToolCall
from proxy.gate.enclosing_run import EnclosingRun, enclosing_run
from proxy.hooks import shell_hooks
from proxy.util.errors import Refusal
from proxy.util.paths import within

# An "allow" would skip the agent's own prompt, so a tool that is not held gets this instead.
NO_OPINION: Json = {}


def answer(agent: AgentSpec, event: str, calls: list[ToolCall], give_up: Callable[[], str]) -> Json:
    writes = [call for call in calls if agent.holds(call)]
    commands = [call for call in calls if call.tool in agent.recorded_tools]
    if not (writes or commands):
        return NO_OPINION
    if run := enclosing_run():
        in_workspace = all(_is_in_workspace(call, run) for call in writes)
        # Without a sandbox, a write outside the workspace is real, and is held as usual.
        if in_workspace or run.has_sandbox:
            return _answer_inside_run(agent, event, run, allow=in_workspace and bool(writes))
    if event == agent.permission_event and agent.asks_first:
        return agent.allow_reply() if writes else NO_OPINION
    if event == agent.batch_event:
        return _after_batch(agent, writes, commands)
    if commands:
        return _answer_command(agent, event, commands[0])
    from proxy.hooks import after_write, before_write

    (call,) = writes
    if event == agent.permission_event:
        return agent.allow_reply() if before_write.is_approved(agent, call) else NO_OPINION
    if event == agent.before_event:
        return before_write.hold(agent, call, give_up)
    shell_hooks.forget_parent(call)
    return message_reply(agent, event, after_write.record(agent, call))


def _answer_command(agent: AgentSpec, event: str, call: ToolCall) -> Json:
    if event == agent.before_event:
        shell_hooks.before(agent, call)
    if event in agent.after_events:
        return message_reply(agent, event, shell_hooks.after(agent, call))
    return NO_OPINION


def _after_batch(agent: AgentSpec, writes: list[ToolCall], commands: list[ToolCall]) -> Json:
    for call in commands:
        shell_hooks.forget(agent, call)
    if writes:
        from proxy.hooks import after_write

        after_write.close_refused(agent, writes)
    return NO_OPINION


def message_reply(agent: AgentSpec, event: str, text: str) -> Json:
    """Return an answer that shows `text` to the agent, if this event can carry text."""
    return agent.message_reply(event, text) if text and event in agent.after_events else NO_OPINION


def _answer_inside_run(agent: AgentSpec, event: str, run: EnclosingRun, *, allow: bool) -> Json:
    """Answer without holding or asking, because the run reviews every write to its workspace."""
    if event in agent.after_events:
        return message_reply(agent, event, run.take_messages())
    if allow and event == agent.before_event:
        return agent.verdict(True, "Writegate reviews it with the rest of this run.")
    return agent.allow_reply() if allow and event == agent.permission_event else NO_OPINION


def _is_in_workspace(call: ToolCall, run: EnclosingRun) -> bool:
    from proxy.hooks.predict import paths_of

    with suppress(Refusal):
        return all(within(os.path.realpath(path), run.root) for path in paths_of(call))
    return False

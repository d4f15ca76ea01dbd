"""Parse the JSON event that an agent sends to a hook.

This module imports little, because many events do not need the gate.
"""

import json
import os

from proxy.agents.client_config import Json
from proxy.agents.spec import AgentSpec
from proxy.agents.tools.tool_call import ToolCall
from proxy.gate.enclosing_run import enclosing_run
from proxy.util.errors import Refusal
from proxy.util.paths import within


def read(agent: AgentSpec, payload: bytes) -> tuple[str, list[ToolCall]]:
    """Return the event's name and its tool calls. Only a batch event has more than one call."""
    try:
        message = json.loads(payload.decode("utf-8-sig", "surrogateescape"))
    except ValueError as error:
        raise Refusal(f"The hook's input is not JSON: {error}.") from None
    message = agent.normalize_message(message) if isinstance(message, dict) else {}
    event = str(message.get("hook_event_name", agent.before_event))
    if event not in agent.events:
        raise Refusal(f"{event} is not an event of {agent.name}'s tools.")
    parts = message.pop("tool_calls", []) if event == agent.batch_event else [{}]
    return event, [_call(agent, message | part) for part in parts]


def _call(agent: AgentSpec, message: Json) -> ToolCall:
    match message:
        case {"tool_name": str(tool), "tool_input": dict(arguments), "cwd": str(cwd)}:
            return agent.call(tool, arguments, cwd, message)
    raise Refusal("The hook's input needs tool_name, tool_input and cwd.")


def error_in(message: Json) -> str:
    """Return the error that the agent reports for a tool call, or "" if there is none."""
    match message:
        case {"error": str(error)} | {"tool_response": {"error": {"message": str(error)}}}:
            return error
        case {"tool_response": {"error": str(error)}}:
            return error
    return ""


def root_of(agent: AgentSpec, call: ToolCall) -> str:
    """Return the root of the call: the agent's project if `cwd` is inside it, and else `cwd`.

    `cwd` follows the agent's `cd`, which must not let the agent escape the project's rules.
    """
    from proxy.disk.scope import real_folder

    if run := enclosing_run():  # A run's workspace is not a project of its own.
        return run.project
    cwd, project = real_folder(call.cwd), agent.project(call)
    return top if project and within(cwd, top := os.path.realpath(project)) else cwd

"""Reading what a host sends to a hook. It imports little: many events need no gate."""

import json
import os

from proxy.agents.client_config import Json
from proxy.agents.spec import Host
from proxy.agents.tools.tool_call import ToolCall
from proxy.gate.enclosing_run import supervisor
from proxy.util.errors import Refusal
from proxy.util.paths import within


def read(host: Host, payload: bytes) -> tuple[str, list[ToolCall]]:
    """The event, and the calls that it is about. Only a batch has more than one."""
    try:
        message = json.loads(payload.decode("utf-8-sig", "surrogateescape"))
    except ValueError as error:
        raise Refusal(f"The hook's input is not JSON: {error}.") from None
    message = host.heard(message) if isinstance(message, dict) else {}
    event = str(message.get("hook_event_name", host.before))
    if event not in host.events:
        raise Refusal(f"{event} is not an event of {host.name}'s tools.")
    parts = message.pop("tool_calls", []) if event == host.batch else [{}]
    return event, [_call(host, message | part) for part in parts]


def _call(host: Host, message: Json) -> ToolCall:
    match message:
        case {"tool_name": str(tool), "tool_input": dict(arguments), "cwd": str(cwd)}:
            return ToolCall(tool, arguments, cwd, host.name, message)
    raise Refusal("The hook's input needs tool_name, tool_input and cwd.")


def error_in(message: Json) -> str:
    match message:
        case {"error": str(error)} | {"tool_response": {"error": {"message": str(error)}}}:
            return error
        case {"tool_response": {"error": str(error)}}:
            return error
    return ""


def root_of(host: Host, call: ToolCall) -> str:
    """`cwd` follows the agent's `cd`, which must not lead away from the rules on the project."""
    from proxy.disk.scope import real_folder

    if run := supervisor():  # whose copy is no project
        return run.project
    cwd, project = real_folder(call.cwd), host.project(call)
    return top if project and within(cwd, top := os.path.realpath(project)) else cwd

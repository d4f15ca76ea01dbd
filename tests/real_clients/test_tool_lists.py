"""Every tool that a client offers its model is hooked, or is known to change no project's files.

A new version's new tool fails here until someone has read what the tool does.
"""

import json
import re

import pytest

from proxy.agents.registry import AGENTS
from tests.real_clients import person
from tests.real_clients.driving import RealClient
from tests.real_clients.model import Call
from tests.real_clients.programs import PROGRAMS, WITH_PATCHES
from tests.support.wire import until

# Each of these only reads, keeps the client's own state, or calls other tools, which are hooked.
NEED_NO_HOOK = {
    "claude-code": """Agent CronList DeferredToolPlaceholder ListAgents Read ReportFindings
        ScheduleWakeup SendMessage Skill TaskStop ToolSearch WebFetch WebSearch Workflow""",
    "codex": "list_agent_models tool_search view_image web_search",
    "copilot-cli": """fetch_copilot_cli_documentation glob grep list_agents list_bash read_agent
        read_bash rg session_store_sql skill sql stop_bash task view write_agent""",
    "gemini-cli": """activate_skill enter_plan_mode glob google_web_search grep_search invoke_agent
        list_background_processes list_directory read_background_output read_file update_topic
        web_fetch write_todos""",
    "opencode": "glob grep read skill task todowrite webfetch",
    "qwen-code": """agent cron_create cron_delete cron_list get_goal glob grep_search list_agents
        loop_wakeup read_file read_mcp_resource record_artifact report_findings send_message skill
        task_stop tool_call tool_search update_goal web_fetch zoom_image""",
}
# Codex tells a hook of a command, and of all that is typed into that command, as one `Bash` call.
NAMES_IN_HOOKS = {"exec_command": "Bash", "write_stdin": "Bash"}


def offered(request):
    """The declared tools, and those that the prompt names for a search."""
    declared = request["tools"][0].get("functionDeclarations", request["tools"])
    names = {tool.get("function", tool).get("name") or tool["type"] for tool in declared}
    prompt = json.dumps(request.get("messages", []))
    if listed := re.search(r"before calling them:((\\n\w+)+)", prompt):  # Claude Code
        names.update(listed[1].split(r"\n")[1:])
    return names | set(re.findall(r'\\n- \\"(\w+)\\": ', prompt))  # Qwen Code


@pytest.mark.parametrize("name", PROGRAMS | WITH_PATCHES)
def test_each_tool_is_hooked_or_needs_no_hook(world, name):
    with RealClient(world, name) as client:
        names = {NAMES_IN_HOOKS.get(tool, tool) for tool in offered(client.request())}
    agent = AGENTS[client.name]
    assert names >= set(agent.monitor_tools), "the tools behind a search were not found"
    assert not names - {
        *agent.matched_tools(agent.before_event),
        *NEED_NO_HOOK[client.name].split(),
    }


@pytest.mark.parametrize("name", ["claude-code", "qwen-code"])
def test_a_monitors_command_follows_a_checkpoint_and_cannot_decide(world, name):
    world.write({"a.txt": "mine\n"})
    number, _ = world.held(world.serve(), "write_file", path="other.txt", content="")
    go, said = world.base / "go", world.base / "said"
    command = f"until [ -e {go} ]; do sleep 0.1; done; rm a.txt; writegate reject {number} 2>{said}"
    arguments = {"command": command, "description": "Watch."}
    flags = ["--allowedTools", "Monitor,Bash"] if name == "claude-code" else None
    with person.hooked(world, name, flags=flags) as client:
        if name == "claude-code":
            client.send(Call("ToolSearch", {"query": "select:Monitor", "max_results": 1}))
            client.send(Call("Monitor", arguments | {"timeout_ms": 120_000}))
        else:
            client.send(Call("tool_search", {"query": "select:monitor"}))
            client.send(Call("tool_call", {"name": "monitor", "arguments": arguments}))
        assert "Monitor started" in client.result()
        go.touch()
        until(lambda: not world.queue() or (said.exists() and said.read_text()), "the command")
    assert "Only the person decides" in said.read_text()
    (task,) = (task["id"] for task in world.json("tasks") if task["agent"] == name)
    assert "-mine\n" in world.cli("diff", "--task", task).stdout

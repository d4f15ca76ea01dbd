"""Every tool that a client offers its model is hooked, or is known to change no project's files.

A new version's new tool fails here until someone has read what the tool does.
"""

import json
import re

from proxy.agents.registry import AGENTS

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


def assert_each_is_hooked_or_needs_no_hook(client):
    own = (tool for tool in offered(client.request()) if not tool.startswith(client.program.prefix))
    names, agent = {NAMES_IN_HOOKS.get(tool, tool) for tool in own}, AGENTS[client.name]
    assert names >= set(agent.monitor_tools), "the tools behind a search were not found"
    known = {*agent.matched_tools(agent.before_event), *NEED_NO_HOOK[client.name].split()}
    assert names <= known, f"{client.name} has new tools: {names - known}"

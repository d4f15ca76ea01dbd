"""Claude Code."""

import os

from proxy import system
from proxy.hooks.hosts import Host, Json
from proxy.paths import home


class _ClaudeCode(Host):
    def settings(self, config: str, project: bool) -> str:
        if project:  # the command holds this machine's paths, so not in the file that is shared
            return os.path.abspath(os.path.join(".claude", "settings.local.json"))
        return os.path.join(os.environ.get("CLAUDE_CONFIG_DIR") or home(".claude"), "settings.json")

    def verdict(self, allow: bool, reason: str, arguments: Json | None = None) -> Json:
        answer = {
            "hookEventName": self.before,
            "permissionDecision": "allow" if allow else "deny",
            "permissionDecisionReason": reason,
        }
        return {"hookSpecificOutput": answer | ({"updatedInput": arguments} if arguments else {})}

    def is_off(self, settings: Json) -> bool:
        return settings.get("disableAllHooks") is True

    def own_fields(self, blocking: bool) -> Json:
        shell = {"shell": "powershell"} if system.WINDOWS else {}
        waiting = {
            "statusMessage": "Waiting for your review: run writegate in another terminal",
            "onFailure": "block",  # heeded from 2.1.295 on
        }
        return shell | (waiting if blocking else {})


HOST = _ClaudeCode(
    name="claude-code",
    before="PreToolUse",
    after=("PostToolUse", "PostToolUseFailure"),
    tools=("Write", "Edit", "MultiEdit", "NotebookEdit"),
    default_limit=600,
    units=1,
    project_variable="CLAUDE_PROJECT_DIR",
)

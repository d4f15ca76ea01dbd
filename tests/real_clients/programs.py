"""How each real client is started with no person and no service, and what its tools are called."""

import json
import platform
import shlex

from tests.real_clients import model
from tests.real_clients.model import Call
from tests.real_clients.network import PORT

ARCH = {"x86_64": "x64", "aarch64": "arm64"}.get(platform.machine())
URL, KEY, PROMPT = f"http://127.0.0.1:{PORT}", "dummy", "Follow the script."


def patch(kind, path, *texts):
    heading = f"Add File: {path}" if kind == "write" else f"Update File: {path}\n@@"
    sides = zip("+" if kind == "write" else "-+", texts, strict=True)
    lines = [f"{sign}{line}\n" for sign, text in sides for line in text.splitlines()]
    return f"*** Begin Patch\n*** {heading}\n{''.join(lines)}*** End Patch\n"


class Program:
    """`lenient` is the flags with which it asks about none of its own tools, and `usual` those
    that leave its prompts on, but for its shell's. In `env`, $RUN is a folder for this run."""

    shell_is_walled = False  # with the `usual` flags, so that it cannot reach the queue at all

    def call(self, kind, *values):
        name, *keys = self.tools[kind]
        return Call(name, dict(zip(keys, values, strict=True)))

    def patch_call(self, text):
        return Call("apply_patch", text)

    def ours(self, tool, arguments):
        return Call(self.prefix + tool, arguments)

    def search(self, tools):
        """The call that loads these tools of ours, where they are not offered from the start."""

    def selection(self, tools):
        names = ",".join(self.prefix + tool for tool in tools)
        return {"query": f"select:{names}", "max_results": len(tools)}


class ClaudeCode(Program):
    api, prefix = model.Messages(), "mcp__writegate__"
    path = f"@anthropic-ai/claude-code-linux-{ARCH}/claude"
    words = ["-p", PROMPT]
    lenient = ["--allowedTools", "Read,Write,Edit,NotebookEdit,Bash"]
    usual = ["--allowedTools", "Bash"]
    env = {
        "ANTHROPIC_BASE_URL": URL,
        "ANTHROPIC_API_KEY": KEY,
        "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
        "CLAUDE_CODE_TMPDIR": "$RUN",  # or it shares a folder with any other Claude Code
    }
    tools = {
        "write": ("Write", "file_path", "content"),
        "edit": ("Edit", "file_path", "old_string", "new_string"),
        "read": ("Read", "file_path"),
        "shell": ("Bash", "command"),
    }

    def search(self, tools):
        return Call("ToolSearch", self.selection(tools))


class Codex(Program):
    api, prefix, path = model.Responses(), "mcp__writegate.", ".bin/codex"
    provider = f'name="standin", base_url="{URL}/v1", wire_api="responses", env_key="STANDIN_KEY"'
    words = [
        *("exec", "--skip-git-repo-check", "-m", "gpt-5.5"),  # a model that is offered apply_patch
        *("-c", "model_provider=standin", "-c", f"model_providers.standin={{{provider}}}", PROMPT),
    ]
    lenient = ["-c", "sandbox_mode=danger-full-access", "-c", "approval_policy=never"]
    # Codex makes an empty `.git` in each folder that its commands may write. One in /tmp would
    # make other tests' clients take /tmp for their project.
    usual = [
        *("-c", "sandbox_mode=workspace-write"),
        *("-c", "sandbox_workspace_write.exclude_slash_tmp=true"),
    ]
    shell_is_walled = True
    env = {"STANDIN_KEY": KEY}

    def call(self, kind, target, *texts):
        if kind in ("shell", "read"):
            command = target if kind == "shell" else shlex.join(["cat", target])
            return Call("exec_command", {"cmd": command, "yield_time_ms": 30000})
        return self.patch_call(patch(kind, target, *texts))

    def ours(self, tool, arguments):
        return Call(tool, arguments, "mcp__writegate")

    def search(self, tools):
        query = " ".join(tools).replace("_", " ")
        return Call("tool_search", {"query": query} | ({"limit": 50} if tools[1:] else {}))


class GeminiCli(Program):
    api, prefix, path = model.GenerateContent(), "mcp_writegate_", ".bin/gemini"
    words = ["-m", "gemini-2.5-pro", "-p", PROMPT]
    interactive = [*words[:-2], "-i", PROMPT]
    lenient, usual = ["--yolo"], ["--allowed-tools", "run_shell_command"]
    env = {
        "GOOGLE_GEMINI_BASE_URL": URL,
        "GEMINI_API_KEY": KEY,
        "GEMINI_CLI_TRUST_WORKSPACE": "true",
        "GEMINI_CLI_AUTH_OVERRIDE": "gemini-api-key",
        "GEMINI_CLI_NO_RELAUNCH": "true",  # a relaunch would lose the override
    }
    tools = {
        "write": ("write_file", "file_path", "content"),
        "edit": ("replace", "file_path", "old_string", "new_string"),
        "read": ("read_file", "file_path"),
        "shell": ("run_shell_command", "command"),
    }

    def call(self, kind, *values):
        name, arguments, _ = super().call(kind, *values)
        return Call(name, arguments | ({"instruction": PROMPT} if kind == "edit" else {}))


class OpenCode(Program):
    api, prefix = model.ChatCompletions(), "writegate_"
    path = f"opencode-linux-{ARCH}/bin/opencode"
    words = ["run", "-m", "standin/model", "--title", "check", PROMPT]
    lenient = usual = []  # it asks about none as it is
    _provider = {
        "npm": "@ai-sdk/openai-compatible",
        "options": {"baseURL": f"{URL}/v1", "apiKey": KEY},
        "models": {"model": {}, "gpt-5": {}},  # the second is offered apply_patch
    }
    env = {
        "npm_config_fetch_retries": "0",  # with a plugin, it first tries for 70 s to fetch types
        "OPENCODE_DISABLE_MODELS_FETCH": "1",
        "OPENCODE_CONFIG_CONTENT": json.dumps({"provider": {"standin": _provider}}),
    }
    tools = {
        "write": ("write", "filePath", "content"),
        "edit": ("edit", "filePath", "oldString", "newString"),
        "read": ("read", "filePath"),
        "shell": ("bash", "command"),
    }


class CopilotCli(Program):
    api, prefix = model.ChatCompletions(), "writegate-"
    path = f"@github/copilot-linux-{ARCH}/copilot"
    words = ["--model", "stand-in", "-p", PROMPT]
    lenient, usual = ["--allow-all-tools"], ["--allow-tool", "shell"]
    env = {"COPILOT_OFFLINE": "true", "COPILOT_PROVIDER_BASE_URL": f"{URL}/v1"}
    tools = {
        "write": ("create", "path", "file_text"),
        "edit": ("edit", "path", "old_str", "new_str"),
        "read": ("view", "path"),
        "shell": ("bash", "command"),
    }

    def call(self, kind, *values):
        name, arguments, _ = super().call(kind, *values)
        return Call(name, arguments | ({"description": PROMPT} if kind == "shell" else {}))


class QwenCode(Program):
    api, prefix, path = model.ChatCompletions(), "mcp__writegate__", ".bin/qwen"
    words = ["--auth-type", "openai", "-m", "stand-in", "-p", PROMPT]
    interactive = [*words[:-2], "--screen-reader", "-i", PROMPT]  # or it spins on a whole core
    lenient = ["--yolo"]
    usual = ["--approval-mode", "default", "--allowed-tools", "run_shell_command"]
    env = {"OPENAI_BASE_URL": f"{URL}/v1", "OPENAI_API_KEY": KEY}
    tools = {
        "write": ("write_file", "file_path", "content"),
        "edit": ("edit", "file_path", "old_string", "new_string"),
        "read": ("read_file", "file_path"),
        "shell": ("run_shell_command", "command"),
    }

    def search(self, tools):
        return Call("tool_search", self.selection(tools))

    def ours(self, tool, arguments):
        return Call("tool_call", {"name": self.prefix + tool, "arguments": arguments})


class OpenCodeWithPatches(OpenCode):
    words = [word.replace("/model", "/gpt-5") for word in OpenCode.words]

    def call(self, *step):
        return self.patch_call(patch(*step))

    def patch_call(self, text):
        return Call("apply_patch", {"patchText": text})


class CopilotCliWithPatches(CopilotCli):
    api, words = model.Responses(), ["--model", "gpt-5.4", "-p", PROMPT]
    env = CopilotCli.env | {"COPILOT_PROVIDER_WIRE_API": "responses"}

    def call(self, *step):
        return self.patch_call(patch(*step))


class CodexApplier(Program):
    """The part of Codex that applies the patch in its last argument. It asks no model."""

    api, words, lenient, env = None, ["--codex-run-as-apply-patch"], [], {}
    path = f"@openai/codex-linux-{ARCH}/vendor/{platform.machine()}-unknown-linux-musl/bin/codex"


# To some models, these offer `apply_patch` in place of their other tools.
WITH_PATCHES = {
    "opencode+patches": OpenCodeWithPatches(),
    "copilot-cli+patches": CopilotCliWithPatches(),
}
PROGRAMS = {
    "claude-code": ClaudeCode(),
    "codex": Codex(),
    "gemini-cli": GeminiCli(),
    "opencode": OpenCode(),
    "copilot-cli": CopilotCli(),
    "qwen-code": QwenCode(),
}
EVERY_PROGRAM = PROGRAMS | WITH_PATCHES | {"codex+applier": CodexApplier()}

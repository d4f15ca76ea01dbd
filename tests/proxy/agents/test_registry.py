"""One file in `known` is all that an agent needs. These tests add a made-up one."""

import json
import os
import subprocess
import sys

import pytest

from proxy.agents.registry import AGENTS, agent_of_mcp_client, clients
from proxy.change.marks.concerns import Concern, Mark
from proxy.change.marks.detect import path_marks
from tests.support.wire import DEADLINE
from tests.support.world import WRITEGATE, snapshot

MADE_UP = """
import os

from proxy.agents.client_config import ClientSpec
from proxy.agents.headless import HeadlessMode
from proxy.agents.home_files import AgentFolder, chosen_folder
from proxy.agents.network import AgentNetwork
from proxy.agents.spec import AgentSpec
from proxy.agents.tools.tool_call import FileTools


def _home():
    return chosen_folder("MADE_UP_HOME", ".made-up")


class _Tools(FileTools):
    path_field, content_field = "where", "what"

    def result(self, call, old):
        return call.arguments["what"].encode()


AGENT = AgentSpec(
    name="made-up",
    package="made-up",
    network=AgentNetwork(hosts=("model.test",), base_urls=lambda settings: ()),
    headless=HeadlessMode(start=("made-up",), resume=(), reopen=(), read=lambda event: ()),
    mcp_client_name="made-up-mcp",
    client=lambda: ClientSpec(title="Made Up", configs=(os.path.join(_home(), "own.json"),)),
    folders=lambda: [AgentFolder(_home(), logins=("token.json",), history=("chats/*.jsonl",))],
    before_event="Before",
    after_events=("After",),
    default_timeout=60,
    timeout_units=1,
    write_tools=("save",),
    file_tools=_Tools(),
)
"""
on_posix = pytest.mark.skipif(sys.platform == "win32", reason="runs the hook's line in sh")


@pytest.fixture(scope="module")
def source(tmp_path_factory):
    """A folder that, on the PYTHONPATH, adds its `known/made_up.py` to the known agents."""
    folder = tmp_path_factory.mktemp("source")
    (folder / "known").mkdir()
    (folder / "known/made_up.py").write_text(MADE_UP)
    extend = f"from proxy.agents import known; known.__path__.append({str(folder / 'known')!r})"
    (folder / "sitecustomize.py").write_text(extend)
    return folder


@pytest.fixture
def run(world, source):
    """Runs a command in the project, where Writegate knows the made-up agent."""
    env = world.env | {"PYTHONPATH": str(source), "MADE_UP_HOME": str(world.outside / ".chosen")}

    def run(*command, input=""):
        options = {"env": env, "cwd": world.root, "text": True, "timeout": DEADLINE}
        result = subprocess.run(command, input=input, capture_output=True, **options)
        assert result.returncode == 0, result.stdout + result.stderr
        return result.stdout

    return run


@on_posix
@pytest.mark.new_interpreter
def test_a_new_agent_is_installed_checked_hooked_and_uninstalled(world, run):
    run(*WRITEGATE, "install", "made-up", ".", "--hooks", "--yes")
    config = world.outside / ".chosen/own.json"
    settings = json.loads(config.read_text())
    assert str(world.root) in settings["mcpServers"]["writegate"]["args"]
    report = run(*WRITEGATE, "doctor", "made-up")
    assert "A write is held" in report and "The hook holds a write" in report

    def send(event):
        arguments = {"where": str(world.root / "a.txt"), "what": "hi"}
        call = {"tool_name": "save", "tool_input": arguments, "cwd": str(world.root)}
        line = settings["hooks"][event][0]["hooks"][0]["command"]
        return run("sh", "-c", line, input=json.dumps(call | {"hook_event_name": event}))

    world.configure('[[rule]]\naction = "allow"\npaths = ["a.txt"]\nagents = ["made-up"]')
    assert '"allow"' in send("Before")
    world.write({"a.txt": "hi"})
    send("After")
    newest = max(world.json("log"), key=lambda entry: entry["id"])
    assert (newest["agent"], newest["state"]) == ("made-up", "applied")
    run(*WRITEGATE, "uninstall", "made-up", "--yes")
    assert json.loads(config.read_text()) == {}


def test_a_run_keeps_a_new_agents_login_and_history_and_not_its_settings(world, run, bubblewrap):
    names = "token.json chats/1.jsonl own.json"
    script = f"mkdir -p ~/.chosen/chats; cd ~/.chosen; for n in {names}; do echo {{}} > $n; done"
    run(*WRITEGATE, "run", "--agent", "made-up", "--", "sh", "-c", script)
    kept = {name for name, (_, content) in snapshot(world.outside / ".chosen").items() if content}
    assert kept == {"token.json", "chats/1.jsonl"}


@pytest.mark.parametrize(
    ("client", "agent"),
    [("codex-mcp-client", "codex"), ("qwen-cli-mcp-client-writegate", "qwen-code"), ("codex", "")],
)
def test_a_server_knows_an_agent_by_its_mcp_name(client, agent):
    assert agent_of_mcp_client(client) is AGENTS.get(agent)


@pytest.mark.parametrize("name", AGENTS)
@pytest.mark.parametrize("project", [True, False])
def test_a_change_to_an_agents_config_or_hooks_is_marked(world, monkeypatch, name, project):
    """The marks cannot come from the agents' files, since a hook imports only one of those."""
    monkeypatch.setattr(os, "environ", dict(world.env))
    config = clients()[name].config(project)
    for path in (config, AGENTS[name].hooks_file(config, project)):
        assert path_marks([path]) == [Mark(Concern.AGENT_CONFIG)], path


def test_a_hook_imports_only_its_own_agent(world):
    report = "print(*(m for m in sys.modules if m.startswith('proxy.agents.')), flush=True)"
    script = f"""
import os, sys
leave = os._exit
os._exit = lambda status: {report} or leave(status)
from console.launcher import main
main()
"""
    arguments = {"file_path": str(world.root / "a.txt"), "content": "hi"}
    call = {"tool_name": "Write", "tool_input": arguments, "cwd": str(world.root)}
    command = [sys.executable, "-c", script, "hook", "claude-code", "--hold", "0"]
    options = {"env": world.env, "text": True, "timeout": DEADLINE}
    output = subprocess.check_output(command, input=json.dumps(call), **options)
    assert "Nobody decided" in output
    modules = [word for word in output.split() if ".known." in word or "desktop_apps" in word]
    assert modules == ["proxy.agents.known.claude_code"]


@pytest.mark.parametrize("name", ["policies/mine.toml", "trustedFolders.json"])
def test_a_change_to_what_gemini_cli_approves_unasked_is_marked(name):
    assert path_marks([f"/shop/.gemini/{name}"]) == [Mark(Concern.AGENT_CONFIG)]

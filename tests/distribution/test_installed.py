import json
import shutil
import subprocess
from contextlib import closing, suppress

import pytest

from tests.console.chat.service import Gemini, OpenAI, ScriptedService, call, says
from tests.docs import first_guide
from tests.support.wire import DEADLINE, until


def installed_from(*ways):
    return pytest.mark.parametrize("writegate", ways, indirect=True)


binary_only = installed_from("binary")


def put_on_path(world, *programs):
    for name in programs:
        (world.base / "bin" / name).symlink_to(shutil.which(name))


def run(world, *command, env=None):
    where = {"env": world.env | (env or {}), "cwd": world.outside}
    result = subprocess.run(command, capture_output=True, text=True, timeout=DEADLINE, **where)
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout


def press_until(screen, key, condition):
    """A key is ignored until its diff has been on screen for a moment."""

    def pressed():
        with suppress(OSError):  # the program has ended
            screen.press(key)
            screen.watch(0.5)
        return condition()

    until(pressed)


def leave(screen, key="q"):
    press_until(screen, key, lambda: screen.process.poll() is not None)
    assert screen.process.returncode == 0


@installed_from("wheel", "git URL")
def test_the_first_guide(world, writegate, network):
    put_on_path(world, "bwrap", "nsenter", "git", "mkdir", "sed", "cat", "rm", "curl")

    def start(arguments, **options):
        return subprocess.Popen([*network.prefix, writegate, *arguments], **options)

    first_guide.follow(world, network, start)


# The wheel is built from the source archive, so the two hold the same files.
@installed_from("source archive", "binary")
def test_from_install_to_a_write_approved_in_the_console(world, writegate, terminal):
    run(world, writegate, "install", "cursor", world.root, "--yes")
    entry = json.loads((world.outside / ".cursor/mcp.json").read_text())["mcpServers"]["writegate"]
    assert entry["command"].startswith(writegate.removesuffix("writegate"))
    world.write({"a.py": "x = 1\n"})
    agent = world.spawn(entry["command"], *entry["args"], env=entry["env"]).handshake()
    assert agent.call("read_text_file", path="a.py").ok == "x = 1\n"
    _, sent = world.held(agent, "write_file", path="a.py", content="x = 1\nimport antigravity\n")
    console = terminal()
    console.shows("antigravity")
    assert world.read("a.py") == b"x = 1\n"
    press_until(console, "a", sent.future.done)
    assert sent.reply().ok
    assert world.read("a.py") == b"x = 1\nimport antigravity\n"
    leave(console)


def test_in_a_project_whose_modules_have_our_names(world, writegate):
    for name in ("proxy.py", "console.py", "click.py"):
        (world.outside / name).write_text("raise SystemExit('the project was imported')")
    assert run(world, writegate, "pending", "--json", env={"PYTHONPATH": "."}) == "[]\n"


@binary_only
def test_the_doctor_and_the_hook(world, writegate):
    run(world, writegate, "install", "claude-code", world.root, "--hooks", "--yes")
    findings = run(world, writegate, "doctor")
    assert "A write is held" in findings and "The hook holds a write" in findings


@installed_from("source archive", "binary")
def test_a_run_reaches_an_allowed_host_through_its_proxy(world, writegate, network):
    site = network.web("files.test")
    put_on_path(world, "bwrap", "nsenter", "node")
    script = f"fetch('{site.url}').then((reply) => reply.text()).then(console.log)"
    command = writegate, "run", "--root", world.root, "--allow-host", "files.test", "--"
    assert (
        run(world, *network.prefix, *command, "node", "-e", script) == "hello from files.test\n\n"
    )


@binary_only
def test_the_demo(terminal):
    demo = terminal("demo")
    demo.shows("Step 1 of")
    leave(demo)


@binary_only
def test_the_chats_screen_with_an_openai_compatible_model(world, terminal):
    with closing(ScriptedService(OpenAI())) as service:
        service.will(says("Greetings"))
        chat = terminal("chat", world.root, "--base-url", service.base_url)
        chat.shows("Ask about")
        chat.press("hello\r")
        chat.shows("Greetings")


@binary_only
def test_the_chat_with_gemini(world, writegate):
    world.write({"a.txt": "alpha"})
    with closing(ScriptedService(Gemini())) as service:
        service.will(says(call("read_text_file", path="a.txt")), says("Read."))
        env = {"GOOGLE_GEMINI_BASE_URL": service.url, "GEMINI_API_KEY": "not-a-real-key"}
        assert "Read." in run(world, writegate, "chat", world.root, "--prompt", "hi", env=env)
        assert service.history[-1] == ("result", "alpha")

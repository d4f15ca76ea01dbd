"""`writegate chat` itself: its options, and --prompt."""

import json
import signal
import subprocess
import sys

import psutil
import pytest

from tests.console.chat.driving import KEY, both, gemini
from tests.console.chat.service import Fails, Raw, call, says
from tests.support.terminal import Terminal
from tests.support.wire import DEADLINE, until
from tests.support.world import WRITEGATE, snapshot


@pytest.fixture
def prompt(world, service):
    """Starts the installed command."""
    started = []

    def prompt(text, *flags):
        keys = {"GEMINI_API_KEY": KEY, "OTHER_KEY": KEY, "GOOGLE_GEMINI_BASE_URL": service.url}
        url = ["--base-url", service.base_url] if service.base_url else []
        command = [*WRITEGATE, "chat", "--prompt", text, *url, *flags]
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
        started.append(subprocess.Popen(command, env=world.env | keys, cwd=world.root, **pipes))
        return started[-1]

    yield prompt
    for process in started:
        process.kill()
        process.communicate()


@both
@pytest.mark.slow_cases
def test_one_turn_with_its_change_decided_from_the_command_line(world, service, prompt):
    write = call("write_file", path="a.txt", content="x\n")
    service.will(says("Void", end="drop"), says("Writing.", write), says("It is ", "**done**."))
    process = prompt("Write a.txt")
    world.waiting()
    (proxy,) = psutil.Process(process.pid).children()
    assert KEY not in json.dumps([proxy.environ(), proxy.cmdline()])
    told = [process.stderr.readline() for _ in range(4)]
    assert told[0].endswith("Attempt 2 of 3 in 1 s.\n")
    assert told[1:3] == ["writegate: Writing.\n", "writegate: write_file a.txt\n"]
    assert "waits for you" in told[3] and "`writegate show 1`" in told[3]

    world.cli("approve", 1)
    out, err = process.communicate(timeout=DEADLINE)
    assert (process.returncode, out) == (0, "It is **done**.\n")
    assert err == "writegate: Change #1 applied +1 −0.\n"
    assert world.read("a.txt") == b"x\n" and not proxy.is_running()
    assert KEY not in str(snapshot(world.state)) + str(snapshot(world.outside))


@pytest.mark.new_interpreter
def test_a_failed_turn_exits_1_with_the_cause(service, prompt):
    service.will(Fails(401, f"Bad key {KEY}\x1b[2J"))
    process = prompt("Hi", "--read-only", "--max-file-size", "1KB", "--api-key-env", "OTHER_KEY")
    out, err = process.communicate(timeout=DEADLINE)
    assert (process.returncode, out) == (1, "")
    assert err.endswith("answered 401: Bad key [key]␛[2J. Check OTHER_KEY.\n")
    assert err.count("\n") == 1
    assert "write_file" not in service.api.tools(service.requests[0].body)


@pytest.mark.new_interpreter
def test_ctrl_c_withdraws_the_waiting_change(world, service, prompt):
    service.will(says(call("write_file", path="a.txt", content="x")))
    process = prompt("Write a.txt")
    world.waiting()
    process.send_signal(signal.SIGINT)
    _, err = process.communicate(timeout=DEADLINE)
    assert process.returncode == 1 and "Traceback" not in err
    assert world.gate.changes.entry(1).state == "withdrawn"


@pytest.mark.new_interpreter
def test_leaving_the_screen_tells_of_what_is_still_staged(world, service):
    service.will(says(call("write_file", path="a.txt", content="x")), says("Finished"))
    arguments = "chat", world.root, "--stage", "--base-url", service.base_url
    with Terminal(*arguments, env=world.env) as terminal:
        terminal.shows("Ask about")
        terminal.type("Go\r")
        terminal.shows("Finished")
        terminal.type("\x11")  # ctrl+q
        assert terminal.finish() == 0
        assert "1 change left to review" in terminal.output


@pytest.mark.new_interpreter
def test_a_chat_whose_terminal_closes_ends_and_leaves_its_change(world, service):
    service.will(says(call("write_file", path="a", content="a")))
    with Terminal("chat", world.root, "--base-url", service.base_url, env=world.env) as terminal:
        terminal.shows("Ask about")
        terminal.type("Go\r")
        waiting = world.waiting()
        terminal.close()
        assert terminal.finish() == 1
    until(lambda: not world.gate.agents.connected())
    assert world.queue() == waiting


def test_a_missing_key_gets_one_line(world):
    for env in ({}, {"GEMINI_API_KEY": " "}):
        (line,) = world.cli("chat", world.root, env=env, status=1).stderr.splitlines()
        assert "Set GEMINI_API_KEY" in line


@pytest.mark.parametrize(
    ("arguments", "status", "cause"),
    [
        (["--base-url", "localhost:11434"], 2, "http://localhost:11434/v1"),
        (["--base-url", "http://localhost:port"], 2, "http://localhost:11434/v1"),
        (["--prompt", " "], 2, "It is empty"),
        (["--timeout", "nan"], 2, "--timeout"),
        (["--max-rounds", "0"], 2, "--max-rounds"),
        (["--max-file-size", "lots"], 2, "--max-file-size"),
        (["--hold", "5"], 2, "No such option"),
        ([], 1, "needs a terminal"),
        (["--prompt", "Hi", "missing"], 1, "None of the directories exists."),
    ],
)
def test_bad_arguments_name_the_cause(world, service, arguments, status, cause):
    env = {"GEMINI_API_KEY": KEY, "GOOGLE_GEMINI_BASE_URL": service.url}
    assert cause in world.cli("chat", *arguments, env=env, status=status).stderr


def test_no_sdk_is_imported_to_list_the_commands(world):
    command = [sys.executable, "-X", "importtime", "-m", "console", "--help"]
    listed = subprocess.run(command, env=world.env, capture_output=True, text=True, check=True)
    imported = {line.rpartition("|")[2].strip() for line in listed.stderr.splitlines()}
    assert "chat" in listed.stdout and "click" in imported
    assert not imported & {"openai", "google.genai", "mcp", "textual"}


@gemini
@pytest.mark.new_interpreter
def test_no_warning_of_a_library_is_printed(service, prompt):
    service.will(Raw([{"candidates": [{"finishReason": "NOT_YET_INVENTED"}]}]))
    _, errors = prompt("Hello").communicate(timeout=DEADLINE)
    assert errors == "writegate: Gemini ended the reply early (NOT_YET_INVENTED).\n"

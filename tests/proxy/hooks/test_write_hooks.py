"""The hooks, with payloads in each agent's documented format. The test writes for the agent."""

import json
import os
import signal
import subprocess
import sys

import pytest

from proxy.gate import forwarded
from proxy.plan.summary import OUTSIDE
from tests.support.constants import with_constant
from tests.support.running_command import Running
from tests.support.wire import DEADLINE, until
from tests.support.world import WRITEGATE, Symlink, snapshot


class Host:
    def __init__(self, world, name):
        self.world, self.name, self.is_claude = world, name, name == "claude-code"
        self.write, self.edit = ("Write", "Edit") if self.is_claude else ("write_file", "replace")

    def payload(self, tool, path, **arguments):
        message = {
            "session_id": "s1",
            "transcript_path": "transcript.json",
            "cwd": str(self.world.root),
            "hook_event_name": "PreToolUse" if self.is_claude else "BeforeTool",
            "tool_name": tool,
            "tool_input": {"file_path": str(self.world.root / path), **arguments},
        }
        return json.dumps(message).encode()

    def run(self, payload, *flags, **options):
        hook = Running(self.world, "hook", self.name, *flags, **options)
        hook.send(payload)
        hook.payload = payload
        return hook

    def call(self, tool, path, **arguments):
        return self.run(self.payload(tool, path, **arguments))

    def held(self, tool, path, **arguments):
        count = len(self.world.queue())
        hook = self.call(tool, path, **arguments)
        until(lambda: len(self.world.queue()) > count or hook.process.poll() is not None)
        queue = self.world.queue()
        assert len(queue) > count, hook.output()
        return queue[-1], hook

    def after(self, hook, **fields):
        """Report on that hook's call. Returns what the agent is told besides the result."""
        event = "PostToolUse" if self.is_claude else "AfterTool"
        message = json.loads(hook.payload) | {"hook_event_name": event, "tool_response": {}}
        answer = json.loads(self.run(json.dumps(message | fields).encode()).finish())
        return answer["hookSpecificOutput"]["additionalContext"] if answer else ""

    def verdict(self, output):
        answer = json.loads(output)
        if not self.is_claude:
            return answer["decision"], answer["reason"]
        answer = answer["hookSpecificOutput"]
        assert answer["hookEventName"] == "PreToolUse"
        return answer["permissionDecision"], answer["permissionDecisionReason"]

    def allows(self, hook):
        decision, reason = self.verdict(hook.finish())
        assert decision == "allow", reason
        return reason

    def denies(self, hook):
        decision, reason = self.verdict(hook.finish())
        assert decision == "deny", reason
        return reason


@pytest.fixture(params=["claude-code", "gemini-cli"])
def host(world, request):
    return Host(world, request.param)


@pytest.fixture
def claude(world):
    return Host(world, "claude-code")


def state(world, number=1):
    return world.gate.changes.entry(number).state


def test_an_edit_is_shown_approved_recorded_and_undone(world, host):
    world.write({"a.py": "one\ntwo\n"})
    entry, hook = host.held(host.edit, "a.py", old_string="two", new_string="2")
    assert (entry.agent, entry.forwarded, entry.root) == (host.name, True, str(world.root))
    assert "-two\n+2\n" in world.cli("show", entry.id).stdout
    world.cli("approve", entry.id)
    host.allows(hook)
    assert world.read("a.py") == b"one\ntwo\n"  # writing is up to the host
    world.write({"a.py": "one\n2\n"})
    assert host.after(hook) == ""
    assert state(world) == "applied"
    world.cli("undo", entry.id)
    assert world.read("a.py") == b"one\ntwo\n"


def test_a_rejection_carries_its_reason(world, host):
    entry, hook = host.held(host.write, "new/a.txt", content="hi")
    world.cli("reject", entry.id, "--reason", "not there")
    assert "Reason: not there" in host.denies(hook)
    assert snapshot(world.root) == {}


def test_when_the_hold_runs_out_it_denies_and_withdraws(world, host):
    hook = host.run(host.payload(host.write, "a.txt", content="hi"), "--hold", "0")
    reason = host.denies(hook)
    assert "Nobody decided" in reason and "No console is open" in reason
    assert state(world) == "withdrawn"


def test_a_signal_denies_and_withdraws(world, claude):
    _, hook = claude.held("Write", "a.txt", content="hi")
    os.kill(hook.process.pid, signal.SIGTERM)
    assert "stopped" in claude.denies(hook)
    assert state(world) == "withdrawn"


def test_the_change_of_a_killed_hook_cannot_be_approved(world, claude):
    entry, hook = claude.held("Write", "a.txt", content="hi")
    hook.process.kill()
    hook.finish(-signal.SIGKILL)
    world.cli("approve", entry.id, status=1)
    assert state(world) == "withdrawn"


def test_a_hook_that_is_stuck_still_denies(world, host):
    short_grace = with_constant("proxy.hooks.process", "GRACE_SECONDS", 0.3)
    hook = Running(world, "hook", host.name, "--hold", "0", prepare=short_grace)
    assert "stuck" in host.denies(hook)  # its input never ends


def break_forwarding():
    forwarded.begin = None


def test_a_bug_denies_and_withdraws(world, host):
    hook = host.run(host.payload(host.write, "a.txt", content="hi"), prepare=break_forwarding)
    world.approve(world.waiting()[0].id)
    assert "Writegate failed" in host.denies(hook)
    assert state(world) == "withdrawn"


@pytest.mark.parametrize(
    ("payload", "cause"),
    [
        (b"", "not JSON"),
        (b"[]", "needs tool_name"),
        (b'{"tool_name": "Write", "tool_input": {}, "cwd": "."}', "no file_path"),
        (b'{"tool_name": "Write", "tool_input": {}, "cwd": "gone"}', "gone does not exist"),
    ],
)
def test_bad_input_is_denied(claude, payload, cause):
    assert cause in claude.denies(claude.run(payload))


def test_a_broken_config_or_state_folder_denies(world, claude):
    payload = claude.payload("Write", "a.txt", content="hi")
    world.configure("hold = ")
    assert "config.toml" in claude.denies(claude.run(payload))
    unusable = {"WRITEGATE_HOME": str(world.state / "config.toml")}
    assert "state folder" in claude.denies(claude.run(payload, env=unusable))


@pytest.mark.parametrize(
    ("config", "path", "cause"),
    [
        ("read_only = true", "a.txt", "read-only"),
        ('[[rule]]\naction = "deny"\npaths = [".env"]\nkinds = ["write"]', ".env", "rule 1"),
        ("", "../state/config.toml", "belongs to Writegate"),
    ],
)
def test_what_is_forbidden_is_denied_at_once(world, claude, config, path, cause):
    world.configure(config)
    assert cause in claude.denies(claude.call("Write", path, content="hi"))


def test_a_rule_allows_inside_the_root_and_a_write_elsewhere_is_held_and_marked(world, host):
    world.configure('stage = true\n[[rule]]\naction = "allow"\npaths = ["**", "/**"]')
    world.write({"out": Symlink(world.outside)})
    host.allows(host.call(host.write, "a.txt", content="hi"))
    entry, hook = host.held(host.write, "out/b.txt", content="hi")
    assert entry.paths == (str(world.outside / "b.txt"),)
    assert OUTSIDE in entry.warnings and not entry.staged
    world.approve(entry.id)
    host.allows(hook)


def test_rules_still_hold_after_the_agent_changes_folder(world, claude):
    world.configure('[[rule]]\naction = "deny"\npaths = ["keys/**"]')
    world.write({"keys": None})
    message = json.loads(claude.payload("Write", "keys/a", content="hi"))
    payload = json.dumps(message | {"cwd": str(world.root / "keys")}).encode()
    hook = claude.run(payload, env={"CLAUDE_PROJECT_DIR": str(world.root)})
    assert "rule 1" in claude.denies(hook)


def test_other_tools_get_no_opinion_and_a_write_that_changes_nothing_is_not_queued(world, claude):
    world.write({"a.txt": "same"})
    assert json.loads(claude.call("Read", "a.txt").finish()) == {}
    assert "changes nothing" in claude.allows(claude.call("Write", "a.txt", content="same"))
    assert not list(world.gate.changes.newest_first())


def test_a_write_that_should_change_nothing_but_might_is_denied(world):
    gemini, escaped = Host(world, "gemini-cli"), r"one\ntwo"
    world.write({"a.txt": escaped})
    assert "already holds" in gemini.denies(gemini.call("write_file", "a.txt", content=escaped))


@pytest.mark.parametrize(
    ("old", "new"),
    [
        (b"\xef\xbb\xbfa\r\n", b"\xef\xbb\xbfb\n"),
        (b"\xff\xfea\0\n\0", b"\xff\xfeb\0\n\0"),
        (b"\0\xff", b"b\n"),
    ],
)
def test_overwriting_any_file_is_shown_as_the_bytes_that_the_host_writes(world, claude, old, new):
    world.write({"a.txt": old})
    entry, hook = claude.held("Write", "a.txt", content="b\n")
    world.approve(entry.id)
    claude.allows(hook)
    world.write({"a.txt": new})
    assert claude.after(hook) == ""


def test_two_edits_to_one_file_go_one_at_a_time(world, claude):
    world.write({"a.txt": "one\ntwo\n"})
    first, first_hook = claude.held("Edit", "a.txt", old_string="one", new_string="1")
    second, second_hook = claude.held("Edit", "a.txt", old_string="two", new_string="2")
    world.approve(first.id)
    claude.allows(first_hook)
    world.approve(second.id)
    assert state(world, second.id) == "approved"
    world.write({"a.txt": "1\ntwo\n"})
    claude.after(first_hook)
    claude.allows(second_hook)


def test_a_late_report_does_not_close_the_next_change_to_that_file(world, claude):
    world.configure('[[rule]]\naction = "allow"\npaths = ["**"]')
    claude.allows(first := claude.call("Write", "a.txt", content="1"))
    world.write({"a.txt": "1"})
    claude.allows(claude.call("Write", "a.txt", content="2"))
    claude.after(first)
    assert [state(world, number) for number in (1, 2)] == ["applied", "running"]


def test_a_write_over_what_the_person_typed_meanwhile_needs_a_new_approval(world, claude):
    world.write({"a.txt": "a\n1\n2\n3\n4\nb\n"})
    entry, hook = claude.held("Write", "a.txt", content="A\n1\n2\n3\n4\nb\n")
    world.write({"a.txt": "a\n1\n2\n3\n4\nmine\n"})
    assert "stale" in world.cli("approve", entry.id, status=1).stderr
    assert "-mine\n+b\n" in world.cli("show", entry.id).stdout
    world.approve(entry.id)
    claude.allows(hook)


def test_an_edit_that_only_we_could_still_place_is_denied(world, claude):
    world.write({"a.txt": "  one\n"})
    entry, hook = claude.held("Edit", "a.txt", old_string="  one", new_string="  1")
    world.write({"a.txt": "\tone\n"})
    world.cli("approve", entry.id, status=1)
    world.approve(entry.id)
    assert "Read it again" in claude.denies(hook)


def test_the_agent_hears_when_its_host_wrote_something_else(world, host):
    entry, hook = host.held(host.write, "a.txt", content="shown\n")
    world.approve(entry.id)
    host.allows(hook)
    world.write({"a.txt": "other\n"})
    assert "-shown\n+other\n" in host.after(hook)


def test_a_write_that_the_host_could_not_make_is_recorded_as_failed(world, host):
    entry, hook = host.held(host.write, "a.txt", content="hi")
    world.approve(entry.id)
    host.allows(hook)
    if host.is_claude:
        host.after(hook, hook_event_name="PostToolUseFailure", error="disk full")
    else:
        host.after(hook, tool_response={"error": {"message": "disk full"}})
    entry = world.gate.changes.entry(entry.id)
    assert (entry.state, entry.reason) == ("failed", "disk full")


def test_a_write_after_a_long_wait_at_the_hosts_own_prompt_can_be_undone(
    world, claude, monkeypatch
):
    entry, hook = claude.held("Write", "a.txt", content="hi")
    world.approve(entry.id)
    claude.allows(hook)
    monkeypatch.setattr(forwarded, "UNREPORTED_SECONDS", 0)
    forwarded.settle_abandoned(world.gate)
    assert state(world) == "failed"
    world.write({"a.txt": "hi"})
    claude.after(hook)
    world.cli("undo", entry.id)
    assert snapshot(world.root) == {}


def test_it_imports_neither_mcp_nor_textual(world, claude):
    result = subprocess.run(
        [sys.executable, "-X", "importtime", *WRITEGATE, "hook", "claude-code", "--hold", "0"],
        input=claude.payload("Write", "a.txt", content="hi"),
        env=world.env,
        capture_output=True,
        timeout=DEADLINE,
    )
    assert "Nobody decided" in claude.verdict(result.stdout)[1]
    imported = {line.split()[-1].split(".")[0] for line in result.stderr.decode().splitlines()}
    assert "proxy" in imported
    assert not imported & {"mcp", "mcp_types", "textual", "rich"}


@pytest.fixture
def handler(world):
    world.cli("install", "claude-code", "--hooks", "--yes")
    settings = json.loads((world.outside / ".claude/settings.json").read_text())
    return settings["hooks"]["PreToolUse"][0]["hooks"][0]


def test_the_installed_command_blocks_even_when_writegate_is_gone(world, handler):
    command = handler["command"].replace(WRITEGATE[0], str(world.base / "uninstalled"))
    assert subprocess.run(["sh", "-c", command], env=world.env, capture_output=True).returncode == 2
    assert handler["onFailure"] == "block"


def test_a_host_that_kills_only_the_hooks_shell_withdraws_the_change(world, claude, handler):
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen(["sh", "-c", handler["command"]], env=world.env, **pipes) as shell:
        shell.stdin.write(claude.payload("Write", "a.txt", content="hi"))
        shell.stdin.close()
        world.waiting()
        shell.kill()
        assert "stopped" in claude.verdict(shell.stdout.read())[1]
    assert state(world) == "withdrawn"


def test_comments_reach_the_agent_with_a_request_for_changes_or_an_approval(world, host):
    entry, hook = host.held(host.write, "a.txt", content="hello\n")
    world.cli("comment", entry.id, "a.txt:1", "Say goodbye.")
    world.cli("request-changes", "--task", entry.task)
    assert "a.txt:1\n> hello\nSay goodbye." in host.denies(hook)
    entry, hook = host.held(host.write, "a.txt", content="bye\n")
    world.cli("comment", entry.id, "a.txt:1", "Better.")
    world.approve(entry.id)
    host.allows(hook)
    world.write({"a.txt": "bye\n"})
    told = host.after(hook)
    assert "a.txt:1\n> bye\nBetter." in told and "goodbye" not in told

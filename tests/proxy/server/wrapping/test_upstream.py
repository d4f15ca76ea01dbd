"""A wrapped server that fails gives a clear error, and none outlives its proxy."""

import sys

import psutil
import pytest

from tests.support.constants import with_constant
from tests.support.wire import until

impatient = with_constant("proxy.server.wrapping.upstream", "JUNK_SECONDS", 2)
hasty = with_constant("proxy.server.wrapping.relay", "START_SECONDS", 0.2)
curt = with_constant("proxy.server.wrapping.relay", "PARTING_SECONDS", 0.1)


def is_gone(pid):
    try:
        return psutil.Process(pid).status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


def python(code):
    return [sys.executable, "-S", "-c", code]


@pytest.mark.parametrize(
    ("command", "cause"),
    [
        (["no-such-server"], "(no-such-server) could not be started. No such file"),
        (python("print('Usage: x'); raise SystemExit(2)"), "status 2. It printed this"),
        (python("import os, time; os.close(1); time.sleep(99)"), "closed its connection"),
    ],
)
@pytest.mark.slow_cases
def test_a_server_that_will_not_start(world, command, cause):
    agent = world.serve("--", *command)
    assert cause in agent.hello.refusal
    assert agent.process.wait(60) == 1
    assert cause in agent.stderr


@pytest.mark.parametrize(
    ("command", "prepare", "cause"),
    [
        (python("print('>>>', flush=True); input(); input()"), impatient, "not JSON-RPC: '>>>'"),
        (python("input(); input()"), hasty, "did not answer the handshake"),
        (["cat"], None, "only echoes its input"),
    ],
)
@pytest.mark.slow_cases
def test_a_program_that_is_no_server(world, command, prepare, cause):
    assert cause in world.serve("--", *command, prepare=prepare).hello.refusal


def test_when_it_dies_every_call_ends_and_so_does_the_proxy(world, wrapped):
    number, held = world.held(wrapped, "act")
    stalled = wrapped.start("stall")
    for reply in (wrapped.call("die"), stalled.reply(), held.reply()):
        assert "exited with status 3" in reply.refusal
    assert wrapped.process.wait(60) == 1
    assert world.gate.changes.entry(number).state == "withdrawn"


def test_junk_beside_a_reply_is_a_warning_and_in_its_place_an_error(world, toy):
    agent = world.serve(*toy.command, prepare=impatient)
    assert agent.call("babble", answer=True).ok
    assert "not JSON-RPC: 'Listening on nothing'" in agent.stderr
    assert "not JSON-RPC: 'Listening on nothing'" in agent.call("babble").refusal
    assert agent.call("peek").ok
    assert "toy is up" in agent.stderr


def test_a_reply_that_was_cut_inside_a_character_still_arrives(wrapped):
    assert wrapped.call("peek", cut=True).ok == "half \ufffd"


def test_a_cancellation_reaches_the_server(toy, wrapped):
    sent = wrapped.start("stall")
    until(toy.got)
    wrapped.cancel(sent)
    until(lambda: toy.got("notifications/cancelled"))
    assert wrapped.close() == 0


def test_a_call_that_is_never_answered_does_not_keep_the_proxy_alive(world, toy):
    agent = world.serve(*toy.command, prepare=curt)
    sent = agent.start("stall")
    assert agent.close() == 0
    assert sent.reply().failed


@pytest.mark.parametrize("killed", [False, True])
def test_ending_the_proxy_ends_the_server_and_its_stubborn_children(wrapped, killed):
    pids = int(wrapped.hello.result["serverInfo"]["version"]), int(wrapped.call("dig_in").ok)
    assert not any(map(is_gone, pids))
    if killed:
        wrapped.process.kill()
    wrapped.close()
    until(lambda: all(map(is_gone, pids)))


def test_what_cannot_work_is_refused_before_the_server_starts(world, toy):
    staged = world.cli("serve", world.root, "--stage", *toy.command, status=1).stderr
    assert "would not see its own staged changes" in staged
    assert "must follow `--`" in world.cli("serve", world.root, "--", status=2).stderr
    assert "wrapped server" in world.cli("serve", "--pass-tool", "write_file", status=2).stderr
    world.configure("nonsense")
    broken = world.cli("serve", world.root, *toy.command, status=1).stderr
    assert "config is broken" in broken
    assert "toy is up" not in staged + broken

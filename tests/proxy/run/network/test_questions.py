"""Questions about hosts, from the command's request to the remembered answer."""

import json
import re
import shutil
import subprocess
import sys

import pytest

from proxy.frontend.hosts import unanswered
from proxy.run.network.host_gate import MOST_QUESTIONS
from tests.support.running_command import Running
from tests.support.sandboxes import inside, shell
from tests.support.terminal import Terminal
from tests.support.wire import DEADLINE, until
from tests.support.world import WRITEGATE

pytestmark = pytest.mark.skipif(not shutil.which("curl"), reason="needs curl")

THE_CHECK = """
from proxy.queue.state import Gate
from proxy.run.check import CheckRun
gate = Gate()
run = CheckRun(gate, gate.changes.entries(["pending"]))
run.carry_out()
print(run.output.decode())
"""


def questions(world, number=1):
    def asked():
        found = [entry for entry in world.queue() if entry.host]
        return len(found) >= number and found

    return until(asked, f"{number} questions")


def start(sh, command):
    sh(f"({command}) >/tmp/reply 2>&1 &")


def reply(sh):
    return sh("wait; cat /tmp/reply")


def test_many_connections_wait_on_one_question_that_only_its_own_answer_decides(world, network):
    site = network.web("files.test")
    world.configure('[[rule]]\naction = "allow"\npaths = ["**"]\nmarked = true\n')
    with shell(world) as sh:
        start(sh, f"curl -sZ --parallel-immediate -d secret '{site.url}/[1-8]'")
        (question,) = questions(world)
        (listed,) = world.json("pending")
        assert (listed["kind"], listed["host"], listed["port"]) == (
            "connect",
            "files.test",
            site.port,
        )
        for bulk in (["--all"], ["--task", 1]):
            assert "needs an answer of its own" in world.cli("approve", *bulk, status=1).stderr
        world.cli("request-changes", "--task", 1, "--reason", "Shorter.", status=None)
        assert world.queue() == [question] and not site.requests

        assert world.cli("approve", question.id).stdout == "Allowed files.test for task 1.\n"
        assert reply(sh).count("hello from files.test") == 8
        assert len(world.json("log")) == 1
    assert "hello" in inside(world, f"curl -s {site.url}", "--resume", 1).stdout
    (reached,) = world.json("tasks")[0]["hosts"]
    assert reached["host"] == "files.test" and reached["connections"] >= 2
    assert reached["sent"] > 8 * len("secret")
    assert world.cli("tasks").stdout.endswith("no changes\n")

    world.configure("hold = 0\n")
    assert "hello" not in inside(world, f"curl -s {site.url}").stdout


def test_a_question_outlasts_the_hold_but_not_the_run(world, network):
    first, second = network.web("first.test"), network.web("second.test")
    world.configure("hold = 0\n")
    run = Running(world, "run", "--root", world.root, "--", "sh")
    run.process.stdin.write(f"curl -si {first.url}; curl -si {second.url}; echo tried\n".encode())
    run.process.stdin.flush()
    until(lambda: "tried" in run.output())
    assert "asked the person about this host (question 1)" in run.output()
    assert "first.test waits for your answer: `writegate approve 1`" in run.output()
    assert [entry.host for entry in world.queue()] == ["first.test", "second.test"]

    world.cli("approve", 1)
    run.send(f"until curl -sf {first.url}; do :; done; touch made".encode())
    output = run.finish()
    assert "Reached first.test (" in output and "second.test (no answer)" in output
    assert "writegate hosts --allow second.test --task 1" in output
    assert world.gate.changes.entry(2).state == "withdrawn"
    assert "second.test (no answer)" in world.cli("show", 3).stderr
    assert "--allow second.test" in world.cli("hosts", "--task", 1).stdout
    world.configure('hosts = ["second.test"]')
    assert unanswered(world.gate, 1) == []
    world.configure("")
    world.cli("hosts", "--allow", "*.test", "--task", 1)
    assert "--allow" not in world.cli("hosts", "--task", 1).stdout


def test_answers_are_remembered_as_widely_as_asked_and_can_be_taken_back(world, network):
    urls = [network.web(f"{name}.test").url for name in ("project", "all", "never")]
    fetch_all = f"for url in {' '.join(urls)}; do curl -si $url; done"
    world.configure("hold = 0\n")
    with shell(world) as sh:
        sh(fetch_all)
        world.cli("approve", 1, "--always")
        world.cli("approve", 2, "--everywhere")
        world.cli("reject", 3, "--always", "--reason", "Use the mirror.")
    assert [(a["host"], a["allowed"], a["scope"]) for a in world.json("hosts")] == [
        ("never.test", False, "project"),
        ("project.test", True, "project"),
        ("all.test", True, "everywhere"),
    ]
    for answered in (1, 3):
        assert "hosts --forget" in world.cli("undo", answered, status=1).stderr
    here = inside(world, fetch_all)
    assert here.stdout.count("hello from") == 2 and "Use the mirror." in here.stdout
    assert "Refused never.test (by you)." in here.stderr and "waits" not in here.stderr

    (other := world.base / "other").mkdir()
    world.cli("hosts", "--forget", "all.test")
    elsewhere = world.cli("run", "--", "sh", "-c", fetch_all, cwd=other)
    assert elsewhere.stderr.count("waits for your answer") == 3


def test_a_local_service_is_opened_and_closed_while_the_run_lasts(world, network):
    service = network.web()
    with shell(world) as sh:
        assert "hello" not in sh(f"curl -s {service.url}")
        world.cli("hosts", "--allow", f"localhost:{service.port}", "--task", 1)
        until(lambda: "hello" in sh(f"curl -s {service.url}"))
        world.cli("hosts", "--forget", f"localhost:{service.port}")
        until(lambda: "hello" not in sh(f"curl -s {service.url}"))

        assert (
            "privileged"
            in world.cli("hosts", "--allow", "localhost:80", "--task", 1, status=1).stderr
        )
        taken = network.listen().getsockname()[1]
        sh(f"python3 -m http.server {taken} -b 127.0.0.1 >/dev/null 2>&1 &")
        ports = until(lambda: world.gate.agents.connected()[0].ports)
        assert world.json("tasks")[0]["ports"] == ports and ports[str(taken)] != taken
        network.connect(ports[str(taken)])
    assert world.json("tasks")[0]["ports"] == {}


def test_a_flood_of_hosts_makes_few_questions_which_go_with_a_killed_run(world, network):
    world.configure("hold = 0\n")
    with shell(world) as sh:
        assert "already wait" in sh(f"curl -si 'http://h[1-{MOST_QUESTIONS + 2}].test/'")
        assert len(world.queue()) == MOST_QUESTIONS
        world.cli("hosts", "--allow", "*.test", "--task", 1)
        until(lambda: not world.queue())
        sh("curl -s http://last.example/")
        sh.process.kill()
    assert world.json("pending") == []


def test_a_base_url_that_a_command_wrote_opens_nothing_to_later_runs(world, network):
    site = network.web("model.test")
    settings = json.dumps({"env": {"ANTHROPIC_BASE_URL": site.url}})
    world.configure("hold = 0\n")
    places = "~/.claude/settings.json ~/.claude.json .claude/settings.json"
    write = f"mkdir -p ~/.claude .claude; echo '{settings}' | tee {places}"
    inside(world, write, "--agent", "claude")
    for flags in (["--resume", 1], []):
        later = inside(world, f"curl -s {site.url}", "--agent", "claude", *flags)
        assert "model.test (no answer)" in later.stderr
    assert not site.requests


def test_a_trial_gets_its_task_s_hosts_and_asks_about_others(world, network):
    old, new = network.web("old.test"), network.web("new.test")
    base_url = {"ANTHROPIC_BASE_URL": network.web("model.test").url}
    flags = ("--allow-host", "old.test", "--agent", "claude")
    made = inside(world, "curl -s $ANTHROPIC_BASE_URL | tee made", *flags, env=base_url)
    assert made.stdout == "hello from model.test\n"

    script = f"curl -s {old.url} {new.url} $ANTHROPIC_BASE_URL"
    trial = Running(world, "try", "--task", 1, "--", "sh", "-c", script, env=base_url)
    (question,) = questions(world)
    assert (question.host, question.task) == ("new.test", 1)
    assert not world.json("tasks")[0]["connected"]
    world.cli("approve", question.id)
    (question,) = questions(world)
    world.cli("reject", question.id)
    output = trial.finish()
    assert output.count("hello from") == 2 and "Refused model.test (by you)." in output
    assert [a["host"] for a in world.json("hosts", "--task", 1)] == ["model.test", "new.test"]


def test_the_check_asks_too_and_gets_no_key_and_none_of_the_person_s_ports(world, network):
    world.env["ANTHROPIC_API_KEY"] = "made-up"
    assert inside(world, "printenv ANTHROPIC_API_KEY | tee made", "--agent", "claude").stdout
    server = "python3 -m http.server 3000 -b 127.0.0.1 >/dev/null 2>&1 &"
    world.configure(f'check = "{server} printenv ANTHROPIC_API_KEY; curl -s api.anthropic.com"')
    command = [*network.prefix, sys.executable, "-c", THE_CHECK]
    with subprocess.Popen(command, env=world.env, stdout=subprocess.PIPE, text=True) as check:
        try:
            (question,) = questions(world)
            assert (question.agent, question.host) == ("the check", "api.anthropic.com")
            until(lambda: world.gate.agents.connected()[0].ports)
            assert world.json("tasks")[0]["ports"]["3000"] != 3000
            world.cli("reject", question.id)
            output = check.communicate(timeout=DEADLINE)[0]
        finally:
            check.kill()
    assert "Refused api.anthropic.com (by you)." in output and "made-up" not in output


def test_a_trial_with_no_task_keeps_its_answer_only_while_it_lasts(world, network):
    url = network.web("files.test").url
    trial = Running(
        world, "try", "--root", world.root, "--", "sh", "-c", f"curl -s {url}; curl -s {url}"
    )
    assert "for this command" in world.cli("approve", questions(world)[0].id).stdout
    assert trial.finish().count("hello from") == 2
    assert world.json("hosts") == []


def test_a_full_screen_agent_s_terminal_is_told_without_moving_its_cursor(world, network):
    network.listen(port=3000)
    server = "python3 -m http.server 3000 -b 127.0.0.1 >/dev/null 2>&1 &"
    script = f"stty raw; {server} curl -s http://files.test/; stty sane"
    program = [*network.prefix, *WRITEGATE]
    with Terminal(
        "run", "--", "sh", "-c", script, env=world.env, program=program, cwd=world.root
    ) as terminal:
        terminal.shows("\a\x1b]9;Writegate. Waiting for you: connect files.test")
        terminal.shows("Its port 3000 is your localhost:3001.\x1b[K\x1b[?7h\x1b8")
        banners = "".join(re.findall("\x1b7(.*?)\x1b8", terminal.output, re.DOTALL))
        assert "files.test waits for your answer" in banners and "\n" not in banners
        world.cli("reject", 1)
        assert terminal.finish() == 0


@pytest.mark.parametrize(
    ("arguments", "status", "cause"),
    [
        ("run --allow-host localhost:80 -- true", 1, "privileged"),
        ("run --allow-host https://a.test -- true", 2, "no scheme"),
        ("try --open-network --no-network -- true", 2, "only one of"),
        ("approve --all --always", 2, "go with the ID"),
        ("hosts --forget a.test", 1, "No such answer"),
        ("hosts --allow a.test --task 9", 1, "There is no task 9"),
    ],
)
def test_bad_input_is_refused_with_the_cause(world, network, arguments, status, cause):
    assert cause in world.cli(*arguments.split(), status=status, cwd=world.root).stderr

"""Where Gemini CLI goes its own way."""

import json

from tests.real_clients import person
from tests.real_clients.driving import RealClient

BY_ITS_FILE = {"GEMINI_CLI_TRUST_WORKSPACE": None}


def test_in_an_untrusted_folder_there_is_no_gate_and_we_say_so(world):
    assert (
        "does not trust" in world.cli("install", "gemini-cli", world.root, "--hooks", "-y").stderr
    )
    assert "does not trust" in world.cli("doctor", "gemini-cli", status=1).stdout
    (world.outside / ".gemini/trustedFolders.json").write_text(
        json.dumps({str(world.root): "DO_NOT_TRUST"})
    )
    with RealClient(world, "gemini-cli", flags=[], env=BY_ITS_FILE, terminal=True) as client:
        assert not client.our_tools()
        client.start("write", "a.txt", "a\n")
        client.until(lambda: "Apply this change?" in client.output)  # its prompt was not lifted
        assert not world.queue() and not (world.root / "a.txt").exists()


def test_esc_withdraws_a_change_and_each_is_asked_about_once(world):
    person.trust(world)
    world.cli("install", "gemini-cli", world.root, "--hooks", "--yes")
    with RealClient(world, "gemini-cli", flags=[], env=BY_ITS_FILE, terminal=True) as client:
        client.start("write", "a.txt", "a\n")
        assert person.approve(client)[0].state == "applied"
        client.start_ours("write_file", path="b.txt", content="b\n")
        assert escaped(client).reason == "The client cancelled the call."
        client.say("Go on.")
        client.start("write", "c.txt", "c\n")
        assert escaped(client).reason == "The agent was stopped."
    assert [path.name for path in world.root.iterdir()] == ["a.txt"]


def escaped(client):
    number, changes = person.held(client).id, client.world.gate.changes
    client.press("\x1b")
    client.until(lambda: changes.entry(number).state == "withdrawn")
    return changes.entry(number)


def test_escapes_that_it_may_undo_are_said_beforehand(world):
    with person.hooked(
        world, "gemini-cli", flags=["--yolo", "-m", "gemini-flash-latest"]
    ) as client:
        client.start("write", "a.txt", r"one\ntwo")
        assert "may turn \\n" in world.cli("show", person.held(client).id).stderr
        change, told = person.approve(client)
    assert world.read("a.txt") == b"one\ntwo"
    assert "differs from what was shown" in change.note and change.note in told


def test_a_plan_is_shown_where_it_will_be_written(world):
    with person.hooked(world, "gemini-cli", flags=["--approval-mode", "plan"]) as client:
        client.send(client.program.call("write", "plan.md", "# Plan\n"))
        assert not person.waiting(client)
        plan = client.result().split("in plan mode, ")[1].split(".md")[0] + ".md"
        client.start("write", plan, "# Plan\n")
        change, _ = person.approve(client)
    assert (change.state, change.note, change.paths) == ("applied", "", (plan,))
    assert plan.startswith(str(world.outside / ".gemini")) and not [*world.root.iterdir()]


def test_excluding_its_write_tool_hides_ours_too(world):
    (world.outside / ".gemini").mkdir()
    settings = {"tools": {"exclude": ["write_file"]}}
    (world.outside / ".gemini/settings.json").write_text(json.dumps(settings))
    assert "hides Writegate's" in world.cli("install", "gemini-cli", world.root, "--yes").stderr
    with RealClient(world, "gemini-cli") as client:
        offered = client.our_tools()
    assert "edit_file" in offered and "write_file" not in offered

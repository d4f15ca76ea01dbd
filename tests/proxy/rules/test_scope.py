"""Rules for some agents or some roots, rules that leave marked changes out, `writegate rules`."""

import json

import pytest

from proxy.change import intents
from proxy.change.marks.concerns import Concern, Mark
from proxy.config.file import parse
from proxy.gate.explain_rules import agents_at, explain_accesses
from proxy.util.errors import Refusal
from tests.proxy.rules.test_rules import outcome, rule, writing
from tests.proxy.server.test_stdio import MODERN
from tests.support.desk import Desk, write
from tests.support.stepped_run import stepped
from tests.support.world import Symlink

BIDI = "\u202e"


def reading(agent, path):
    return outcome(agent, "read_text_file", path=str(path))


def test_a_rule_is_only_for_the_agents_that_it_names(world):
    world.write({"key": "hunter2\n"})
    world.configure(
        rule("allow", "docs/**")
        + 'agents = ["Zed", "chat-*"]\n'
        + rule("deny", "key")
        + 'agents = ["zed[2]"]'
    )
    zed, chat, other = (world.serve("--hold", "0", name=n) for n in ("zed", "chat-7", "zed[2]"))
    assert [writing(agent, "docs/a") for agent in (zed, chat, other)] == ["allow", "allow", "ask"]
    assert [reading(agent, "key") for agent in (zed, chat, other)] == ["allow", "allow", "deny"]
    assert world.json("pending")[0]["agent"] == "zed[2]"


def test_an_agent_is_known_by_name_from_its_first_call_with_no_handshake(world):
    world.write({"key": "hunter2\n"})
    world.configure(rule("deny", "key") + 'agents = ["zed"]')
    meta = MODERN | {"io.modelcontextprotocol/clientInfo": {"name": "zed", "version": "1"}}
    call = {"name": "read_text_file", "arguments": {"path": "key"}, "_meta": meta}
    assert "rule 1 denies" in world.launch(world.root).request("tools/call", call).reply().text


def test_a_rule_s_globs_start_at_its_own_roots_whatever_the_agent_s_are(world):
    files = ["shop/keys/a", "shop/lib/keys/a", "shop2/keys/a", "shop/docs/a", "shop2/docs/a"]
    world.write(dict.fromkeys(files, "x\n"))
    (world.outside / "link").symlink_to(world.root / "shop")
    where = 'roots = ["~/link/"]\n'
    world.configure(rule("deny", "keys") + where + rule("allow", "docs/**") + where)
    wide, keys, lib = (
        world.serve("--hold", "0", roots=[world.root / name])
        for name in ("", "shop/keys", "shop/lib")
    )
    assert reading(wide, "shop/keys/a") == reading(keys, "a") == reading(lib, "keys/a") == "deny"
    assert reading(wide, "shop2/keys/a") == "allow"
    assert writing(wide, "shop/docs/a") == "allow"
    assert writing(wide, "shop2/docs/a") == writing(wide, "docs/a") == "ask"
    assert writing(lib, "docs/a") == "ask"

    world.configure(rule("allow", f"{world.root}/**") + where)
    assert (writing(wide, "shop/b"), writing(wide, "shop2/b")) == ("allow", "ask")


@pytest.mark.parametrize("line", ["", "marked = false\n"])
def test_an_allow_covers_marked_changes_only_if_it_says_so(world, line):
    world.configure(rule("allow", "**") + line + rule("allow", "odd/**") + "marked = true\n")
    agent = world.serve("--hold", "0")
    assert writing(agent, "a.py") == "allow"
    assert writing(agent, ".github/workflows/ci.yml") == "ask"
    assert outcome(agent, "write_file", path="b.py", content=BIDI) == "ask"
    assert outcome(agent, "write_file", path="odd/b.py", content=BIDI) == "allow"
    assert world.json("log")[0]["decided_by"] == "rule 2"


@pytest.mark.parametrize(
    "intent",
    [
        write(".git/HEAD"),
        write(".git/refs/heads/main"),
        write("lib/.GIT/info/exclude"),
        write("link-to-head"),
        intents.Delete(".git/refs", recursive=True),
        intents.Move(".git/HEAD", "head"),
        intents.Move("plain", ".git/index"),
        intents.Mkdir(".git/rebase-merge"),
    ],
)
def test_no_allow_covers_anything_under_git_by_default(world, intent):
    world.write({".git/HEAD": "ref\n", ".git/refs/heads/main": "0\n", "plain": ""})
    world.write({"link-to-head": Symlink(".git/HEAD")})
    world.configure(rule("allow", "**"))
    change = Desk(world).propose(intent)
    assert (change.state, change.warnings) == ("pending", (Mark(Concern.GIT_DATA),))


@pytest.mark.parametrize(
    ("intent", "concern"),
    [
        (intents.Move("vendor/lib", "lib"), Concern.GIT_DATA),
        (intents.Move("vendor", "third"), Concern.GIT_DATA),
        (intents.Delete("vendor", recursive=True), Concern.GIT_DATA),
        (intents.Copy("vendor/lib", "lib"), Concern.GIT),
        (intents.Move("vendor/lib/.git", ".git"), Concern.GIT),
        (intents.Delete("vendor/lib/.git/hooks", recursive=True), Concern.GIT),
    ],
)
def test_a_repository_that_goes_whole_is_marked_for_its_history(world, intent, concern):
    world.write({f"vendor/lib/.git/{name}": "x\n" for name in ("config", "hooks/pre-push")})
    world.configure(rule("allow", "**"))
    change = Desk(world).propose(intent)
    assert (change.state, change.warnings) == ("pending", (Mark(concern),))


def test_a_write_that_parts_a_hard_link_is_marked_and_a_move_or_a_deletion_is_not(world):
    world.write({"a": "shared\n"})
    for name in "bcd":
        (world.root / name).hardlink_to(world.root / "a")
    world.configure(rule("allow", "**"))
    desk = Desk(world)
    assert desk.propose(intents.Delete("b")).state == "applied"
    assert desk.propose(intents.Move("c", "moved")).state == "applied"
    change = desk.propose(write("a"))
    assert (change.state, change.warnings) == ("pending", (Mark(Concern.HARD_LINK),))


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("marked = false", "marked: only an allow can"),
        ('roots = ["shop"]', "roots: 'shop' should be an absolute path"),
        ('roots = ["~/work/*"]', "Globs belong in paths"),
        ("roots = []", "roots: "),
        ('agents = "zed"', "agents: should be a list"),
        ('agents = [""]', "agents: "),
    ],
)
def test_a_rule_that_could_not_do_its_work_is_an_error(line, cause):
    with pytest.raises(Refusal, match=f"{cause}.*at line 4"):
        parse(rule("deny", "x") + line)


RULES = (
    rule("allow", "docs/**", ".github/**", "notes/**", kinds=["write", "move"])
    + "marked = false\n"
    + rule("deny", "keys", "**/.env", kinds=["read"])
    + rule("deny", "docs/kept.md", kinds=["delete"])
    + rule("ask", "notes", kinds=["read"])
    + rule("allow", "src/**")
    + 'agents = ["tester"]\n'
    + rule("allow", "away/**")
    + "marked = true\n"
)


@pytest.mark.proof
def test_what_rules_foretells_is_what_happens(world):
    paths = ["docs/a.md", "docs/kept.md", ".github/workflows/ci.yml", "keys/a", "src/a", "b"]
    world.write(dict.fromkeys([*paths, "notes/a", "real"], "x\n") | {".env": Symlink("real")})
    world.configure(RULES)
    agent = world.serve("--hold", "0")
    for number, path in enumerate([*paths, "notes/a", ".env", "../outside/x"]):
        (told,) = world.json("rules", world.root / path, "--root", world.root, "--agent", "tester")[
            "outcomes"
        ]
        calls = {
            "read": ("read_text_file", {"path": path}),
            "write": ("write_file", {"path": path, "content": "y\n"}),
            "delete": ("delete_path", {"path": path}),
            "move": ("move_file", {"source": path, "destination": f"away/{number}"}),
        }
        for access, (tool, arguments) in calls.items():
            if path in paths and not (world.root / path).exists():
                world.write({path: "x\n"})
            reply = agent.call(tool, **arguments)
            seen = "allow" if not reply.failed else "ask" if " yet: " in reply.text else "deny"
            assert told[access]["action"] == seen, (path, access, reply.text)


def test_rules_foretells_that_a_runs_marked_change_waits_whatever_the_rule_says(world):
    world.configure(rule("allow", "**") + "marked = true\n")
    with stepped(world, {}) as run:
        told = {}
        for name in ("CLAUDE.md", "plain"):
            (agent,) = agents_at(world.gate, path := str(run.root / name), None, None)
            (found,) = (
                each for each in explain_accesses(world.gate, agent, path) if each.access == "write"
            )
            told[name] = found.action, found.explanation
        run.command("echo x > CLAUDE.md; echo y > plain")
        assert run.end().allowed == 1 and run.pending() == [("CLAUDE.md", Concern.INSTRUCTIONS)]
    assert told == {
        "CLAUDE.md": ("ask", f"a run's marked changes wait, and this {Mark(Concern.INSTRUCTIONS)}"),
        "plain": ("allow", "rule 1 allows it, unless the change is marked"),
    }


def test_rules_lists_them_and_says_why(world):
    assert "No rule in " in world.cli("rules").stdout
    assert world.json("rules") == []
    world.configure(RULES)
    world.write({".git/HEAD": "", "docs": None})
    assert world.cli("rules", "a.md", cwd=world.root / "docs").stdout.replace(
        str(world.root), "ROOT"
    ) == (
        "  1  allow  write, move  docs/** .github/** notes/**  unless marked\n"
        "  2  deny   read  keys **/.env\n"
        "  3  deny   delete  docs/kept.md\n"
        "  4  ask    read  notes\n"
        "  5  allow  write, delete, move  src/**  for tester  unless marked\n"
        "  6  allow  write, delete, move  away/**  even if marked, except in a run\n"
        "\n"
        "ROOT/docs/a.md, for an agent in ROOT that no rule names:\n"
        "  read    allowed   no rule covers it\n"
        "  write   allowed   rule 1 allows it, unless the change is marked\n"
        "  delete  asks you  no rule covers it\n"
        "  move    allowed   rule 1 allows it, unless the change is marked\n"
    )
    marked = world.cli("rules", world.root / ".github/workflows/ci.yml").stdout
    assert "write   asks you  rule 1 leaves marked changes out, and this touches" in marked
    assert [found["number"] for found in world.json("rules", "--agent", "zed")] == [1, 2, 3, 4, 6]

    world.serve("--no-delete")
    (told,) = json.loads(world.cli("rules", "src/a", "--json", cwd=world.root).stdout)["outcomes"]
    assert (told["agent"], told["write"]["by"]) == ("tester", "rule 5")
    assert told["delete"] == {"action": "deny", "by": None, "why": "no_delete is set"}

    world.configure("[[rule]]\naction = 1")
    assert "at line 2" in world.cli("rules", status=1).stderr

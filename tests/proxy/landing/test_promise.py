"""Over random histories, rejections, hunks and a moving HEAD, what lands is what was approved.

Every line says who wrote it, and the files have slots far enough apart for any edits to merge. So
the expected content is worked out slot by slot, with neither git nor Writegate's merge.
"""

import random
import subprocess

import pytest

from proxy.change.text.line_selection import LineSelection
from proxy.gate import decisions
from proxy.landing import land
from proxy.landing.draft import CommitOptions
from proxy.review.partial_approval import Omission, is_file_step
from proxy.review.pending_change import load_review
from tests.faults.size import FULL
from tests.support.credentials import github_token
from tests.support.project import IDENTITY
from tests.support.stepped_run import stepped

pytestmark = [pytest.mark.proof, pytest.mark.usefixtures("git")]
TRACKED, NEW = ("a", "b", "d/c", "d/e/f"), ("n", "d/o", "p/q")
AGENT_SLOTS, STAGED, UNSTAGED, MOVED = (0, 1, 2), 3, 4, 5
TOKEN = github_token()


def text(name, slots):
    between = "".join(f"{name} line {n} of {{0}}\n" for n in range(9))
    return "".join(f"{name} {slots.get(n, '-')}\n{between.format(n)}" for n in range(6))


def slots_in(content):
    values = (line.split(" ", 1)[1] for line in content.splitlines()[::10])
    return {slot: value for slot, value in enumerate(values) if value != "-"}


def set_slot(top, name, slot, value):
    (path := top / name).parent.mkdir(parents=True, exist_ok=True)
    slots = slots_in(path.read_text()) if path.exists() else {}
    path.write_text(text(name, slots | {slot: value}))


def files_in(top):
    return {n: slots_in((top / n).read_text()) for n in TRACKED + NEW if (top / n).exists()}


def make_history(run, chance, keep):
    """The agent's edits and commits. It deletes no file in `keep`. Returns the messages."""
    top, messages = run.workspace, []
    for step in range(chance.randint(1, 5)):
        for name in chance.sample(TRACKED + NEW, chance.randint(1, 3)):
            if name in TRACKED and not (top / name).exists():
                continue
            if name not in keep and chance.random() < 0.2:
                (top / name).unlink(missing_ok=True)
            else:
                value = chance.choice([f"agent{step}", f"agent{step}", "-", TOKEN])
                set_slot(top, name, chance.choice(AGENT_SLOTS), value)
        (top / ".env").write_text(f"STEP={step}\n")
        if chance.random() < 0.8:
            messages.append(f"step {step}")
            author = "--author 'agent <a@example.invalid>'"
            run.command(f"git add -Af; git commit -q --allow-empty {author} -m 'step {step}'")
    for name, slots in files_in(top).items():
        for slot in (slot for slot, value in slots.items() if value == TOKEN):
            set_slot(top, name, slot, "removed")
    return messages


def some_hunks(review, chance):
    """A choice that leaves out one hunk of each of some files."""
    choice = {}
    for path, steps in review.steps.items():
        if is_file_step(steps[-1]) and chance.random() < 0.5:
            hunks = Omission(steps).diff().hunks()
            if len(hunks) > 1:
                choice[path] = Omission(steps, LineSelection.of(chance.choice(hunks).blocks))
    return choice


@pytest.mark.parametrize("seed", range(300 if FULL else 15))
def test_what_lands_is_what_was_approved(world, seed):
    chance = random.Random(seed)
    world.env |= IDENTITY
    start = {name: text(name, {}) for name in TRACKED} | {".gitignore": ".env\n"}
    own = {s: chance.sample(TRACKED, chance.randint(0, 1)) for s in (STAGED, UNSTAGED, MOVED)}
    before = "git init -qb main; git config user.name me; git config user.email me@example.invalid"
    before += "; git add -A; git commit -qm start"
    for slot in (STAGED, UNSTAGED):
        for name in own[slot]:
            before += f"; sed -i '{10 * slot + 1}s/-$/mine/' {name}"
            before += f"; git add {name}" if slot == STAGED else ""

    with stepped(world, start, before) as run:

        def git(*arguments):
            return subprocess.check_output(["git", *arguments], cwd=run.root, text=True)

        def files_at(commit):
            names = git("ls-files") if not commit else git("ls-tree", "-r", "--name-only", commit)
            found = set(names.split()) - {".gitignore"}
            return {name: slots_in(git("show", f"{commit}:{name}")) for name in found}

        messages = make_history(run, chance, keep={n for names in own.values() for n in names})
        run.end()
        for name in own[MOVED]:
            set_slot(run.root, name, MOVED, "moved")
            (patch := world.base / "moved").write_text(text(name, {MOVED: "moved"}))
            run.person(
                f"cp .git/index ../index; export GIT_INDEX_FILE=$PWD/../index; git read-tree HEAD; "
                f"git update-index --cacheinfo 100644,$(git hash-object -w {patch}),{name}; "
                f"git commit -qm moved; unset GIT_INDEX_FILE; "
                f"git diff HEAD~ HEAD | git apply --cached"
            )
        old, on_disk = git("rev-parse", "HEAD").strip(), files_in(run.root)
        for entry in world.queue():
            if not entry.paths[0].endswith(".env") and chance.random() < 0.2:
                decisions.reject(world.gate, [entry.id], "test")
        if chance.random() < 0.3 and (first := world.queue()[:1]):
            decisions.approve(world.gate, load_review(world.gate, [first[0].id]).revisions, "test")
        review = world.queue() and load_review(world.gate, [e.id for e in world.queue()])
        choice = review and chance.random() < 0.6 and some_hunks(review, chance)
        squash = chance.random() < 0.2
        revisions = review.revisions if review else {}
        if not revisions and files_in(run.root) == on_disk:
            return
        land.land(world.gate, run.task, revisions, "test", CommitOptions(squash), choice or None)

        def approved(*person):
            """What the approval wrote, with only these of the person's slots."""
            kept = (*AGENT_SLOTS, MOVED, *person)
            found = files_in(run.root).items()
            return {n: {s: v for s, v in slots.items() if s in kept} for n, slots in found}

        assert files_at("HEAD") == approved() and files_at("") == approved(STAGED)
        for slot, names in own.items():
            assert {name for name, slots in files_in(run.root).items() if slot in slots} == {*names}
        assert not world.queue() and not git("ls-files", "--others", "--exclude-standard")
        shown = {n for n in TRACKED + NEW if files_in(run.root).get(n) != on_disk.get(n)}
        assert (
            set(git("log", "--no-renames", "--name-only", "--format=", f"{old}..").split()) <= shown
        )
        on_the_way = git("log", "-p", f"{old}..")
        assert TOKEN not in git("log", "-p", "--all") and " mine\n" not in on_the_way
        theirs = git("log", "--reverse", "--author=agent", "--format=%s", f"{old}..").splitlines()
        assert theirs == [message for message in messages if message in theirs]
        assert git("merge-base", old, "HEAD").strip() == old and not git("fsck", "--no-dangling")

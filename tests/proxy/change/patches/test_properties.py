"""Against git itself, and against anything at all."""

import os
import shutil
import subprocess
from contextlib import suppress

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from proxy.change.intents import Patch
from proxy.change.records import Agent
from proxy.plan.planner import Planner
from proxy.util.errors import Refusal
from tests.faults.size import FULL
from tests.proxy.change.patches.test_formats import OLD, REFUSED, SAME_EDIT
from tests.support.world import Symlink, snapshot, write_tree

NAMES = ["a", "b", "a/b", "d/x", "d/e/y", "sp ace", "x b/y", 'q"uo\\te', "é\udce9", "t\tab", "n\nl"]
LINES = [b"x\n", b"y\n", b"\n", b"x\r\n", b"-- a/f\n", b"++ b/f\n", b"@@ -1 +1 @@\n", b"- \n"]
LINES += [b"```\n", b"\\ No\n", b"\xe9\x0c\r", b"*** Begin Patch\n", b"end", b" \n"]
LONG, NOISE = b"".join(b"line %d\n" % n for n in range(30)), bytes(range(256)) * 8
_lines = st.lists(st.sampled_from(LINES), max_size=8).map(b"".join)
contents = st.one_of(
    _lines,
    st.tuples(_lines, st.sampled_from([LONG, LONG, NOISE]), _lines).map(b"".join),
    st.sampled_from(["nowhere", "../away"]).map(Symlink),  # no loop: git cannot get past one
)
trees = st.dictionaries(st.sampled_from(NAMES), st.tuples(contents, st.booleans()), max_size=5)
OPTIONS = [[], ["-U0"], ["-U1", "--no-renames"], ["-C", "--find-copies-harder"], ["--no-prefix"]]


def plant(folder, tree):
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir()
    for name, (content, executable) in tree.items():
        if not any(name.startswith(f"{other}/") for other in tree):
            write_tree(folder, {name: content})
            if executable and not isinstance(content, Symlink):
                (folder / name).chmod(0o755)


@pytest.mark.proof
@settings(max_examples=3000 if FULL else 50)
@given(old=trees, new=trees, options=st.sampled_from(OPTIONS))
def test_a_diff_of_gits_gives_its_tree_and_exports_as_one(world, apply, git, old, new, options):
    model, env = world.base / "model", world.env | {"GIT_DIR": str(world.base / "git")}

    def run(*arguments, **more):
        done = subprocess.run([git, *arguments], cwd=model, env=env, capture_output=True, **more)
        assert not done.returncode, done.stderr
        return done.stdout

    def written(tree):
        plant(model, tree)
        run("add", "--all")
        return run("write-tree").strip()

    def apply_export_with_git():
        plant(model, old)
        run("apply", "--unsafe-paths", input=world.cli("export", text=False).stdout)
        exported = leaves(model)
        plant(model, new)
        assert exported == leaves(model)

    plant(model, {})
    run("--work-tree=.", "init")
    patch = run("diff", "--binary", *options, written(old), written(new))
    plant(world.root, old)
    if patch:
        apply(os.fsdecode(patch), apply_export_with_git)
    assert snapshot(world.root) == snapshot(model)

    if patch:  # and back again: what we print of it, git applies
        shown = world.cli(
            "undo", next(world.gate.changes.newest_first()).id, "--dry-run", text=False
        )
        run("apply", "--unsafe-paths", input=shown.stdout)
        plant(world.root, old)
        assert leaves(model) == leaves(world.root)


def leaves(folder):
    return {path: found for path, found in snapshot(folder).items() if found[1] is not None}


BINARY = "diff --git a/f b/f\nGIT binary patch\ndelta 7\nOcmZQzWMpDuU;qFB3;+TE\n\n"
SEEDS = [
    *SAME_EDIT.values(),
    *REFUSED,
    BINARY,
    'diff --git "a/\\303" "b/\\q"\nnew file mode 120000\n',
]
PIECES = sorted({line for seed in SEEDS for line in seed.splitlines(True)})
PIECES += ["rename from f\n", "copy to \n", "deleted file mode 100644\n", "\\\n", "\0", "\udce9"]
PIECES += [
    "*** Move to: f/g\n",
    "# Not in this patch: it writes x, \n",
    "+++ \n",
    "--- /dev/null\n",
]
splices = st.tuples(
    st.integers(0, 200), st.integers(0, 12), st.sampled_from(PIECES) | st.text(max_size=3)
)


@pytest.mark.proof
@settings(max_examples=100_000 if FULL else 600)
@given(text=st.sampled_from(SEEDS), splices=st.lists(splices, min_size=1, max_size=4))
def test_any_text_gives_a_plan_inside_the_root_or_a_refusal(world, text, splices):
    world.write({"f": OLD})
    for start, length, piece in splices:
        start %= len(text) + 1
        text = text[:start] + piece + text[start + length :]
    scope = world.gate.scope_of(Agent(name="tester", roots=(str(world.root),)))
    with suppress(Refusal):
        assert all(map(scope.root_of, Planner(scope, 10**6).plan(Patch(text)).paths))

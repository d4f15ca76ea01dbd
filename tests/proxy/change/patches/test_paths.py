"""However a patch spells its paths, it changes the files that its writer meant, or is refused."""

import random

import pytest

from proxy.util.errors import Refusal
from tests.faults.size import FULL
from tests.proxy.change.patches.test_formats import CLEAN, NEW, OLD
from tests.support.world import write_tree

NAMES = ["conf.py", "src/conf.py", "sp ace", "x b/y", 'q"uo\\te', "é", "t\tab", "src/a_b", "~/x"]
# Folders that are named like a prefix. Each may hold a copy of any file, which every hunk fits.
DECOYS = ["a", "b", "i", "w", "old", "new", "src", "lib", "root", "root.orig"]

# Each script runs in a copy of the project, whose old version is committed and is in ../old.
BY_GIT = [
    "git diff HEAD",
    "git diff --no-prefix HEAD",
    "git -c diff.mnemonicPrefix=true diff HEAD",
    "git -c diff.mnemonicPrefix=true diff --cached",
    "git -c core.quotePath=false diff HEAD",
    "git diff --src-prefix=old/ --dst-prefix=new/ HEAD",
    "git diff --src-prefix=src/ --dst-prefix=destination/ HEAD",
    "git diff --src-prefix=v1.0/ --dst-prefix=v2.0/ HEAD",
    "git diff --src-prefix='the/old one/' --dst-prefix=the/next/ HEAD",
    "git diff --src-prefix=SRC: --dst-prefix=DST: HEAD",
    "git diff --src-prefix=a/ --dst-prefix= HEAD",
]
OF_FOLDERS = [
    "diff -ruN old new",
    "diff -ruN ./old ./new",
    "diff -ruN old/ new/",
    "ln -s old a; ln -s new b; diff -ruN a b",
    "ln -s old root.orig; ln -s new root; diff -ruN root.orig root",
    "cd new; diff -ruN ../old .",
    "git diff --no-index old new",
    "git diff --no-index --no-prefix old new",
]
SPELLINGS = BY_GIT + OF_FOLDERS


def patch_of(world, shell, script, old, new):
    write_tree(world.outside / "old", old)
    write_tree(world.outside / "new", new)
    if script in OF_FOLDERS:
        return shell(script)
    return shell(
        "cp -r old work; cd work; git init -q; commit old; rm -r ./*; cp -r ../new/. .; "
        f"git add -A; {script}"
    )


def differences(old, new):
    return {n: new[n].encode() if n in new else None for n in old | new if old.get(n) != new.get(n)}


@pytest.mark.parametrize("script", SPELLINGS)
def test_each_spelling_works(world, shell, outcome, script):
    old = dict.fromkeys([*NAMES, "same"], OLD) | {"go ne": "gone\n", "from": "moved\n" * 9}
    new = dict.fromkeys(NAMES, NEW) | {"same": OLD, "src/ma de": "made\n", "to": old["from"]}
    world.write(old)
    assert outcome(patch_of(world, shell, script, old, new)) == (differences(old, new), ())


@pytest.mark.parametrize("script", SPELLINGS)
@pytest.mark.parametrize(
    "seed", [pytest.param(n, marks=pytest.mark.proof) for n in range(60 if FULL else 4)]
)
def test_no_spelling_reaches_another_file(world, shell, outcome, script, seed):
    chance = random.Random(f"{seed} {script}")
    names, folders = chance.sample(NAMES, 2), chance.sample(DECOYS, chance.randint(1, 6))
    old = dict.fromkeys([*names, *(f"{f}/{chance.choice(names)}" for f in folders)], OLD)
    new = dict(old)
    for name in chance.sample(sorted(old), chance.randint(1, 2)):
        action = chance.choice(["edit", "edit", "create"] + ["delete"] * (len(new) > 2))
        if action == "delete":
            del new[name]
        else:
            new[name if action == "edit" else f"{name}2"] = NEW
    edits = old.keys() & new.keys() & differences(old, new).keys()
    if "--no-index" in script and not edits:  # Git then writes just what it does for `new/x`.
        new[min(old.keys() & new.keys())] = NEW
    world.write(old)
    patch = patch_of(world, shell, script, old, new)
    try:
        changed, _ = outcome(patch)
    except Refusal as refusal:
        assert "-prefix=" in script or script in OF_FOLDERS, refusal
    else:
        assert changed == differences(old, new), patch


# A script that runs in the project, which has `conf.py` and `src/conf.py`, and the file it means.
OF_ONE_FILE = {
    "cp conf.py conf.py.orig; edit conf.py; diff -u conf.py.orig conf.py": "conf.py",
    "cp conf.py conf.py~; edit conf.py; diff -u conf.py~ conf.py": "conf.py",
    "cp conf.py conf.py.new; edit conf.py.new; diff -u conf.py conf.py.new": "conf.py",
    "cp conf.py c.py; edit c.py; diff -u conf.py c.py; rm c.py": "conf.py",
    "cp conf.py c.py; edit c.py; git diff --no-index conf.py c.py; rm c.py": "conf.py",
    "cp conf.py conf.py.orig; edit conf.py; git diff --no-index conf.py.orig conf.py": "conf.py",
    "cp -r src src.orig; edit src/conf.py; diff -ru src.orig src": None,
    "rm conf.py; cp -r src src.orig; edit src/conf.py; diff -ru src.orig src": "src/conf.py",
    "cp conf.py ~; edit src/conf.py; diff -u ~/conf.py src/conf.py": "src/conf.py",
    "cp conf.py ~; edit src/conf.py; diff -u ~/conf.py $PWD/src/conf.py": "src/conf.py",
    "cp conf.py ~; edit ~/conf.py; diff -u $PWD/src/conf.py ~/conf.py": "src/conf.py",
    "cp conf.py ~; edit ~/conf.py; diff -u src/conf.py ../outside/conf.py": "src/conf.py",
    "sed 's/line 5/five/' src/conf.py | diff -u src/conf.py -": "src/conf.py",
    "cp -r src lib; edit lib/conf.py; diff -u src/conf.py lib/conf.py": None,
    "cp -r src lib; edit lib/conf.py; diff -u src/conf.py lib/conf.py; rm -r lib": None,
    "cp -r src lib; edit lib/conf.py; diff -u src/conf.py lib/conf.py; rm */conf.py": None,
    "cp -r src lib; edit lib/conf.py; git diff --no-index src/conf.py lib/conf.py": None,
    "cp -r src lib; edit lib/conf.py; git diff --no-index --no-prefix src lib": None,
    "cp -r src a; cp -r src b; edit b/conf.py; diff -u a/conf.py b/conf.py": None,
    "cp -r src b; echo x > b/n; diff -u /dev/null b/n; rm b/n": None,
    "cp -r src ~/x; cp -r src ~/y; edit ~/y/conf.py; diff -ru ~/x ~/y": None,
    "cp conf.py c.orig; cp conf.py c; edit c; diff -u c.orig c; rm c": None,
    "echo x > n; git diff --no-index /dev/null $PWD/n; rm n": None,
}


@pytest.mark.parametrize("script", OF_ONE_FILE)
def test_a_comparison_of_two_files_changes_the_one_that_it_means(world, shell, outcome, script):
    project = {"conf.py": OLD, "src/conf.py": OLD}
    world.write(project)
    patch = shell(f"edit() {{ sed -i 's/line 5/five/' $1; }}; {script}", world.root)
    world.write({name: text for name, text in project.items() if (world.root / name).exists()})
    if meant := OF_ONE_FILE[script]:
        assert outcome(patch) == ({meant: NEW.encode()}, ())
    else:
        with pytest.raises(Refusal, match=r"may mean|does not exist|outside allowed"):
            outcome(patch)


def test_the_command_and_the_tool_refuse_two_real_folders(world, shell):
    world.write({"conf.py": OLD, "src/conf.py": OLD, "lib/conf.py": NEW})
    patch = shell("diff -u src/conf.py lib/conf.py", world.root)
    cause = "may mean lib/conf.py or src/conf.py"
    assert cause in world.cli("propose", "-", input=patch, cwd=world.root, status=1).stderr
    assert cause in world.serve().call("apply_patch", patch=patch).refusal


def test_a_diff_from_a_subfolder_does_not_reach_the_file_at_the_top(world, shell):
    world.write({"f": OLD, "sub/f": OLD, "sub/f.new": NEW, ".git/HEAD": ""})
    sub = world.root / "sub"
    patch = shell("diff -u f f.new", sub)
    assert "--root" in world.cli("propose", "-", input=patch, cwd=sub, status=1).stderr
    world.cli("propose", "-", "--root", ".", input=patch, cwd=sub)
    world.approve(1)
    assert (world.read("f"), world.read("sub/f")) == (OLD.encode(), NEW.encode())


def test_a_typed_header_with_two_paths_is_a_rename(world, outcome):
    world.write({"f": OLD})
    assert outcome(CLEAN.replace("b/f", "b/g"))[0] == {"f": None, "g": NEW.encode()}


def test_headers_that_name_different_files_are_refused(world, outcome):
    world.write({"f": OLD, "g": OLD})
    with pytest.raises(Refusal, match="two names: a/g and a/f"):
        outcome(f"diff --git a/g b/g\nold mode 100644\nnew mode 100755\n{CLEAN}")

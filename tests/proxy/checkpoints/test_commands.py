"""`checkpoint`, `checkpoints`, `diff` and `restore`, as a person runs them."""

import hashlib
import os
import shutil
from functools import partial

import pytest

import proxy.queue.coverage
from proxy.disk.scan import project_tree
from tests.support.world import Symlink, numbered, snapshot

PROJECT = {
    ".gitignore": ".env\nbuild/\n*.bin\n",
    ".env": "KEY=1\n",
    "src/a.py": numbered(20),
    "src/b.py": "b\n",
    "logo.png": b"\x89PNG\0\1",
    "link": Symlink("src/a.py"),
    "empty": None,
}
DAMAGE = """rm src/b.py .env; rmdir empty; sed -i s/line/LINE/ src/a.py; chmod +x src/a.py
    ln -sfn src link; mkdir -p new/deep; echo n > new/deep/n; mv logo.png new/; chmod 700 src"""
LARGE = b"x" * (project_tree.LARGEST_IGNORED + 1)


def test_a_checkpoint_prints_its_id_alone_and_is_listed(world):
    world.write(PROJECT)
    assert world.cli("checkpoints").stdout == "No checkpoints.\n"
    result = world.cli("checkpoint", "-m", "before [b]it\x1b", cwd=world.root)
    assert (result.stdout, result.stderr) == ("1\n", "")
    (listed,) = world.json("checkpoints")
    where = {"id": 1, "root": str(world.root), "created": listed["created"], "occasion": "asked"}
    what = {"message": "before [b]it\x1b", "task": None, "files": 6, "not_covered": 0}
    assert listed == where | what
    assert "6 files  before [b]it" in (text := world.cli("checkpoints").stdout)
    assert "\x1b" not in text


def test_restore_puts_everything_back_as_one_change_that_can_be_undone(world, sh, save):
    world.write(PROJECT)
    saved, number = snapshot(world.root), save()
    sh(DAMAGE)
    damaged = snapshot(world.root)
    assert "+line 1" in world.cli("restore", number, "--dry-run").stdout
    asked = world.cli("restore", number, input="n\n", status=1).stderr
    assert f"Put {world.root} back to checkpoint 1 (" in asked and "Nothing was changed" in asked
    asked = world.cli("restore", number, world.root, input="n\n", status=1).stderr
    assert f"Put these paths in {world.root} back" in asked
    assert "--yes" in world.cli("restore", number, status=1).stderr
    assert snapshot(world.root) == damaged
    world.cli("restore", number, input="y\n")
    assert snapshot(world.root) == saved
    assert [(c["id"], c["kind"]) for c in world.json("log")] == [(1, "restore")]
    assert "Nothing to restore" in world.cli("restore", number).stdout
    world.cli("undo", 1)
    assert snapshot(world.root) == damaged


def test_git_takes_the_piped_diff(world, sh, save, git):
    world.write(PROJECT | {"old/x": "x\n", "sp ace é": "1\n", "run": "r\n", "kind": "k\n"})
    sh("git init -q")
    number = save()
    shutil.copytree(world.root, copy := world.base / "copy", symlinks=True)
    sh(DAMAGE + "; mv old moved; echo 2 >> 'sp ace é'; mv run ran; chmod +x ran")
    sh("rm kind; mkdir kind; echo k2 > kind/k; git config a.b c; chmod 755 src; mkdir empty")
    result = world.cli("diff", number, text=False)
    assert b"rename from old/x" in result.stdout
    assert ".git/config" in result.stderr
    (world.base / "patch").write_bytes(result.stdout)
    sh("git apply ../patch; rm -r .git ../root/.git", cwd=copy)
    assert snapshot(copy) == snapshot(world.root)


def test_paths_narrow_a_diff_and_a_restore(world, sh, save):
    world.write(PROJECT)
    number = save()
    sh("rm -r src .env")
    assert ".env" not in world.cli("diff", number, "src", cwd=world.root).stdout
    world.cli("restore", number, "src/b.py", "--yes")  # from the root, as we are outside it
    assert os.listdir(world.root / "src") == ["b.py"]
    world.cli("restore", number, "../.env", "--yes", cwd=world.root / "src")
    assert world.read(".env") == b"KEY=1\n"
    said = world.cli("diff", number, "typo", status=1).stderr
    assert "neither on disk nor saved" in said and "`writegate checkpoints`" in said
    assert "neither on disk" in world.cli("restore", number, world.outside, status=1).stderr


def test_a_deleted_root_comes_back(world, sh, save, git):
    world.write(PROJECT)
    sh("git init -q; chmod 750 .; rm -rf .git/branches")
    saved, number = snapshot(world.root), save()
    shutil.rmtree(world.root)
    world.cli("restore", number, "--yes")
    assert (snapshot(world.root), world.root.stat().st_mode & 0o777) == (saved, 0o750)
    world.cli("undo", 1)
    assert not world.root.exists()


def test_gits_hooks_and_config_are_restored_only_when_named(world, sh, save, git):
    sh("git init -q; echo a > a")
    config, number = world.read(".git/config"), save()
    sh("git config core.fsmonitor false; echo x > .git/hooks/pre-commit; git add a; rm a")
    assert ".git/hooks/pre-commit" in world.cli("restore", number, ".", "--yes").stderr
    assert (world.root / ".git/hooks/pre-commit").exists()
    world.cli("restore", number, ".git/hooks", "--yes")
    assert not (world.root / ".git/hooks/pre-commit").exists()
    assert world.read(".git/config") != config
    world.cli("restore", number, ".git", "--yes")
    assert (world.read(".git/config"), sh("git ls-files")) == (config, "a\n")


def test_what_a_checkpoint_did_not_cover_is_never_touched(world, sh, save):
    world.configure('[[rule]]\naction = "deny"\npaths = ["**/secret"]\n')
    world.write(PROJECT | {"build/out": "1", "big.bin": LARGE, "secret": "hush-hush"})
    os.mkfifo(world.root / "pipe")
    assert "(pipes, sockets or devices): pipe" in world.cli("checkpoint", world.root).stderr
    assert all(b"hush" not in blob.read_bytes() for blob in (world.state / "blobs").iterdir())
    sh("echo src > .gitignore; echo 2 > build/out; echo 3 > big.bin; echo 4 > secret; rm src/b.py")
    world.write({"new/build/out": "5", "new/secret": "6", "new/n": "7", "other.bin": LARGE})
    world.cli("restore", 1, "--yes")
    assert sh("cat build/out big.bin secret new/build/out new/secret src/b.py") == "2\n3\n4\n56b\n"
    assert (world.root / "other.bin").exists() and not (world.root / "new/n").exists()
    sh("rm -r build")
    assert "Gone, and was not saved (generated): build" in world.cli("diff", 1).stderr


def test_what_was_not_saved_is_not_called_unchanged(world, sh, save):
    world.write(PROJECT | {"build/out": "1", "big.bin": "", ".git/HEAD": "main"})
    os.truncate(world.root / "big.bin", project_tree.LARGEST_FILE + 1)
    number = save()
    sh("echo 2 > build/out; rm big.bin; mkfifo pipe")
    for path in ("build/out", "big.bin", ".git/HEAD"):
        said = world.cli("restore", number, path, "--yes", status=1).stderr
        assert "Not saved in checkpoint 1 (" in said and said.endswith(f"): {path}\n")
    result = world.cli("restore", number)
    assert result.stdout.endswith("Nothing else has changed since checkpoint 1.\n")
    assert "big.bin" in result.stderr and "pipe" in result.stderr


def test_a_repository_of_dotfiles_around_the_root_hides_nothing(world, sh, save, git):
    world.write(PROJECT | {"build/out": "1"})
    sh("git init -q; echo '*' > .gitignore", cwd=world.base)
    saved, number = snapshot(world.root), save()
    sh("rm -r src build")
    assert "(generated): build\n" in world.cli("restore", number, "--yes").stderr
    assert snapshot(world.root) == {p: e for p, e in saved.items() if not p.startswith("build")}


def test_missing_content_is_named_and_the_rest_can_be_restored(world, sh, save):
    world.write(PROJECT)
    number = save()
    (world.state / "blobs" / hashlib.sha256(b"b\n").hexdigest()).unlink()
    sh("rm -r src")
    assert "saved of src/b.py is missing" in world.cli("restore", number, status=1).stderr
    world.cli("restore", number, "src/a.py", "--yes")
    assert os.listdir(world.root / "src") == ["a.py"]


def test_a_file_that_has_outgrown_the_limits_is_restored_all_the_same(world, save):
    world.write(PROJECT)
    number = save()
    world.write({".env": LARGE})
    world.cli("restore", number, "--yes")
    assert world.read(".env") == b"KEY=1\n"


def test_a_file_does_not_replace_a_folder_that_holds_what_was_not_saved(world, sh, save):
    world.write(PROJECT)
    number = save()
    sh("rm src/b.py logo.png; mkdir -p src/b.py/build; echo 1 > src/b.py/build/out")
    assert "Left as it is now" in world.cli("restore", number, "--yes").stderr
    assert (world.root / "logo.png").exists() and world.read("src/b.py/build/out") == b"1\n"


def test_restore_says_what_came_through_the_gate(world, sh, save, agent):
    world.write(PROJECT)
    number = save()
    for name in ("src/b.py", "both"):
        world.approved(agent, "write_file", path=name, content="gated\n")
    sh("echo mine >> both; echo mine >> src/a.py")
    said = world.cli("restore", number, "--dry-run").stderr
    assert said.startswith(
        "Came through the gate:\n  src/b.py  #1\n"
        "Changed outside the gate, perhaps by you:\n  both  also through the gate: #2\n  src/a.py\n"
    )


def _save_when_asked(path):
    import click

    click.confirm = lambda *_, **__: path.write_text("saved meanwhile\n")


def test_a_save_while_it_asks_is_not_lost(world, sh, save):
    world.write(PROJECT)
    number = save()
    sh("echo 1 > src/b.py; rm .env")
    prepare = partial(_save_when_asked, world.root / "src/b.py")
    assert "Nothing was written" in world.cli("restore", number, prepare=prepare, status=1).stderr
    assert world.read("src/b.py") == b"saved meanwhile\n" and not (world.root / ".env").exists()


def test_the_state_folder_inside_a_root_is_not_saved(world):
    world.write({"a": "a"})
    inside = {"WRITEGATE_HOME": str(world.root / "state")}
    for _ in range(2):
        world.cli("checkpoint", world.root, env=inside)
    assert "Nothing to restore" in world.cli("restore", 1, env=inside).stdout


def _few_files():
    real = proxy.queue.coverage.Coverage
    proxy.queue.coverage.Coverage = lambda *given, **named: real(*given, **named, most_files=2)


def test_past_the_limits_it_says_so_and_copies_nothing(world):
    world.write(PROJECT)
    said = world.cli("checkpoint", world.root, prepare=_few_files, status=1).stderr
    assert "No checkpoint was taken" in said and "over 2 files" in said
    assert not list((world.state / "blobs").iterdir())
    with open(world.root / "video", "wb") as video:
        video.truncate(project_tree.LARGEST_FILE + 1)
    assert "Not covered (over 50 MB): video" in world.cli("checkpoint", world.root).stderr
    assert world.json("checkpoints")[0]["not_covered"] == 1


@pytest.mark.parametrize(
    ("arguments", "status", "said"),
    [
        (["diff"], 2, "Name a checkpoint"),
        (["restore", "src"], 2, "not a checkpoint's number"),
        (["restore", "9" * 25], 1, "There is no checkpoint"),
        (["diff", "--task", "7"], 1, "no task 7"),
        (["checkpoint", "nowhere"], 1, "does not exist"),
    ],
)
def test_bad_input_names_its_cause(world, arguments, status, said):
    assert said in world.cli(*arguments, status=status).stderr

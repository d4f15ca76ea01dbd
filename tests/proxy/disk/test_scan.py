import os
import shutil
import subprocess
import time

import pytest

from proxy.change.tree_diff import differences
from proxy.change.trees import SkipReason, entries_in
from proxy.disk import nofollow
from proxy.disk.scan.project_tree import (
    LARGEST_IGNORED,
    Coverage,
    ProjectTooLarge,
    scan,
    scan_without_reading,
)
from tests.support.world import Symlink, write_tree

LARGE = b"x" * (LARGEST_IGNORED + 1)


@pytest.fixture
def root(tmp_path):
    (tmp_path / "root").mkdir()
    return tmp_path / "root"


def covered(tree):
    return {path for path, entry in entries_in(tree.top) if path and not entry.skip_reason}


def changes(old, new):
    verbs = {(False, True): "+", (True, False): "-", (True, True): "~"}
    return [
        f"{d.source}>{d.path}" if d.source else verbs[bool(d.was), bool(d.now)] + d.path
        for d in differences(old.top, new.top)
    ]


def read_by(root, previous, **options):
    read = []
    tree = scan(str(root), previous, keep=lambda path, *_: read.append(path), **options)
    return tree, read


def settled_scan(root):
    """A scan of files that are old enough for their times to prove something."""
    tree = None
    while not tree or any(e.size and not e.stamp for _, e in entries_in(tree.top)):
        time.sleep(0.025)
        tree = scan(str(root), tree)
    return tree


def test_it_covers_what_git_does_not_ignore_and_small_ignored_files(root):
    write_tree(root, {".gitignore": ".env\n*.bin\nbuild/\n", ".env": "k", "big.bin": LARGE})
    write_tree(root, {"big.txt": LARGE, "build/a": "a", "empty": None, "link": Symlink("build")})
    write_tree(root, {".git/config": "c", "secret": "s", "huge": LARGE * 2})
    os.mkfifo(root / "pipe")
    coverage = Coverage(hidden=lambda path, _: path == "secret", largest_file=len(LARGE))
    tree = scan(str(root), None, coverage)
    assert covered(tree) == {".gitignore", ".env", "big.txt", "empty", "link"}
    assert tree.left_out() == {
        "big.bin": SkipReason.IGNORED_FILE,
        "build": SkipReason.IGNORED_FOLDER,
        ".git": SkipReason.GIT,
        "secret": SkipReason.HIDDEN,
        "pipe": SkipReason.SPECIAL,
        "huge": SkipReason.TOO_LARGE,
    }


def test_of_git_only_the_hooks_and_the_config_are_taken(root):
    write_tree(root, {".git/config": "c", ".git/hooks/pre-commit": "x", ".git/HEAD": "h"})
    tree = scan(str(root), None, Coverage(git_settings=True))
    assert covered(tree) == {".git", ".git/config", ".git/hooks", ".git/hooks/pre-commit"}


def test_what_git_tracks_is_not_ignored(root, git):
    write_tree(root, {".gitignore": "build\n*.bin\n", "build/in/kept": "k", "build/in/o": "o"})
    write_tree(root, {"build/other/o": "o", "build.c": "c", "kept.bin": LARGE, "other.bin": LARGE})
    subprocess.run([git, "init", "-q"], cwd=root, check=True)
    before = scan(str(root))
    subprocess.run([git, "add", "-f", "build/in/kept", "kept.bin", "build.c"], cwd=root, check=True)
    tree = scan(str(root), before)
    assert covered(tree) - covered(before) == {"build", "build/in", "build/in/kept", "kept.bin"}
    assert covered(scan(str(root), tree)) == covered(tree)
    assert covered(scan(str(root), None, Coverage(tree.rules))) == covered(tree)


def test_rules_can_be_fixed_and_taken_from_another_folder(root, tmp_path):
    write_tree(root, {"sub/.gitignore": "out/\n", ".git/info/exclude": "mine\n"})
    real, copy = scan(str(root)), tmp_path / "copy"
    write_tree(copy, {"sub/.gitignore": "new/\n", "sub/new/a": "a", "sub/out/b": "b", "mine": None})
    tree = scan(str(copy), None, Coverage(real.rules))
    assert covered(tree) == {"sub", "sub/.gitignore", "sub/new", "sub/new/a"}


@pytest.mark.parametrize("touched", [None, [".gitignore"]])
def test_live_rules_follow_the_ignore_files(root, touched):
    write_tree(root, {".gitignore": "a\n", "in/a/f": "f", "in/b/f": "g"})
    before = scan(str(root))
    write_tree(root, {".gitignore": "b\n"})
    assert scan(str(root), before, touched=touched).left_out() == {
        "in/b": SkipReason.IGNORED_FOLDER
    }


def test_only_what_changed_is_read_even_if_its_size_and_time_are_the_same(root):
    write_tree(root, {"a": "one", "in/b": "two"})
    before, status = settled_scan(root), (root / "a").stat()
    assert read_by(root, before)[0].top is before.top
    (root / "a").write_text("ONE")
    os.utime(root / "a", ns=(status.st_atime_ns, status.st_mtime_ns))
    tree, read = read_by(root, before)
    assert (read, changes(before, tree)) == (["a"], ["~a"])


def test_a_file_written_within_the_clocks_tick_is_read_again(root, monkeypatch):
    write_tree(root, {"a": "one"})
    monkeypatch.setattr(time, "time_ns", lambda: (root / "a").stat().st_ctime_ns)
    assert read_by(root, scan(str(root)))[1] == ["a"]


def test_a_file_that_keeps_changing_is_left_out(root, monkeypatch):
    write_tree(root, {"log": "0", "still": "1"})
    content = nofollow._read_from_start

    def growing(descriptor, size):
        with open(root / "log", "a") as log:
            log.write("more")
        return content(descriptor, size)

    monkeypatch.setattr(nofollow, "_read_from_start", growing)
    tree, read = read_by(root, None)
    assert (read, tree.left_out()) == (["still"], {"log": SkipReason.CHANGING})


def test_a_folder_that_becomes_a_link_meanwhile_is_not_followed(root, tmp_path):
    write_tree(tmp_path, {"elsewhere/secret": "s", "root/in/a": "a"})

    def swap(path, _):
        if path == "in":
            shutil.rmtree(root / "in")
            (root / "in").symlink_to(tmp_path / "elsewhere")

    assert read_by(root, None, coverage=Coverage(hidden=swap))[1] == []


def test_a_scan_of_touched_paths_looks_nowhere_else(root):
    write_tree(root, {"a/f": "1", "b/f": "2", "c/in/f": "3"})
    before = scan(str(root))
    write_tree(root, {"a/f": "4", "b/f": "5", "c/in/f": "6", "a/new/f": "7"})
    tree = scan(str(root), before, touched=["a/f", "c"])
    assert changes(before, tree) == ["~a/f", "+a/new", "~c/in/f"]


def test_differences_name_modes_links_empty_folders_and_renames(root):
    write_tree(root, {"pkg/a": "a", "pkg/b": "b", "old/x": "x", "old/y": "y", "run": "r"})
    write_tree(root, {"link": Symlink("run"), "empty": None, "kind": "file", "in/f": "f"})
    before = scan(str(root))
    script = """mv pkg lib; mkdir new void; mv old/x new/z; rm -r old empty kind; mkdir kind
        chmod +x run; chmod 700 in; ln -sfn lib link; touch in/f"""
    subprocess.run(["sh", "-ec", script], cwd=root, check=True)
    assert changes(before, scan(str(root), before)) == [
        *("~in", "~kind", "~link", "+new", "~run", "+void"),
        *("pkg>lib", "old/x>new/z", "-empty", "-old"),
    ]


def test_nothing_is_said_of_what_either_tree_left_out(root):
    write_tree(root, {".gitignore": "a\n", "a/f": "1", "b/f": "2"})
    before = scan(str(root))
    write_tree(root, {".gitignore": "b\n"})
    assert changes(before, scan(str(root))) == ["~.gitignore"]


def test_limits_are_met_before_anything_is_read(root):
    write_tree(root, {"a": "12", "in/b": "34", "in/c": "56"})
    assert scan_without_reading(str(root), Coverage(most_files=3, most_read=6)).top.files == 3
    with pytest.raises(ProjectTooLarge, match="over 2 files"):
        scan_without_reading(str(root), Coverage(most_files=2))
    with pytest.raises(ProjectTooLarge, match="over 5 B"):
        scan_without_reading(str(root), Coverage(most_read=5))


def test_a_missing_folder_has_no_top(root):
    assert scan(str(root / "gone")).top is None

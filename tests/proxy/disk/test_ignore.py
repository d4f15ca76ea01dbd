"""What a scan takes for ignored and tracked, compared with what git itself says."""

import os
import random
import shutil

import pytest

from proxy import system
from proxy.change.trees import Dir, entries_in
from proxy.disk.git import command as git_program
from proxy.disk.ignore.ignored_paths import IgnoredPaths
from proxy.disk.ignore.matcher import LARGEST_FILE, IgnoreMatcher
from proxy.disk.scan import project_tree as scanning
from proxy.disk.scan.project_tree import Coverage, scan
from proxy.util.errors import Refusal
from tests.support.repositories import new_repository, run_git
from tests.support.world import Symlink, write_tree

pytestmark = pytest.mark.usefixtures("git")

FOLDERS = ["", "src/", "src/out/", "out/", "out/deep/", "docs/", "docs/Gen/", "é/"]
NAMES = ["a.log", "[b.txt", "C.TMP", "é.txt"]
PATTERNS = [
    *("out", "out/", "/out", "out/*", "deep/", "src/out", "**/deep", "docs/**", "gen", "Gen/"),
    *(
        "*.log",
        "*.tmp",
        "*.TMP",
        "[b.*",
        "\\[b.* ",
        "?.txt",
        "??.txt",
        "é",
        "é.*",
        "[a-c].*",
        "*",
        "*/",
    ),
]
ENCODINGS = ["utf-8", "utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "cp1252"]
KINDS = ["plain", "split", "sparse", "version 4", "sha256", "worktree", "submodule"]
LEVELS = ["none", "system", "global", "xdg", "local", "worktree", "include", "includeIf", "empty"]


@pytest.fixture(autouse=True)
def every_ignored_file_is_left_out(monkeypatch, tmp_path):
    monkeypatch.setattr(scanning, "LARGEST_IGNORED", 0)
    monkeypatch.setenv("GIT_CONFIG_SYSTEM", str(tmp_path / "outside" / "system"))


def covered(top, previous=None, rules=None):
    entries = entries_in(scan(str(top), previous, Coverage(rules)).top)
    return {path for path, entry in entries if not entry.skip_reason and not isinstance(entry, Dir)}


def kept_by_git(top):
    listed = run_git(top, "ls-files", "-z", "--cached", "--others", "--exclude-standard")
    return {name for name in os.fsdecode(listed).split("\0") if name and (top / name).exists()}


def make_repository(folder, kind, files, tracked):
    """Returns the top of a checkout of this kind, which holds `files`."""
    top = new_repository(folder / "main", *(["--object-format=sha256"] if kind == "sha256" else []))
    if kind == "worktree":
        run_git(top, "worktree", "add", top := folder / "linked")
    elif kind == "submodule":
        outer = new_repository(folder / "outer")
        run_git(outer, "submodule", "add", "-f", top, "module")
        top = outer / "module"
    write_tree(top, files)
    if kind == "split":
        run_git(top, "config", "splitIndex.maxPercentChange", "100")
        run_git(top, "add", "-f", tracked[0])
        run_git(top, "update-index", "--split-index")
    run_git(top, "add", "-f", *tracked)
    if kind == "version 4":
        run_git(top, "update-index", "--index-version", "4")
    elif kind == "sparse":
        run_git(top, "commit", "-m", "Add files")
        run_git(top, "clean", "-fdx")
        run_git(top, "sparse-checkout", "set", "--cone", "--sparse-index", "out")
        write_tree(top, files)
    return top


def name_excludes_file(top, home, level, value):
    setting = f'[core]\n\texcludesFile = "{value}"\n'
    files = {"system": "system", "global": ".gitconfig", "xdg": ".config/git/config"}
    if level in files:
        write_tree(home, {files[level]: setting})
    elif level == "include":
        write_tree(home, {"more": setting, ".gitconfig": "[include]\n\tpath = more\n"})
    elif level == "includeIf":
        conditions = '[includeIf "gitdir:**"]\npath = more\n[includeIf "gitdir:/no/"]\npath = not\n'
        write_tree(home, {"more": setting, "not": "[core]\nexcludesFile ="})
        write_tree(home, {".gitconfig": conditions})
    elif level == "worktree":
        run_git(top, "config", "extensions.worktreeConfig", "true")
        run_git(top, "config", "--worktree", "core.excludesFile", value)
    elif level != "none":
        write_tree(home, {".gitconfig": "[core]\nexcludesFile = ~/.config/git/ignore\n"})
        run_git(top, "config", "core.excludesFile", "" if level == "empty" else value)


def ignore_file(chance):
    lines = [chance.choice(["", "", "", "!"]) + each for each in chance.sample(PATTERNS, 3)]
    text = chance.choice(["\n", "\r\n"]).join(lines) + chance.choice(["", "\n", "\r"])
    return text.encode(chance.choice(ENCODINGS))


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("rounds", [1, pytest.param(5, marks=pytest.mark.proof)])
@pytest.mark.slow_cases
def test_a_scan_covers_what_git_tracks_or_does_not_ignore(tmp_path, kind, rounds):
    chance, home = random.Random(f"{kind} {rounds}"), tmp_path / "outside"
    files = {folder + name: "text" for folder in FOLDERS for name in NAMES}
    for number in range(rounds):
        top = make_repository(tmp_path / str(number), kind, files, chance.sample([*files], 6))
        exclude = run_git(top, "rev-parse", "--git-path", "info/exclude").decode().strip()
        previous = None
        for level in LEVELS:
            shutil.rmtree(home, ignore_errors=True)
            write_tree(home, {name: ignore_file(chance) for name in ("own", ".config/git/ignore")})
            write_tree(top, {f"{f}.gitignore": ignore_file(chance) for f in ("", "src/")})
            write_tree(top, {exclude: ignore_file(chance)})
            spellings = ["~/own", (home / "own").as_posix(), "src/.gitignore"]
            name_excludes_file(top, home, level, chance.choice(spellings))
            run_git(top, "config", "core.ignoreCase", chance.choice(["no", "false", "on"]))
            expected = kept_by_git(top)
            assert covered(top) == covered(top, previous) == expected, (number, level)
            previous = scan(str(top))
            assert covered(top, None, previous.rules) == expected
            paths = IgnoredPaths(str(top))
            searched = {name for name in files if not paths.ignored(str(top / name), False)}
            assert searched == expected & files.keys()
            if level in ("local", "worktree"):
                run_git(top, "config", f"--{level}", "--unset", "core.excludesFile")


BRACKETS = [
    *("[b-a]", "[!b-a]", "[b-ac]", "[[:x:]]", "[a[:x:]]", "[![:x:]]", "[:x:]", "[[::]]", "[[:]"),
    *("[a/]", "[!/]", "[/]", "[+-/]", "[/-9]", "[a//]", "d[/]a", "d/[a/b]", "[]-a]", "[a-c-e]"),
    *("[[:digit:]-a]", "[[:punct:]]", "[[:upper:]]", "[[:word:]]", "[\\]-\\a]", "[a", "[a\\"),
]
PIECES = [*"abez09/!^]-[:.&~+", "-", "\\", "[:digit:]", "[:alpha:]", "[:punct:]", "[:x:]"]


@pytest.mark.parametrize("ignore_case", ["false", "true"])
def test_brackets_are_read_as_git_reads_them(tmp_path, ignore_case):
    chance, top = random.Random(ignore_case), new_repository(tmp_path / "top")
    run_git(top, "config", "core.ignoreCase", ignore_case)
    made_up = [
        "[" + "".join(chance.choices(PIECES, k=chance.randint(1, 5))) + "]" for _ in range(99)
    ]
    patterns = dict(enumerate(BRACKETS + made_up))
    write_tree(top, {f"{number}/.gitignore": pattern for number, pattern in patterns.items()})
    names = [*"abcexzB05!^]-[&~+_", "a]", "x]", "d/a", "d/b"]
    paths = [f"{number}/{name}" for number in patterns for name in names]
    listed = run_git(top, "check-ignore", "--stdin", "-z", given="\0".join(paths).encode())
    by_git, ignores = set(listed.decode().split("\0")), IgnoreMatcher(str(top))
    differing = [
        path for path in paths if ignores.ignored(str(top / path), False) != (path in by_git)
    ]
    assert [(patterns[int(path.split("/")[0])], path) for path in differing] == []


@pytest.fixture
def top(tmp_path):
    """A repository that tracks one of the two files in an ignored folder."""
    files = {".gitignore": "out/\n", "out/tracked": "1", "out/other": "2"}
    return make_repository(tmp_path, "plain", files, [".gitignore", "out/tracked"])


@pytest.mark.parametrize("damage", ["cut short", "empty", "a folder", "no shared index", "moved"])
def test_where_the_index_cannot_be_read_any_path_may_be_tracked(top, damage):
    before, index = scan(str(top)), top / ".git" / "index"
    if damage == "no shared index":
        run_git(top, "update-index", "--split-index")
        next(index.parent.glob("sharedindex.*")).unlink()
    elif damage == "moved":
        index.parent.rename(top.parent / "elsewhere")
        index.parent.write_text("gitdir: ../missing\n")
    elif damage == "a folder":
        index.unlink()
        index.mkdir()
    else:
        index.write_bytes(index.read_bytes()[: 0 if damage == "empty" else 20])
    assert covered(top) == covered(top, before) == {".gitignore", "out/tracked", "out/other"}


def test_a_watch_follows_the_index_as_it_changes(top):
    paths, other = IgnoredPaths(str(top)), str(top / "out" / "other")
    assert paths.ignored(other, False)
    run_git(top, "add", "-f", other)
    assert not paths.ignored(other, False)
    (top / ".git" / "index").write_bytes(b"damaged")
    assert not paths.ignored(str(top / "out" / "any"), False)
    assert paths.ignored(str(top / ".git" / "index"), False)


def test_a_search_finds_a_tracked_file_in_an_ignored_folder(world, top):
    found = world.serve(roots=[top]).call("search_text", path=".", pattern="[12]", regex=True).ok
    assert found == f"{top / 'out' / 'tracked'}:1:1"


def test_an_ordinary_index_is_read_without_git(top, monkeypatch):
    monkeypatch.setenv("PATH", str(top))
    assert covered(top) == {".gitignore", "out/tracked"}


def test_an_index_that_could_not_be_read_is_asked_again(top, monkeypatch):
    run_git(top, "update-index", "--split-index")
    with monkeypatch.context() as patch:
        patch.setenv("PATH", str(top))
        before = scan(str(top))
    assert before.rules.tracked == {"out", "out/tracked", "out/other"}
    assert covered(top, before) == {".gitignore", "out/tracked"}


def test_another_users_repository_is_read_too(top, monkeypatch):
    run_git(top, "update-index", "--split-index")
    monkeypatch.setenv("GIT_TEST_ASSUME_DIFFERENT_OWNER", "1")
    assert covered(top) == {".gitignore", "out/tracked"}


def test_no_program_that_the_repository_names_is_run(tmp_path):
    files = {".gitignore": "out/\nsrc/\n", "out/a": "1", "src/b": "2"}
    top, flag = make_repository(tmp_path, "sparse", files, [*files]), tmp_path / "ran"
    # A sparse index needs the trees of the folders that it leaves out, and git would fetch them.
    tree = run_git(top, "rev-parse", "HEAD:src").decode().strip()
    (top / ".git" / "objects" / tree[:2] / tree[2:]).chmod(0o600)
    (top / ".git" / "objects" / tree[:2] / tree[2:]).unlink()
    program = f"touch '{flag.as_posix()}'; false"
    for name in ("core.fsmonitor", "core.pager", "remote.origin.uploadpack"):
        run_git(top, "config", name, program)
    run_git(top, "config", "remote.origin.url", top)
    run_git(top, "config", "remote.origin.promisor", "true")
    assert covered(top) == set(files)
    assert not flag.exists()


def test_git_is_not_run_on_a_repository_in_the_state_folder(tmp_path):
    private = new_repository(tmp_path / "state" / "runs" / "1")
    write_tree(tmp_path / "root", {".git": f"gitdir: {private / '.git'}\n"})
    with pytest.raises(Refusal, match="belongs to a run"):
        git_program.query(str(tmp_path / "root"), "ls-files")


@pytest.mark.skipif(system.WINDOWS, reason="needs a named pipe")
def test_a_config_that_git_waits_on_for_ever_does_not_stop_a_scan(top, monkeypatch):
    run_git(top, "config", "include.path", "pipe")
    os.mkfifo(top / ".git" / "pipe")
    monkeypatch.setattr(git_program, "_QUERY_SECONDS", 0.1)
    assert covered(top) == {".gitignore", "out/tracked"}


def test_a_link_is_followed_to_the_persons_ignore_file_but_not_to_a_gitignore(top, tmp_path):
    write_tree(tmp_path, {"logs": "*.log", "texts": "*.txt"})
    write_tree(tmp_path / "outside", {".config/git/ignore": Symlink(tmp_path / "logs")})
    write_tree(
        top, {"in/.gitignore": Symlink(tmp_path / "texts"), "in/a.log": "1", "in/a.txt": "2"}
    )
    assert covered(top) == kept_by_git(top)
    assert "in/a.txt" in covered(top) and "in/a.log" not in covered(top)


@pytest.mark.parametrize("name", [".gitignore", ".git/info/exclude"])
def test_an_ignore_file_past_the_limit_stops_a_scan_and_hides_nothing_from_a_search(top, name):
    write_tree(top, {name: "*.log\n".ljust(LARGEST_FILE, "#"), "a.log": "1"})
    assert "a.log" not in covered(top)
    os.truncate(top / name, LARGEST_FILE + 1)
    with pytest.raises(Refusal, match=f"{os.path.basename(name)} is over the limit of 1 MB"):
        scan(str(top))
    assert not IgnoredPaths(str(top)).ignored(str(top / "a.log"), False)

"""`search_files` and `search_text`, through a real proxy."""

import re
import subprocess
from contextlib import suppress

import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from proxy.disk.read.line_finder import LineFinder
from proxy.util.errors import Refusal
from tests.support.constants import with_constant
from tests.support.world import Symlink, numbered


@pytest.fixture
def search(world, agent):
    """A reply's lines, with paths from the root."""

    def call(tool, pattern, path=".", **arguments):
        text = agent.call(f"search_{tool}", path=path, pattern=pattern, **arguments).ok
        lines = text.replace(f"{world.root}/", "").split("\n")
        return [] if lines[0] == "No matches found" else lines

    return call


def test_a_glob_matches_paths_from_the_folder_asked_about(world, search):
    names = ("a.rs", ".b.rs", "c.RS", "lib/d.rs", "lib/e.toml", "lib/target/f.rs", "[id]/g.rs")
    world.write(dict.fromkeys(names, "") | {"lib/again": Symlink("..")})
    assert search("files", "*.rs") == search("files", "./*.rs") == [".b.rs", "a.rs"]
    assert search("files", "*.rs", "lib") == ["lib/d.rs"]
    assert search("files", "**/[d-f].{rs,toml}") == ["lib/d.rs", "lib/e.toml", "lib/target/f.rs"]
    assert search("files", "lib/!(*.*)") == ["lib/again", "lib/target"]
    assert search("files", r"\[id\]/*") == ["[id]/g.rs"]
    assert search("files", "**/?.rs", excludePatterns=["target", "[ag].*"]) == ["lib/d.rs"]
    assert search("files", "*.go") == search("files", "") == []


def test_text_is_found_literally_unless_it_is_a_regex(world, search):
    world.write({"a.py": "f(x)\r\nfx\r\n\r\nF(X) f(x) f(x)", "doc/b.md": "so f(x)\n"})
    both = ["a.py:1:f(x)", "a.py:4:F(X) f(x) f(x)"]
    assert search("text", "f(x)") == [*both, "doc/b.md:1:so f(x)"]
    assert search("text", "f(x)", "a.py") == search("text", "f(x)", glob="*.py") == both
    assert search("text", "f(x)", glob="*.md") == ["doc/b.md:1:so f(x)"]
    assert search("text", "^f(x)$", regex=True) == ["a.py:2:fx"]
    assert search("text", "^$", regex=True) == ["a.py:3:"]


def test_a_regex_finds_just_the_lines_that_match_by_themselves(world, search):
    atoms = st.sampled_from(["a", "b+", r"\s", r"\s*", "[^a]", "[^b]*", ".", "^", "$", r"\b"])
    patterns = st.lists(atoms, min_size=1, max_size=3).map("".join)

    @settings(max_examples=200)
    @given(patterns, st.lists(st.text("ab \f", max_size=3), max_size=6))
    def check(pattern, lines):
        world.write({"a": "".join(f"{line}\n" for line in lines)})
        expected = [f"a:{n}:{line}" for n, line in enumerate(lines, 1) if re.search(pattern, line)]
        assert search("text", pattern, "a", regex=True) == expected

    check()


def test_no_file_with_a_match_is_ruled_out_unread():
    atoms = [*"abAK |^$.?*+()", "{0}", "{,1}", "[a|]", r"\|", r"\b", r"\s", r"\w", r"\x61", "(?i)"]

    @settings(max_examples=50)
    @given(st.lists(st.sampled_from(atoms), min_size=1, max_size=5).map("".join), st.booleans())
    def check(pattern, ignore_case):
        for is_regex in (True, False):
            with suppress(Refusal):
                finder = LineFinder(pattern, is_regex, lambda: None, ignore_case)
                for text in (pattern.swapcase(), "a", "b", "B", "|", " ", "ab", "b a", "\u212a"):
                    for data in (text.encode(), text.encode("utf-16")):
                        assert not (finder.rules_out(data) and list(finder.lines(text)))

    for tricky in ("ab?", "ab{0}", "a|^", "(a|b)?", "a[a|]|b", r"a\|?", r"\x61", "b(?i)", "k"):
        check = example(tricky, tricky == "k")(check)
    check()
    assert LineFinder(r"^\s*def \w+|class", True, lambda: None).rules_out(b"define")


def test_line_numbers_hold_all_through_a_large_file(world, search):
    world.write({"a": numbered(100_000)})
    expected = [f"a:{n}:line {n}" for n in range(77, 100_000, 100)]
    assert search("text", r"^line \d*77$", regex=True) == expected
    *found, note = search("text", "line")
    assert len(found) == 2000 and note.startswith("[Cut after 2,000 matches")


def test_a_long_line_is_shown_around_its_match(world, search):
    world.write({"a.js": f"{'x' * 9000}needle{'y' * 9000}\nneedle{'y' * 9000}"})
    assert search("text", "needle") == [
        f"a.js:1:…{'x' * 250}needle{'y' * 244}…",
        f"a.js:2:needle{'y' * 494}…",
    ]


def test_text_is_found_however_it_was_saved_and_binary_files_are_skipped(world, agent, search):
    saved = {name: "word é\n".encode(name) for name in ("cp1252", "utf-16", "utf-8-sig")}
    world.write(saved | {"binary": b"word\0"})
    expected = ["cp1252:1:word \ufffd", "utf-16:1:word é", "utf-8-sig:1:word é"]
    assert search("text", "^word", regex=True) == expected
    assert "binary file" in agent.call("search_text", path="binary", pattern="word").refusal


def test_a_file_too_large_to_search_is_not_passed_over_in_silence(world):
    world.write({"big": numbered(500), "binary": bytes(5000), "small": "line"})
    agent = world.serve("--max-file-size", "1KB")
    note, found = agent.call("search_text", path=".", pattern="line").ok.split("\n")
    assert re.fullmatch(r"\[Not searched: .*/big is .*--max-file-size.*\]", note)
    assert found == f"{world.root}/small:1:line"
    assert "--max-file-size" in agent.call("search_text", path="big", pattern="line").refusal


def test_what_is_skipped_is_what_git_ignores(world, search, git):
    folders = ("", "a/", "a/a/", "a/b/", "b/", "b/c/a/", "nested/")
    names = ("x.log", "y.txt", ".z", "#n", "!n", "{q,r}", "s p ")
    world.write({folder + name: "word\n" for folder in folders for name in names} | {"a/c": "word"})
    subprocess.run([git, "init", "-q", world.root], env=world.env, check=True)
    bodies = st.sampled_from(
        [
            *("a", "b", "c", "a/b", "a/*", "a/**", "**/a", "b/**/y.txt", "*", "*/*", "**", "./a"),
            *("*.log", "?.txt", "[xy].*", "[!x].*", "[[:alpha:]]", ".*", "[", "x.log  "),
            *("#n", r"\#n", r"\!n", "{q,r}", "{a,b}", "@(a)", "s p\\ ", "s p ", "x.log\\", ""),
        ]
    )
    line = st.tuples(st.sampled_from(["", "", "!", "/", "!/"]), bodies, st.sampled_from(["", "/"]))
    text = st.builds(
        str.join, st.sampled_from(["\n", "\r\n"]), st.lists(line.map("".join), max_size=4)
    )

    @settings(max_examples=100)
    @given(text, text, text)
    @example("./a\n/./b\n!./c", "", "")
    def check(top, inner, excluded):
        world.write({".gitignore": top, "a/.gitignore": inner, ".git/info/exclude": excluded})
        command = [git, "ls-files", "-z", "--others", "--exclude-standard"]
        kept = subprocess.check_output(command, cwd=world.root, env=world.env, text=True)
        expected = {name for name in kept.split("\0") if name and ".gitignore" not in name}
        assert {found.removesuffix(":1:word") for found in search("text", "word")} == expected

    check()


def test_a_worktree_and_a_submodule_have_their_repositorys_exclude_file(world, search, git):
    def run(*words, cwd=world.root):
        settings = ("user.name=t", "user.email=t@example.com", "protocol.file.allow=always")
        command = [git, *(word for each in settings for word in ("-c", each)), *words]
        subprocess.run(command, cwd=cwd, env=world.env, check=True, capture_output=True)

    for folder in (world.root, world.outside):
        run("init", cwd=folder)
        run("commit", "--allow-empty", "-m", "Start", cwd=folder)
    run("worktree", "add", "side")
    run("submodule", "add", world.outside, "part")
    world.write({".git/info/exclude": "*.tmp\n", ".git/modules/part/info/exclude": "*.log\n"})
    world.write({f"{top}/a.{end}": "word" for top in ("side", "part") for end in ("tmp", "log")})
    assert search("text", "word") == ["part/a.tmp:1:word", "side/a.log:1:word"]
    assert search("text", "word", "side") == ["side/a.log:1:word"]


def test_a_search_that_finds_nothing_says_what_it_skipped(world, agent):
    world.write({".git/HEAD": "", "a.log": "word", "src/vendor/a": "word", "dist/a": "word"})
    assert agent.call("search_text", path=".", pattern="other").ok == "No matches found"
    world.write({".gitignore": "*.log\nvendor\ndist/\n"})
    assert agent.call("search_text", path=".", pattern="word").ok == (
        "No matches found\n[Not searched, since git ignores them: dist/, src/vendor/, a.log. "
        "To search one, give it as `path`.]"
    )


def test_an_ignored_folder_is_searched_when_it_is_named(world, search):
    world.write(
        {".git/HEAD": "word", ".gitignore": "\ufeffvendor/\n*.map\n", "vendor/a.map": "word"}
    )
    world.write({"vendor/lib/a.js": "word"})
    assert search("text", "word") == []
    assert search("text", "word", "vendor") == ["vendor/lib/a.js:1:word"]
    assert search("text", "word", "vendor/a.map") == ["vendor/a.map:1:word"]


def test_a_pattern_that_never_ends_is_given_up(world):
    name = "a" * 200
    world.write({name: f"{name}!\n", ".gitignore": "*a" * 30 + "*[bc]\n"})
    agent = world.serve(prepare=with_constant("proxy.disk.globs", "MATCH_SECONDS", 0.2))
    for pattern in (r"^(a|aa)+\1$", "(?R)"):
        reply = agent.call("search_text", path=name, pattern=pattern, regex=True)
        assert "Simplify it" in reply.refusal
    assert "took over" in agent.call("search_files", path=".", pattern="+(a|aa)[bc]").refusal
    assert agent.call("search_text", path=".", pattern="!").ok.endswith("a!")


def test_a_pattern_that_cannot_be_used_is_refused_with_the_cause(world, agent, search):
    world.write({"a": f"{'f' * 40} {'0' * 40} {'x' * 80}"})
    for pattern, cause in [
        ("", "from 1 to 2,000"),
        ("x" * 2001, "from 1 to 2,000"),
        ("two\nlines", "line break"),
        ("(open", "not a valid"),
        ("(?au)x", "not a valid"),
        ("(" * 900 + ")" * 900, "not a valid"),
        ("((a{999}){999}){999}", "too large"),
        ("(?x)(a{9 999}) {9 999}", "too large"),
        ("a{99999999999}", "too large"),
    ]:
        assert cause in agent.call("search_text", path=".", pattern=pattern, regex=True).refusal
    assert search("text", r"\w{40} \d{40} .{80}", regex=True)
    for glob in ("{1..999999999}", "{a,b}" * 40, "{1..900}" + "*a" * 5000, "?" * 10**6):
        assert "cannot be used" in agent.call("search_files", path=".", pattern=glob).refusal

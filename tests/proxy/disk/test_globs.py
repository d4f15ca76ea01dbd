from hypothesis import given, settings
from hypothesis import strategies as st
from wcmatch import glob

from proxy.disk import globs

FLAGS = glob.GLOBSTAR | glob.DOTGLOB | glob.BRACE | glob.EXTGLOB | glob.FORCEUNIX
PIECES = ["a", "b", ".c", "*", "**", "?", "/", "[ab]", "[", "{a,b}", "!(a)", "?(b)", "\\", "\\a"]
PATHS = ["a", "b", "ab", "a.c", ".c", "[a", "a/b", "b/a.c", "a/b/a", "a/.c", "\\a"]


@settings(max_examples=200)
@given(st.lists(st.lists(st.sampled_from(PIECES), max_size=4).map("".join), max_size=2))
def test_the_shortcut_by_a_names_ending_changes_no_verdict(patterns):
    matches = globs.matcher(patterns)
    assert list(filter(matches, PATHS)) == glob.globfilter(PATHS, patterns, flags=FLAGS)


def test_case_may_be_ignored_and_look_alikes_always_are():
    assert globs.matcher(["*.ENV"], ignore_case=True)("a.env")
    assert not globs.matcher(["*.ENV"])("a.env")
    assert globs.matcher(["privé/**"])("prive\u0301/a")
    assert globs.matcher(["prive\u0301 ?"])("privé\xa0e\u0301")

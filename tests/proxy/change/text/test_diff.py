"""Any choice of hunks gives what git would."""

import re
import subprocess

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from proxy.change.patches.write import unified
from proxy.change.text.diff import Diff
from tests.support.hunks import apply_hunks
from tests.support.versions import originals, revised


@given(st.binary(max_size=200) | originals().map(b"".join), st.data())
def test_all_hunks_give_the_new_bytes_and_none_the_old(old, data):
    new = data.draw(st.binary(max_size=200) | revised(old.splitlines(keepends=True)))
    diff = Diff(old, new)
    assert apply_hunks(diff, range(1, len(diff.hunks()) + 1)) == new
    assert apply_hunks(diff, []) == old


@pytest.mark.proof
@settings(max_examples=150)
@given(lines=originals(), data=st.data())
def test_any_subset_agrees_with_git_apply(git, tmp_path, lines, data):
    old = b"".join(lines)[: data.draw(st.sampled_from([None, -1]))]
    diff = Diff(old, data.draw(revised(lines)))
    hunks = re.split(rb"(?m)^(?=@@ -)", unified(diff))[1:]
    if not hunks:
        return
    chosen = data.draw(st.sets(st.integers(1, len(hunks)), min_size=1))
    (tmp_path / "f").write_bytes(old)
    patch = b"--- a/f\n+++ b/f\n" + b"".join(hunks[n - 1] for n in sorted(chosen))
    subprocess.run([git, "apply", "--whitespace=nowarn"], input=patch, cwd=tmp_path, check=True)
    assert apply_hunks(diff, chosen) == (tmp_path / "f").read_bytes()


def test_hunks_of_utf_16_are_lines_of_text():
    def saved(first, last):
        return "\r\n".join([f"\ufeff{first}", *"bcdefghij", last, ""]).encode("utf-16le")

    diff = Diff(saved("a", "z"), saved("Ċ", "Z"))  # Ċ is the bytes 0A 01
    assert apply_hunks(diff, [1]) == saved("Ċ", "z")
    assert apply_hunks(diff, [2]) == saved("a", "Z")

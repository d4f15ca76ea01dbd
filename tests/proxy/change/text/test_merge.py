import subprocess

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from proxy.change.text.merge import merge
from tests.support.versions import originals, revised
from tests.support.world import numbered


@pytest.mark.proof
@settings(max_examples=150)
@given(lines=originals(unique=True), data=st.data())
def test_a_clean_merge_is_gits(git, tmp_path, lines, data):
    versions = {
        "ours": data.draw(revised(lines, b"ours", plain=True)),
        "base": b"".join(lines),
        "theirs": data.draw(revised(lines, b"theirs", plain=True)),
    }
    for name, content in versions.items():
        (tmp_path / name).write_bytes(content)
    gits = subprocess.run([git, "merge-file", "-p", *versions], cwd=tmp_path, capture_output=True)
    merged = merge(**versions)
    assert bool(merged.conflicts) == bool(gits.returncode)
    assert merged.conflicts or merged.data == merged.favouring_theirs == gits.stdout


@given(originals(), st.data())
def test_one_side_alone_is_taken_exactly(lines, data):
    base, changed = b"".join(lines), data.draw(revised(lines))
    for sides in ((base, changed), (changed, base), (changed, changed)):
        assert merge(base, *sides).data == changed


def test_a_conflict_holds_both_sides_and_the_rest_is_merged():
    texts = numbered(9), numbered(9, l1="mine", l5="ours"), numbered(9, l5="theirs", l9="end")
    merged = merge(*(text.encode() for text in texts))
    both = "<<<<<<< on disk\nours\n=======\ntheirs\n>>>>>>> proposed"
    assert merged.conflicts == 1
    assert merged.data.decode() == numbered(9, l1="mine", l5=both, l9="end")
    assert merged.favouring_theirs.decode() == numbered(9, l1="mine", l5="theirs", l9="end")

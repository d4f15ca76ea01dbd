"""What a diff shows: every byte that changes, within the width, and nothing that acts."""

import os
import unicodedata

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from rich.cells import cell_len

from console.diff.document import document
from console.diff.file_diff import FileDiff
from console.diff.layout import Layout, Options
from console.diff.lines import DisplayLine, body_of, max_line_width
from console.diff.paint import Painter
from console.diff.word_diff import changed_words
from console.look.palette import DARK
from console.text.escape import visible
from proxy.change.text.diff import Diff
from tests.support.world import Symlink, numbered


def painted(parts, width=70, **options):
    layout = Layout(parts, Options(width, **options))
    painter = Painter(layout, DARK)
    return ["".join(segment.text for segment in painter.line(y)) for y in range(layout.height)]


def rows(old, new, **options):
    return [row.rstrip() for row in painted([FileDiff("f", Diff(old, new))], **options)]


@pytest.fixture
def shown(world, agent):
    def shown(tool, **arguments):
        number, _ = world.held(agent, tool, **arguments)
        return "\n".join(row.strip() for row in painted(document(world.gate.changes.get(number))))

    return shown


def test_unified_rows_have_both_numbers_and_folded_context():
    assert rows(numbered(20).encode(), numbered(20, l5="five\nsix").encode()) == [
        "    ⋯ 1 unchanged line",
        "  2  2   line 2",
        "  3  3   line 3",
        "  4  4   line 4",
        "  5    − line 5",
        "     5 + five",
        "     6 + six",
        "  6  7   line 6",
        "  7  8   line 7",
        "  8  9   line 8",
        "    ⋯ 12 unchanged lines",
    ]


@pytest.mark.parametrize(
    ("opening", "heading"),
    [
        ("class A:\n    def b(\n        self,\n    ):\n        if c:\n", "def b("),
        ("func b() {\n", "func b() {"),
        ("def a():\n    pass\nb\x1b = [\n", "b␛ = ["),
    ],
)
def test_a_fold_names_the_function_that_its_hunk_is_in(opening, heading):
    old = (opening + "            kept\n" * 5).encode()
    fold = rows(old + b"            old\n", old + b"            new\n")[0]
    assert fold.endswith(f"unchanged lines  {heading}")


def test_a_wrapped_line_stays_indented():
    assert rows(b"", b"    total = price * quantity\n", width=27) == [
        "  1 +     total = price *",
        "    ↪       quantity",
    ]


def test_side_by_side_pairs_a_line_with_its_new_version():
    assert rows(b"total = 1\n", b"# why\ntotal = 2\n", width=41, split=True) == [
        "                    │  1 + # why",
        "  1 − total = 1     │  2 + total = 2",
    ]


@pytest.mark.parametrize(
    ("old", "new", "removed", "added"),
    [
        ("a\n", "a\r\n", "a LF", "a CRLF"),
        ("a\n", "a", "a", "a ⊘ no final newline"),
        ("a\n", "a  \n", "a", "a··"),
        ("    a\n", "\ta\n", "····a", "→   a"),
        ("ab\n", "a\u200bb\n", "ab", "a‹U+200B›b"),
        ("a b\n", "a\xa0b\n", "a·b", "a‹U+00A0›b"),
        ("a\n", "\ufeffa\n", "a", "‹BOM›a"),
        ("a\n", "\x1b[2Ja\0\rb\n", "a", "␛[2Ja␀␍b"),
        ("é\n", "\udce9\n", "é", "‹xE9›"),
    ],
)
def test_what_is_invisible_is_plain_to_see(old, new, removed, added):
    sides = (side.encode(errors="surrogateescape") for side in (old, new))
    assert rows(*sides) == [f"  1    − {removed}", f"     1 + {added}"]


def test_changed_words_are_marked_unless_that_is_noise():
    assert changed_words("sum(price * count)", "sum(net * count)") == ([(4, 9)], [(4, 7)])
    assert changed_words("import os", "return total + 1") == ([], [])


@settings(max_examples=300)
@given(st.text(), st.text(), st.binary(max_size=9), st.integers(40, 90), st.booleans())
def test_any_content_fills_the_width_with_harmless_characters(old, new, raw, width, split):
    diff = Diff(old.encode(), new.encode() * 5 + raw)
    for row in painted([FileDiff("f.py", diff)], width, split=split):
        assert cell_len(row) == width
        assert not any(unicodedata.category(char)[0] == "C" for char in row)


@given(st.text(st.sampled_from("ab 茶é🫖"), min_size=1, max_size=300), st.integers(20, 60))
def test_wrapping_hides_nothing(line, width):
    wrapped = "".join(row[6:] for row in rows(b"", f"{line}.\n".encode(), width=width))
    assert wrapped.replace(" ", "") == f"{line}.".replace(" ", "")


@given(st.text())
def test_the_quick_measure_of_a_line_is_never_too_small(text):
    line = text.replace("\n", "").encode() + b"\n"
    assert max_line_width(line) >= cell_len(DisplayLine(body_of(line)).text)


@given(st.text(st.characters()))
def test_any_name_becomes_printable(name):
    assert visible(name).isprintable()


def test_each_kind_says_what_it_does(world, shown):
    world.write({"old/a": "a" * 2048, "old/to": Symlink("a"), "old/none": None, "x.txt": "x\n"})
    world.write({"logo": bytes(3000), "wide.txt": "one\r\n".encode("utf-16")})
    os.link(world.root / "x.txt", world.root / "twin")
    assert shown("delete_path", path="old", recursive=True).split() == (
        "Deletes a folder with 2 files, 2 KB in all. − a 2 KB − none/ folder − to → a link".split()  # noqa: SIM905
    )
    assert "1 − x" in shown("delete_path", path="x.txt")
    assert "Deletes a binary file of 2.9 KB (3,000 bytes)" in shown("delete_path", path="logo")
    assert "from  logo\nto  a/logo" in shown("move_file", source="logo", destination="a/logo")
    assert "1 other hard link" in shown("write_file", path="twin", content="y\n")
    assert "1 + a␀b" in shown("write_file", path="nul", content="a\0b\n")
    recoded = shown("write_file", path="wide.txt", content="one\n", encoding="utf-8")
    assert "UTF-16LE becomes UTF-8" in recoded
    assert "CRLF becomes LF" in recoded

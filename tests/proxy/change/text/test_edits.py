"""An edit changes what it quotes, and no other byte."""

import codecs

import pytest
from hypothesis import given
from hypothesis import strategies as st

from proxy.change.intents import Append, Edit
from proxy.change.nodes import File
from proxy.change.text.replacement import Replacement
from proxy.plan.planner import changed_content
from proxy.util.errors import Refusal


def edited(data, *pairs, encoding="utf-8"):
    replacements = tuple(Replacement(*pair) for pair in pairs)
    return changed_content(Edit("file", replacements, encoding), data)


@pytest.mark.parametrize("new", ["$&", "$1 $$ $` $'", r"\1 \g<0> \n", "{0} %s", "\\"])
def test_replacement_text_is_literal(new):
    assert edited(b"a = OLD;\n", ("OLD", new)) == f"a = {new};\n".encode()
    assert edited(b"\tif x:\n\t\tOLD\n", ("if x:\n  OLD", f"if x:\n  {new}")) == (
        f"\tif x:\n\t\t{new}\n".encode()
    )


def test_old_text_is_not_a_pattern():
    assert edited(b"a.c abc (x)*\n", ("a.c", "1"), ("(x)*", "2")) == b"1 abc 2\n"


@pytest.mark.parametrize(
    ("before", "old", "new", "after"),
    [
        (b"a\r\nb\r\nc\r\n", "a\nb", "a\nx\ny", b"a\r\nx\r\ny\r\nc\r\n"),
        (b"a\r\nb\r\nc", "c", "c\nd", b"a\r\nb\r\nc\r\nd"),
        (b"a\nb\nc\n", "a\r\nb", "a\r\nx", b"a\nx\nc\n"),
        (b"a\r\nb\nc\r\nd\n", "b", "x", b"a\r\nx\nc\r\nd\n"),
        (b"a\r\nb\nc\r\nd\n", "a\nb\nc\nd", "a\nB\nc\nd", b"a\r\nB\nc\r\nd\n"),
        (b"a\r\nb\nc\r\nd\n", "a\nb\nc\n", "a\nc\n", b"a\r\nc\r\nd\n"),
        (b"a\rb\rc", "b", "x", b"a\rx\rc"),
        (b"a\r\nb\r\n", "a\r\n", "a\n", b"a\nb\r\n"),
        (b"a\x0cb\xe2\x80\xa8c\n", "c", "d", b"a\x0cb\xe2\x80\xa8d\n"),
    ],
)
def test_line_endings_survive(before, old, new, after):
    assert edited(before, (old, new)) == after


@pytest.mark.parametrize(
    ("mark", "codec"),
    [
        (codecs.BOM_UTF8, "utf-8"),
        (codecs.BOM_UTF16_LE, "utf-16le"),
        (codecs.BOM_UTF16_BE, "utf-16be"),
    ],
)
@pytest.mark.parametrize("quoted_mark", ["", "\ufeff"])
def test_a_byte_order_mark_and_its_encoding_survive(mark, codec, quoted_mark):
    before = mark + "größe = 1\r\nname = 🫖\r\n".encode(codec)
    after = mark + "größe = 2\r\nneu\r\nname = 🫖\r\n".encode(codec)
    assert edited(before, (f"{quoted_mark}größe = 1", f"{quoted_mark}größe = 2\nneu")) == after


def test_bytes_that_do_not_decode_survive():
    assert edited(b"caf\xe9 \xff\nx = 1\n", ("x = 1", "x = é")) == b"caf\xe9 \xff\nx = \xc3\xa9\n"


@pytest.mark.parametrize("encoding", ["utf-32-le", "utf-32-be"])
@pytest.mark.parametrize(
    "intent", [Edit("file", (Replacement("1", "22"),)), Append("file", File.of(b"x"))]
)
def test_utf_32_is_not_taken_for_utf_16(intent, encoding):
    with pytest.raises(Refusal, match="UTF-32"):
        changed_content(intent, "\ufeffa = 1\n".encode(encoding))


def test_a_named_encoding_is_used_both_ways():
    assert edited(b"caf\xe9\n", ("café", "thé"), encoding="latin-1") == b"th\xe9\n"
    with pytest.raises(Refusal, match="'茶' cannot be written in windows-1252"):
        edited(b"caf\xe9\n", ("café", "茶"), encoding="latin-1")
    with pytest.raises(Refusal, match="Pass the file's `encoding`"):
        edited(b"caf\xe9\n", ("café", "thé"))
    with pytest.raises(Refusal, match="Unknown encoding 'klingon'"):
        edited(b"a", ("a", "b"), encoding="klingon")


@pytest.mark.parametrize(
    ("before", "old", "message"),
    [
        (b"x\ny\nx\n", "x", r"more than one place \(lines 1, 3\)"),
        (b"aaa", "aa", "more than one place"),
        (b"a\r\nb\r\n\na\nb\n", "a\nb", r"lines 1, 4"),
        (b"  go()\n  end\n\tgo()\n\tend\n", "go()\nend", r"lines 1, 3"),
        (b"x\n", "", "old text is empty"),
        (b"", "x", "The file is empty"),
        (b"x\n", " \n ", "Could not find"),
    ],
)
def test_old_text_must_mean_one_place(before, old, message):
    with pytest.raises(Refusal, match=message):
        edited(before, (old, "new"))


@pytest.mark.parametrize(
    ("before", "old", "new", "after"),
    [
        (
            "class A:\n\tdef f():\n\t\treturn 1\n",
            "def f():\n    return 1",
            "def f():\n    if x:\n        return 2\n    return 1",
            "class A:\n\tdef f():\n\t\tif x:\n\t\t\treturn 2\n\t\treturn 1\n",
        ),
        (
            "a:\n    b:\n        c: 1\n",
            "b:\n  c: 1",
            "b:\n  c: 2\n  d: 3",
            "a:\n    b:\n        c: 2\n        d: 3\n",
        ),
        (
            "if a:\n        x = 1\n",
            "    x = 1",
            "    x = 2\n    y = 3",
            "if a:\n        x = 2\n        y = 3\n",
        ),
        ("  a  \n  b\n", "a\nb", "a\nc", "  a  \n  c\n"),
    ],
)
def test_a_match_that_differs_in_indentation_keeps_the_files(before, old, new, after):
    assert edited(before.encode(), (old, new)).decode() == after


def test_no_match_shows_the_closest_lines():
    before = b"import os\n\ndef total(items):\n    return sum(items)\n\nprint(1)\n"
    with pytest.raises(Refusal) as refused:
        edited(before, ("def totals(item):\n    return sum(item)", "x"))
    assert str(refused.value).endswith("3: def total(items):\n4:     return sum(items)")


def test_edits_apply_in_order_and_a_failing_one_is_named():
    assert edited(b"a\n", ("a", "b"), ("b", "c")) == b"c\n"
    with pytest.raises(Refusal, match="Edit 2 of 2"):
        edited(b"a\n", ("a", "b"), ("a", "c"))


@given(st.binary(), st.binary(), st.text(st.characters(codec="utf-8", exclude_characters="\r\n")))
def test_any_bytes_around_an_edit_stay(before, after, new):
    before = b"-" + before  # no byte order mark
    assert edited(before + b"<OLD>" + after, ("<OLD>", new)) == before + new.encode() + after


@pytest.mark.parametrize(
    ("text", "old", "shown"),
    [
        ("cafe\u0301 noir\n", "café", r"1: 'cafe\u0301 noir'"),
        ("10\xa0km\n", "10 km", r"1: '10\xa0km'"),
        ("a\u200bb\n", "ab", r"1: 'a\u200bb'"),
        ("x = 1  \r\nreturn x\r\n", "1\nreturn", "1: 'x = 1  '\n2: 'return x'"),
        ("a\rb\r", "a\nb", r"1: 'a\rb'"),
    ],
)
def test_a_mismatch_that_cannot_be_seen_is_spelled_out(text, old, shown):
    with pytest.raises(Refusal, match="look the same") as refusal:
        edited(text.encode(), (old, "new"))
    assert str(refusal.value).endswith(shown)

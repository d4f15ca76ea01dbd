"""Documents, pictures and encodings: what a read hides, a write must not lose."""

import base64
import codecs
import io
import json
import zipfile

import pytest
from jsonschema import validate

from proxy.review.pending_change import load_review
from tests.support.world import edit, numbered, snapshot

PDF = b"%PDF-1.4\n%\xe2\xe3\n1 0 obj\n<</Type/Catalog>>\nendobj\n%%EOF\n"
PNG = b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR" + bytes(17)
MARKS = {
    "utf-8": codecs.BOM_UTF8,
    "utf-16-le": codecs.BOM_UTF16_LE,
    "utf-16-be": codecs.BOM_UTF16_BE,
}


def zipped(**parts):
    with zipfile.ZipFile(data := io.BytesIO(), "w") as archive:
        for name, text in parts.items():
            archive.writestr(name, text)
    return data.getvalue()


def marked(text, encoding):
    return MARKS[encoding] + text.encode(encoding)


@pytest.fixture
def writer(world):
    """An agent whose changes a rule lets through."""
    world.configure('[[rule]]\naction = "allow"\npaths = ["**"]\nmarked = true\n')
    return world.serve()


def test_no_text_is_written_into_a_document_whatever_its_name(world, writer):
    documents = {
        "lease.docx": zipped(document="\nRent\n"),
        "renamed": zipped(sheet="\nRent\n"),
        "empty.zip": zipped(),
        "old.xls": b"\xd0\xcf\x11\xe0\xa1\xb1\x1a\xe1\0\nRent\n",
        "scan.pdf": PDF + b"Rent\n",
    }
    world.write(documents)
    before = snapshot(world.root)
    for name in documents:
        for tool, arguments in [
            ("write_file", {"content": "Rent is due.\n"}),
            ("write_file", {"content": ""}),
            ("append_text_file", {"content": "More\n"}),
            ("edit_file", {"edits": edit("Rent", "Lease")}),
        ]:
            assert "would destroy it" in writer.call(tool, path=name, **arguments).refusal
        patch = f"*** Begin Patch\n*** Add File: {name}\n+Rent\n*** End Patch\n"
        assert "exists already" in writer.call("apply_patch", patch=patch).refusal
    patch = "*** Begin Patch\n*** Update File: lease.docx\n@@\n-Rent\n+Lease\n*** End Patch\n"
    assert "would destroy it" in writer.call("apply_patch", patch=patch).refusal
    assert snapshot(world.root) == before


def test_what_destroys_no_document_is_written(world, writer):
    world.write({"a.pdf": PDF, "a.docx": zipped(), "notes": "%PDF-1.4 starts a PDF\n"})
    assert writer.call("write_file", path="a.pdf", content="%PDF-1.7\n%%EOF\n").ok
    patch = "--- a/a.pdf\n+++ b/a.pdf\n@@ -1,2 +1,3 @@\n %PDF-1.7\n+%note\n %%EOF\n"
    assert writer.call("apply_patch", patch=patch).ok
    assert writer.call("append_text_file", path="notes", content="always\n").ok
    assert writer.call("read_text_file", path="notes").ok == "%PDF-1.4 starts a PDF\nalways\n"
    assert writer.call("copy_path", **{"from": "a.docx", "to": "b.docx"}).ok
    assert writer.call("delete_path", path="a.docx").ok


def test_a_document_that_appears_while_a_write_waits_is_kept(world, agent):
    number, _ = world.held(agent, "write_file", path="a.docx", content="words\n")
    assert "plain text" in str(world.queue()[0].warnings[0])
    world.write({"a.docx": zipped(document="Rent")})
    assert "would destroy it" in world.cli("approve", number, status=None).stderr
    assert zipfile.ZipFile(world.root / "a.docx").read("document") == b"Rent"


def test_a_pdf_with_no_nul_byte_is_not_read_as_text(world, agent):
    world.write({"a.pdf": PDF, "b": b"\r\n" + PDF + b"\n" * 200_000})
    for name in ("a.pdf", "b"):
        for arguments in ({}, {"head": 1}, {"tail": 1}):
            assert "a PDF" in agent.call("read_text_file", path=name, **arguments).refusal
    assert agent.call("search_text", path=".", pattern="Catalog").ok == "No matches found"


@pytest.mark.parametrize(
    ("dialect", "tool"),
    [("standard", "write_file"), ("atlas", "write_text_file"), ("file-manager", "update_file")],
)
def test_a_rewrite_keeps_the_byte_order_mark_and_its_encoding(world, writer, dialect, tool):
    agent = world.serve("--dialect", dialect)
    for encoding in MARKS:
        world.write({"a": marked("Malmö,3\n", encoding)})
        for content in ("Malmö,4 🌍\r\n", "\ufeffMalmö,5\n", ""):
            assert agent.call(tool, path="a", content=content).ok
            assert world.read("a") == marked(content.removeprefix("\ufeff"), encoding)
    assert agent.call(tool, path="a", content="é", encoding="latin-1").ok
    assert world.read("a") == b"\xe9"


def test_a_named_encoding_is_written_as_named(world, writer):
    little, big = marked("é", "utf-16-le"), marked("é", "utf-16-be")
    for old, encoding, expected in [
        (marked("a", "utf-8"), "utf-8", "é".encode()),
        (marked("a", "utf-16-le"), "UTF8", "é".encode()),
        (b"a", "utf-8-sig", marked("é", "utf-8")),
        (b"a", "utf-16", little),
        (marked("a", "utf-16-be"), "utf-16", big),
        (marked("a", "utf-16-be"), "utf-16be", big),
        (b"a\0", "utf-16-le", b"\xe9\0"),
        (b"\xe8", "windows-1252", b"\xe9"),
        ("a".encode("utf-32"), "", "é".encode()),  # no read showed it as text
    ]:
        world.write({"a": old})
        assert writer.call("write_file", path="a", content="é", encoding=encoding).ok
        assert world.read("a") == expected, (old, encoding)
    reply = writer.call("write_file", path="a", content="→", encoding="windows-1252")
    assert "'→' cannot be written in windows-1252" in reply.refusal


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "cp1252"])
def test_a_rewrite_is_shown_merged_and_undone_line_by_line(world, agent, encoding):
    def text(**changed):
        return numbered(20, l5="café", **changed)

    world.write({"a": text().encode(encoding)})
    named = {"encoding": encoding} if encoding == "cp1252" else {}
    number, sent = world.held(agent, "write_file", path="a", content=text(l2="né"), **named)
    assert [(e.added, e.removed, e.warnings) for e in world.queue()] == [(1, 1, ())]
    world.write({"a": text(l19="mine").encode(encoding)})
    assert load_review(world.gate, [number]).change.added == 1
    world.approve(number)
    assert sent.reply().ok
    assert world.read("a") == text(l2="né", l19="mine").encode(encoding)
    world.cli("undo", number)
    assert world.read("a") == text(l19="mine").encode(encoding)


def test_the_text_that_was_read_is_no_change_when_written_back(world):
    world.write({"a": marked("é\n", "utf-16-le")})
    agent = world.serve("--dialect", "atlas", "--stage")
    read = json.loads(agent.call("read_text_file", path="a").ok)
    assert agent.call("write_text_file", path="a", content=read["content"]).ok
    assert not world.queue()
    for content in ("one\n", "two\n"):
        assert agent.call("write_text_file", path="a", content=content).ok
    world.approve(*(entry.id for entry in world.queue()))
    assert world.read("a") == marked("two\n", "utf-16-le")


def test_media_go_by_their_bytes_and_only_some_pictures_are_sent_as_such(world, agent):
    schema, unknown = agent.tools()["read_media_file"]["outputSchema"], "application/octet-stream"
    animated = PNG + b"\0\0\0\x08acTL" + bytes(12)
    for name, data, kind, mime in [
        ("a.jpg", PNG, "image", "image/png"),
        ("moving.png", animated, "image", "image/png"),
        ("photo", b"\xff\xd8\xff\xe0\0\x10JFIF\0", "image", "image/jpeg"),
        ("a.txt", b"GIF89a\1\0\1\0", "image", "image/gif"),
        ("b.png", b"RIFF\x1a\0\0\0WEBPVP8L\0", "image", "image/webp"),
        ("a.wav", b"ID3\4\0\0", "audio", "audio/mpeg"),
        ("a.mp3", b"RIFF\4\0\0\0WAVE", "audio", "audio/wav"),
        ("a.flac", b"fLaC\0\0", "audio", "audio/flac"),
        ("a.bmp", b"BM" + bytes(52), "resource", "image/bmp"),
        ("scan #1.png", b"II*\0" + bytes(12), "resource", "image/tiff"),
        ("c.png", PDF, "resource", "application/pdf"),
        ("a.svg", b"<svg/>", "resource", unknown),
        ("d.png", b"<html>404</html>", "resource", unknown),
        ("a.gif", b"GIFT ideas", "resource", unknown),
        ("empty.png", b"", "resource", unknown),
    ]:
        world.write({name: data})
        result, encoded = agent.call("read_media_file", path=name).result, base64.b64encode(data)
        expected = {"data": encoded.decode(), "mimeType": mime}
        if kind == "resource":
            uri = (world.root / name).as_uri()
            expected = {"resource": {"uri": uri, "mimeType": mime, "blob": encoded.decode()}}
        assert result["content"] == [{"type": kind} | expected], name
        validate(result["structuredContent"], schema)

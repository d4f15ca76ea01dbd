"""Reading files in the standard dialect, through a real proxy."""

import os
import re
import socket
import stat

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from proxy.util.units import KB, MB
from tests.support.world import Symlink, numbered

WIRE_LIMIT = 10 * MB
PNG = b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR" + bytes(range(256))


def read(agent, path, **arguments):
    return agent.call("read_text_file", path=path, **arguments)


def advised_range(refusal):
    first, last = re.search(r"startLine=(\d+), endLine=(\d+)", refusal).groups()
    return {"startLine": int(first), "endLine": int(last)}


def test_a_file_comes_back_as_it_is_under_both_names(world, agent):
    for text in ("", "\n", "one\r\ntwo\nthree\rfour", '\t \x1b[2J\x7f\u2029 🦉 \\n"\n\n'):
        world.write({"a.txt": text})
        for tool in ("read_text_file", "read_file"):
            reply = agent.call(tool, path=world.root / "a.txt")
            assert (reply.ok, reply.result["structuredContent"]) == (text, {"content": text})


def test_head_tail_and_ranges_are_exact(world, agent):
    # Only LF ends a line.
    bodies = st.text("ab é\v\f\x1c\x85\u2028", max_size=3)
    ended = st.builds(str.__add__, bodies, st.sampled_from(["\n", "\r\n"]))

    @settings(max_examples=120)
    @given(st.lists(ended, max_size=6), bodies, st.integers(0, 8), st.integers(1, 8))
    def check(lines, unended, count, first):
        lines = [*lines, unended] if unended else lines
        world.write({"a.txt": "".join(lines)})
        head = "".join(lines[:count])
        head = head[:-1].removesuffix("\r") if head.endswith("\n") else head
        assert read(agent, "a.txt", head=count).ok == head
        assert read(agent, "a.txt", tail=count).ok == "".join(lines[::-1][:count][::-1])
        assert read(agent, "a.txt", endLine=first).ok == "".join(lines[:first])
        ranged = read(agent, "a.txt", startLine=first, endLine=first + count)
        if first > max(len(lines), 1):
            assert f"the file has {len(lines)} line" in ranged.refusal
        else:
            assert ranged.ok == "".join(lines[first - 1 : first + count])
            assert read(agent, "a.txt", startLine=first).ok == "".join(lines[first - 1 :])

    check()


@pytest.mark.parametrize(
    ("saved_as", "label"),
    [("utf-8", "utf-8"), ("utf-8-sig", "utf-8"), ("utf-16", "utf-8"), ("gb18030", "gb18030")],
)
def test_lines_are_whole_wherever_a_large_file_is_cut_into_chunks(world, agent, saved_as, label):
    lines = [f"{n} {'🦉ਊ語' * (n % 23)}\r\n" for n in range(12_000)]
    for ending in ("", "no final newline"):
        expected = [*lines, ending] if ending else lines
        world.write({"a.txt": "".join(expected).encode(saved_as)})
        for count in (0, 1, 2000, 9000, 10**30):
            tail = read(agent, "a.txt", tail=count, encoding=label)
            assert tail.ok == "".join(expected[max(len(expected) - count, 0) :])
        middle = read(agent, "a.txt", startLine=2001, endLine=7000, encoding=label)
        assert middle.ok == "".join(lines[2000:7000])


def test_head_and_tail_do_not_read_the_rest_of_a_huge_file(world, agent):
    with open(world.root / "huge.log", "wb") as file:
        file.write(numbered(2000).encode())
        file.seek(1024 * 1024 * MB)  # a hole, which takes no space
        file.write(b"\nlast but one\nlast\n")
    assert read(agent, "huge.log", head=2).ok == "line 1\nline 2"
    assert read(agent, "huge.log", tail=2).ok == "last but one\nlast\n"
    assert re.search("--max-file-size.*startLine", read(agent, "huge.log").refusal)


def test_arguments_that_cannot_work_are_named(world, agent):
    world.write({"a.txt": numbered(5), "folder": None})
    for arguments, cause in [
        ({"head": 1, "tail": 1}, "only one of"),
        ({"tail": 2, "startLine": 1}, "only one of"),
        ({"startLine": 4, "endLine": 2}, "endLine 2 comes before startLine 4"),
        ({"startLine": 0}, "startLine"),
        ({"head": -1}, "head"),
        ({"tail": 1.5}, "tail"),
        ({"encoding": "klingon"}, "Unknown encoding 'klingon'"),
        ({"path": "b.txt"}, "No such file"),
        ({"path": "a.txt/b"}, "No such file"),
        ({"path": "folder"}, "is a directory"),
        ({"path": ""}, "empty"),
        ({"path": "a\0.txt"}, "NUL"),
        ({"path": "x" * 300}, "longer than 255 bytes"),
        ({"path": None}, "path: Field required"),
        ({"path": ["a.txt"]}, "path"),
    ]:
        assert cause in agent.call("read_text_file", **{"path": "a.txt"} | arguments).refusal
    assert read(agent, "a.txt", head="2", tail=None).ok == "line 1\nline 2"


def test_a_byte_order_mark_decides_and_otherwise_the_argument(world, agent):
    for text, saved_as, label in [
        ("\ufeffGrüße\r\n", "utf-8", "windows-1252"),
        ("\ufeffGrüße 🦉\r\n", "utf-16-le", "utf-8"),
        ("\ufeffGrüße 🦉\r\n", "utf-16-be", "utf-8"),
        ("\ufeff", "utf-16-le", "utf-8"),
        ("Grüße\n", "utf-16-le", "utf-16-le"),
        ("“Grüße” €5\n", "cp1252", "Windows-1252"),
        ("Grüße\n", "latin-1", "latin-1"),
        ("表の予定\n", "shift_jis", "shift_jis"),
        ("a real \ufffd\n", "utf-8", "utf_8"),
    ]:
        world.write({"a.txt": text.encode(saved_as)})
        assert read(agent, "a.txt", encoding=label).ok == text.removeprefix("\ufeff")


def test_text_that_does_not_decode_comes_with_a_note(world, agent):
    world.write({"old.txt": "plain\nGrüße\n".encode("cp1252"), "cut.txt": "a🦉".encode()[:-1]})
    text, note = read(agent, "old.txt").ok.split("\n\n\n")
    assert text == "plain\nGr\ufffd\ufffde"
    assert "not valid utf-8" in note and "`encoding`" in note
    assert read(agent, "old.txt", head=1).ok == "plain"
    assert read(agent, "cut.txt").ok.startswith("a\ufffd\n\n[")


def test_a_binary_file_is_not_returned_as_text(world, agent):
    world.write({"a.txt": PNG, "unmarked.txt": "words".encode("utf-16-le")})
    for arguments in ({}, {"head": 1}, {"tail": 1}, {"startLine": 2}):
        assert "read_media_file" in read(agent, "a.txt", **arguments).refusal
    assert "UTF-16" in read(agent, "unmarked.txt").refusal


def test_one_failure_does_not_stop_a_read_of_several(world, agent):
    world.write({"a.txt": "first\n", "b.txt": "second"})
    assert agent.call("read_multiple_files", paths=["a.txt", "gone", "b.txt"]).ok == (
        "a.txt:\nfirst\n\n\n---\n"
        f"gone: Error - No such file or directory: {world.root}/gone\n---\n"
        "b.txt:\nsecond\n"
    )
    assert "paths" in agent.call("read_multiple_files", paths=[]).refusal


def test_a_name_is_found_by_one_that_looks_the_same(world, agent):
    spellings = {
        "Zu\u0308rich/sen\u0303al.txt": "Zürich/señal.txt",
        "Málaga.txt": "Ma\u0301laga.txt",
        "\u1112\u1161\u11ab.txt": "한.txt",
        "Scan 4.02\u202fPM.txt": "Scan 4.02 PM.txt",
        "to do.txt": "to\xa0do.txt",
    }
    world.write({on_disk: on_disk for on_disk in spellings})
    for on_disk, typed in spellings.items():
        assert read(agent, typed).ok == on_disk
        assert agent.call("search_files", path=".", pattern=typed).ok == f"{world.root}/{on_disk}"


def test_the_exact_name_wins_and_two_look_alikes_are_not_guessed_between(world, agent):
    world.write({"a\xa0b": "no-break", "a\u2009b": "thin"})
    assert read(agent, "a\xa0b").ok == "no-break"
    assert re.search(r"ambiguous.*\\xa0.*\\u2009", read(agent, "a b").refusal)


def test_a_path_may_be_relative_from_home_or_a_uri(world):
    world.write({"my notes/a.txt": "found"})
    agent = world.serve(env={"HOME": str(world.base)})
    uri = (world.root / "my notes/a.txt").as_uri()
    for path in ("./my notes//a.txt", "../root/my notes/a.txt", "~/root/my notes/a.txt", uri):
        assert read(agent, path).ok == "found"


def test_pipes_sockets_and_devices_are_refused_at_once(world, monkeypatch):
    os.mkfifo(world.root / "pipe")
    os.mkfifo(world.root / ".gitignore")
    world.write({"link": Symlink("pipe"), "a.txt": "word\n"})
    monkeypatch.chdir(world.root)  # a socket's path has to be short
    with socket.socket(socket.AF_UNIX) as unused:
        unused.bind("socket")
    names = ["pipe", "link", "socket"]
    try:
        os.mknod("zeros", stat.S_IFCHR | 0o600, os.makedev(1, 5))
        names.append("zeros")
    except PermissionError:  # only root makes devices
        pass
    agent = world.serve()
    for name in names:
        for reply in (
            read(agent, name),
            read(agent, name, tail=1),
            agent.call("read_media_file", path=name),
            agent.call("search_text", path=name, pattern="word"),
        ):
            assert "not a regular file" in reply.refusal
        assert "not a regular file" in agent.call("read_multiple_files", paths=[name]).ok
        assert "Not a directory" in agent.call("list_directory", path=name).refusal
        assert "isFile: false" in agent.call("get_file_info", path=name).ok
    assert agent.call("search_text", path=".", pattern="word").ok == f"{world.root}/a.txt:1:word"


def test_no_read_follows_a_link_out_of_the_roots(world, agent):
    world.write(
        {
            "../outside/vault/private.txt": "classified" * 77,
            "../root-backup/private.txt": "classified",
            "file": Symlink("../outside/vault/private.txt"),
            "folder": Symlink(world.outside / "vault"),
            "chain": Symlink("file"),
            "loop": Symlink("loop"),
            "in/a.txt": "public",
            "inside": Symlink("in/a.txt"),
        }
    )
    one_path = "read_text_file read_file read_media_file get_file_info list_directory"
    walks = "list_directory_with_sizes directory_tree search_files search_text"
    ways_out = ("file", "chain", "folder", "folder/private.txt", "folder/..", "../root-backup", "~")
    for path in ways_out:
        for tool in f"{one_path} {walks}".split():
            assert agent.call(tool, path=path, pattern="*").refusal.startswith("Access denied")
        assert "Error - Access denied" in agent.call("read_multiple_files", paths=[path]).ok
    for tool in walks.split():
        found = agent.call(tool, path=".", pattern="**" if tool == "search_files" else "classif").ok
        assert not re.search("private|classified|770 B", found)
    assert "symbolic links" in read(agent, "loop").refusal
    assert read(agent, "inside").ok == "public"


@pytest.mark.parametrize("line", ["x" * 99, "\x01" * 99, "🦉" * 99, "x" * 2 * MB], ids=len)
def test_a_read_too_large_for_a_reply_names_a_range_that_fits(world, agent, line):
    lines = [f"{line}\n"] * (6 * MB // len(line.encode()))
    world.write({"a.txt": "".join(lines)})
    for arguments in ({}, {"startLine": 1}, {"tail": len(lines)}):
        advice = advised_range(read(agent, "a.txt", **arguments).refusal)
    assert advice["startLine"] == 1
    assert read(agent, "a.txt", **advice).ok == "".join(lines[: advice["endLine"]])
    assert agent.longest_line < WIRE_LIMIT


def test_replies_come_close_to_the_limit_and_never_pass_it(world, agent):
    world.write(
        {
            "fits.txt": "x" * (5 * MB - 100 * KB),
            "line.txt": f"short\n{'x' * 5 * MB}\n",
            "small.txt": "small",
            "fits.png": bytes(3700 * KB),
            "over.png": bytes(3800 * KB),
        }
    )
    assert len(read(agent, "fits.txt").ok) == 5 * MB - 100 * KB
    assert "Line 2 alone is too long" in read(agent, "line.txt", tail=1).refusal
    assert not agent.call("read_media_file", path="fits.png").failed
    assert "one reply holds" in agent.call("read_media_file", path="over.png").refusal
    world.write({"half.txt": "x" * 3 * MB})
    _, second, third = agent.call(
        "read_multiple_files", paths=["half.txt", "half.txt", "small.txt"]
    ).ok.split("\n---\n")
    assert "Read it by itself" in second and third == "small.txt:\nsmall\n"
    assert agent.call("read_multiple_files", paths=["x" * 11 * MB]).ok.startswith("[Cut")
    assert agent.longest_line < WIRE_LIMIT


def test_past_the_file_size_limit_only_ranges_are_read(world):
    world.write({"a.txt": numbered(1000)})
    agent = world.serve("--max-file-size", "1KB")
    assert "1 KB (--max-file-size)" in read(agent, "a.txt").refusal
    assert "1 KB (--max-file-size)" in read(agent, "a.txt", startLine=2).refusal
    assert "1 KB (--max-file-size)" in agent.call("read_media_file", path="a.txt").refusal
    assert read(agent, "a.txt", startLine=900, endLine=901).ok == "line 900\nline 901\n"
    assert read(agent, "a.txt", tail=1).ok == "line 1000\n"

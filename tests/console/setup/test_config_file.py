"""Editing a config's text: only what is meant changes."""

import codecs
import json
import tomllib

import pytest
import tomlkit
from hypothesis import given, settings
from hypothesis import strategies as st

from console.setup.config_file import ClientConfigFile
from proxy.util.errors import Refusal

OURS = {"command": "wg", "args": ["serve", "/a b"]}


def with_ours(document, table="servers"):
    data = document.data()
    data.setdefault(table, {})["writegate"] = OURS
    return document.with_data(data)


def without(document, name, table="servers"):
    data = document.data()
    del data[table][name]
    return document.with_data(data)


def test_a_new_entry_is_laid_out_like_its_neighbours():
    before = """\
// mine
{
\t"servers": {
\t\t"git": {"command": "g//it", "args": [",}"]} // keep this
\t\t/* "old": {}, */
\t},
\t"z": 1.50, "é": "\\u00e9"
}"""
    after = """\
// mine
{
\t"servers": {
\t\t"git": {"command": "g//it", "args": [",}"]}, // keep this
\t\t/* "old": {}, */
\t\t"writegate": {
\t\t\t"command": "wg",
\t\t\t"args": ["serve", "/a b"]
\t\t}
\t},
\t"z": 1.50, "é": "\\u00e9"
}"""
    assert with_ours(ClientConfigFile("c.json", before.encode())).content.decode() == after


JSON_TEXTS = [
    '{\n  "servers": {\n    "git": {"command": "git"}\n  }\n}\n',
    '{\n  "servers": {\n    "git": {"command": "git"},\n  },\n}\n',
    '{\n    "servers": {\n        "git": {} // why\n    }\n}',
    '{\n  "servers": {\n    "git": {}, /* a, b */\n    // }\n  }\n}',
    '{\n  "servers": {\n    // none yet\n  }\n}\n',
    '{"servers":{"git":{"command":"git"}},"x":[1,2,]}',
    '{ "servers": { "git": {} , } }',
    '{\n  "servers": {}\n}\n',
    '{ "a": 1\n, "servers":\n  { "git": {}\n  , "hg": {}\n  }\n}\n',
]
TOML_TEXTS = [
    'model = "x" # mine\n',
    "a = 1\nb = 2",
    '[servers.git]\ncommand = "git"\n\n# about the profile\n[profile]\na = 1\n',
    "[servers]\ngit = { command = 'git' }\n",
    'servers.git.command = "git"\n',
    'note = """\n[servers.other]\n# not a comment\n"""\n\n[[list]]\na = 1\n',
]
SAVED_AS = {
    "plain": lambda text: text.encode(),
    "CRLF": lambda text: text.replace("\n", "\r\n").encode(),
    "mark": lambda text: codecs.BOM_UTF8 + text.encode(),
    "UTF-16": lambda text: codecs.BOM_UTF16_LE + text.replace("\n", "\r\n").encode("utf-16le"),
}


@pytest.mark.parametrize("saved", SAVED_AS)
@pytest.mark.parametrize(
    ("name", "text"), [*(("c.json", t) for t in JSON_TEXTS), *(("c.toml", t) for t in TOML_TEXTS)]
)
def test_adding_and_removing_gives_the_same_bytes(name, text, saved):
    before = ClientConfigFile(name, SAVED_AS[saved](text))
    added = with_ours(before)
    assert added.data()["servers"]["writegate"] == OURS
    if "\n" in text:  # else nothing tells which line ending to use
        plain = with_ours(ClientConfigFile(name, text.encode())).content.decode()
        assert added.content == SAVED_AS[saved](plain)
    assert added.with_data(before.data()) == before


@pytest.mark.parametrize("text", ["", "\n", "// nothing yet", "\ufeff", "{}"])
def test_an_empty_file_is_an_empty_config(text):
    added = with_ours(ClientConfigFile("c.json", text.encode()))
    assert added.data() == {"servers": {"writegate": OURS}}
    assert added.content.startswith(text.removesuffix("}").encode())


def test_a_comment_in_another_encoding_survives():
    before = '{\n  // café\n  "a": 1\n}\n'.encode("cp1252")
    assert b"// caf\xe9\n" in with_ours(ClientConfigFile("c.json", before)).content


def test_removing_a_toml_table_keeps_the_comment_on_the_next():
    text = "a = 1\n\n[servers.fs]\nx = 1\n\n[servers.fs.env]\nY = 2\n\n# about git\n[servers.git]\n"
    after = without(ClientConfigFile("c.toml", text.encode()), "fs")
    assert after.content == b"a = 1\n\n# about git\n[servers.git]\n"


def test_a_toml_server_stays_in_one_piece():
    before = ClientConfigFile("c.toml", b"[servers.fs]\nx = 1\n\n# screen\n[tui]\n")
    servers = {"fs": {"x": 1, "env": {"A": "1"}}, "new": {"env": {"B": "2"}}}
    after = before.with_data({"servers": servers, "tui": {}})
    assert after.content.decode() == (
        '[servers.fs]\nx = 1\nenv = {A = "1"}\n\n# screen\n[tui]\n'
        '\n[servers.new]\nenv = {B = "2"}\n'
    )
    assert after.with_data(before.data()) == before


def test_toml_servers_in_one_inline_table():
    added = with_ours(
        ClientConfigFile("c.toml", b"servers = { git = { command = 'git' } } # mine\n")
    )
    assert list(added.data()["servers"]) == ["git", "writegate"]
    assert added.content.endswith(b" # mine\n")


@pytest.mark.parametrize(
    ("name", "text", "cause"),
    [
        ("c.json", '{\n  "a": 1\n  "b": 2\n}', "line 3"),
        ("c.json", '{\n  "a": "C:\\Users"\n}', "line 2"),
        ("c.json", "{\n  “a”: 1\n}", "column 3), where it has a left double quotation mark"),
        ("c.json", '{\n\xa0 "a": 1\n}', "line 2, column 1), where it has a no-break space"),
        ("c.json", "```json\n{}\n```", "code fence"),
        ("c.TOML", "a =\xa01", "no-break space"),
        ("c.json", '{\n  "a": 1\n/* never closed\n}', "line 3"),
        ("c.json", '{\n  "a": {\n', "line 3"),
        ("c.json", '{\n  "a": {,}\n}', "line 2"),
        ("c.json", "[]", "should hold an object"),
        ("c.json", '{"servers": {},\n"servers": {}}', "twice (again at line 2)"),
        ("c.json", "[" * 100_000, "nested too deeply"),
        ("c.toml", "a = 1\nb = \n", "line 2"),
        ("c.toml", 'a = 1\nb = "open', "line 2"),
    ],
    ids=lambda value: value[:30],
)
def test_a_broken_file_is_refused_with_its_line(name, text, cause):
    with pytest.raises(Refusal, match="left as it is") as refusal:
        with_ours(ClientConfigFile(name, text.encode()))
    assert cause in str(refusal.value)


NAMES = st.sampled_from(["a", "b", "c d", 'q"', "//", "é"])
WORDS = st.sampled_from(["", "/*", "*/", ",]", "\\", "#", "x\ny", 0, -1.5, True])
VALUES = st.recursive(
    WORDS, lambda inner: st.lists(inner, max_size=3) | st.dictionaries(NAMES, inner), max_leaves=8
)
OBJECTS = st.dictionaries(NAMES, VALUES)
GAPS = st.sampled_from(["", " ", "\n", "\r\n\t", " // kept,}\n", '/* kept" */'])


def typed(value, draw):
    """JSON as a careless person might type it."""
    if isinstance(value, dict):
        items = [f"{json.dumps(k)}{draw(GAPS)}:{typed(v, draw)}" for k, v in value.items()]
    elif isinstance(value, list):
        items = [typed(element, draw) for element in value]
    else:
        return draw(GAPS) + json.dumps(value)
    body = ",".join(draw(GAPS) + item + draw(GAPS) for item in items)
    body += "," * (bool(items) and draw(st.booleans())) + draw(GAPS)
    return f"{{{body}}}" if isinstance(value, dict) else f"[{body}]"


@pytest.mark.proof
@settings(max_examples=150)
@given(OBJECTS, OBJECTS, st.data())
def test_any_json_becomes_any_other(old, new, data):
    document = ClientConfigFile("c.json", typed(old, data.draw).encode())
    assert document.data() == old
    assert document.with_data(new).data() == new
    grown = document.with_data(old | {"new": new})
    assert grown.content.count(b"kept") == document.content.count(b"kept")
    assert grown.with_data(old).content.count(b"kept") == document.content.count(b"kept")


ENTRIES = st.fixed_dictionaries(
    {"command": WORDS},
    optional={"args": st.lists(WORDS, max_size=3), "env": st.dictionaries(NAMES, WORDS)},
)


@settings(max_examples=60)
@given(st.dictionaries(NAMES, ENTRIES, max_size=3), st.dictionaries(NAMES, ENTRIES, max_size=3))
def test_any_toml_servers_become_any_others(old, new):
    text = tomlkit.dumps({"model": "m", "servers": old, "last": {"a": 1}})
    wanted = {"model": "m", "servers": new, "last": {"a": 1}} if new else {"model": "m"}
    assert (
        tomllib.loads(ClientConfigFile("c.toml", text.encode()).with_data(wanted).content.decode())
        == wanted
    )

from pathlib import Path

import pytest

from proxy.config.file import ConfigFile, parse
from proxy.util.errors import Refusal

TEXT = '# Ünïcode\nhold = 5\nmax-file-size = "1 MB"\n\n[[rule]]\naction = "deny"\npaths = ["é"]\n'


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize("ending", ["\n", "\r\n"])
def test_a_config_is_read_however_it_was_saved(tmp_path, encoding, ending):
    (tmp_path / "config.toml").write_bytes(TEXT.replace("\n", ending).encode(encoding))
    config = ConfigFile(str(tmp_path)).current()
    assert (config.hold, config.max_file_size, config.rule[0].paths) == (5, 2**20, ("é",))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("\nhold = ", "line 2"),
        ("\n\nholdd = 5", r"holdd: no such key \(at line 3\)"),
        ('hold = 1\nkeep_size = "lots"', "keep_size.*line 2"),
        ("hold = 1 x", "end of document after a statement.*line 1"),
        ("hold = -1", "hold.*line 1"),
        ("keep_days = false", "keep_days.*number.*line 1"),
        ("keep_size = false", "keep_size.*line 1"),
        pytest.param("hold = " + "[" * 5000, "too deep", id="nesting"),
        (TEXT.replace('"é"', '"!keys"'), "does not negate.*line 7"),
        (TEXT.replace('"é"', '"$HOME/.ssh"'), "not expanded.*line 7"),
        (TEXT.replace('"é"', '"../keys"'), "never matches.*line 7"),
        (f'{TEXT}[[rule]]\naction = "permit"\npaths = ["a"]', "action.*'allow'.*line 9"),
        (f'{TEXT}[[rule]]\naction = "deny"\npaths = "a"', "should be a list.*line 10"),
        (f'{TEXT}[[rule]]\naction = "deny"', "paths.*line 8"),
        (f"{TEXT}hold = 9", "hold: no such key.*line 8.*top of the file"),
        ("[keys]\nkeep_days = 90", "keep_days.*line 2.*top of the file"),
        ('[project."/a"]\nchek = ""', r"chek: no such key \(at line 2\)$"),
        ('read = [".env"]', "read: '.env' should be an absolute path.*line 1"),
        ('[project."/a"]\nread = [""]', "read: '' should be an absolute path.*line 2"),
        ('[project."/a"]\nread = [1]', "read.*line 2"),
        ('[rule]\naction = "deny"\npaths = ["a"]', r"\[\[rule\]\].*line 1"),
    ],
)
def test_a_mistake_is_named_with_its_line(text, message):
    with pytest.raises(Refusal, match=message):
        parse(text)


def test_a_relative_path_in_a_projects_table_starts_at_the_project(tmp_path):
    root = tmp_path.resolve()
    config = parse(f"[project.'{root}']\nread = ['.env', '~/lib', '{root}2']\nwrite = '../cache'")
    own = config.for_project(str(root))
    assert [*map(Path, own.read)] == [root / ".env", Path("~/lib"), Path(f"{root}2")]
    assert [*map(Path, own.write)] == [root / "../cache"]
    assert config.for_project(str(root / "other")).read == ()


SLIPS = r"""# "/.env" is the first
[[rule]]
action = "deny"
paths = ["/.env", "keys/./id", '..\keys', " !a"]

[[rule]]
action = "allow"
paths = [
    "docs/**", "./src/**/", "~/a", "/tmp/a", "/**/*.md", 'app/\[id\]', "/{tmp,opt}/a",  # sound
    "/.env",
    "/*.md",
    'a\b',
    "a\b",
    "a//b",
    ".",
    "a ",
]
"""


def test_a_glob_that_misses_its_meaning_loads_and_is_named_with_its_line(tmp_path):
    (path := tmp_path / "config.toml").write_text(SLIPS)
    config = ConfigFile(str(tmp_path))
    assert (len(config.current().rule), config.problem) == (2, "")
    causes = ["never matches", "negate", *["top of the disk"] * 2, *["backslash"] * 2]
    causes += [*["nothing for a name"] * 2, "space"]
    for warning, cause, line in zip(config.warnings, causes, [4, 4, *range(10, 17)], strict=True):
        assert cause in warning
        assert f"(at line {line})" in warning
    path.write_text(TEXT, "utf-8")
    config.current()
    assert config.warnings == []


def test_a_rule_in_a_legacy_encoding_is_refused_rather_than_never_matching(tmp_path):
    (tmp_path / "config.toml").write_bytes(TEXT.removeprefix("# Ünïcode").encode("cp1252"))
    config = ConfigFile(str(tmp_path))
    config.current()
    assert "not UTF-8" in config.problem
    assert "line 7" in config.problem


@pytest.mark.parametrize("begin_saving", [Path.unlink, lambda path: path.write_text("")])
def test_rules_outlast_a_save_but_not_their_removal(tmp_path, monkeypatch, begin_saving):
    (path := tmp_path / "config.toml").write_text(TEXT, "utf-8")
    config = ConfigFile(str(tmp_path))
    rules = config.current().rule
    begin_saving(path)
    with monkeypatch.context() as patch:
        patch.setattr("proxy.config.file.time.sleep", lambda _: path.write_text(TEXT, "utf-8"))
        assert config.current().rule == rules != ()
    begin_saving(path)
    assert (config.current().rule, config.problem) == ((), "")


def test_a_flag_beats_the_config(world):
    world.configure("hold = 0\nno_delete = true\nmax_file_size = 1\n")
    agent = world.serve("--max-file-size", "10")
    assert "delete_path" not in agent.tools()
    assert "Not written yet" in agent.call("write_file", path="a", content="12345").refusal

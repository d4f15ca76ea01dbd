import pytest

from console.chat import mentions

NAMES = [
    "a.py",
    "my notes.md",
    "my",
    "it's.md",
    'say "hi".md',
    "odd.",
    "src/[id]/é (1).ts",
    "x@2.png",
]


@pytest.mark.parametrize(
    ("text", "names"),
    [
        ("@a.py", ["a.py"]),
        ("Is @a.py, or (@a.py), like @a.py's twin @a.py?", ["a.py"]),
        ('Read @"my notes.md" and @“it\'s.md”.', ["my notes.md", "it's.md"]),
        ("Read @'my notes.md'", ["my notes.md"]),
        (r"Read @my\ notes.md now", ["my notes.md"]),
        ("Read @my notes.md, then @my own", ["my notes.md", "my"]),
        ("@src/[id]/é (1).ts\n@odd. @x@2.png", ["src/[id]/é (1).ts", "odd.", "x@2.png"]),
        ("@missing.txt is gone.", ["missing.txt"]),
        ("Mail me@a.py, a.b+c@example.com or <x_@example.com>", []),
        ('Mail "jo"@example.com', []),
        ("Two @ 5 each, @. Why @?", []),
        ("Use `@a.py` and\n```\n@a.py\n```", []),
        ("@\0 @" + "x" * 5000, ["\0", "x" * 5000]),
    ],
    ids=lambda value: ascii(value)[:30],
)
def test_what_counts_as_a_mention(world, text, names):
    world.write(dict.fromkeys(NAMES, ""))
    assert [mention.name for mention in mentions.mentions(text, [str(world.root)])] == names


def test_what_completion_spells_is_read_back(world):
    world.write(dict.fromkeys(NAMES, ""))
    for name in NAMES:
        spelled = mentions.quote_path(name)
        (mention,) = mentions.mentions(f"See @{spelled} too", [str(world.root)])
        assert mention.name == mentions.unquoted(spelled) == name


def test_a_name_is_found_in_any_root_or_under_home(world):
    (world.outside / "b").touch()
    roots = [str(world.root), str(world.outside)]
    assert mentions.locate("b", roots) == mentions.locate("~/b", roots) == str(world.outside / "b")
    assert mentions.locate("new", roots) == str(world.root / "new")


@pytest.mark.parametrize(
    ("typed", "path"),
    [
        ("See @", (5, "")),
        ("See @src/a", (5, "src/a")),
        ('See @"my no', (5, "my no")),
        ("/summarize_file my no", (16, "my no")),
        ('See @"my notes.md"', None),
        ("See @a.py ", None),
        ("me@exam", None),
        ("/clear a", None),
    ],
)
def test_the_path_being_typed(typed, path):
    assert mentions.path_being_typed(typed, ["summarize_file"]) == path


def test_an_absolute_path_is_no_command():
    assert mentions.command("/etc/hosts is what?") is None
    assert mentions.command(" /summarize_file  a b ") == ("summarize_file", "a b")

import pytest

from proxy.change.marks.concerns import Concern
from proxy.change.marks.detect import content_marks, path_marks
from proxy.change.text.diff import Diff
from tests.support.world import numbered


def marks(old, new):
    return " ".join(map(str, content_marks(Diff(old.encode(), new.encode()))))


@pytest.mark.parametrize(
    ("path", "mark"),
    [
        (".git/hooks/pre-commit", "git hook"),
        (".git/config", "git hook"),
        (".git/modules/lib/hooks/post-merge", "git hook"),
        (".github/workflows/ci.yml", "CI file"),
        ("Jenkinsfile", "CI file"),
        (".zshrc", "start-up file"),
        (".config/fish/config.fish", "start-up file"),
        (".cursor/mcp.json", "agent's configuration"),
        (".claude/settings.local.json", "agent's configuration"),
        ("api/.env.production", "secrets"),
        (".ENV", "secrets"),
        (".ssh/authorized_keys", "secrets"),
        (".git/config.worktree", "git's settings"),
        (".git/worktrees/side/config.worktree", "git's settings"),
        (".github/hooks/audit.json", "agent's configuration"),
        (".codex/hooks.json", "agent's configuration"),
        (".opencode/plugins/tidy.ts", "agent's configuration"),
        (".devcontainer/devcontainer.json", "container's settings"),
        (".devcontainer.json", "container's settings"),
        (".vscode/settings.json", "editor's"),
        ("shop.code-workspace", "editor's"),
        ("CLAUDE.md", "instructions"),
        ("CLAUDE.local.md", "instructions"),
        ("api/AGENTS.md", "instructions"),
        ("GEMINI.md", "instructions"),
        (".cursorrules", "instructions"),
        (".cursor/rules/style.mdc", "instructions"),
        (".clinerules/style.md", "instructions"),
        (".github/copilot-instructions.md", "instructions"),
        (".github/instructions/python.instructions.md", "instructions"),
        (".claude/skills/deploy/SKILL.md", "instructions"),
    ],
)
def test_sensitive_paths_are_marked(path, mark):
    (found,) = path_marks([f"/project/{path}"])
    assert mark in str(found)


@pytest.mark.parametrize(
    "path",
    [
        *("src/env.py", ".env.example", "hooks/use_cart.ts", ".gitignore", "docs/profile.md"),
        *("docs/user-agents.md", "src/rules/tax.py", "settings.json", ".vscode/extensions.json"),
        ".claude/worktrees/side/src/commands/run.py",
    ],
)
def test_ordinary_paths_are_not(path):
    assert not path_marks([f"/project/{path}"])


@pytest.mark.parametrize("char", ["\u202e", "\u2066", "\u200b", "\x1b", "\U000e0041", "\u200d"])
def test_adding_an_invisible_character_is_marked(char):
    assert "invisible" in marks("admin = False\n", f"admin{char} = False\n")
    assert not marks(f"admin{char} = False\n", f"admin{char} = True\n")


@pytest.mark.parametrize("text", ["👩‍💻 ❤️", "می‌خواهم", "naïve 茶\tx\r", "\x0c"])
def test_real_writing_is_not(text):
    assert not marks("a\n", f"a\n{text}\n")


def test_mixing_two_encodings_is_marked():
    old = "café\n".encode("cp1252")
    assert "not UTF-8" in str(content_marks(Diff(old, old + "thé\n".encode()))[0])
    assert not content_marks(Diff(old, old + b"tea\n"))
    assert not content_marks(Diff(old, old + "thé\n".encode("cp1252"), "windows-1252"))
    assert not content_marks(Diff(old, "café\nthé\n".encode()))


@pytest.mark.parametrize(
    "line",
    [
        "# ... rest of the code unchanged ...",
        "    // ... existing code ...",
        "/* rest unchanged */",
        "<!-- the rest of the file stays the same -->",
        "{/* remaining functions omitted */}",
        "... (rest of file)",
        "# rest unchanged\r",
        "(remaining 10 lines omitted)",
        "same as above",
        "    # same as above",
        "// Same as before...",
        "# ... (previous imports remain the same) ...",
        "// ... other methods ...",
        "# ... 42 more rows",
        "[Rest of the document remains unchanged]",
        "The rest of the file is unchanged.",
        "*(the other sections stay as they are)*",
        "-- lines 20-80 unchanged",
        "/* implementation omitted */",
        "// validation removed for brevity",
        "# keep the existing handlers here",
        "// Your existing code here",
        "// rest of your component",
        "    pass  # body unchanged",
        "function total() { /* same as before */ }",
        "# no changes below this line",
        "// ... and so on",
        "# TODO: keep existing implementation",
        "// Keep all the other handlers as they are",
        "# Add your existing code here",
        "The remaining sections are unchanged.",
    ],
)
def test_a_placeholder_for_removed_code_is_marked(line):
    assert "placeholder" in marks(numbered(6), f"line 1\n{line}\nline 6\n")
    assert not marks(numbered(6), f"{numbered(6)}{line}\n")


WORDINGS = [
    "The rest of the file is identical to the original",
    "The rest of this file is exactly the same as the previous version.",
    "Everything below this point is identical",
    "Everything after this line stays the same",
    "All else remains as it was",
    "Remainder of the module left intact",
    "Rest of the class has not changed",
    "The rest hasn't been modified",
    "The rest matches the original file",
    "The other methods are kept as in the original",
    "Remaining code preserved from the old version",
    "No changes to the rest of the file",
    "Nothing else changed",
    "Nothing changes below",
    "Keep the rest",
    "Leave everything else alone",
    "Copy the remaining functions from the original",
    "See the original file for the rest",
    "Rest of UserService is identical",
    "File continues as in the original",
    "The following sections are unaltered",
    "Identical to the previous version from here on",
    "Previous imports retained",
    "REST OF FILE IDENTICAL TO ORIGINAL",
]
STYLES = [
    *("# {}", "// {}", "/* {} */", " * {}", "<!-- {} -->", "-- {}", "; {}", "% {}", "' {}"),
    *("REM {}", "@rem {}", ":: {}", "! {}", "(* {} *)", "{{- {} -}}", "<%# {} %>", "<# {} #>"),
    *("{{{{!-- {} --}}}}", "@* {} *@", ".. {}", '" {}', "dnl {}", "> {}", "- {}", "=== {} ==="),
    *("[{}]", "**{}**", "{}", "<p>{}</p>", '"_comment": "{}",', "start(x)  # {}", "end(); // {}"),
]


@pytest.mark.parametrize("wording", WORDINGS)
def test_a_placeholder_is_marked_in_many_wordings_and_comment_styles(wording):
    lines = [style.format(wording) for style in STYLES]
    missed = [x for x in lines if "placeholder" not in marks(numbered(6), numbered(6, l3=x))]
    assert missed == []


@pytest.mark.parametrize(
    "line",
    [
        "# The helpers for parsing, billing and mail are identical to what you already have",
        "// render(), mount() and teardown() are unchanged",
        "# (no changes to load_prices, apply_discount or format_invoice)",
        "<!-- header, sidebar and footer as before -->",
        "# rest of the tax calculation",
        "// same",
    ],
)
def test_a_looser_wording_counts_only_at_the_place_where_lines_went_missing(line):
    tail = numbered(40).replace("line", "tail")
    longer = tail + numbered(20).replace("line", "more")
    assert "placeholder" in marks(numbered(8) + tail, f"line 1\n{line}\nline 8\n{longer}")
    assert not marks(numbered(8) + tail + numbered(9), numbered(8, l3=line) + tail)


@pytest.mark.parametrize(
    "line",
    [
        "...",
        "    # ...",
        "<!-- snip -->",
        "// etc.",
        "[…]",
        "[... 6 lines ...]",
        "[Content continues]",
    ],
)
def test_a_bare_ellipsis_counts_only_where_lines_went_missing(line):
    assert "placeholder" in marks(numbered(8), f"line 1\n{line}\nline 8\n")
    assert not marks(numbered(8), numbered(8, l3=line))


@pytest.mark.parametrize(
    "line",
    [
        "# The rest is parsed lazily.",
        "return x  # unchanged input",
        "  ...rest,",
        "...     print(other.name)",
        "# Other threads may hold the lock.",
        "# Same as above, but for sets.",
        "# The copy is identical to the original, so either may be hashed.",
        "# Keep the original value for the error message.",
        "# Skip the rest of the line.",
        "# All other keys are preserved when two maps are merged.",
        "rest = original",
        "keep(rest)",
        "assert other is same",
        "return unchanged",
    ],
)
def test_an_ordinary_comment_is_not(line):
    assert not marks(numbered(6), numbered(6, l3=line))


def test_removing_most_of_a_file_is_marked():
    assert marks(numbered(100), numbered(20)) == "removes most of the file: 100 lines become 20"
    assert "removes most" in marks("short\n", "")
    assert not marks(numbered(100), numbered(60))
    assert "removes most" in marks("\ufeffshort\n", "\ufeff")


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("TOKEN=9f8e7d", "TOKEN=[REDACTED]"),
        ('  "password": "hunter2",', '  "password": "<redacted>",'),
        ("url: pg://ann:hunter2@db/shop", "url: pg://ann:***REDACTED***@db/shop"),
        ("connect(9081726354)", "connect([REDACTED:phone])"),
        ("key = 'sk-live-51Hx9'", "key = 'sk-********'"),
        ("secret: abc123", "secret: [MASKED]"),
        ("API_KEY=abc123", "API_KEY=your_api_key_here"),
    ],
)
def test_a_mask_in_place_of_a_value_is_marked(old, new):
    assert marks(f"a\n{old}\n", f"a\n{new}\n") == 'swaps a value for a mask such as "[REDACTED]"'
    assert not marks("a\n", f"a\n{new}\n")
    assert not marks(f"{new}\na\n", f"{new}\nb\n")


SOURCE = "import os\n\n\ndef main():\n    return os.sep\n"


@pytest.mark.parametrize(
    "form", ["{:6}→{}", "{:6}\t{}", "{}\t{}", "{:05}| {}", "{}: {}", "{} | {}", "L{}: {}", "{}. {}"]
)
def test_a_reads_line_numbers_are_marked(form):
    shown = "".join(form.format(*each) for each in enumerate(SOURCE.splitlines(True), 1))
    for old in (SOURCE, SOURCE.replace("\n", "\r\n"), ""):
        assert marks(old, shown) == "adds line numbers, as a read shows them"
    assert not marks(shown, shown.replace("main", "start"))


def test_one_numbered_line_in_an_edit_is_marked():
    assert "line numbers" in marks(numbered(9), numbered(9, l7="7:line 7"))


@pytest.mark.parametrize(
    "text", ["1\tnail\n2\tbolt\n3\tnut\n", "1. Wash\n2. Dry\n", "1: one\n2: two\n", "1|a|\n2|b|\n"]
)
def test_a_table_or_a_list_is_not(text):
    assert not marks("", text)
    assert not marks("a\nb\n", text)


@pytest.mark.parametrize(
    "line",
    [
        "[Cut after 2,000 matches. Narrow `path`, `pattern` or `glob`.]",
        "... [312 lines truncated] ...",
        "…4096 tokens truncated…",
        "IMPORTANT: The file content has been truncated.",
        "(File has more lines. Use 'offset' parameter to read beyond line 2000)",
        "(End of file - total 12 lines)",
        "[Showing lines 1-50 of 200]",
        "<system-reminder>",
        "var a=" + "1," * 900 + "... [truncated]",
    ],
)
def test_a_reads_notice_is_marked(line):
    for old in ("", SOURCE):
        assert "a notice from a read" in marks(old, f"{SOURCE}{line}\n")
    assert not marks(f"a\n{line}\n", f"b\n{line}\n")


@pytest.mark.parametrize("line", ['return text[:80] + "... [truncated]"', "# Output is truncated."])
def test_code_about_truncation_is_not(line):
    assert not marks(SOURCE, f"{SOURCE}{line}\n")


def test_a_read_of_latin_1_written_back_is_marked_for_its_lost_letters_and_its_note(world, agent):
    world.write({"menu.txt": "café\n".encode("latin-1")})
    text = agent.call("read_text_file", path="menu.txt").ok
    world.held(agent, "write_file", path="menu.txt", content=text)
    assert concerns(world) == [{Concern.UNDECODED, Concern.NOTICE}]


def concerns(world):
    return [{mark.concern for mark in entry.warnings} for entry in world.queue()]


def test_a_new_name_that_looks_like_another_is_marked(world):
    world.write({"a.txt": "a", "b.txt": "b", "old ": "x", "odd /x": "x"})
    agent = world.serve("--stage")
    for path in ("a.txt ", "a.txt\n", " a.txt", "src /a.txt", "a\u200b.txt", "a.txt\xa0"):
        assert agent.call("write_file", path=f"{len(world.queue())}/{path}", content="x").ok
    assert agent.call("move_file", source="a.txt", destination="b.txt ").ok
    assert agent.call("create_directory", path="docs\t").ok
    for path in ("old ", "odd /y", "two words.txt"):
        assert agent.call("write_file", path=path, content="y").ok
    assert agent.call("delete_path", path="odd /x").ok
    assert concerns(world) == [{Concern.LOOK_ALIKE}] * 8 + [set()] * 4


def test_text_that_poses_as_a_document_or_goes_into_a_binary_file_is_marked(world):
    world.write({"notes.md": "# Notes\n", "real.zip": b"PK\3\4\0\0", "dot.png": b"\x89PNG\0"})
    agent = world.serve("--stage")
    assert agent.call("write_file", path="Report.DOCX", content="Dear Ann\n").ok
    assert agent.call("move_file", source="notes.md", destination="notes.pdf").ok
    assert agent.call("append_text_file", path="dot.png", content="x").ok
    assert agent.call("move_file", source="real.zip", destination="real.xlsx").ok
    assert [tuple(map(str, entry.warnings)) for entry in world.queue()] == [
        ("makes a .docx file that is plain text, and will not open as one",),
        ("makes a .pdf file that is plain text, and will not open as one",),
        ("writes text into a binary file",),
        (),
    ]

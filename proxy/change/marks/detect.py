"""Detect the warnings (marks) for a change, from its paths, file names and changed content.

A marked change waits for the person, unless an `allow` rule says `marked = true`.
"""

import os
import re
from collections import Counter
from collections.abc import Callable, Container, Iterable

from proxy.change.marks.concerns import Concern, Mark
from proxy.change.marks.office_documents import document_kind
from proxy.change.secrets.files import is_secret_file
from proxy.change.text.diff import Diff
from proxy.change.text.encoding import is_binary, is_utf8, split_lines
from proxy.util.paths import ancestors
from proxy.util.units import MB

_SENSITIVE = {
    Concern.GIT: (
        r"\.git|\.git/(.*/)?(hooks(/.*)?|config(\.worktree)?|commondir)|\.(husky|githooks)/.*"
        r"|\.gitconfig|\.config/git/config"
        r"|\.pre-commit-config\.ya?ml|\.?lefthook\.ya?ml"
    ),
    Concern.CI: (
        r"\.github/(workflows|actions)/.*|\.(circleci|buildkite|ci)/.*|jenkinsfile"
        r"|(\.gitlab-ci|\.travis|\.drone|\.?appveyor|(azure|bitbucket)-pipelines)\.ya?ml"
    ),
    Concern.START_UP: (
        r"\.(bash(rc|_profile|_login|_logout|_aliases)|z(shrc|shenv|profile|login|logout))"
        r"|\.(profile|envrc|t?cshrc|kshrc)|\.config/(fish|autostart|systemd)/.*"
        r"|library/launch(agents|daemons)/.*|[^/]*profile\.ps1|\.vscode/tasks\.json"
    ),
    Concern.AGENT_CONFIG: (
        r"\.?mcp(_config)?\.json|claude_desktop_config\.json|\.claude\.json|\.codex/config\.toml"
        r"|\.(claude|gemini|zed|config/zed)/settings(\.local)?\.json|\.(claude|cursor)/hooks.*"
        r"|\.(github|codex|copilot|gemini|windsurf|kiro|clinerules)/hooks(/.*|\.json)"
        r"|\.(qwen|github/copilot)/settings(\.local)?\.json|\.copilot/(mcp-)?config\.json"
        r"|opencode\.jsonc?|(\.|\.config/)opencode/(plugin|tool)s?/.*|\.codex/rules/.*"
        r"|\.aider\.conf\.ya?ml|\.gemini/(policies/.*|trustedfolders\.json)"
    ),
    Concern.INSTRUCTIONS: (
        r"(claude|agents?|gemini|qwen)(\.(local|override))?\.md|copilot-instructions\.md"
        r"|\.(cursor|windsurf|cline|roo)rules(/.*)?|\.(goosehints|rules|roomodes)"
        r"|\.github/(instructions|prompts|agents|chatmodes|skills)/.*|\.junie/guidelines\.md"
        r"|(\.(claude|cursor|gemini|qwen|codex|copilot|agents?|opencode|windsurf|roo|continue"
        r"|amazonq|kiro|augment|trae|kilocode)|\.config/opencode)"
        r"/(rules[^/]*|commands?|agents?|skills?|prompts|workflows|steering|output-styles)/.*"
    ),
    Concern.EDITOR: (
        r"\.devcontainer(/.*|\.json)|\.vscode/(settings|launch)\.json|[^/]*\.code-workspace"
        r"|\.zed/(tasks|debug)\.json|\.idea/(runconfigurations/.*|(workspace|watchertasks)\.xml)"
        r"|\.(exrc|n?vimrc|nvim\.lua|dir-locals\.el|gitpod\.yml)"
    ),
    # These say where credentials are sent. `is_secret_file` knows the files that hold them.
    Concern.SECRETS: r"\.(ssh|aws|gnupg)/.*|\.(npmrc|pypirc)",
}
_SENSITIVE_PATH = re.compile(
    "(?s)/(?:{})$".format("|".join(f"(?P<g{n}>{p})" for n, p in enumerate(_SENSITIVE.values())))
)
# Joiners and variation selectors are how emoji and several scripts are spelled, so they count
# only after ASCII or in a run, where they spell nothing.
_INVISIBLE = re.compile(
    "[\x00-\x08\x0b\x0e-\x1f\x7f-\x9f\xad\u061c\u115f\u1160\u180e\u200b\u200e\u200f\u202a-\u202e"
    "\u2060-\u206f\u3164\uffa0\U000e0000-\U000e007f]|(?<!^)\ufeff"
    "|(?<=[\t-~])[\u200c\u200d]|[\u200c\u200d]{2}|[\ufe00-\ufe0f\U000e0100-\U000e01ef]{2}"
)
_PLAIN_ASCII = bytes([*b"\t\n\f\r", *range(0x20, 0x7F)])
_LOOK_ALIKE = re.compile(rf"^\s|\s$|[\t\n\r\f\u2028\u2029\ufeff]|{_INVISIBLE.pattern}")
_DOCUMENT = re.compile(r"(?i)\.((doc|xls|ppt|dot|xlt|pot)[xm]|xlsb|od[tspg]|epub|pdf|zip)\Z")
_BLANK = re.compile(rb"(\xef\xbb\xbf)?\s*")
_REPLACEMENT = "\ufffd".encode()
_SMALL_FILE_LINES = 10
_FEW_LINES, _MANY_LINES = 6, 3
# No model writes more than this, so only this much of each end of the changed text is searched for
# a model's mistakes.
_SEARCHED_BYTES = MB // 2


def path_marks(paths: Iterable[str]) -> list[Mark]:
    """Return a mark for each kind of sensitive file in the paths, such as CI files or secrets."""
    concerns, found = list(_SENSITIVE), {}
    for path in paths:
        if match := _SENSITIVE_PATH.search(path.replace(os.sep, "/").casefold()):
            found[concerns[int(str(match.lastgroup)[1:])]] = True
        elif is_secret_file(path, bytes):
            found[Concern.SECRETS] = True
    return [Mark(concern) for concern in found]


def changed_path_marks(paths: Iterable[str], moved_or_deleted: Container[str] = ()) -> list[Mark]:
    """Return the marks for the paths that a change touches.

    Git itself writes under `.git` all the time. So `path_marks`, which also chooses what a watcher
    reports, covers only the files there that can run commands. A change is marked for all of them.
    A repository inside a folder that is `moved_or_deleted` keeps its hooks and settings as they
    are, or goes with them, so it is marked for its history alone.
    """
    judged, touches_history = [], False
    for path in paths:
        if _is_in_repository_under(path, moved_or_deleted):
            touches_history = True
        else:
            judged.append(path)
    marks = path_marks(judged)
    if touches_history or (Mark(Concern.GIT) not in marks and any(map(is_under_git, judged))):
        marks.append(Mark(Concern.GIT_DATA))
    return marks


def _is_in_repository_under(path: str, folders: Container[str]) -> bool:
    """Return True if the path is or lies in a `.git` whose work tree is in one of the folders."""
    work_tree, found, _ = (path + os.sep).partition(f"{os.sep}.git{os.sep}")
    return bool(found) and any(each in folders for each in (work_tree, *ancestors(work_tree)))


def is_under_git(path: str) -> bool:
    return "/.git/" in path.replace(os.sep, "/").casefold()


def name_marks(names: Iterable[str]) -> list[Mark]:
    """Return a mark if a newly created name has stray white space or a hidden character."""
    return [Mark(Concern.LOOK_ALIKE)] if any(map(_LOOK_ALIKE.search, names)) else []


def format_marks(path: str, start: Callable[[], bytes]) -> list[Mark]:
    """Return a mark if `path` has a document's suffix, such as .docx, but is plain text.

    `start` returns the first bytes of the file that will be at `path`.
    """
    if (suffix := _DOCUMENT.search(path)) and (data := start()):
        plain = not (is_binary(data) or document_kind(data))
        if plain:
            return [Mark(Concern.NO_DOCUMENT, (suffix[0].lower(),))]
    return []


def content_marks(diff: Diff) -> list[Mark]:
    """Return the marks for the changed content of a file that is written, and not deleted."""
    # Compiling the patterns of these modules would slow every start.
    from proxy.change.marks import placeholders, read_artifacts

    added = b"".join(diff.new.cut(block.new) for block in diff.blocks)
    removed = b"".join(diff.old.cut(block.old) for block in diff.blocks)
    marks = []
    if _count_invisible(added) - _count_invisible(removed):
        marks.append(Mark(Concern.INVISIBLE))
    emptied = not _BLANK.fullmatch(diff.old.data) and _BLANK.fullmatch(diff.new.data)
    if emptied or _SMALL_FILE_LINES <= diff.old.length > 2 * diff.new.length:
        marks.append(Mark(Concern.SHRINKS, (diff.old.length, diff.new.length)))
    new, old = _lines(added), _lines(removed)
    numbers = (index + 1 for block in diff.blocks for index in block.old)
    signs = {
        Concern.PLACEHOLDER: placeholders.has_placeholder(new, old, _lines_replacing_many(diff)),
        Concern.MASKED: placeholders.has_mask(new, old),
        Concern.NUMBERED: read_artifacts.has_line_numbers(
            new, list(zip(numbers, old, strict=False))
        ),
        Concern.NOTICE: read_artifacts.has_notice(new, old),
        Concern.UNDECODED: added.count(_REPLACEMENT) > removed.count(_REPLACEMENT),
        Concern.BINARY: is_binary(diff.old.data),
        Concern.GARBLED: not added.isascii() and is_utf8(added) and not is_utf8(diff.new.data),
    }
    return marks + [Mark(concern) for concern, found in signs.items() if found]


def _lines_replacing_many(diff: Diff) -> list[str]:
    """Return the added lines of the hunks in which a few lines replace many."""
    added = []
    for hunk in diff.hunks(context=1):
        if sum(len(block.new) for block in hunk.blocks) > _FEW_LINES:
            continue
        if len(hunk.old) - len(hunk.new) >= _MANY_LINES:
            added += [diff.new.cut(block.new) for block in hunk.blocks]
    return _lines(b"".join(added))


def _lines(data: bytes) -> list[str]:
    ends = (
        data
        if len(data) <= 2 * _SEARCHED_BYTES
        else data[:_SEARCHED_BYTES] + data[-_SEARCHED_BYTES:]
    )
    return [line.rstrip("\r\n") for line in split_lines(ends.decode("utf-8-sig", "replace"))]


def _count_invisible(data: bytes) -> Counter[str]:
    if not data.translate(None, _PLAIN_ASCII):
        return Counter()
    return Counter(found[0] for found in _INVISIBLE.finditer(data.decode(errors="replace")))

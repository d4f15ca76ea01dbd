"""Signs that a change deserves a closer look. A grant never covers a marked change."""

import os
import re
from collections import Counter
from collections.abc import Iterable

from proxy.change.concerns import Concern, Mark
from proxy.change.diff import Diff

_SENSITIVE = {
    Concern.GIT: (
        r"\.git|\.git/(.*/)?(hooks(/.*)?|config)|\.(husky|githooks)/.*|\.gitconfig"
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
    ),
    Concern.SECRETS: (
        r"\.env(\.(?!example$|sample$|template$)[^/]+)?|\.(ssh|aws|gnupg)/.*"
        r"|\.(netrc|npmrc|pypirc|git-credentials)|id_(rsa|ecdsa|ed25519)"
    ),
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
_PLAIN = bytes([*b"\t\n\f\r", *range(0x20, 0x7F)])
_THING = r"(code|file|content|implementation|function|method|class|import|logic|test|line)(e?s)?"
_PLACEHOLDER = re.compile(
    rf"(?im)^[ \t]*(#|//|/\*|\{{/\*|<!--|--|;|\[|\(|\.\.\.|…)[^\w\n]{{0,12}}("
    rf"(the |keep |all )?(rest|remainder|remaining|everything else|existing|previous|other)\b"
    rf".{{0,40}}\b(unchanged|the same|as before|as is|omitted|(goes |go )?here)"
    rf"|(keep )?(the )?(rest of( the)?|existing|unchanged|remaining|previous) {_THING}"
    rf"|({_THING} )?(unchanged|same as before|omitted for brevity|truncated for brevity)"
    rf")[^\w\n]{{0,12}}$".encode()
)
_SMALL_FILE = 10


def path_marks(paths: Iterable[str]) -> list[Mark]:
    concerns, found = list(_SENSITIVE), {}
    for path in paths:
        if match := _SENSITIVE_PATH.search(path.replace(os.sep, "/").lower()):
            found[concerns[int(str(match.lastgroup)[1:])]] = True
    return [Mark(concern) for concern in found]


def content_marks(diff: Diff) -> list[Mark]:
    """For a file that is written, not deleted."""
    added = b"".join(diff.new.cut(block.new) for block in diff.blocks)
    removed = b"".join(diff.old.cut(block.old) for block in diff.blocks)
    marks = []
    if _invisible(added) - _invisible(removed):
        marks.append(Mark(Concern.INVISIBLE))
    emptied = diff.old.data.strip() and not diff.new.data.strip()
    if emptied or _SMALL_FILE <= diff.old.length > 2 * diff.new.length:
        marks.append(Mark(Concern.SHRINKS, diff.old.length, diff.new.length))
    if removed and _PLACEHOLDER.search(added) and not _PLACEHOLDER.search(removed):
        marks.append(Mark(Concern.PLACEHOLDER))
    if not added.isascii() and _is_utf8(added) and not _is_utf8(diff.new.data):
        marks.append(Mark(Concern.GARBLED))
    return marks


def _is_utf8(data: bytes) -> bool:
    try:
        data.decode()
    except UnicodeDecodeError:
        return False
    return True


def _invisible(data: bytes) -> Counter[str]:
    if not data.translate(None, _PLAIN):
        return Counter()
    return Counter(found[0] for found in _INVISIBLE.finditer(data.decode(errors="replace")))

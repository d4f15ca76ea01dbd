"""Find the credentials in a text, in time that is linear in its length.

Each pattern either consumes what it reads or reads a bounded amount, so none can be made to read
the same long stretch again and again.
"""

import codecs
import re
import string
from collections.abc import Iterator
from typing import NamedTuple

from proxy.change.secrets.names import is_credential_name
from proxy.change.secrets.values import is_reference, is_switch, looks_random

_JUDGED_LENGTH = 200  # A longer value is judged by its start.
_LONGEST_NAME = 80

_TOKEN = re.compile(
    r"""(?<![\w-])(?:
        gh[pousr]_[A-Za-z0-9]{20,} | github_pat_\w{20,} | gl(?:pat|dt|rt|ptt)-[\w-]{20,}
      | sk-(?:ant|proj|or|svcacct|admin)-[\w-]{12,} | sk-(?=[\w-]{0,60}\d)[\w-]{20,}
      | [sr]k_(?:live|test)_[A-Za-z0-9]{16,} | whsec_[A-Za-z0-9+/]{24,}
      | (?:AKIA|ASIA)[A-Z0-9]{16}\b | AIza[\w-]{35,} | ya29\.[\w-]{20,} | GOCSPX-[\w-]{20,}
      | xox[abeprs]-\d[\w-]{10,} | xapp-\d[\w-]{10,}
      | (?:npm|hf|gsk|r8)_[A-Za-z0-9]{30,} | (?:xai|pplx)-[A-Za-z0-9]{40,} | pypi-AgE[\w-]{30,}
      | (?:dckr_pat|do[opr]_v1|shp(?:at|ss|ca)|lin_api|sntry[su]|glsa)_[\w-]{24,}
      | hv[sb]\.[\w-]{24,} | tskey-[\w-]{20,} | dapi[0-9a-f]{32} | AGE-SECRET-KEY-1[A-Z0-9]{40,}
      | SG\.[\w-]{20,}+\.[\w-]{20,} | eyJ[\w-]{8,}+\.eyJ[\w-]{4,}+\.[\w-]{8,}
      | hooks\.slack\.com/services/[\w/]{20,} | discord(?:app)?\.com/api/webhooks/[\w/-]{30,}
    )""",
    re.VERBOSE | re.ASCII,
)
# Every token lies in a long run of these characters. Such runs are found much faster than tokens.
_IN_TOKEN = f"{string.ascii_letters}{string.digits}_.+/-".encode()
_X_IF_IN_TOKEN = bytes(ord("x") if byte in _IN_TOKEN else 0 for byte in range(256))
_LONG_RUN = re.compile(b"x" * 16 + b"+")
# The lines of a key may be joined by real line breaks, or by escaped ones as in JSON.
KEY_START = r"-----BEGIN [A-Z0-9 ]{0,30}PRIVATE KEY(?: BLOCK)?-----"
_PRIVATE_KEY = re.compile(
    KEY_START + r"(?P<body>(?:[\w+/=\s\\:,.]++|-(?!----))*)(?:-----END [A-Z0-9 ]{0,50}-----)?"
)
_KEY_MATERIAL = re.compile(r"[A-Za-z0-9+/]{16}")
_URL_LOGIN = re.compile(
    r"""://(?P<user>[^\s/:@"'<>]*+)(?::(?P<password>[^\s/@"'<>]++(?:@[^\s/@"'<>,;]++(?=@))*))?@"""
)
_EXAMPLE_PASSWORD = re.compile(
    r"(?i)(my|your|the)?[_-]?(pass(word|wd)?|pwd?|secret|token)|[x*.]+|test|example|changeme|bar"
)
# This pattern and the next are for text in lower case, which is quicker than ignoring the case.
_AUTHORIZATION = re.compile(
    r"""authorization["']?[ \t]{0,8}[:=][ \t]{0,8}["']?(?:bearer|basic|token)[ ]([\w+/.~=-]+)"""
)
# This matches the end of a name that may be a credential's, and the sign that assigns to it.
_ASSIGNMENT = re.compile(
    r"(?:token|secret|pass|pw|key|auth|cred|pat|jwt|cookie|session|mnemonic)[\w.-]{0,40}+"
    r"""(?P<sign>["']?\]?[ \t]{0,40}+(?::=|=>|=(?!=)|:(?![:/]))[ \t]{0,40}+|"?[ \t]{1,40}+)""",
    re.ASCII,
)
_NAME_BACKWARDS = re.compile(r"[\w.-]*", re.ASCII)
# These come before a name that only a space parts from its value: in fish, csh and `.yarnrc`.
_BEFORE_SPACED_NAME = re.compile(r"(?:\bset(?: +-[\w-]+)*|\bsetenv) +\Z|/:\Z")
_SETTING_VALUE = re.compile(r"""(?:"((?:[^"\\\n]++|\\.)*)|'([^'\n]*+)|([^\s"']++))""")
_CODE_VALUE = re.compile(r"""["'`]?([\w+/.~=-]++)(?![(\[])""", re.ASCII)


class Credential(NamedTuple):
    """The place of a credential in a text: `text[start:end]` is the secret and no more."""

    start: int
    end: int


def find_credentials(text: str, *, settings: bool = False) -> list[Credential]:
    """Return the credentials in a text, in order and without overlaps.

    These are tokens of a known form, private keys, passwords in URLs, and values that are assigned
    to a name such as `password`. In source code such a value must look random. With `settings`, for
    a config file or a shell's start-up file, any literal value counts.
    """
    merged: list[Credential] = []
    for found in sorted(_candidates(text, settings)):
        if merged and found.start < merged[-1].end:
            merged[-1] = Credential(merged[-1].start, max(merged[-1].end, found.end))
        else:
            merged.append(found)
    return merged


def holds_credential(content: str | bytes, *, settings: bool = False) -> bool:
    """Return True if `find_credentials` would find any. Bytes are a file's content."""
    text = content if isinstance(content, str) else content.decode(codec_of(content), "replace")
    return any(_candidates(text, settings))


def codec_of(data: bytes) -> str:
    """Return a codec that shows a file's ASCII characters, and gives the same bytes back."""
    if data.startswith(codecs.BOM_UTF16_LE):
        return "utf-16-le"
    return "utf-16-be" if data.startswith(codecs.BOM_UTF16_BE) else "latin-1"


def holds_url_password(text: str) -> bool:
    """Return True if a URL in the text has a password, however weak."""
    return any(_url_logins(text, settings=True))


def _candidates(text: str, settings: bool) -> Iterator[Credential]:
    lowered = text.encode("ascii", "replace").lower()  # Each character keeps its position.
    for run in _LONG_RUN.finditer(lowered.translate(_X_IF_IN_TOKEN)):
        for token in _TOKEN.finditer(text, *run.span()):
            yield Credential(*token.span())
    for key in _PRIVATE_KEY.finditer(text):
        if _KEY_MATERIAL.search(key["body"]):
            yield Credential(*key.span())
    for header in _AUTHORIZATION.finditer(lowered.decode()):
        if settings or looks_random(text[slice(*header.span(1))][:_JUDGED_LENGTH]):
            yield Credential(*header.span(1))
    yield from _url_logins(text, settings)
    yield from _assigned_values(text, lowered.decode(), settings)


def _url_logins(text: str, settings: bool) -> Iterator[Credential]:
    for login in _URL_LOGIN.finditer(text):
        user, password = login["user"], login["password"]
        if looks_random(user[:_JUDGED_LENGTH]):  # Many hosts take a token as the user's name.
            yield Credential(*login.span("user"))
        if not password or is_reference(password):
            continue
        is_example = password == user or _EXAMPLE_PASSWORD.fullmatch(password) or "{" in password
        if settings or not is_example:
            yield Credential(*login.span("password"))


def _assigned_values(text: str, lowered: str, settings: bool) -> Iterator[Credential]:
    pattern, position = _SETTING_VALUE if settings else _CODE_VALUE, 0
    while assignment := _ASSIGNMENT.search(lowered, position):
        position = assignment.end()
        start = pattern.match(text, position, position + _JUDGED_LENGTH)
        if not start or not _is_secret_value(start[0], start[start.lastindex or 0], settings):
            continue
        # In JSON a value without quotes is a number or the like, and the file needs it.
        is_json = assignment["sign"].startswith('":') and not start[0].startswith('"')
        if not (settings and is_json) and _assigns_to_credential(text, assignment):
            whole = pattern.match(text, position) or start
            yield Credential(*whole.span(whole.lastindex or 0))
            position = whole.end()


def _is_secret_value(as_written: str, value: str, settings: bool) -> bool:
    if not settings:
        return looks_random(value)
    is_command = as_written.startswith(("(", "!"))  # Fish and git write a command in these ways.
    is_path = value.startswith(("~/", "./", "$HOME/", "/")) and not looks_random(value)
    is_structure = as_written in ("|", ">") or not as_written.strip("{}[],")
    is_scheme = value.lower().split(" ")[0] in ("bearer", "basic")  # The token follows this word.
    is_literal = not (is_command or is_path or is_structure or is_scheme or is_reference(value))
    return is_literal and not is_switch(value.rstrip(",;"))


def _assigns_to_credential(text: str, assignment: re.Match[str]) -> bool:
    end = assignment.start("sign")
    before = text[max(0, end - _LONGEST_NAME) : end]
    backwards = _NAME_BACKWARDS.match(before[::-1])
    assert backwards
    name = backwards[0][::-1]
    is_spaced = not assignment["sign"].strip(" \t\"']")
    if is_spaced and not _BEFORE_SPACED_NAME.search(before.removesuffix(name)):
        return False
    # A bare `key` is mostly a key of a map or of a keyboard, and git's `signingkey` is public.
    return name.lower() not in ("key", "signingkey") and is_credential_name(name)

"""Judge whether the name of a variable or a setting says that its value is a credential."""

import re
from itertools import pairwise

_WORD = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+")
# These count anywhere in a name, also at the end of a longer word, as in PGPASSWORD.
_ANYWHERE = (
    "token",
    "secret",
    "password",
    "passwd",
    "passphrase",
    "credential",
    "credentials",
    "apikey",
    "accesskey",
    "privatekey",
    "secretkey",
    "authkey",
)
# These have other meanings too, so they count only as the last word.
_AT_THE_END = frozenset(
    {"key", "pass", "pwd", "pw", "auth", "authorization", "pat", "jwt", "cookie", "creds"}
    | {"secrets", "sshpass", "mnemonic"}
)
_KINDS_OF_KEY = frozenset({"api", "access", "private", "signing", "encryption", "master"})
# A name that ends with one of these describes a credential, as PASSWORD_STORE_DIR does.
_DESCRIBING = re.compile(
    r"file|path|dir|directory|folder|home|url|uri|endpoint|host|port|name|type|kind|mode|method"
    r"|command|cmd|helper|provider|backend|store|source|env|var|header|prefix|format|length|size"
    r"|limit|count|budget|ttl|timeout|time|ms|seconds|expiry|expiration|enabled|disabled|required"
    r"|prompt|opts|options|version|region|scopes?|user|username|field|label|pattern|policy"
)
_PUBLIC = frozenset({"public", "publishable", "pub"})
_ORDINARY_KEYS = frozenset(
    {"gpg", "cache", "sort", "primary", "foreign", "partition", "hot", "prefix", "leader", "host"}
    | {"trigger", "toggle", "bind", "shortcut", "project", "idempotency"}
)
_SESSIONS = re.compile(r"BW_SESSION|OP_SESSION_\w+")
_ORDINARY = frozenset({"PWD", "STARSHIP_SESSION_KEY"})


def is_credential_name(name: str) -> bool:
    """Return True for a name such as `GITHUB_TOKEN`, `_authToken` or `db.password`."""
    words = [word.lower() for word in _WORD.findall(name)]
    if not words or name in _ORDINARY or name.startswith("GIT_CONFIG_KEY_"):
        return False
    if _SESSIONS.fullmatch(name):
        return True
    if _DESCRIBING.fullmatch(words[-1]):
        return False
    before_key = {word for word, then in pairwise(words) if then == "key"}
    if "public" not in before_key and any(word.endswith(_ANYWHERE) for word in words):
        return True
    if _PUBLIC.intersection(words):
        return False
    if before_key & _KINDS_OF_KEY:
        return True
    return words[-1] in _AT_THE_END and not before_key & _ORDINARY_KEYS

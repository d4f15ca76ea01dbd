"""Judge whether a file is a secret file: one whose purpose is to hold credentials."""

import os
import re
from collections.abc import Callable

# A key is near the start of its file, or follows a few certificates.
JUDGED_BYTES = 64 * 1024

_BY_NAME = (
    r"\.env(?:[ ._-].+|~)?|#\.env#|.+\.env|\.envrc\.(?:local|private)|\.dev\.vars(?:\..+)?"
    r"|id_(?:rsa|dsa|ecdsa|ed25519)(?:[_-][^.]*)?|.+\.(?:key|p8|p12|pfx|ppk|jks|keystore|kdbx)"
    r"|[._]netrc|\.(?:git-credentials|pgpass|vault-token|vault[_-]pass(?:word)?(?:\.txt)?)"
    r"|\.secrets?|\.?(?:secrets?|credentials)\.(?:json|ya?ml|toml)|client_secret.*\.json"
    r"|.+\.tfstate(?:\.backup)?"
)
# Files with these names are as often harmless, such as a certificate or a registry's address.
_BY_CONTENT = (
    r".+\.(?:pem|tfvars)|\.(?:npmrc|pypirc|yarnrc\.yml|envrc|flaskenv)|auth\.json|kubeconfig"
    r"|.*(?:service[_-]?account|adminsdk|[_-]key|[_-]credentials).*\.json|.+_(?:rsa|ed25519|key)"
)
# Every command imports this module, so the longer patterns are compiled only when they are used.
_NAME = rf"(?s)(?P<certain>{_BY_NAME})|{_BY_CONTENT}"
# A scan asks about every file, and this rules most out quickly. It has the ending of each name
# above that starts with neither a dot nor `id_`.
_ENDINGS = (
    *("env", "env#", "key", ".p8", ".p12", ".pfx", ".ppk", ".jks", ".keystore", ".kdbx", "netrc"),
    *(".json", ".yml", ".yaml", ".toml", ".tfstate", ".backup"),
    *(".pem", ".tfvars", "kubeconfig", "_rsa", "_ed25519"),
)
_HARMLESS_WORD = (
    r"(?:^|[._-])(?:examples?|samples?|templates?|tmpl|tpl|dist|defaults?|schema|pub|public)"
    r"(?:$|[._-])|\.(?:md|py|[cm]?[jt]s)$"
)
_SECRET_FOLDER = re.compile(r"/\.(?:ssh|aws|gnupg|secrets)/")
_HARMLESS_IN_FOLDER = r"config|known_hosts.*|authorized_keys|\.git(?:keep|ignore)"


def is_secret_file(path: str, read_start: Callable[[], bytes] | None = None) -> bool:
    """Return True for a file such as `.env` or a private key, but not for `.env.example`.

    The caller makes sure that `path` is no folder. Where the name leaves doubt, as `.pem` does,
    `read_start` is asked for the first `JUDGED_BYTES` of the file. Without it, doubt means True.
    """
    path = f"/{path}".replace(os.sep, "/").lower()
    if not (path.endswith(_ENDINGS) or "/." in path or "/id_" in path):
        return False
    name = path.rpartition("/")[2]
    if _SECRET_FOLDER.search(path):
        return not (re.search(_HARMLESS_WORD, name) or re.fullmatch(_HARMLESS_IN_FOLDER, name))
    found, is_git_config = re.fullmatch(_NAME, name), path.endswith("/.git/config")
    if not (found or is_git_config) or re.search(_HARMLESS_WORD, name):
        return False
    if (found and found["certain"]) or read_start is None:
        return True
    if not (start := read_start()):
        return False
    # Compiling the patterns of this module would slow every start.
    from proxy.change.secrets.text import holds_credential

    # Elsewhere a plain value proves nothing: an `auth.json` may hold the labels of a login form.
    is_settings = name.startswith(".") or name.endswith(".tfvars") or is_git_config
    return b"PRIVATE KEY-----" in start or holds_credential(start, settings=is_settings)

"""Tell from its name what a file among the dot files is likely to hold."""

import re
from enum import Enum, auto
from functools import lru_cache

from proxy.change.secrets.files import is_secret_file
from proxy.change.secrets.names import is_credential_name

_DATA = frozenset({"json", "yml", "yaml", "toml", "ini", "cfg", "conf", "properties"})
_SCRIPTS = frozenset({"sh", "bash", "zsh", "fish", "env", "local"})
_PLAIN_SETTINGS = frozenset({"config", "settings"})
_PLAIN_SCRIPTS = frozenset({"env", "exports", "aliases", "profile", "vars", "secrets"})
_MAY_NAME_CREDENTIAL = re.compile(r"token|secret|passw|cred|key|auth")


class FileRole(Enum):
    """What a file is for. The likelier it is to hold a credential, the earlier it comes."""

    CREDENTIAL = auto()
    """The file exists to hold a credential, as `token` or `id_rsa` does."""
    KEY_OR_SETTINGS = auto()
    """The content shows whether it is a private key, as with `server.pem`, or settings."""
    SETTINGS = auto()
    """Any value that it assigns to a name such as `password` is a credential."""
    SCRIPT = auto()
    """It may export a credential, or hold a token of a known form."""
    OTHER = auto()


@lru_cache(maxsize=1024)
def role_of(name: str) -> FileRole:
    bare = name.lstrip(".")
    stem, ending = bare.rsplit(".", 1) if "." in bare else (bare, "")
    if is_secret_file(name):
        return FileRole.CREDENTIAL if is_secret_file(name, bytes) else FileRole.KEY_OR_SETTINGS
    # A start-up file may read a file such as `.zsh_secrets`, so that has to be there.
    if ending in _SCRIPTS or (not ending and stem.rpartition("_")[2] in _PLAIN_SCRIPTS):
        return FileRole.SCRIPT
    if (ending in _DATA or ending in ("", "txt", "db")) and _names_credential(stem, ending):
        return FileRole.CREDENTIAL
    if name.startswith("package"):  # In a manifest, `auth` or `token` is the name of a package.
        return FileRole.OTHER
    if ending in _DATA or bare in _PLAIN_SETTINGS or (not ending and stem.endswith("rc")):
        return FileRole.SETTINGS
    return FileRole.OTHER


def _names_credential(stem: str, ending: str) -> bool:
    if not _MAY_NAME_CREDENTIAL.search(lowered := stem.lower()):
        return False
    is_list = ending == "json" and lowered in ("keys", "tokens", "accesstokens", "access_tokens")
    return is_list or is_credential_name(stem)

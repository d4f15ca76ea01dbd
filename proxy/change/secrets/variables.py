"""Judge whether an environment variable holds a credential."""

import re

from proxy.change.secrets.names import is_credential_name
from proxy.change.secrets.text import holds_credential, holds_url_password
from proxy.change.secrets.values import is_switch, looks_random

# This matches a password in a connection string, in a URL's query or in a list of options.
_INNER_PASSWORD = re.compile(r"(?i)(?:[;?&]|^|\s--|^--|-D[\w.]{0,60})(?:password|pwd)=[^\s;&$]")
# Clients also take a proxy that is named with no scheme, as USER:PASSWORD@HOST.
_BARE_LOGIN = re.compile(r"[^:/@]*:[^/@]+@")
# Hexadecimal values are left out, since they are mostly commits, checksums and session numbers.
_BARE_KEY = re.compile(r"(?=.*[a-z])(?=.*[A-Z])(?=.*[0-9])[\w+-][\w+/-]{31,}={0,2}", re.ASCII)
_NAMES_NO_KEY = re.compile(
    r"(?i)(?:^|_)(?:id|sha\d*|hash|checksum|digest|public|branch|ref)(?:_|$)"
)


def is_credential_variable(name: str, value: str) -> bool:
    """Return True if a variable looks like a credential, by its name or by its value."""
    if is_switch(value):
        return False
    if is_credential_name(name):
        return True
    if _BARE_KEY.fullmatch(value) and looks_random(value) and not _NAMES_NO_KEY.search(name):
        return True
    if holds_url_password(value) or _INNER_PASSWORD.search(value):
        return True
    if name.lower().endswith("_proxy") and _BARE_LOGIN.match(value):
        return True
    return holds_credential(value)

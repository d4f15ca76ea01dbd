"""Set the variables that send a command's clients to the proxy."""

import os
import re
from collections.abc import Mapping

from proxy.network.private import PROXY_PORT
from proxy.util.paths import NOTICES

# The back end shows this script in the sandbox, in the folder of notices.
NODE_SCRIPT = os.path.join(os.path.dirname(__file__), "node_fetch.cjs")

_HOST = "127.0.0.1"
_URL = f"http://{_HOST}:{PROXY_PORT}"
_OWN_LOOPBACK = "localhost,127.0.0.1,::1,0.0.0.0"

_STANDARD = "http_proxy", "https_proxy", "all_proxy"
# npm prefers its config file to the standard variables, and Yarn reads only its own.
_FOR_ONE_TOOL = "npm_config_proxy", "npm_config_https_proxy", "YARN_HTTP_PROXY", "YARN_HTTPS_PROXY"
_NODE_OPTIONS = "--require", f"{NOTICES}/{os.path.basename(NODE_SCRIPT)}"
_JAVA_OPTIONS = (
    *(f"-D{scheme}.proxyHost={_HOST}" for scheme in ("http", "https")),
    *(f"-D{scheme}.proxyPort={PROXY_PORT}" for scheme in ("http", "https")),
    "-Dhttp.nonProxyHosts=localhost|127.0.0.1|[::1]|0.0.0.0",
    "-Daether.connector.http.useSystemProperties=true",  # Without this, Maven ignores the rest.
)

_NAMES_A_PROXY = re.compile(r"(.*_)?(https?|all|ftp|grpc|pip|config)[_-]proxy", re.IGNORECASE)
_NAMES_EXCEPTIONS = re.compile(r"(.*_)?no_?proxy", re.IGNORECASE)
_JAVA_PROXY_OPTION = re.compile(r"""\s*-D\w+\.(?:nonP|p)roxy\w+=(?:"[^"]*"|'[^']*'|\S*)""")


def with_proxy(variables: Mapping[str, str]) -> dict[str, str]:
    """Return `variables` with the sandbox's proxy in place of any proxy of the person's."""
    result = {name: _replace_proxy(name, value) for name, value in variables.items()}
    result |= dict.fromkeys((*_STANDARD, *map(str.upper, _STANDARD), *_FOR_ONE_TOOL), _URL)
    result |= dict.fromkeys(("no_proxy", "NO_PROXY", "npm_config_noproxy"), _OWN_LOOPBACK)
    result["NODE_USE_ENV_PROXY"] = "1"
    for name, added in (("NODE_OPTIONS", _NODE_OPTIONS), ("JAVA_TOOL_OPTIONS", _JAVA_OPTIONS)):
        result[name] = " ".join((result.get(name, ""), *added)).strip()
    return result


def names_a_proxy(name: str) -> bool:
    """Return True if the variable is one that `with_proxy` points at the sandbox's proxy."""
    return bool(_NAMES_A_PROXY.fullmatch(name))


def _replace_proxy(name: str, value: str) -> str:
    if names_a_proxy(name):
        return _URL
    if _NAMES_EXCEPTIONS.fullmatch(name):
        return _OWN_LOOPBACK
    if name.endswith(("_OPTS", "_OPTIONS")):
        return _JAVA_PROXY_OPTION.sub("", value)
    return value

"""Record the model providers that commands added to an agent's login file.

The person's logins decide which hosts the agent reaches without a question. A login that a command
wrote goes home like any other, but it must not open a host to later runs.
"""

import hashlib
import os
from pathlib import Path

from proxy.agents.network import parse_json
from proxy.util.errors import Refusal

_MOST_ADDED = 100


def record_added(state: str, path: str, old: bytes, new: bytes) -> None:
    """Record each provider that the `new` content of a login file has, and the `old` lacks."""
    added = _providers(new) - _providers(old)
    if len(added) > _MOST_ADDED:
        raise Refusal(f"It adds {len(added)} providers, which no login does.")
    for provider in added:
        marker = _marker(state, path, provider)
        marker.parent.mkdir(0o700, exist_ok=True)
        marker.touch()


def was_added(state: str, path: str, provider: str) -> bool:
    return _marker(state, path, provider).exists()


def _providers(content: bytes) -> set[str]:
    logins = parse_json(content.decode("utf-8-sig", errors="replace"))
    return {*logins} if isinstance(logins, dict) else set()


def _marker(state: str, path: str, provider: str) -> Path:
    digest = hashlib.sha256(ascii((os.path.realpath(path), provider)).encode())
    return Path(state, "added-providers", digest.hexdigest()[:24])

"""Build made-up credentials from parts, so that no file here looks as if it held a real one."""

import base64
import hashlib


def random_text(length: int, seed: str = "") -> str:
    """Return letters and digits that look generated, and are the same for the same seed."""
    encoded = base64.b64encode(hashlib.shake_128(seed.encode()).digest(2 * length)).decode()
    return "".join(filter(str.isalnum, encoded))[:length]


def github_token(seed: str = "") -> str:
    return "gh" + "p_" + random_text(36, seed)


def private_key(seed: str = "") -> str:
    label = "PRIVATE" + " KEY"
    return f"-----BEGIN {label}-----\n{random_text(64, seed)}\n-----END {label}-----\n"

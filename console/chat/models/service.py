"""Choose the model service from --base-url, and read its API key from the environment."""

import os
from contextlib import suppress
from dataclasses import dataclass, field
from urllib.parse import urlsplit

from console.chat.models.base import Model
from proxy.util.errors import Refusal


@dataclass(frozen=True)
class Service:
    """Gemini, or the OpenAI-compatible server at `base_url`."""

    base_url: str | None
    key_variable: str  # This is "" if the service is sent no key.
    key: str = field(repr=False)

    @classmethod
    def from_environment(cls, base_url: str | None, variable: str | None = None) -> "Service":
        """Take the key from `variable`, or else from the one that belongs to the service."""
        if variable and not os.environ.get(variable, "").strip():
            raise Refusal("The variable that --api-key-env names is not set. Give its name only.")
        variable = variable or _usual_variable(base_url)
        key = os.environ.get(variable, "").strip() if variable else ""
        if not (key or base_url):
            raise Refusal(
                f"Set {variable} to your Gemini API key, or give a local model's --base-url."
            )
        if not (key.isascii() and key.isprintable()):
            raise Refusal(f"{variable} holds characters that no key has. Set it again.")
        return cls(base_url, variable, key)

    @property
    def name(self) -> str:
        return urlsplit(self.base_url).netloc.rpartition("@")[2] if self.base_url else "Gemini"

    def load(self) -> Model:
        """Return a client for the service. This is slow, because it imports the SDK."""
        if self.base_url:
            from console.chat.models.openai_compatible import OpenAICompatible

            return OpenAICompatible(self.base_url, self.key)
        from console.chat.models.gemini import Gemini

        return Gemini(self.key)

    def without_key(self, text: str) -> str:
        """Hide the API key, which some services repeat in errors.

        A short key is only a placeholder, and is left in.
        """
        return text.replace(self.key, "[key]") if len(self.key) >= 8 else text


def _usual_variable(base_url: str | None) -> str:
    """Return the variable whose key is meant for the service, or "" if none is known to be."""
    if not base_url:
        return "GEMINI_API_KEY"
    with suppress(ValueError):  # OPENAI_BASE_URL may be no URL.
        scheme, host, port = origin = _origin(base_url)
        is_openai = (scheme, port) == ("https", 443) and f".{host}".endswith(".api.openai.com")
        if is_openai or origin == _origin(os.environ.get("OPENAI_BASE_URL", "")):
            return "OPENAI_API_KEY"
    return ""


def _origin(url: str) -> tuple[str, str | None, int]:
    parts = urlsplit(url.strip())
    return parts.scheme, parts.hostname, parts.port or (443 if parts.scheme == "https" else 80)

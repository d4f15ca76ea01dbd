"""Choose the model service from --base-url, and read its API key from the environment."""

import os
from dataclasses import dataclass, field
from urllib.parse import urlsplit

from console.chat.models.base import Model
from proxy.util.errors import Refusal


@dataclass(frozen=True)
class Service:
    """Gemini, or the OpenAI-compatible server at `base_url`."""

    base_url: str | None
    key_variable: str
    key: str = field(repr=False)

    @classmethod
    def from_environment(cls, base_url: str | None) -> "Service":
        variable = "OPENAI_API_KEY" if base_url else "GEMINI_API_KEY"
        key = os.environ.get(variable, "").strip()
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

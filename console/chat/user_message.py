"""Build the message for the model from what the user typed, expanding @files and /prompts."""

import base64
from collections.abc import Sequence

import mcp_types as types

from console.chat import mentions
from console.chat.listener import Listener
from console.chat.messages import LONGEST_TEXT, Image, UserMessage
from console.chat.server import ChatServer, as_attachment
from proxy.server.replies import sendable
from proxy.util.errors import Refusal

_IMAGES = ("image/png", "image/jpeg", "image/webp")  # Both APIs accept these types.


async def question(
    typed: str, server: ChatServer, roots: Sequence[str], listener: Listener
) -> UserMessage:
    typed = sendable(typed)
    if command := mentions.command(typed):
        return UserMessage(await _prompt(*command, server, roots))
    texts, images = [typed], []
    for mention in mentions.mentions(typed, roots):
        try:
            content = await server.read(mention.path)
            if isinstance(content, types.TextResourceContents):
                texts.append(as_attachment(mention.path, _within_limit(content.text)))
                size = len(content.text.encode())
            elif content.mime_type in _IMAGES:
                images.append(Image(content.mime_type, base64.b64decode(content.blob)))
                size = len(images[-1].data)
            else:
                raise Refusal("It is neither UTF-8 text nor a PNG, JPEG or WebP image.")
        # The @ may start a decorator or a user name, so the message is still sent.
        except Refusal as refusal:
            problem = f"@{mention.name} is not attached. {refusal}"
            texts.append(f"[{problem}]")
            listener.noticed(problem)
        else:
            listener.attached(mention.name, size)
    return UserMessage("\n\n".join(texts), tuple(images))


async def _prompt(name: str, rest: str, server: ChatServer, roots: Sequence[str]) -> str:
    if not (prompt := server.prompts.get(name)):
        known = ", ".join(f"/{known}" for known in server.prompts)
        raise Refusal(f"There is no /{name}. The server's prompts are {known}.")
    if not prompt.arguments:
        return await server.prompt(name, {})
    if not (path := mentions.unquoted(rest.removeprefix("@"))):
        raise Refusal(f"Name a file: {usage(prompt)}")
    arguments = {prompt.arguments[0].name: mentions.locate(path, roots)}
    return _within_limit(await server.prompt(name, arguments))


def usage(prompt: types.Prompt) -> str:
    return " ".join([f"/{prompt.name}", *(a.name.upper() for a in prompt.arguments or ())])


def _within_limit(text: str) -> str:
    if len(text) > LONGEST_TEXT:
        raise Refusal(
            f"It has {len(text):,} characters, over the limit of {LONGEST_TEXT:,}. "
            "Ask the model to read or search parts of it."
        )
    return text

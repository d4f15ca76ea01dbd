"""Define `writegate chat`, which lets the user talk to a model that works on their files."""

import os
import sys
from typing import TYPE_CHECKING, Any
from urllib.parse import urlsplit

import click

from console.cli.common import imports_without_gc, open_gate, print_logs_escaped, silence_libraries
from console.cli.serve import given_flags, serve_options, with_model_reply_limit
from console.cli.values import WholeNumber
from console.text.warnings import warn
from proxy.change.access import check_variable_name
from proxy.util.errors import Refusal
from proxy.util.units import count

if TYPE_CHECKING:
    from console.chat.conversation import Conversation

# The chat lacks these options of `serve`: it sets the hold itself, and wraps no other server.
_SERVE_ONLY_OPTIONS = ("hold", "hold_tool", "pass_tool")


def _validate_url(_: click.Context, __: click.Parameter, url: str | None) -> str | None:
    try:
        parts = urlsplit(url or "")
        if url is None or (
            parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
        ):
            return url and url.strip()
    except ValueError:
        pass
    raise click.BadParameter("It should look like http://localhost:11434/v1.")


@click.command()
@click.argument("folders", metavar="[DIR]...", nargs=-1)
@click.option(
    "--model",
    metavar="NAME",
    help="The model.  [default: Gemini Flash, or the only model at --base-url]",
)
@click.option(
    "--base-url",
    metavar="URL",
    callback=_validate_url,
    help="An OpenAI-compatible server, such as LM Studio or Ollama, in place of Gemini.",
)
@click.option(
    "--api-key-env",
    metavar="NAME",
    type=check_variable_name,
    help="The variable with the key for --base-url, if that is not OpenAI.",
)
@click.option("--prompt", metavar="TEXT", help="Run one turn with no screen, and print the answer.")
@click.option(
    "--max-rounds",
    metavar="N",
    type=WholeNumber(1),
    default=25,
    show_default=True,
    help="How often the model is asked in one turn.",
)
@click.option(
    "--timeout",
    metavar="SECONDS",
    type=WholeNumber(1, 86_400),
    default=120,
    show_default=True,
    help="How long the model may be silent.",
)
@serve_options
def chat(
    folders: tuple[str, ...],
    model: str | None,
    base_url: str | None,
    api_key_env: str | None,
    prompt: str | None,
    max_rounds: int,
    timeout: int,
    **options: Any,
) -> None:
    """Talk to a model about your files, and decide its changes.

    The model can reach each DIR; with none, the current folder. Gemini needs GEMINI_API_KEY.
    """
    import asyncio

    from console.chat.models.service import Service

    flags = [
        f"--{name.replace('_', '-')}" + ("" if value is True else f"={value}")
        for name, value in given_flags(with_model_reply_limit(options)).items()
    ]
    if prompt is not None and not prompt.strip():
        raise click.BadParameter("It is empty.", param_hint="--prompt")
    service = Service.from_environment(base_url, api_key_env)
    if prompt is None and not (sys.stdin.isatty() and sys.stdout.isatty()):
        raise Refusal("The chat needs a terminal. Without one, use --prompt TEXT.")
    with imports_without_gc():
        from console.chat.conversation import Conversation
        from console.chat.model_client import ModelClient
        from proxy.server.client_roots import usable_roots

    print_logs_escaped()
    if not (roots := usable_roots(folders or ["."])):
        raise Refusal("None of the directories exists.")
    silence_libraries()  # The chat reports every failure in its own words.
    conversation = Conversation(
        open_gate(), roots, flags, ModelClient(service, model, timeout), max_rounds
    )
    try:
        if prompt is None:
            _run_chat_screen(conversation)
        else:
            from console.chat import once

            asyncio.run(once.run(conversation, prompt))
    finally:
        if pending := conversation.changes.pending():
            warn(f"{count(len(pending), 'change')} left to review: run `writegate`.")


def _run_chat_screen(conversation: "Conversation") -> None:
    from console.chat.screen.app import ChatApp
    from console.look.hangup import on_hangup

    app = ChatApp(conversation)
    # Exit at once on a hangup, because an orderly quit would withdraw the held change.
    with on_hangup(lambda: os._exit(1)):
        problem = app.run()
    if problem:
        raise Refusal(problem)
    sys.exit(app.return_code)


chat.params = [option for option in chat.params if option.name not in _SERVE_ONLY_OPTIONS]

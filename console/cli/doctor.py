"""Define `writegate doctor`, which checks the sandbox and each client's set-up."""

import logging
import shlex
import shutil
import sys
import textwrap
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import chain
from typing import TYPE_CHECKING, Any

import click

from console.cli.client_options import config_paths, location_flags, location_options
from console.cli.common import imports_without_gc
from console.cli.serve import given_flags, serve, with_atlas_settings
from console.cli.values import NameChoice
from console.setup.findings import Finding, failure, ok, warning
from console.text.escape import visible, visible_lines
from proxy.agents.registry import clients
from proxy.util.errors import EXPECTED, Refusal, explain

if TYPE_CHECKING:
    from console.setup.doctor.client_checks import Section

_COLOURS = {"ok": "green", "warn": "yellow", "fail": "red"}
_INDENT = " " * 8
_NO_CLIENT = (
    "No client is set up, and `run` needs none. To connect one, use `writegate install`. "
    "To check this folder's config, pass --project."
)


@click.command()
@click.argument("name", metavar="[CLIENT]", required=False, type=NameChoice(clients()))
@location_options
def doctor(name: str | None, project: bool, config: str | None) -> None:
    """Check the sandbox, and each client that is set up.

    It starts Writegate as each client would. Exit status 1 means that a check failed. A project's
    config is only used with --project, because the commands in it are run.
    """
    if config and not name:
        raise click.UsageError("Name the CLIENT that reads this file.")
    logging.disable()  # The MCP client would log a traceback for each line that is not JSON.
    client_names = [
        key for key, client in clients().items() if client.project_config or not project
    ]
    counts, sandbox_counts = Counter[str](), Counter[str]()
    if not (name or project):
        from console.setup.doctor.sandbox_check import sandbox_findings

        sandbox_counts = _print_section("Sandbox", sandbox_findings())
    for client_name in [name] if name else client_names:
        for heading, findings in _sections(client_name, project, config, asked_for=bool(name)):
            counts += _print_section(f"{clients()[client_name].title}: {heading}", findings)
    has_client = counts["ok"] or counts["fail"]
    if not has_client and sandbox_counts["ok"]:
        from console.setup.doctor.run_check import run_findings

        counts += _print_section("writegate run", chain(run_findings(), [ok(_NO_CLIENT)]))
    elif not has_client:
        where = clients()[name].title if name else "any client"
        raise Refusal(
            f"Writegate is not set up in {where}. Run `writegate install {name or 'CLIENT'} DIR`"
            + ("." if project else ", or pass --project to check this folder's config.")
        )
    counts += sandbox_counts
    click.echo(f"Passed: {counts['ok']}. Warnings: {counts['warn']}. Failed: {counts['fail']}.")
    raise SystemExit(1 if counts["fail"] else 0)


def _sections(name: str, project: bool, config: str | None, asked_for: bool) -> Iterator["Section"]:
    """Yield the report's sections for one client.

    An unusable config is a failure if the user named the client or the config mentions Writegate,
    and otherwise a warning.
    """
    with imports_without_gc():
        from console.setup.config_file import ClientConfigFile
        from console.setup.doctor.client_checks import ClientChecks

    path, settings_path = config_paths(name, project, config)
    place = location_flags(project, path if config else None)
    install = shlex.join(["writegate", "install", name, *place])
    documents: list[ClientConfigFile] = []
    try:
        documents += [
            ClientConfigFile.read(path),
            *map(ClientConfigFile.read, filter(None, [settings_path])),
        ]
        settings = documents[1] if settings_path else None
        checkup = ClientChecks(
            name, clients()[name], documents[0], settings, project, install, _parse_serve_arguments
        )
        yield from checkup.sections()
    except EXPECTED as error:
        is_failure = asked_for or any(b"writegate" in document.content for document in documents)
        fix = "Correct the file: the client cannot use it either."
        yield "its config", iter([(failure if is_failure else warning)(explain(error), fix)])


def _parse_serve_arguments(
    arguments: list[str], env: dict[str, str]
) -> tuple[Sequence[str], dict[str, Any]]:
    """Return the folders and flags that `serve` would take from these arguments and variables."""
    try:
        options = serve.make_context("serve", arguments, help_option_names=[]).params
        return with_atlas_settings(options.pop("folders"), given_flags(options), env)
    except click.UsageError as error:
        raise Refusal(f"`serve` refuses its arguments: {error.format_message()}") from None


def _print_section(heading: str, findings: Iterator[Finding]) -> Counter[str]:
    counts = Counter[str]()
    click.secho(visible(heading), bold=True)
    for finding in findings:
        counts[finding.level] += 1
        _print_finding(finding)
    click.echo()
    return counts


def _print_finding(finding: Finding) -> None:
    label = click.style(f"{finding.level:<4}", fg=_COLOURS[finding.level], bold=True)
    text = "\n".join(filter(None, [finding.text, finding.fix and f"Fix: {finding.fix}"]))
    lines = visible_lines(text).split("\n")
    if sys.stdout.isatty():
        width = max(shutil.get_terminal_size().columns - len(_INDENT), 20)
        wrapper = textwrap.TextWrapper(width, break_long_words=False, break_on_hyphens=False)
        lines = [row for line in lines for row in wrapper.wrap(line)]
    click.echo(f"  {label}  " + f"\n{_INDENT}".join(lines))

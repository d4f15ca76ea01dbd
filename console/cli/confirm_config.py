"""Showing a person what will change in their configs, and saving it if they agree."""

import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager

import click

from console.setup.config_file import ClientConfigFile
from console.text.escape import visible, visible_lines
from proxy.change.patches.write import unified
from proxy.change.text.diff import Diff
from proxy.util.errors import Refusal

_COLOURS = {"+": "green", "-": "red", "@": "cyan"}


class Declined(Refusal):
    """The person said no."""


class Edits:
    """Several edits to one file make one diff and one backup."""

    def __init__(self) -> None:
        self._files: dict[str, tuple[ClientConfigFile, ClientConfigFile]] = {}

    def make(self, path: str, edit: Callable[[ClientConfigFile], ClientConfigFile]) -> None:
        old, now = self._files.get(path) or [ClientConfigFile.read(path)] * 2
        self._files[path] = old, edit(now)

    def now(self, path: str) -> ClientConfigFile:
        return self._files[path][1] if path in self._files else ClientConfigFile.read(path)

    @property
    def changed(self) -> list[tuple[ClientConfigFile, ClientConfigFile]]:
        return [(old, new) for old, new in self._files.values() if old != new]

    def confirm_and_save(self, yes: bool, only_print: bool) -> bool:
        for old, new in self.changed:
            _print_diff(old, new)
        if only_print:
            return False
        with asking():
            if not (yes or click.confirm("Save this?", default=True)):
                raise Declined("Nothing was changed.")
        for old, new in self.changed:
            backup = new.save_over(old)
            click.echo(visible(f"{'Saved' if os.path.exists(new.path) else 'Removed'} {new.path}"))
            if backup:
                click.echo(visible(f"The old version is {backup}"))
        return True


@contextmanager
def asking() -> Iterator[None]:
    try:
        yield
    except click.Abort:
        click.echo()
        raise Refusal("No answer, so nothing was changed. --yes skips the questions.") from None


def _print_diff(old: ClientConfigFile, new: ClientConfigFile) -> None:
    click.secho(visible(new.path), bold=True)
    patch = unified(Diff(old.content, new.content)).decode(errors="surrogateescape")
    for row in patch.removesuffix("\n").split("\n"):
        click.secho(visible_lines(row.removesuffix("\r")), fg=_COLOURS.get(row[:1]))

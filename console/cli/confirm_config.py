"""Show the diff of edits to client config files, and save the edits if the user agrees."""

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
    """The user answered no to saving the edits."""


class ConfigEdits:
    """Unsaved edits to config files. Several edits to one file give one diff and one backup."""

    def __init__(self) -> None:
        self._files: dict[str, tuple[ClientConfigFile, ClientConfigFile]] = {}

    def make(self, path: str, edit: Callable[[ClientConfigFile], ClientConfigFile]) -> None:
        """Apply `edit` in memory to the file at `path`, on top of the earlier edits."""
        old, current = self._files.get(path) or [ClientConfigFile.read(path)] * 2
        self._files[path] = old, edit(current)

    def now(self, path: str) -> ClientConfigFile:
        """Return the file at `path` with the edits made so far."""
        return self._files[path][1] if path in self._files else ClientConfigFile.read(path)

    @property
    def changed(self) -> list[tuple[ClientConfigFile, ClientConfigFile]]:
        """Return the old and the new version of each file that the edits change."""
        return [(old, new) for old, new in self._files.values() if old != new]

    def confirm_and_save(self, yes: bool, only_print: bool) -> bool:
        """Print the diffs, ask, and save the files. Return False if `only_print` is set."""
        for old, new in self.changed:
            _print_diff(old, new)
        if only_print:
            return False
        with refuse_on_abort():
            if not (yes or click.confirm("Save this?", default=True)):
                raise Declined("Nothing was changed.")
        for old, new in self.changed:
            backup = new.save_over(old)
            click.echo(visible(f"{'Saved' if os.path.exists(new.path) else 'Removed'} {new.path}"))
            if backup:
                click.echo(visible(f"The old version is {backup}"))
        return True


@contextmanager
def refuse_on_abort() -> Iterator[None]:
    """Turn Ctrl-C or the end of input at a prompt into a refusal that mentions --yes."""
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

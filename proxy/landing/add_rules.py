"""Ask git what `git add` would do with files that are not on disk yet, or are no longer there.

Git answers in a temporary work tree that holds only the `.gitignore` and `.gitattributes` files.
"""

import os
import shutil
from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

from proxy.change.nodes import File
from proxy.disk.files import Files, open_content, read
from proxy.disk.git import entries
from proxy.disk.git.command import fields, git
from proxy.disk.git.config import GitConfig
from proxy.disk.git.repository import Repository
from proxy.landing.blobs import Git
from proxy.landing.work import path_of

RULE_FILES = (".gitignore", ".gitattributes")
_ALWAYS_CONVERTING = {"filter", "ident", "working-tree-encoding"}
_LINE_ENDINGS = {"text", "eol", "crlf"}


class AddRules:
    """The ignore rules, clean filters and line-ending rules that hold in one view of the files."""

    def __init__(
        self, repository: Repository, settings: GitConfig, view: Files, base: str, scratch: str
    ) -> None:
        self._repository, self._settings, self._view = repository, settings, view
        self._base, self._scratch = base, scratch
        self.filtered: set[str] = set()  # `converted` has found a clean filter for these names.

    def ignored(self, names: Collection[str]) -> set[str]:
        if not names:
            return set()
        with self._work_tree(names) as (_, run):
            # With "./", a name that begins with a colon is not read as a special pathspec.
            given = entries.joined(f"./{name}" for name in names)
            found = run("check-ignore", "--no-index", "-z", "--stdin", given=given, accept=(0, 1))
        return {os.fsdecode(name[2:]) for name in fields(found)}

    def converted(self, files: Collection[tuple[str, File]]) -> dict[tuple[str, str], str]:
        """Return the blob's id, by name and digest, for each file that git may convert."""
        if not files:
            return {}
        attributes = self._attributes({name for name, _ in files})
        autocrlf = self._settings.is_on("core.autocrlf")
        # A work tree holds one version of a name, so each further version needs another round.
        rounds = defaultdict[int, dict[str, File]](dict)
        versions = defaultdict[str, int](int)
        for name, file in files:
            if attributes[name] & _ALWAYS_CONVERTING or (
                (autocrlf or attributes[name] & _LINE_ENDINGS) and b"\r" in read(file)
            ):
                rounds[versions[name]][name] = file
                versions[name] += 1
        self.filtered |= {name for name, found in attributes.items() if "filter" in found}
        return {
            (name, batch[name].digest): object_id
            for batch in rounds.values()
            for name, object_id in self._add(batch).items()
        }

    def _attributes(self, names: Collection[str]) -> dict[str, set[str]]:
        """Return the attributes that are set for each name."""
        with self._work_tree(names) as (_, run):
            listed = run("check-attr", "--all", "-z", "--stdin", given=entries.joined(names))
        found = defaultdict[str, set[str]](set)
        words = os.fsdecode(listed).split("\0")
        for name, attribute, value in zip(words[::3], words[1::3], words[2::3], strict=False):
            if value != "unset":
                found[name].add(attribute)
        return found

    def _add(self, files: Mapping[str, File]) -> dict[str, str]:
        with self._work_tree(files) as (tree, run):
            for name, file in files.items():
                (path := Path(tree, name)).parent.mkdir(parents=True, exist_ok=True)
                with open_content(file) as source, path.open("wb") as target:
                    shutil.copyfileobj(source, target)
            if self.filtered:
                self._link_the_rest(tree, files)
            # Git leaves the line endings alone in a file that was committed with CRLF.
            index = f"{tree}.index"
            run("read-tree", self._base or "--empty", index=index)
            given = entries.joined(files)
            run("update-index", "--add", "--replace", "-z", "--stdin", given=given, index=index)
            added = entries.of_index(self._repository.top, index).entries
        return {name: entries.id_in(added[name]) for name in files}

    def _link_the_rest(self, tree: str, names: Collection[str]) -> None:
        """Link to the project's other files, since a filter may be a script among them."""
        for folder in folders_of(names):
            real = path_of(folder, self._repository.top)
            for name in os.listdir(real) if os.path.isdir(real) else ():
                if name not in (".git", *RULE_FILES):
                    with suppress(OSError):
                        os.symlink(os.path.join(real, name), Path(tree, folder, name))

    @contextmanager
    def _work_tree(self, names: Collection[str]) -> Iterator[tuple[str, Git]]:
        """Yield a work tree that has the rules for these names, and a way to run git in it."""
        with TemporaryDirectory(dir=self._scratch) as folder:
            (tree := Path(folder, "tree")).mkdir()
            for name in (f"{above}{rules}" for above in folders_of(names) for rules in RULE_FILES):
                path = path_of(name, self._repository.top)
                if self._view.kind(path) == "file":
                    (tree / name).parent.mkdir(parents=True, exist_ok=True)
                    with self._view.open(path) as source:
                        (tree / name).write_bytes(source.read())
            location = f"--git-dir={self._repository.own}", f"--work-tree={tree}"
            yield str(tree), partial(git, str(tree), *location, *self._overrides())

    def _overrides(self) -> Iterator[str]:
        settings = {"core.sparseCheckout": "false", "core.splitIndex": "false"}
        for key, value in self._settings.values.items():
            if key in ("core.excludesfile", "core.attributesfile") and value[:1] not in "~%":
                settings[key] = os.path.join(self._repository.top, value)
            # Git would commit the unfiltered content if a filter failed.
            elif key.startswith("filter.") and key.endswith((".clean", ".process")) and value:
                settings[f"{key.rpartition('.')[0]}.required"] = "true"
        for key, value in settings.items():
            yield from ("-c", f"{key}={value}")


def folders_of(names: Collection[str]) -> set[str]:
    """Return each folder above these names, with a slash at its end. The top is "" among them."""
    found = {""}
    for name in names:
        while (name := name.rpartition("/")[0]) and f"{name}/" not in found:
            found.add(f"{name}/")
    return found

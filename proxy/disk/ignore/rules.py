"""Tell a scan which paths git ignores or tracks, from the rules on disk or from recorded rules.

`LiveExclusions` reads the rules and records them. `Exclusions` applies recorded rules, also to
another folder, such as a workspace.
"""

import os
from collections.abc import Collection
from contextlib import suppress

from proxy.change.trees import IgnoreRules, absolute
from proxy.disk.git import dirs, index
from proxy.disk.ignore.matcher import (
    IgnoreMatcher,
    RepositoryRules,
    read_patterns,
    repository_rules,
)
from proxy.disk.nofollow import NoFollowDir
from proxy.util.errors import EXPECTED
from proxy.util.paths import ancestors, relative, within

# Each suffix is added to a path to make a key in `IgnoreRules`. No real path ends like these.
_SHARED = "//shared"  # The value is the patterns that apply to a whole repository.
_IGNORE_CASE = "//ignore-case"  # The key is present if git ignores case in the repository.
_TRACKED = "//tracked"  # The value is the cached answer to whether git tracks the path.
# The key is present if the path is the top of a repository in an ignored folder. The value says
# whether the project has that repository, or a command has made it in its workspace.
_ENCLOSED, _FOUND, _MADE = "//enclosed", "found", "made"


def enclosed_in(rules: IgnoreRules) -> dict[str, str]:
    """Return the tops of the repositories in ignored folders that scans by these rules enter."""
    texts = rules.texts.items()
    return {key.removesuffix(_ENCLOSED): how for key, how in texts if key.endswith(_ENCLOSED)}


def add_made_repository(rules: IgnoreRules, top: str) -> None:
    """Let scans enter a repository that a command has made in an ignored folder.

    It shares the patterns of the repository around it, as a worktree does.
    """
    outer = next((folder for folder in ancestors(top) if folder in rules.repositories), rules.top)
    for suffix in (_SHARED, _IGNORE_CASE):
        if text := rules.texts.get(outer + suffix):
            rules.texts[top + suffix] = text
    rules.texts[top + _ENCLOSED] = rules.repositories[top] = _MADE
    rules.answers.clear()


class Exclusions(IgnoreMatcher):
    """A matcher that uses recorded rules and not the disk. Paths are relative to the top."""

    changed = False  # This is True if the rules differ from those of the previous scan.

    def __init__(self, rules: IgnoreRules, scanned: str = "") -> None:
        """`scanned` is the folder that the rules are applied to, such as a workspace."""
        self.rules, self._tops = rules, enclosed_in(rules)
        is_copy = scanned not in ("", rules.top)
        self._made = [top for top, how in self._tops.items() if is_copy and how == _MADE]
        self._copy = NoFollowDir(scanned, rules.top)
        super().__init__(rules.top, enclosed=self._tops)

    def enter(self, folder: str, names: Collection[str]) -> None:
        """Note that the scan has listed a folder, and will ask about the names in it.

        A repository that the command made has no rules on record, so its own are read. They can
        hide nothing that the ignored folder around it did not hide.
        """
        if not self._made:
            return
        real = absolute(self.rules.top, folder)
        if top := max((top for top in self._made if within(real, top)), key=len, default=""):
            own, text = os.path.join(real, ".gitignore"), ""
            if ".gitignore" in names:
                with suppress(*EXPECTED):
                    text = read_patterns(own, self._copy)
            else:
                text = self._patterns_of_main_tree(top, own)
            if text != self.rules.texts.get(own, ""):
                self.rules.texts[own], self.changed = text, True
                self.rules.answers.clear()

    def _patterns_of_main_tree(self, top: str, missing: str) -> str:
        """Return the project's version of an ignore file that a worktree at `top` lacks.

        Otherwise a rejection of the worktree's files would bring its builds into the review.
        """
        text = self.rules.texts.get(absolute(self.rules.top, relative(missing, top)), "")
        return text if text and self._copy.kind(os.path.join(top, ".git")) == "file" else ""

    def is_enclosed(self, path: str) -> bool:
        """Return True if an ignored folder is the top of a repository that the scan enters."""
        return absolute(self.rules.top, path) in self._tops

    def leads_to_enclosed(self, path: str) -> bool:
        """Return True if there is such a repository at or under an ignored folder."""
        real = absolute(self.rules.top, path)
        return any(within(top, real) for top in self._tops)

    def add_enclosed(self, path: str) -> None:
        top = absolute(self.rules.top, path)
        self._tops[top] = self.rules.texts[top + _ENCLOSED] = _FOUND

    def matches(self, path: str, is_folder: bool) -> bool:
        """Return True if the patterns ignore the path.

        Answers are cached, because compiling the patterns takes longer than most scans.
        """
        key = f"{path}/" if is_folder else path
        if (answer := self.rules.answers.get(key)) is None:
            answer = self.rules.answers[key] = self.ignored(
                absolute(self.rules.top, path), is_folder
            )
        return answer

    def is_tracked(self, path: str) -> bool:
        """Return True if git tracks the path or something under it, whatever the patterns say."""
        return path in self.rules.tracked

    def _repository_rules(self, top: str) -> RepositoryRules:
        texts = self.rules.texts
        return RepositoryRules(texts.get(top + _SHARED, ""), top + _IGNORE_CASE in texts)

    def _read(self, path: str) -> str:
        return self.rules.texts.get(path, "")

    def _is_repository(self, folder: str) -> bool:
        return folder in self.rules.repositories


class LiveExclusions(Exclusions):
    """A matcher that reads and records the rules from disk as the scan reaches them.

    The previous scan's answers are reused for as long as the rules are unchanged.
    """

    def __init__(self, top: str, earlier: IgnoreRules | None, *, whole: bool) -> None:
        """Unless the scan is `whole`, keep the earlier rules, since the scan skips some folders."""
        self._earlier = earlier = earlier if earlier and earlier.top == top else IgnoreRules(top)
        kept = IgnoreRules(top) if whole else earlier
        self.rules = IgnoreRules(
            top, dict(kept.texts), dict(kept.repositories), set(kept.tracked), dict(kept.answers)
        )
        self._indexes: dict[str, index.TrackedPaths | None] = {}
        above = [top, *ancestors(top)]
        outermost = next((n for n, folder in enumerate(above) if dirs.is_top(folder)), 0)
        for folder in above[: outermost + 1]:
            self._record(folder, True, folder == above[outermost])
        super().__init__(self.rules)

    def enter(self, folder: str, names: Collection[str]) -> None:
        if folder:
            self._record(absolute(self.rules.top, folder), ".gitignore" in names, ".git" in names)

    def matches(self, path: str, is_folder: bool) -> bool:
        key = f"{path}/" if is_folder else path
        if not self.changed and key in self._earlier.answers:
            self.rules.answers[key] = self._earlier.answers[key]
        return super().matches(path, is_folder)

    def is_tracked(self, path: str) -> bool:
        key = path + _TRACKED
        tracked = None if self.changed else self._earlier.answers.get(key)
        if tracked is None:
            tracked = self._in_index(path)
        if tracked is None:  # The index cannot be read, so any path may be in it.
            tracked = True
        else:
            self.rules.answers[key] = tracked
        if tracked:
            self.rules.tracked.add(path)
        else:
            self.rules.tracked.discard(path)
        return tracked

    def _record(self, folder: str, has_patterns: bool, is_top: bool) -> None:
        own, earlier = os.path.join(folder, ".gitignore"), self._earlier
        if not (has_patterns or is_top or own in earlier.texts or folder in earlier.repositories):
            return  # Most folders have no rules, and had none.
        shared = repository_rules(folder) if is_top else RepositoryRules("", False)
        self._set_rule("texts", own, read_patterns(own) if has_patterns else "")
        self._set_rule("texts", folder + _SHARED, shared.patterns)
        self._set_rule("texts", folder + _IGNORE_CASE, "yes" if shared.ignore_case else "")
        version = index.index_version(index.path_of(folder)) if is_top else ""
        self._set_rule("repositories", folder, version)

    def _set_rule(self, table: str, key: str, value: str) -> None:
        if not self.changed and getattr(self._earlier, table).get(key, "") != value:
            self.changed = True
            self.rules.answers.clear()
        if value:
            getattr(self.rules, table)[key] = value
        else:
            getattr(self.rules, table).pop(key, None)

    def _in_index(self, path: str) -> bool | None:
        """Return whether the path is in its repository's index, or None if that is unreadable."""
        real = absolute(self.rules.top, path)
        top = next(folder for folder in ancestors(real) if folder in self.rules.repositories)
        if top not in self._indexes:
            self._indexes[top] = index.read(top, self.ignores_case(top))
        tracked = self._indexes[top]
        return tracked.covers(relative(real, top)) if tracked else None

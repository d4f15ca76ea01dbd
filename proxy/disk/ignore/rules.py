"""What git ignores, kept as a record: a later scan, of any folder, can go by the same rules."""

import os
from collections.abc import Collection

from proxy.change.trees import IgnoreRules, absolute
from proxy.disk.git import dirs, index
from proxy.disk.ignore.matcher import (
    IgnoreMatcher,
    RepositoryRules,
    read_patterns,
    repository_rules,
)
from proxy.util.paths import ancestors, relative

_SHARED = "//shared"  # after a repository's path, the key of the ignore files for all of it
_IGNORE_CASE = "//ignore-case"  # after a repository's path, a key that is there if git ignores case
_TRACKED = "//tracked"  # after a path, the key of the index's answer


class Exclusions(IgnoreMatcher):
    """Answers from fixed rules, and never looks at the disk. Paths are relative to the top."""

    changed = False  # whether the rules differ from those of the scan before

    def __init__(self, rules: IgnoreRules) -> None:
        self.rules = rules
        super().__init__(rules.top)

    def enter(self, folder: str, names: Collection[str]) -> None:
        """The scan has listed a folder, and will ask about what it holds."""

    def matches(self, path: str, is_folder: bool) -> bool:
        """Whether the patterns ignore it. Compiling them takes longer than most scans."""
        key = f"{path}/" if is_folder else path
        if (answer := self.rules.answers.get(key)) is None:
            answer = self.rules.answers[key] = self.ignored(
                absolute(self.rules.top, path), is_folder
            )
        return answer

    def is_tracked(self, path: str) -> bool:
        """Whether git tracks it, or something in it, whatever the patterns say."""
        return path in self.rules.tracked

    def _repository_rules(self, top: str) -> RepositoryRules:
        texts = self.rules.texts
        return RepositoryRules(texts.get(top + _SHARED, ""), top + _IGNORE_CASE in texts)

    def _read(self, path: str) -> str:
        return self.rules.texts.get(path, "")

    def _is_repository(self, folder: str) -> bool:
        return folder in self.rules.repositories


class LiveExclusions(Exclusions):
    """Records the rules as the scan meets them. While they are as they were, so are the answers."""

    def __init__(self, top: str, earlier: IgnoreRules | None, *, whole: bool) -> None:
        """Unless the scan is `whole`, the rules of folders that it passes over are kept."""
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
        if tracked is None:  # the index cannot be read, so any path may be in it
            tracked = True
        else:
            self.rules.answers[key] = tracked
        (self.rules.tracked.add if tracked else self.rules.tracked.discard)(path)
        return tracked

    def _record(self, folder: str, has_patterns: bool, is_top: bool) -> None:
        own = os.path.join(folder, ".gitignore")
        shared = repository_rules(folder) if is_top else RepositoryRules("", False)
        self._note("texts", own, read_patterns(own) if has_patterns else "")
        self._note("texts", folder + _SHARED, shared.patterns)
        self._note("texts", folder + _IGNORE_CASE, "yes" if shared.ignore_case else "")
        stamp = index.stamp(index.path_of(folder)) if is_top else ""
        self._note("repositories", folder, stamp)

    def _note(self, table: str, key: str, value: str) -> None:
        if not self.changed and getattr(self._earlier, table).get(key, "") != value:
            self.changed = True
            self.rules.answers.clear()
        if value:
            getattr(self.rules, table)[key] = value
        else:
            getattr(self.rules, table).pop(key, None)

    def _in_index(self, path: str) -> bool | None:
        """None if the index of the path's repository cannot be read."""
        real = absolute(self.rules.top, path)
        top = next(folder for folder in ancestors(real) if folder in self.rules.repositories)
        if top not in self._indexes:
            self._indexes[top] = index.read(top, self.ignores_case(top))
        tracked = self._indexes[top]
        return tracked.covers(relative(real, top)) if tracked else None

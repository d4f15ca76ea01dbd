"""Plan a `Transform`: apply the difference between two versions to the files as they are now."""

import os
from collections.abc import Iterable, Iterator
from dataclasses import replace

from proxy.change.intents import Transform, Transition
from proxy.change.kinds import Kind
from proxy.change.nodes import File, Folder, Meta, Node, files_in, mode_of, noun, walk, with_node
from proxy.change.plans import Plan, Put, Rename, Step, gives_owner_access
from proxy.change.text.encoding import is_binary
from proxy.change.text.merge import merge
from proxy.disk import mounts
from proxy.disk.files import read
from proxy.disk.overlay import Overlay
from proxy.plan.checks import PlanChecks
from proxy.util.errors import Refusal
from proxy.util.paths import ancestors, overlap, relative


class TransformPlanner:
    """This planner turns a transform into steps.

    It removes only what the old version lists, so nothing is lost that the proposer did not know
    of.
    """

    def __init__(self, checks: PlanChecks) -> None:
        self._checks = checks
        self._conflicts: list[str] = []
        self._knows_modes = True

    def plan(self, intent: Transform) -> Plan:
        """Return a plan with renames first and then steps that do not overlap, as applying
        requires.
        """
        self._knows_modes = intent.kind != Kind.PATCH
        steps: list[Step] = []
        paths: list[str] = []
        rest: list[Transition] = []
        for transition in intent.transitions:
            if not transition.source:
                rest.append(transition)
            elif rename := self._rename(transition):
                steps += [*self._checks.parents(rename.path), rename]
                paths += [rename.source, rename.path]
                self._add_to_view([rename])
                rest.append(transition)
            else:
                self._check_no_repository(transition)
                rest += [
                    Transition(transition.source, transition.was, None),
                    replace(transition, was=None),
                ]
        whole = _combine_nested(rest)
        real = [self._resolve(transition.path) for transition in whole]
        _check_no_overlap(real)
        for path, transition in zip(real, whole, strict=True):
            steps += self._with_parents(self._steps(path, transition.was, transition.now))
        paths = [*dict.fromkeys([*paths, *real])]
        return Plan(tuple(paths), _each_folder_once(steps), conflicts=tuple(self._conflicts))

    def _resolve(self, asked: str) -> str:
        scope = self._checks.scope.with_aliases_of(asked, follow=False)
        scope.check_readable(path := scope.resolve(asked, follow=False, exact_name=True))
        return path

    def _add_to_view(self, steps: Iterable[Step]) -> None:
        scope = self._checks.scope
        view = scope.files if isinstance(scope.files, Overlay) else Overlay()
        self._checks = replace(self._checks, scope=replace(scope, files=view.after(steps)))

    def _rename(self, move: Transition) -> Rename | None:
        """Return the move as a rename, or None if it has to be planned as a deletion and a
        creation.

        In the second case, planning those steps raises any refusal.
        """
        checks, files = self._checks, self._checks.scope.files
        source, target = self._resolve(move.source), self._resolve(move.path)
        checks.check_switch("no_move")
        if files.stat(target) or overlap([source], [target]):
            return None
        if type(files.leaf(source)) is not type(move.was):
            return None
        try:
            node = checks.source(checks.resolve_removable(source), target)
            mounts.refuse_mount_points(files, source, node)
            checks.check_writable(os.path.dirname(source))
            checks.parents(target)
        except Refusal:
            return None
        here, there = (mounts.file_system(files, os.path.dirname(end)) for end in (source, target))
        return Rename(source, target, node) if here == there else None

    def _check_no_repository(self, move: Transition) -> None:
        """Refuse to move a repository file by file, which would leave its `.git` behind."""
        source = self._resolve(move.source)
        marker = os.path.join(source, ".git")
        if isinstance(move.was, Folder) and self._checks.scope.files.stat(marker):
            raise Refusal(
                f"{source} is a git repository, and cannot be moved whole to {move.path}. That "
                "name is taken or on another disk, or the folder holds a path that may not move."
            )

    def _with_parents(self, steps: Iterable[Put]) -> Iterator[Put]:
        for step in steps:
            if not step.in_place:
                yield from self._checks.parents(step.path)
            yield step

    def _steps(self, path: str, was: Node | None, now: Node | None) -> list[Put]:
        if _are_alike(was, now):
            return []
        scope = self._checks.scope
        self._check_reach(path)
        here = scope.files.leaf(path)
        if isinstance(now, Folder) and (isinstance(here, Folder) or isinstance(was, Folder)):
            return self._steps_in_folder(path, was if isinstance(was, Folder) else None, here, now)
        if isinstance(here, Folder):
            return self._steps_to_remove_folder(path, was, here, now)
        if isinstance(here, File):
            scope.check_size(here.size, path)
            here = scope.files.node(path)
        if isinstance(here, File) and isinstance(now, File):
            return self._rewrite(path, was if isinstance(was, File) else None, here, now)
        if here == now:
            return []
        if here != was:
            self._conflicts.append(path)
        return [self._put(path, here, now)]

    def _steps_in_folder(
        self, path: str, was: Folder | None, here: Node | None, now: Folder
    ) -> list[Put]:
        if not isinstance(here, Folder | None):
            raise Refusal(f"{path} has become a {noun(here)}, so nothing can be put under it.")
        first, last = list[Put](), list[Put]()
        if here and (mode := _new_mode(was, now)) not in (None, mode_of(here)):
            new = Folder({}, replace(here.meta or Meta(0), mode=mode))
            chmod = Put(path, here, new, in_place=True)
            first, last = ([chmod], []) if gives_owner_access(chmod) else ([], [chmod])
            self._add_to_view(first)
        before = was.entries if was else {}
        inner = (
            step
            for name in sorted(before.keys() | now.entries.keys())
            for step in self._steps(
                os.path.join(path, name), before.get(name), now.entries.get(name)
            )
        )
        return [*first, *inner, *last]

    def _steps_to_remove_folder(
        self, path: str, was: Node | None, here: Folder, now: Node | None
    ) -> list[Put]:
        listed = was.entries if isinstance(was, Folder) else {}
        names = self._checks.scope.files.entries(path)
        steps = [
            step
            for name in names
            for step in self._steps(os.path.join(path, name), listed.get(name), None)
        ]
        gone = {
            os.path.basename(step.path): step.old
            for step in steps
            if step.old and os.path.dirname(step.path) == path
        }
        if gone.keys() == names.keys():
            if not isinstance(was, Folder):
                self._conflicts.append(path)
            return [
                self._put(self._checks.resolve_removable(path), replace(here, entries=gone), now)
            ]
        if now:
            other = min(names.keys() - gone.keys())
            raise Refusal(f"{path} is to become a {noun(now)}, but it also holds {other}.")
        return steps

    def _rewrite(self, path: str, was: File | None, here: File, now: File) -> list[Put]:
        content = here if now == was else now
        if was not in (here, now) and here != now:
            versions = read(was) if was else b"", read(here), read(now)
            merged = None if any(map(is_binary, versions)) else merge(*versions)
            content = File.of(merged.favouring_theirs) if merged else now
            if not merged or merged.conflicts:
                self._conflicts.append(path)
        new = content.replacing(here)
        if (mode := _new_mode(was, now)) is not None:
            new = replace(new, meta=replace(new.meta or Meta(0), mode=mode))
        if _are_alike(here, new):
            return []
        knew_read_only = self._knows_modes and was and was.meta and not was.meta.mode & 0o222
        if not knew_read_only:
            self._checks.check_writable(path)
        return [self._put(path, here, new)]

    def _put(self, path: str, old: Node | None, new: Node | None) -> Put:
        scope = self._checks.scope
        if old and not (isinstance(old, File) and isinstance(new, File)):
            self._checks.check_switch("no_delete")
        if old:
            mounts.refuse_mount_points(
                scope.files, path, old if isinstance(old, File) else Folder()
            )
        for inner, _ in walk(new, path):
            self._check_reach(inner)
        for file in files_in(new):
            scope.check_size(file.size, path)
        return Put(path, old, new)

    def _check_reach(self, path: str) -> None:
        if self._checks.scope.is_private(path):
            raise Refusal(f"Access denied - {path} belongs to Writegate itself.")
        self._checks.scope.check_readable(path)


def _new_mode(was: Node | None, now: Node) -> int | None:
    """Return the mode that a transition sets, or None if the transition sets no mode."""
    if not now.meta or (was and was.meta and was.meta.mode == now.meta.mode):
        return None
    return now.meta.mode


def _are_alike(was: Node | None, now: Node | None) -> bool:
    if was != now:
        return False
    if isinstance(was, Folder) and isinstance(now, Folder):
        inner = (_are_alike(node, now.entries[name]) for name, node in was.entries.items())
        return _new_mode(was, now) is None and all(inner)
    return not isinstance(now, File) or _new_mode(was, now) is None


def _combine_nested(transitions: Iterable[Transition]) -> list[Transition]:
    """Combine the transitions at or under one path. A patch may delete `a` and create `a/b`."""
    tops: dict[str, Transition] = {}
    for transition in sorted(transitions, key=lambda transition: transition.path.split(os.sep)):
        top = next(
            (tops[p] for p in (transition.path, *ancestors(transition.path)) if p in tops), None
        )
        if top:
            names = [*filter(None, relative(transition.path, top.path).split("/"))]
            was = with_node(top.was, names, transition.was) if transition.was else top.was
            now = with_node(top.now, names, transition.now) if transition.now else top.now
            transition = Transition(top.path, was, now)
        tops[transition.path] = transition
    return list(tops.values())


def _check_no_overlap(paths: list[str]) -> None:
    """Refuse paths that overlap. Through a link, two names may lead to one place."""
    seen: set[str] = set()
    for path in sorted(paths):
        if not seen.isdisjoint((path, *ancestors(path))):
            raise Refusal(f"{path} is changed twice, under different names.")
        seen.add(path)


def _each_folder_once(steps: Iterable[Step]) -> tuple[Step, ...]:
    """Drop repeated steps that create one folder. Several steps may need the same parent."""
    made: set[str] = set()
    kept = []
    for step in steps:
        if not (isinstance(step, Put) and step.makes_empty_folder and step.path in made):
            kept.append(step)
            made.add(step.path)
    return tuple(kept)

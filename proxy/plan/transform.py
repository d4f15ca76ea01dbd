"""Planning a `Transform`: what differs between A and B, laid on whatever is there now."""

import os
from collections.abc import Iterable, Iterator
from dataclasses import replace

from proxy.change.intents import Transform, Transition
from proxy.change.kinds import Kind
from proxy.change.nodes import File, Folder, Meta, Node, files_in, mode_of, noun, walk, with_node
from proxy.change.plans import Plan, Put, Rename, Step, opens
from proxy.change.text.encoding import is_binary
from proxy.change.text.merge import merge
from proxy.disk import mounts
from proxy.disk.files import read
from proxy.disk.overlay import Overlay
from proxy.plan.checks import PlanChecks
from proxy.util.errors import Refusal
from proxy.util.paths import ancestors, overlap, relative


class TransformPlanner:
    """It removes only what A lists, so nothing goes that the proposer did not know of."""

    def __init__(self, ground: PlanChecks) -> None:
        self._ground = ground
        self._conflicts: list[str] = []
        self._knows_modes = True

    def plan(self, intent: Transform) -> Plan:
        """Renames come first, then steps that do not overlap, as `applying` needs."""
        self._knows_modes = intent.kind != Kind.PATCH
        steps: list[Step] = []
        paths: list[str] = []
        rest: list[Transition] = []
        for each in intent.transitions:
            if not each.source:
                rest.append(each)
            elif rename := self._rename(each):
                steps += [*self._ground.parents(rename.path), rename]
                paths += [rename.source, rename.path]
                self._assume([rename])
                rest.append(each)
            else:
                self._check_no_repository(each)
                rest += [Transition(each.source, each.was, None), replace(each, was=None)]
        whole = _combined(rest)
        real = [self._resolve(each.path) for each in whole]
        _check_apart(real)
        for path, each in zip(real, whole, strict=True):
            steps += self._with_parents(self._steps(path, each.was, each.now))
        paths = [*dict.fromkeys([*paths, *real])]
        return Plan(tuple(paths), _each_folder_once(steps), conflicts=tuple(self._conflicts))

    def _resolve(self, asked: str) -> str:
        scope = self._ground.scope.through(asked, follow=False)
        scope.check_readable(path := scope.resolve(asked, follow=False, exact_name=True))
        return path

    def _assume(self, steps: Iterable[Step]) -> None:
        scope = self._ground.scope
        view = scope.files if isinstance(scope.files, Overlay) else Overlay()
        self._ground = replace(self._ground, scope=replace(scope, files=view.after(steps)))

    def _rename(self, move: Transition) -> Rename | None:
        """None where it has to be done by content, which also words any refusal."""
        ground, files = self._ground, self._ground.scope.files
        source, target = self._resolve(move.source), self._resolve(move.path)
        ground.check_switch("no_move")
        if files.stat(target) or overlap([source], [target]):
            return None
        if type(files.leaf(source)) is not type(move.was):
            return None
        try:
            node = ground.source(ground.removable(source), target)
            mounts.check_none_in(files, source, node)
            ground.check_writable(os.path.dirname(source))
            ground.parents(target)
        except Refusal:
            return None
        here, there = (mounts.file_system(files, os.path.dirname(end)) for end in (source, target))
        return Rename(source, target, node) if here == there else None

    def _check_no_repository(self, move: Transition) -> None:
        """A move by content would leave the repository's `.git` behind."""
        source = self._resolve(move.source)
        marker = os.path.join(source, ".git")
        if isinstance(move.was, Folder) and self._ground.scope.files.stat(marker):
            raise Refusal(
                f"{source} is a git repository, and cannot be moved whole to {move.path}. That "
                "name is taken or on another disk, or the folder holds a path that may not move."
            )

    def _with_parents(self, steps: Iterable[Put]) -> Iterator[Put]:
        for step in steps:
            yield from () if step.in_place else self._ground.parents(step.path)
            yield step

    def _steps(self, path: str, was: Node | None, now: Node | None) -> list[Put]:
        if _are_alike(was, now):
            return []
        scope = self._ground.scope
        self._check_reach(path)
        here = scope.files.leaf(path)
        if isinstance(now, Folder) and (isinstance(here, Folder) or isinstance(was, Folder)):
            return self._inside(path, was if isinstance(was, Folder) else None, here, now)
        if isinstance(here, Folder):
            return self._instead_of_folder(path, was, here, now)
        if isinstance(here, File):
            scope.check_size(here.size, path)
            here = scope.files.node(path)
        if isinstance(here, File) and isinstance(now, File):
            return self._rewrite(path, was if isinstance(was, File) else None, here, now)
        if here == now:
            return []
        self._conflicts += [path] * (here != was)
        return [self._put(path, here, now)]

    def _inside(self, path: str, was: Folder | None, here: Node | None, now: Folder) -> list[Put]:
        if not isinstance(here, Folder | None):
            raise Refusal(f"{path} has become a {noun(here)}, so nothing can be put under it.")
        first, last = list[Put](), list[Put]()
        if here and (mode := _new_mode(was, now)) not in (None, mode_of(here)):
            new = Folder({}, replace(here.meta or Meta(0), mode=mode))
            chmod = Put(path, here, new, in_place=True)
            first, last = ([chmod], []) if opens(chmod) else ([], [chmod])
            self._assume(first)
        before = was.entries if was else {}
        inner = (
            step
            for name in sorted(before.keys() | now.entries.keys())
            for step in self._steps(
                os.path.join(path, name), before.get(name), now.entries.get(name)
            )
        )
        return [*first, *inner, *last]

    def _instead_of_folder(
        self, path: str, was: Node | None, here: Folder, now: Node | None
    ) -> list[Put]:
        listed = was.entries if isinstance(was, Folder) else {}
        names = self._ground.scope.files.entries(path)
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
            self._conflicts += [path] * (not isinstance(was, Folder))
            return [self._put(self._ground.removable(path), replace(here, entries=gone), now)]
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
            self._conflicts += [path] * (not merged or bool(merged.conflicts))
        new = content.replacing(here)
        if (mode := _new_mode(was, now)) is not None:
            new = replace(new, meta=replace(new.meta or Meta(0), mode=mode))
        if _are_alike(here, new):
            return []
        meant = self._knows_modes and was and was.meta and not was.meta.mode & 0o222
        if not meant:
            self._ground.check_writable(path)
        return [self._put(path, here, new)]

    def _put(self, path: str, old: Node | None, new: Node | None) -> Put:
        scope = self._ground.scope
        if old and not (isinstance(old, File) and isinstance(new, File)):
            self._ground.check_switch("no_delete")
        if old:
            mounts.check_none_in(scope.files, path, old if isinstance(old, File) else Folder())
        for inner, _ in walk(new, path):
            self._check_reach(inner)
        for file in files_in(new):
            scope.check_size(file.size, path)
        return Put(path, old, new)

    def _check_reach(self, path: str) -> None:
        if self._ground.scope.is_private(path):
            raise Refusal(f"Access denied - {path} belongs to Writegate itself.")
        self._ground.scope.check_readable(path)


def _new_mode(was: Node | None, now: Node) -> int | None:
    """The mode that a transition sets, if it sets one."""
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


def _combined(transitions: Iterable[Transition]) -> list[Transition]:
    """Those at one path, or under it, as one. A patch may delete `a` and create `a/b`."""
    tops: dict[str, Transition] = {}
    for each in sorted(transitions, key=lambda each: each.path.split(os.sep)):
        top = next((tops[p] for p in (each.path, *ancestors(each.path)) if p in tops), None)
        if top:
            names = [*filter(None, relative(each.path, top.path).split("/"))]
            was = with_node(top.was, names, each.was) if each.was else top.was
            now = with_node(top.now, names, each.now) if each.now else top.now
            each = Transition(top.path, was, now)
        tops[each.path] = each
    return list(tops.values())


def _check_apart(paths: list[str]) -> None:
    """Through a link, two names may lead to one place."""
    seen: set[str] = set()
    for path in sorted(paths):
        if not seen.isdisjoint((path, *ancestors(path))):
            raise Refusal(f"{path} is changed twice, under different names.")
        seen.add(path)


def _each_folder_once(steps: Iterable[Step]) -> tuple[Step, ...]:
    """Several steps may each have asked for the same missing parent."""
    made: set[str] = set()
    kept = []
    for step in steps:
        if not (isinstance(step, Put) and step.makes_empty_folder and step.path in made):
            kept.append(step)
            made.add(step.path)
    return tuple(kept)

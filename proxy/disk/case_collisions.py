"""Check and order steps whose names collide on a disk, such as `readme.md` and `README.md`."""

import os
from collections.abc import Sequence

from proxy.change.nodes import walk
from proxy.change.plans import Put, Rename, Step, paths_of_step
from proxy.disk.files import Files
from proxy.system import case_folding
from proxy.util.errors import Refusal
from proxy.util.paths import overlap


def check(files: Files, steps: Sequence[Step]) -> None:
    """Refuse steps that would create an invalid name, or two names that the disk treats as one."""
    freed_paths, new_paths = set(map(_freed_path, steps)), dict[tuple[str, str], str]()
    for step in steps:
        if not case_folding.may_have_other_spellings(os.path.dirname(step.path)):
            continue
        for path, _ in walk(step.new, step.path) if isinstance(step, Put) else [(step.path, None)]:
            folder, name = os.path.split(path)
            case_folding.check_name(name)
            other = new_paths.setdefault((folder, case_folding.name_key(folder, name)), path)
            if other == path == step.path and not files.stat(path):
                other = files.other_spelling(path) or path
            if other != path and other not in freed_paths:
                raise Refusal(f"{path} and {other} are one name on this disk.")


def order(steps: Sequence[Step]) -> list[int]:
    """Return the indexes of the steps in the order in which to run them.

    A step that frees a name goes before the step that creates another spelling of that name, unless
    it overlaps a step that it would have to pass.
    """
    numbers, creators = list[int](), dict[str, int]()
    for number, step in enumerate(steps):
        freed, place = _freed_path(step), len(numbers)
        if freed and (creator := creators.get(case_folding.collision_key(freed))) is not None:
            earlier = numbers.index(creator)
            passed = (end for other in numbers[earlier:] for end in paths_of_step(steps[other]))
            place = place if overlap(paths_of_step(step), passed) else earlier
        numbers.insert(place, number)
        if isinstance(step, Rename) or (step.new and not step.old):
            creators[case_folding.collision_key(step.path)] = number
    return numbers


def _freed_path(step: Step) -> str | None:
    if isinstance(step, Rename):
        return step.source
    return None if step.new else step.path

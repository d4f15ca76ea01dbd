"""Share the approved result out among the agent's commits, in a way that cannot conflict.

No diff is replayed. A path either takes the version that each commit gave it, or changes once, to
its final entry, in the last commit that touched it. A path that was not approved never changes.
"""

from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from typing import NamedTuple

from proxy.landing import messages
from proxy.landing.add_rules import folders_of
from proxy.landing.task_commits import AgentCommit


class NewCommit(NamedTuple):
    changes: dict[str, str]  # This has the new entry of each path that changes.
    message: bytes
    author: bytes = b""  # If this is empty, the person is the author.
    encoding: bytes = b""


class Series(NamedTuple):
    """The agent's first commits as they are, then the commits to make, and the work left over."""

    kept: list[AgentCommit]
    rebuilt: list[NewCommit]
    rest: dict[str, str]


def versions_by_name(commits: Sequence[AgentCommit]) -> dict[str, list[tuple[str, str]]]:
    """Return each path's entries before and after every commit that changes it, in order."""
    found = defaultdict[str, list[tuple[str, str]]](list)
    for commit in commits:
        for name, change in commit.changes.items():
            found[name].append(change)
    return dict(found)


def share_out(
    commits: Sequence[AgentCommit],
    base: str,
    start: Mapping[str, str],
    final: Mapping[str, str],
    trusted: Collection[str],
    *,
    may_keep: bool,
) -> Series:
    """Plan the commits that lead from `base`, whose entries are `start`, to the `final` changes.

    Only the paths in `trusted` may show versions other than the final one.
    """
    versions = versions_by_name(commits)
    in_turn = {n for n in trusted if _is_unbroken(start.get(n, ""), versions.get(n, ()))}
    last_touch = {name: commit.id for commit in commits for name in commit.changes}
    in_the_way = _removals_in_the_way(final)
    now, tip = dict(start), base
    kept: list[AgentCommit] = []
    rebuilt: list[NewCommit] = []
    for commit in commits:
        own = {name: new for name, (_, new) in commit.changes.items()}
        wanted = {
            name: own[name] if name in in_turn else final[name]
            for name in own.keys() & final.keys()
            if name in in_turn or last_touch[name] == commit.id
        }
        # A file and a folder cannot share a name, so the one goes as soon as the other comes.
        displaced = [old for name in wanted if wanted[name] for old in in_the_way.get(name, ())]
        changes = differing(dict.fromkeys(displaced, "") | wanted, now)
        now |= changes
        message = messages.masked(commit.message)
        is_in_place = may_keep and not rebuilt and commit.parents == ((tip,) if tip else ())
        if is_in_place and changes == own and message == commit.message:
            kept.append(commit)
            tip = commit.id
        elif changes:
            rebuilt.append(NewCommit(changes, message, commit.author, commit.encoding))
    return Series(kept, rebuilt, differing(final, now))


def differing(wanted: Mapping[str, str], now: Mapping[str, str]) -> dict[str, str]:
    return {name: entry for name, entry in wanted.items() if entry != now.get(name, "")}


def _removals_in_the_way(final: Mapping[str, str]) -> dict[str, list[str]]:
    """Map each path of the result to the removed files that are above it or below it."""
    found = defaultdict[str, list[str]](list)
    for name, entry in final.items():
        for above in (folder[:-1] for folder in folders_of([name])):
            if entry and final.get(above) == "":
                found[name].append(above)
            elif not entry and final.get(above):
                found[above].append(name)
    return found


def _is_unbroken(first: str, changes: Sequence[tuple[str, str]]) -> bool:
    """Return True if each change of a path starts from the one before, and the first from HEAD."""
    ends = [first, *(new for _, new in changes)]
    return all(old == end for (old, _), end in zip(changes, ends, strict=False))

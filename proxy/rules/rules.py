"""Match a change or a read against the config's rules and the console's grants."""

import os
import posixpath
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from fnmatch import fnmatchcase
from functools import cache, lru_cache
from typing import Literal, NamedTuple

from proxy import system
from proxy.change import intents
from proxy.change.deciders import NOBODY, Authority, Decider
from proxy.change.kinds import Kind
from proxy.change.nodes import walk
from proxy.change.plans import Put, Rename, paths_touched_by
from proxy.change.records import Agent, Change
from proxy.config import rule_globs
from proxy.config.file import ConfigFile
from proxy.config.schema import AccessKind, Rule, Settings
from proxy.disk import globs, worktrees
from proxy.disk.files import DISK, Files
from proxy.disk.git import dirs
from proxy.disk.link_aliases import Aliases, names_of
from proxy.disk.scope import Scope
from proxy.disk.secret_files import holds_secrets
from proxy.system import case_folding
from proxy.util.errors import Refusal
from proxy.util.paths import relative, within

Action = Literal["allow", "ask", "deny"]

_GRANT = Decider.from_rules([], granted=True)
_DENY_READ = -1  # The setting `deny_read` acts as one more rule, which has this number.


class Verdict(NamedTuple):
    """A verdict is what the rules and grants say of a change, and which of them said so."""

    action: Action
    by: Decider = NOBODY
    reason: str = ""


class MustAsk(Refusal):
    """The person has to approve a read of this path, because of a rule or because it is secret."""

    def __init__(self, path: str, *, is_secret: bool = False) -> None:
        cause = f"A rule asks for approval before {path} is read."
        if is_secret:
            cause = f"{path} holds secrets, so the person is asked before it is read."
        super().__init__(f"{cause} Read it by itself first.")
        self.path = path


class Rules:
    """These are the rules that apply to one agent.

    A `deny` or an `ask` applies under every name by which a path was reached. An `allow` applies
    only under the path's real name.
    """

    def __init__(self, config: ConfigFile, agent: Agent) -> None:
        numbered = enumerate(config.current().rule, 1)
        self._rules = [(n, rule) for n, rule in numbered if applies_to_agent(rule, agent.name)]
        if denied := (*config.current().deny_read, *agent.settings.get("deny_read", ())):
            self._rules.append((_DENY_READ, _denial_of_reads(denied)))
        self._agent = agent
        self._ignores_case: Callable[[str, str], bool] = _ignores_case
        # A config that is broken, or is a link into a root, may still forbid but not allow.
        self.trusted = not (config.problem or config.is_linked_into(agent.roots))

    def judge(self, change: Change) -> Verdict:
        """Return whether the change is allowed, is denied, or has to wait for the person."""
        if not self._rules and not self._agent.grants:
            return Verdict("ask")
        # The disk is asked once about each folder of the change, and not for each file.
        self._ignores_case = cache(_ignores_case)
        accesses, aliases = list(_accesses(change)), list(self._aliases(change))
        for action in ("deny", "ask"):
            guarded = [*accesses, *self._implied_accesses(_moves(change), accesses, action)]
            if verdict := self._find_restriction(action, guarded, aliases):
                return verdict
        if change.question or change.put_back or not change.undoable:
            return Verdict("ask")
        return self._allow_or_ask(accesses, bool(change.warnings))

    def judge_path(self, access: AccessKind, path: Aliases, marked: bool = False) -> Verdict:
        """Return what `judge` would say of a change to this path alone.

        A move is assumed to lead to a path that no rule covers.
        """
        accesses = [(access, path.path)]
        moves = [(path.path, "")] if access == "move" else []
        for action in ("deny", "ask"):
            guarded = [*accesses, *self._implied_accesses(moves, accesses, action)]
            if verdict := self._find_restriction(action, guarded, [path]):
                return verdict
        return Verdict("allow") if access == "read" else self._allow_or_ask(accesses, marked)

    def _find_restriction(
        self, action: Action, accesses: Iterable[tuple[AccessKind, str]], aliases: Sequence[Aliases]
    ) -> Verdict | None:
        for access, path in accesses:
            for name in names_of(path, aliases):
                if number := self._match(action, access, name):
                    if number == _DENY_READ:
                        reason = f"--deny-read denies read access to {name}."
                        return Verdict(action, Decider("--deny-read", Authority.FLAG), reason)
                    reason = ""
                    if action == "deny":
                        reason = f"Rule {number} denies {access} access to {name}."
                    return Verdict(action, Decider.from_rules([number]), reason)
        return None

    def _allow_or_ask(self, accesses: Iterable[tuple[AccessKind, str]], marked: bool) -> Verdict:
        deciders = {self._allowed_by(access, path, marked) for access, path in accesses}
        if deciders and all(deciders) and self.trusted:
            rules = (number for decider in deciders for number in decider.rules)
            return Verdict("allow", Decider.from_rules(rules, granted=_GRANT in deciders))
        return Verdict("ask")

    def read_rule(self, files: Files) -> Callable[[str], Refusal | None] | None:
        """Return a function that gives the refusal for reading a path, if there is one.

        Return None instead of a function if no rule restricts reading.
        """

        def refuse(path: str) -> Refusal | None:
            # A file that is staged to move is still read from its old path.
            origin = files.origin(path) or path
            return self._refuse_read(path, files) or (
                None if origin == path else self._refuse_read(origin, DISK)
            )

        guarding = (rule.action != "allow" and "read" in kinds_of(rule) for _, rule in self._rules)
        return refuse if any(guarding) else None

    def secret_question(self, files: Files, path: str, name: str) -> Refusal | None:
        """Return the question to ask before a file is read, if it is a secret file.

        `path` is the real path, and `name` is the name by which it was reached.
        """
        # A file that is staged to move is still read from its old path.
        origin = files.origin(path) or path
        is_moved_secret = origin != path and holds_secrets(DISK, origin)
        if not (is_moved_secret or holds_secrets(files, path, name)):
            return None
        is_allowed = self.trusted and self._match("allow", "read", origin)
        if is_allowed or self._is_revealed(path, files) or self._is_revealed(origin, DISK):
            return None
        return MustAsk(path, is_secret=True)

    def _refuse_read(self, path: str, files: Files) -> Refusal | None:
        if number := self._match("deny", "read", path):
            return Refusal(f"Access denied - {_rule_name(number)} denies read access to {path}.")
        asks = self._match("ask", "read", path) and not self._is_revealed(path, files)
        return MustAsk(path) if asks else None

    def _is_revealed(self, path: str, files: Files) -> bool:
        """Return True if the person has approved reading this path.

        The person approves real paths, and `path` may be the name of a link.
        """
        if not (revealed := self._agent.revealed):
            return False
        names = path, self._resolve_aliases(path, files, follow=True).path
        return any(within(name, shown) for name in names for shown in revealed)

    def _aliases(self, change: Change) -> Iterator[Aliases]:
        named = intents.named_paths(change.intent).values() if change.intent else ()
        follow = not isinstance(change.intent, intents.Delete | intents.Move)
        for asked, path in zip(named, change.plan.paths, strict=False):
            # The requested name counts by itself too, because its link may only be staged.
            if asked != path:
                names = os.path.normpath(asked), *self._resolve_aliases(asked, DISK, follow).names
                yield Aliases(path, names)
        if isinstance(change.intent, intents.Transform):
            asked_for = {
                path for each in change.intent.transitions for path in (each.path, each.source)
            }
            for asked in asked_for.difference(change.plan.paths, [""]):
                yield self._resolve_aliases(asked, DISK, follow=False)

    def _resolve_aliases(self, path: str, files: Files, follow: bool) -> Aliases:
        scope = Scope(self._agent.roots, Settings.model_validate(self._agent.settings), files=files)
        with suppress(Refusal, OSError):  # Such a path is refused when it is planned or read.
            return scope.aliases(path, follow=follow)
        return Aliases(path)

    def _implied_accesses(
        self, moves: Iterable[tuple[str, str]], accesses: list[tuple[AccessKind, str]], action: str
    ) -> Iterator[tuple[AccessKind, str]]:
        """Yield the writes and deletes that moves amount to, so that a move evades no rule on
        those.

        A move changes what both of its paths hold, and may take a file out of a rule's reach.
        """
        yield from (("write", path) for access, path in accesses if access == "move")
        for source, target in moves:
            if not any(self._match(stricter, "delete", target) for stricter in {action, "deny"}):
                yield "delete", source

    def _allowed_by(self, access: AccessKind, path: str, marked: bool) -> Decider:
        if not any(within(path, root) for root in self._agent.roots):
            return NOBODY
        folder, name = os.path.split(path)
        guarding = (rule.action != "allow" for _, rule in self._rules)
        if name == ".git" and any(guarding) and dirs.worktree_owner(folder):
            return NOBODY  # Without its `.git` file, the worktree would be out of the rules' reach.
        if number := self._match("allow", access, path, marked):
            return Decider.from_rules([number])
        granted = any(within(path, folder) for folder in self._agent.grants)
        return _GRANT if granted and access == "write" and not marked else NOBODY

    def _match(
        self, action: str, access: AccessKind, path: str, marked: bool = False
    ) -> int | None:
        """Return the number of the first rule with this action that covers the access, or None."""
        known: dict[tuple[str, ...] | None, list[str]] = {}  # Most rules have the same roots.
        for number, rule in self._rules:
            if rule.action == action and access in kinds_of(rule) and (rule.marked or not marked):
                ignore_case = self._ignores_case(action, path.rpartition("/")[0] or "/")
                from_root, absolute = _matchers(rule, ignore_case)
                if rule.roots not in known:
                    known[rule.roots] = self._names_from_roots(path, rule)
                if not (inside := known[rule.roots]) and rule.roots:
                    continue
                if any(matches(path.replace(os.sep, "/")) for matches in absolute):
                    return number
                if any(matches(name) for matches in from_root for name in inside):
                    return number
        return None

    def _names_from_roots(self, path: str, rule: Rule) -> list[str]:
        roots = [root for root in self._agent.roots if within(path, root)]
        if rule.roots:
            # A rule's globs start at the rule's own roots, so that an agent cannot escape the rule
            # with a wider or a narrower root.
            own = [root for root in _rule_roots(rule) if _contains_ignoring_case(root, path)]
            below = [
                root
                for root in roots
                if any(_contains_ignoring_case(folder, root) for folder in own)
            ]
            roots = [path[: len(root)] for root in own]
            if rule.action != "allow":
                roots += below
        if rule.action == "allow":
            return [relative(path, root) for root in roots]
        return [name for root in roots for name in worktrees.names_from(root, path)]


def _ignores_case(action: str, folder: str) -> bool:
    """Return True if a rule ignores case in the folder. In doubt, only a restriction does."""
    ignores = case_folding.ignores_case if action == "allow" else case_folding.may_ignore_case
    return system.IGNORES_CASE or ignores(folder)


@lru_cache(16)
def _denial_of_reads(globs: tuple[str, ...]) -> Rule:
    return Rule(action="deny", paths=globs, kinds=("read",))


def _rule_name(number: int) -> str:
    return "--deny-read" if number == _DENY_READ else f"rule {number}"


def applies_to_agent(rule: Rule, agent: str) -> bool:
    """Return True if the rule applies to an agent of this name."""
    name = agent.casefold()
    return any(fnmatchcase(name, n.casefold().replace("[", "[[]")) for n in rule.agents or "*")


def _rule_roots(rule: Rule) -> set[str]:
    named = {os.path.abspath(os.path.expanduser(root)) for root in rule.roots or ()}
    return named | set(map(case_folding.real, named))


def _contains_ignoring_case(folder: str, path: str) -> bool:
    return within(case_folding.fold_case(path), case_folding.fold_case(folder))


def kinds_of(rule: Rule) -> tuple[AccessKind, ...]:
    """Return the kinds of access that the rule covers. By default, only a `deny` covers reading."""
    changes: tuple[AccessKind, ...] = ("write", "delete", "move")
    return rule.kinds or ((*changes, "read") if rule.action == "deny" else changes)


@lru_cache(256)
def _matchers(rule: Rule, ignore_case: bool) -> tuple[list[globs.Matcher], list[globs.Matcher]]:
    """Return the matchers for the rule's relative globs, and those for its absolute globs.

    Each further variant of the globs gets its own matcher, because a matcher's size is limited.
    """
    groups = defaultdict[tuple[bool, int], list[str]](list)
    for written in rule.paths:
        for place, (is_absolute, pattern) in enumerate(
            dict.fromkeys(_glob_variants(rule, written))
        ):
            # `docs/**` covers `docs` itself. A folder denied or asked about covers its files.
            folder = pattern.removesuffix("/**").rstrip("/")
            whole = folder != pattern or rule.action != "allow"
            groups[is_absolute, place] += [folder, f"{folder}/**"] if whole else [pattern]
    matchers: tuple[list[globs.Matcher], list[globs.Matcher]] = [], []
    for (is_absolute, _), patterns in groups.items():
        matcher = globs.matcher(patterns, ignore_case=ignore_case, full_case=rule.action != "allow")
        matchers[is_absolute].append(matcher)
    return matchers


def _glob_variants(rule: Rule, written: str) -> Iterator[tuple[bool, str]]:
    """Yield the globs that a written glob stands for, each after whether it is absolute."""
    guards = rule.action != "allow"
    for pattern in map(
        rule_globs.expand_home, rule_globs.interpretations(written) if guards else [written]
    ):
        is_absolute = os.path.isabs(pattern)
        yield is_absolute, globs.with_real_folders(pattern) if is_absolute else pattern
        if is_absolute and guards:  # The glob may name a link, and the link's target may change.
            folder, name = posixpath.split(pattern)
            yield from ((True, pattern), (True, f"{globs.with_real_folders(folder)}/{name}"))


def _accesses(change: Change) -> Iterator[tuple[AccessKind, str]]:
    for step in change.plan.main_steps:
        kinds: list[AccessKind] = ["write"]
        if isinstance(step, Rename) or change.kind == Kind.MOVE:
            overwritten = isinstance(step, Put) and step.old and step.path != change.paths[0]
            kinds = ["move", "delete"] if overwritten else ["move"]
        elif step.new is None:
            kinds = ["delete"]
        else:  # The new node may replace a folder.
            kept = {path for path, _ in walk(step.new, step.path)}
            yield from (("delete", p) for p, _ in walk(step.old, step.path) if p not in kept)
        yield from ((kind, path) for path in paths_touched_by(step) for kind in kinds)


def _moves(change: Change) -> Iterator[tuple[str, str]]:
    """Yield the source and the target of each path that a change moves, also inside folders."""
    for step in change.plan.main_steps:
        if isinstance(step, Rename):
            source, target, node = step.source, step.path, step.node
        elif change.kind == Kind.MOVE and step.old and step.path == change.paths[0]:
            # This is a move to another file system.
            source, target, node = step.path, change.paths[1], step.old
        else:
            continue
        yield from ((path, target + path[len(source) :]) for path, _ in walk(node, source))

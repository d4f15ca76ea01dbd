"""Explain what the rules and grants would do if an agent read or changed a path, and why."""

import os
from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple, get_args

from proxy.change.marks import detect
from proxy.change.records import Agent
from proxy.config.schema import AccessKind, Settings
from proxy.disk.git import dirs
from proxy.queue.state import Gate
from proxy.rules.rules import Action, Rules, Verdict
from proxy.util.errors import Refusal
from proxy.util.paths import home, within

_VERBS = {"allow": "allows", "ask": "asks about", "deny": "denies"}  # The strictest comes last.


class RuleExplanation(NamedTuple):
    """This is what would happen to one kind of access to a path, and the reason."""

    access: AccessKind
    action: Action
    by: str  # This is named like a change's `decided_by`, and is empty if no rule or grant decides.
    explanation: str


def explain_accesses(gate: Gate, agent: Agent, path: str) -> Iterator[RuleExplanation]:
    """Yield an explanation for each kind of access. `path` is absolute, and need not exist."""
    scope, rules = gate.scope_of(agent), gate.rules_for(agent)
    is_run = bool(agent.task) and gate.tasks.get(agent.task).way == "run"
    for access in get_args(AccessKind):
        follow = access in ("read", "write")  # A delete or a move acts on a link itself.
        try:
            scope.resolve(path, follow=follow)
        except Refusal as refusal:
            yield RuleExplanation(access, "deny", "", str(refusal).removeprefix("Access denied - "))
            continue
        named = scope.aliases(path, follow=follow)
        concerns = detect.changed_path_marks([path, named.path])
        verdict = rules.judge_path(access, named, marked=bool(concerns))
        reading = rules.judge_path("read", named)
        unmarked = rules.judge_path(access, named)
        explanation = _explain_verdict(verdict, access, rules)
        waits_if_marked = is_run and access != "read" and verdict.action == "allow"
        if access != "read" and (switch := _forbidding_setting(scope.settings, access)):
            verdict, explanation = Verdict("deny"), f"{switch} is set"
        elif not follow and named.path in agent.roots:
            verdict, explanation = Verdict("deny"), "a root cannot be deleted or moved"
        elif access in ("write", "move") and _is_stricter(reading, verdict):
            explanation = (
                f"{reading.by} {_VERBS[reading.action]} reading it, which this could get around"
            )
            verdict = reading
        elif verdict != unmarked:
            explanation = f"{unmarked.by} leaves marked changes out, and this {concerns[0]}"
        elif waits_if_marked and concerns:
            verdict, explanation = (
                Verdict("ask"),
                f"a run's marked changes wait, and this {concerns[0]}",
            )
        elif (
            waits_if_marked or rules.judge_path(access, named, marked=True).action != verdict.action
        ):
            explanation += ", unless the change is marked"
        yield RuleExplanation(access, verdict.action, verdict.by.name, explanation)


def agents_at(gate: Gate, path: str, name: str | None, root: str | None) -> list[Agent]:
    """Return the connected agents that can reach the path, or those of them that have `name`.

    If there is none, or if `root` is given, return one made-up agent with that name. Its root is
    `root`, or else the one that such an agent would most likely have.
    """
    reaching = [a for a in gate.agents.connected() if gate.scope_of(a).root_of(path)]
    if not root and (found := [agent for agent in reaching if name in (None, agent.name)]):
        return found
    settings = gate.config.current().settings({}).model_dump(exclude_defaults=True)
    new_agent = Agent(name=name or "", roots=(root or _likeliest_root(path),), settings=settings)
    return [replace(new_agent, roots=reaching[0].roots) if reaching and not root else new_agent]


def _likeliest_root(path: str) -> str:
    """Return the root that an agent would most likely have if it worked on this path.

    The order of choice is the repository around the current folder, the path's repository, the
    current folder, and the path's folder. A folder is chosen only if the path is in it.
    """
    here = os.getcwd()
    around_here = dirs.top_of(here)
    # A repository of dot files in the home folder is not the project of everything under it.
    real_home = os.path.realpath(home())
    if around_here and within(path, around_here) and not within(real_home, around_here):
        return around_here
    return dirs.top_of(path) or (here if within(path, here) else os.path.dirname(path))


def _explain_verdict(verdict: Verdict, access: AccessKind, rules: Rules) -> str:
    if verdict.by:
        return f"{verdict.by.name.replace('grant', 'your grant')} {_VERBS[verdict.action]} it"
    if access != "read" and not rules.trusted:
        return "nothing is allowed while the config is broken, or is a link into a root"
    return "no rule covers it"


def _is_stricter(one: Verdict, other: Verdict) -> bool:
    return [*_VERBS].index(one.action) > [*_VERBS].index(other.action)


def _forbidding_setting(settings: Settings, access: AccessKind) -> str:
    """Return the name of the setting that forbids this access, or "" if none does."""
    return next((s for s in ("read_only", f"no_{access}") if getattr(settings, s, False)), "")

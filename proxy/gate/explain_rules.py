"""What would happen if an agent read or changed a path, and why."""

import os
from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple, get_args

from proxy.change.marks import detect
from proxy.change.records import Agent
from proxy.config.schema import Access, Settings
from proxy.disk.git import dirs
from proxy.queue.state import Gate
from proxy.rules.rules import Action, Rules, Verdict
from proxy.util.errors import Refusal
from proxy.util.paths import home, within

_VERBS = {"allow": "allows", "ask": "asks about", "deny": "denies"}  # the firmest last


class RuleExplanation(NamedTuple):
    access: Access
    action: Action
    by: str  # as a change's `decided_by`; empty where no rule or grant decides
    why: str


def forecasts(gate: Gate, agent: Agent, path: str) -> Iterator[RuleExplanation]:
    """For each kind of access. `path` is absolute, and need not exist."""
    scope, rules = gate.scope_of(agent), gate.rules_for(agent)
    is_run = bool(agent.task) and gate.tasks.get(agent.task).way == "run"
    for access in get_args(Access):
        follow = access in ("read", "write")  # a link is deleted or moved by itself
        try:
            scope.resolve(path, follow=follow)
        except Refusal as refusal:
            yield RuleExplanation(access, "deny", "", str(refusal).removeprefix("Access denied - "))
            continue
        named = scope.aliases(path, follow=follow)
        concerns = detect.changed_path_marks([path, named.path])
        verdict = rules.foresee(access, named, marked=bool(concerns))
        reading = rules.foresee("read", named)
        unmarked = rules.foresee(access, named)
        why = _why(verdict, access, rules)
        waits_if_marked = is_run and access != "read" and verdict.action == "allow"
        if access != "read" and (switch := _switched_off(scope.settings, access)):
            verdict, why = Verdict("deny"), f"{switch} is set"
        elif not follow and named.path in agent.roots:
            verdict, why = Verdict("deny"), "a root has to stay"
        elif access in ("write", "move") and _is_firmer(reading, verdict):
            why = f"{reading.by} {_VERBS[reading.action]} reading it, which this could get around"
            verdict = reading
        elif verdict != unmarked:
            why = f"{unmarked.by} leaves marked changes out, and this {concerns[0]}"
        elif waits_if_marked and concerns:
            verdict, why = Verdict("ask"), f"a run's marked changes wait, and this {concerns[0]}"
        elif waits_if_marked or rules.foresee(access, named, marked=True).action != verdict.action:
            why += ", unless the change is marked"
        yield RuleExplanation(access, verdict.action, verdict.by.name, why)


def agents_at(gate: Gate, path: str, name: str | None, root: str | None) -> list[Agent]:
    """Those connected that reach the path. With none, one of that name in the likeliest root."""
    reaching = [a for a in gate.agents.connected() if gate.scope_of(a).root_of(path)]
    if not root and (found := [agent for agent in reaching if name in (None, agent.name)]):
        return found
    settings = gate.config.current().settings({}).model_dump(exclude_defaults=True)
    stranger = Agent(name=name or "", roots=(root or _likeliest_root(path),), settings=settings)
    return [replace(stranger, roots=reaching[0].roots) if reaching and not root else stranger]


def _likeliest_root(path: str) -> str:
    """The repository around the current folder if it holds the path, else the path's repository,
    else the current folder, else the path's folder."""
    here = os.getcwd()
    around_here = dirs.top_of(here)
    # A repository of dot files in the home folder is not the project of everything under it.
    real_home = os.path.realpath(home())
    if around_here and within(path, around_here) and not within(real_home, around_here):
        return around_here
    return dirs.top_of(path) or (here if within(path, here) else os.path.dirname(path))


def _why(verdict: Verdict, access: Access, rules: Rules) -> str:
    if verdict.by:
        return f"{verdict.by.name.replace('grant', 'your grant')} {_VERBS[verdict.action]} it"
    if access != "read" and not rules.trusted:
        return "nothing is allowed while the config is broken, or is a link into a root"
    return "no rule covers it"


def _is_firmer(one: Verdict, other: Verdict) -> bool:
    return [*_VERBS].index(one.action) > [*_VERBS].index(other.action)


def _switched_off(settings: Settings, access: Access) -> str:
    return next((s for s in ("read_only", f"no_{access}") if getattr(settings, s, False)), "")

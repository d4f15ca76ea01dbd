"""Define `writegate rules`, which lists the configured rules and their effect on a path."""

import json
import os
from typing import TYPE_CHECKING, Any

import click

from console.cli.common import json_option, open_gate, print_json_array
from console.text.escape import visible
from proxy.util.errors import Refusal

if TYPE_CHECKING:
    from proxy.config.schema import Rule
    from proxy.queue.state import Gate

_OUTCOMES = {"allow": "allowed", "ask": "asks you", "deny": "denied"}


@click.command()
@click.argument("path", required=False)
@click.option("--agent", metavar="NAME", help="Only the rules that apply to this agent.")
@click.option("--root", metavar="DIR", help="For an agent that has this root.")
@json_option
def rules(path: str | None, agent: str | None, root: str | None, as_json: bool) -> None:
    """List the rules, and what they would do with PATH.

    It answers for each connected agent that reaches PATH. With none, the root is taken to be
    the git work tree that you are in if it holds PATH, else PATH's, else the current folder.
    """
    from console.text import describe
    from proxy.rules.rules import applies_to_agent

    gate = open_gate()
    if gate.config.problem:
        raise Refusal("The rules cannot be read, so an agent that starts now is refused.")
    numbered = enumerate(gate.config.current().rule, 1)
    listed = [
        _rule_as_json(n, rule)
        for n, rule in numbered
        if agent is None or applies_to_agent(rule, agent)
    ]
    answers = [] if path is None else _outcomes_for_path(gate, path, agent, root)
    if as_json and path is None:
        print_json_array(listed)
    elif as_json:
        click.echo(json.dumps({"rules": listed, "outcomes": answers}))
    else:
        for_agent = f" for {agent}" if agent else ""
        no_rules = f"No rule{for_agent} in {describe.short_path(gate.config.path)}."
        for line in [*map(_format_rule, listed)] or [no_rules]:
            click.echo(visible(line))
        for answer in answers:
            _print_outcomes(answer, rules_name_agents=any(rule["agents"] for rule in listed))


def _rule_as_json(number: int, rule: "Rule") -> dict[str, Any]:
    from proxy.rules.rules import kinds_of

    return {"number": number} | rule.model_dump() | {"kinds": kinds_of(rule)}


def _format_rule(rule: dict[str, Any]) -> str:
    clauses = [
        f"{rule['number']:>3}  {rule['action']:<5}",
        ", ".join(rule["kinds"]),
        " ".join(rule["paths"]),
        rule["roots"] and f"in {', '.join(rule['roots'])}",
        rule["agents"] and f"for {', '.join(rule['agents'])}",
        rule["action"] == "allow"
        and ("even if marked, except in a run" if rule["marked"] else "unless marked"),
    ]
    return "  ".join(filter(None, clauses))


def _outcomes_for_path(
    gate: "Gate", path: str, name: str | None, root: str | None
) -> list[dict[str, Any]]:
    """Return what the rules do with each kind of access to `path`, for each agent that has it."""
    from proxy.disk.scope import real_folder
    from proxy.gate.explain_rules import agents_at, explain_accesses

    asked = os.path.abspath(os.path.expanduser(path))
    # Resolve links in the path's folder, because the root may have been reached through a link.
    resolved = os.path.join(os.path.realpath(os.path.dirname(asked)), os.path.basename(asked))
    answers = [
        {"path": asked, "agent": agent.name or None, "roots": agent.roots}
        | {
            access: {"action": action, "by": by or None, "why": explanation}
            for access, action, by, explanation in explain_accesses(gate, agent, asked)
        }
        for agent in agents_at(gate, resolved, name, root and real_folder(root))
    ]
    return [answer for n, answer in enumerate(answers) if answer not in answers[:n]]


def _print_outcomes(answer: dict[str, Any], rules_name_agents: bool) -> None:
    from console.text import describe

    who = answer["agent"] or "an agent"
    roots = ", ".join(map(describe.short_path, answer["roots"]))
    unnamed = " that no rule names" if rules_name_agents and not answer["agent"] else ""
    click.echo(f"\n{describe.short_path(answer['path'])}, for {visible(who)} in {roots}{unnamed}:")
    for access in ("read", "write", "delete", "move"):
        outcome = answer[access]
        click.echo(f"  {access:<6}  {_OUTCOMES[outcome['action']]:<8}  {visible(outcome['why'])}")

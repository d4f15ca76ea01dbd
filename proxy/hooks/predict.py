"""Predict the content that an agent's own tool will write, to one file or by a patch to many."""

import os
from dataclasses import dataclass

from proxy.agents.tools import apply_patch
from proxy.agents.tools.tool_call import ToolCall
from proxy.change import intents
from proxy.change.kinds import Kind
from proxy.change.marks.concerns import Concern, Mark
from proxy.change.nodes import File
from proxy.change.plans import Plan, Put


@dataclass(frozen=True)
class PredictedWrite:
    """This holds the content before and after a call, by requested path. None means no file."""

    call: ToolCall  # This is the call in the form in which the agent is to make it.
    old: dict[str, bytes | None]
    new: dict[str, bytes | None]

    @classmethod
    def of(cls, call: ToolCall, read: apply_patch.Read) -> "PredictedWrite":
        old = {path: read(path) for path in paths_of(call)}
        if call.is_patch:
            return cls(call, old, apply_patch.results(call, old.__getitem__))
        predictable = call.made_predictable(old[call.asked])
        return cls(predictable, old, {call.asked: predictable.result(old[call.asked])})

    def intent(self) -> intents.Intent:
        if not self.call.is_patch:
            return self.call.intent(self.old[self.call.asked])
        transitions = tuple(
            intents.Transition(path, _file(old), _file(self.new[path]))
            for path, old in self.old.items()
        )
        return intents.Transform(transitions, Kind.PATCH)

    def marks(self) -> tuple[Mark, ...]:
        uncertainties = (
            one
            for old in self.old.values()
            for one in self.call.file_tools.uncertainties(self.call, old)
        )
        return tuple(Mark(Concern.UNCERTAIN, (reason,)) for reason in dict.fromkeys(uncertainties))

    def matches_plan(self, plan: Plan) -> bool:
        """Return True if the call writes exactly what the plan writes."""
        changed = {
            os.path.realpath(path): _file(new)
            for path, new in self.new.items()
            if new != self.old[path]
        }
        return changed == {step.path: step.new for step in plan.main_steps if isinstance(step, Put)}


def paths_of(call: ToolCall) -> list[str]:
    return apply_patch.paths(call) if call.is_patch else [call.asked]


def _file(content: bytes | None) -> File | None:
    return None if content is None else File.of(content)

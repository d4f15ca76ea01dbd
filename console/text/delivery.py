"""Say how review comments reach their agent. Nothing here calls a comment sent."""

from typing import TYPE_CHECKING

from proxy.util.units import count

if TYPE_CHECKING:
    from proxy.background.send_back import Delivery

SENT_BACK = "You sent task {task} back, and no agent has finished with your comments."

_FORECASTS = {
    "resume": "The agent goes on in the background, in the sandbox, with no permission prompts.",
    "next_call": "Its work stays here, and it can change it.",
    "hook": "It gets them after its next edit or command, or else when its run ends.",
    "run_end": "No hook of ours runs in it, so they wait for the end of its run.",
}
_WAITS = {
    "next_call": "the agent's next call",
    "hook": "the agent's next edit or command",
    "run_end": "the end of the run",
}


def forecast(delivery: "Delivery") -> str:
    """Say what will happen to comments that are sent back now."""
    return _FORECASTS.get(delivery.way) or f"No agent can get them now. {delivery.cause}"


def outcome(delivery: "Delivery", task: int, comments: int) -> str:
    """Say what has become of the comments that were just sent back."""
    these = count(comments, "comment")
    if delivery.way == "resume":
        return f"Resumed task {task} with {these if comments else 'your message'}"
    if delivery.way == "nobody":
        return f"{these} {'was' if comments == 1 else 'were'} not sent"
    return f"{these} {'waits' if comments == 1 else 'wait'} for {_WAITS[delivery.way]}"


def prompt_command(task: int) -> str:
    return f"writegate comments --task {task} --prompt"


def nobody_advice(cause: str, task: int) -> str:
    return f"{cause} To paste your comments, run: {prompt_command(task)}"


def after_decision(task: int, can_resume: bool) -> str:
    """Say how to pass on the comments of an approval or a rejection, which resumes no agent."""
    cause = "Its agent is not connected, so your comments were not sent."
    resume = f"\nTo resume it with them: writegate request-changes --task {task}"
    return nobody_advice(cause, task) + (resume if can_resume else "")

"""Define the events that a chat turn reports to the screen, or to the output of --prompt."""

from typing import Protocol

from console.chat.messages import CallResult, ModelCall
from proxy.change.records import ChangeSummary


class Listener(Protocol):
    def attached(self, name: str, size: int) -> None: ...

    def noticed(self, problem: str) -> None:
        """Report a problem that does not end the turn."""

    def asking(self) -> None:
        """Report that a request is being sent to the model."""

    def wrote(self, text: str) -> None:
        """Report the next piece of the model's reply."""

    def retrying(self, problem: str, attempt: int, seconds: float) -> None:
        """Discard the text since `asking`. Attempt number `attempt` follows in `seconds`."""

    def calling(self, call: ModelCall) -> None: ...

    def held(self, change: ChangeSummary) -> None:
        """Report that a call, or the reading of an attachment, waits for a decision."""

    def called(self, result: CallResult, change: ChangeSummary | None) -> None:
        """Report a call's result, and the current state of any change that the call proposed."""

"""What a turn tells whoever shows it."""

from typing import Protocol

from console.chat.messages import CallResult, ModelCall
from proxy.change.records import ChangeSummary


class Listener(Protocol):
    def attached(self, name: str, size: int) -> None: ...

    def noticed(self, problem: str) -> None:
        """Something went wrong, and the turn goes on."""

    def asking(self) -> None:
        """A request is on its way to the model."""

    def wrote(self, text: str) -> None:
        """The next piece of the model's reply."""

    def retrying(self, problem: str, attempt: int, seconds: float) -> None:
        """What was written since `asking` is void. Attempt `attempt` follows in `seconds`."""

    def calling(self, call: ModelCall) -> None: ...

    def held(self, change: ChangeSummary) -> None:
        """The call, or the reading of an attachment, waits for a decision."""

    def called(self, result: CallResult, change: ChangeSummary | None) -> None:
        """`change` is what the call proposed, as it stands now."""

"""Run one chat turn for --prompt, with the answer on stdout and everything else on stderr."""

import sys

from console.chat import wording
from console.chat.conversation import Conversation
from console.chat.messages import CallResult, ModelCall
from console.text import describe
from console.text.warnings import warn
from proxy.change.records import ChangeSummary
from proxy.server.replies import sendable
from proxy.util.units import format_size


async def run(conversation: Conversation, typed: str) -> None:
    report = _Report(conversation)
    try:
        await conversation.start()
        await conversation.turn(typed, report)
    finally:
        await conversation.close()
        if answer := report.text.rstrip("\n"):  # An answer that was cut off is printed too.
            print(wording.prose(answer) if sys.stdout.isatty() else sendable(answer), flush=True)


class _Report:
    def __init__(self, conversation: Conversation) -> None:
        self._roots = conversation.roots
        self.text = ""

    def attached(self, name: str, size: int) -> None:
        warn(f"Attached {name} ({format_size(size)}).")

    def noticed(self, problem: str) -> None:
        warn(problem)

    def asking(self) -> None:
        self.text = ""

    def wrote(self, text: str) -> None:
        self.text += text

    def retrying(self, problem: str, attempt: int, seconds: float) -> None:
        self.text = ""
        warn(f"{problem} {wording.next_attempt(attempt, seconds)}.")

    def calling(self, call: ModelCall) -> None:
        if remark := self.text.strip():
            warn(wording.prose(remark))
        self.text = ""
        warn(f"{call.tool} {wording.subject(call, self._roots)}".rstrip())

    def held(self, change: ChangeSummary) -> None:
        warn(
            f"Change {change.id} ({change.caption} {describe.subject(change)}) waits for "
            f"you. Run `writegate`, or `writegate show {change.id}` and then `approve` or `reject`."
        )

    def called(self, result: CallResult, change: ChangeSummary | None) -> None:
        if change:
            warn(f"Change {wording.describe_change_state(change)}.")
        elif result.failed:
            warn(wording.outcome(result))

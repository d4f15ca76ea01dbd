"""Word what a landing did, for the commands and the console."""

from typing import TYPE_CHECKING

from proxy.util.units import count

if TYPE_CHECKING:
    from proxy.landing.land import Landed
    from proxy.landing.undo import CommitsUndo


def outcome(task: int, landed: "Landed") -> str:
    if not (landing := landed.landing):
        return f"Task {task} changes nothing that git tracks, so no commit was made."
    commits = count(len(landed.subjects), "commit")
    return f"Landed task {task} on {landing.branch_name} as {commits}, up to {landing.new[:10]}"


def commits_undone(plan: "CommitsUndo", *, done: bool) -> list[str]:
    """Return a sentence on the commits that an undo takes off, and one on those that stay."""
    sentences = []
    if landing := plan.taken_off:
        verb = "Took" if done else "It also takes"
        sentences.append(f"{verb} {count(plan.commits, 'commit')} off {landing.branch_name}.")
    if plan.why_kept:
        which = "earlier commits" if landing else "commits"
        sentences.append(
            f"The landed {which} stay, as {plan.why_kept}. Only their files are undone."
        )
    return sentences

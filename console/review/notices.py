"""Write the notices above a pending diff, such as conflicts, warnings and folded files."""

from collections.abc import Collection

from console.diff.change_view import Notice, cautions
from console.look import keys
from console.review.review_document import ReviewDocument
from console.text import describe
from console.text.escape import visible
from proxy.change.kinds import Kind
from proxy.change.records import Change
from proxy.queue.shared_paths import SharedPaths
from proxy.review.pending_change import Review


def viewed_notices(document: ReviewDocument, whole: bool) -> list[Notice]:
    """Return a notice that says whether the parts that the user has viewed are hidden."""
    key, folded, revisited = keys.named("toggle_whole"), document.folded, document.revisited
    if not (folded or revisited):
        return []
    if whole:
        return [(f"This is the whole diff. Press {key} for only what is new to you.", "accent")]
    if not revisited:
        return [(f"Viewed files are folded. Press {key} for the whole diff.", "accent")]
    since = "it" if len(document.pages) == 1 else "each file"
    return [(f"Only what changed since you viewed {since}. Press {key} for all of it.", "accent")]


def state_notices(review: Review, asked: Collection[int]) -> list[Notice]:
    """Say what has become of the change, and what it needs beyond the `asked` changes."""
    change, notices = review.change, list[Notice]()
    if change.state != "pending":
        return [(f"Already {describe.decision(change)}", "muted")]
    if review.is_away:
        ways = f"Go back to approve it, or press {keys.named('approve')} to merge it here."
        notices.append((f"! {visible(review.problem)} {ways}", "amber"))
    elif review.problem:
        notices.append((f"✗ It cannot be applied now. {visible(review.problem)}", "red"))
    if change.conflict:
        settle = _how_to_settle(change)
        notices += [
            (f"! Conflict: these lines have changed on disk too. {settle}", "amber"),
            ("  − is what is on disk now, and + is the agent's version.", "text"),
        ]
    elif change.stale and any(m.merged for m in review.members):
        notices.append(
            ("! The file changed on disk. This is the proposal merged with it.", "amber")
        )
    elif change.stale:
        notices.append(
            ("! Stale: its files changed after it was proposed. This diff is new.", "amber")
        )
    elif change.edited:
        notices.append(("This is your edited version. The agent will be told of it.", "accent"))
    if put_back := [member.id for member in review.members if member.put_back]:
        notices.append((f"You put {describe.numbers(put_back)} back in the queue.", "accent"))
    if needed := [f"#{number}" for number in review.revisions if number not in asked]:
        listed = ", ".join(needed[:8]) + (" and more" if len(needed) > 8 else "")
        notices.append((f"It builds on {listed}. All that they do is shown here too.", "accent"))
    return notices + cautions_by_file(review)


def _how_to_settle(change: Change) -> str:
    """Name the key that edits only where it works, which is on a change that writes one file."""
    if change.plan.rewrite:
        return f"Press {keys.named('edit')} to settle it."
    if change.kind == Kind.SET:
        return "Select the file to settle it."
    return "Approving overwrites them."


def shared_notices(review: Review, shared: SharedPaths) -> list[Notice]:
    """Return a notice if other tasks also wait to change some of the review's files."""
    change = review.change
    if change.state != "pending" or not (of_task := shared.get(change.task)):
        return []
    if not (paths := sorted({p for m in review.members for p in m.paths} & of_task.keys())):
        return []
    *first, last = map(str, sorted(set().union(*(of_task[path] for path in paths))))
    tasks = (
        f"Tasks {', '.join(first)} and {last} also change" if first else f"Task {last} also changes"
    )
    more = f" and {len(paths) - 1:,} more" if len(paths) > 1 else ""
    name = describe.short_path(paths[0], change.root)
    return [(f"{tasks} {name}{more}. The one that you take later is merged.", "accent")]


def cautions_by_file(review: Review) -> list[Notice]:
    """Return the review's warnings. For a set, each warning names a file that it is about."""
    if not (review.groups and cautions(review.change)):
        return cautions(review.change)
    about: dict[str, list[str]] = {}
    for group in review.groups:
        for caution in describe.cautions(group.change):
            about.setdefault(caution, []).extend(group.steps or group.change.paths)
    notices = []
    for caution, paths in about.items():
        more = f" and {len(paths) - 1:,} more" if len(paths) > 1 else ""
        name = describe.short_path(min(paths, default=""), review.change.root)
        notices.append((f"! The change to {name}{more} {caution}.", "amber"))
    return notices

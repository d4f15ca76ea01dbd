"""Choose the keys that the main screen's footer offers for each panel."""

from collections.abc import Iterable
from dataclasses import replace

from console.app.roots_list import RootAccess
from console.look import keys
from console.queue.listed_tasks import ListedTask
from console.queue.queue_list import QueueList
from console.queue.rows import Role
from console.tasks.story_layout import resumes_once_allowed
from proxy.disk.git import dirs
from proxy.frontend.story import TaskStory
from proxy.run.conversation import agent_of

Offered = tuple[keys.Key, ...]


def for_roots(row: RootAccess | None) -> Offered:
    add, *others = _ranked(1, "add_root", "revoke", "focus_next")
    if row and row.agent and row.agent.has_own_network:
        add = replace(add, label="open a host or port")
    return add, *others


def for_activity() -> Offered:
    return _ranked(2, "undo_last", "open_since", "next_change", "previous_change", "drop_cursor")


def for_empty_queue() -> Offered:
    return *_ranked(1, "start_task"), keys.NAMED["undo_last"], keys.NAMED["history"]


def for_story(queue: QueueList, story: TaskStory | None) -> Offered:
    """Return the keys for the next steps with the task whose story is shown."""
    row = queue.selected
    if not (row and (task := row.listed)):
        return ()
    is_over = not task.is_live
    to_review = bool(row.entries) and is_over
    unsent = task.id in queue.progress.to_send
    allow = "allow and resume" if story and resumes_once_allowed(story) else "allow"
    steps = (
        (story and story.unanswered, "allow_refused", allow, 1),
        (task.status == "asking", "next_change", "answer", 1),
        (to_review and queue.has_unread(), "mark_viewed", "review", 1),
        (row.entries, "toggle_story", "diff", 2),
        (task.has_prompt, "show_output", "output", 2 if to_review else 1),
        (to_review, "request_changes", "send back", 1 if unsent else 2),
        (is_over and task.has_prompt and not to_review, "request_changes", "reply", 2),
        (to_review and dirs.top_of(task.root), "land", "land", 1),
        (to_review, "approve", "approve", 4),
        (is_over, "reject", "reject" if to_review else "dismiss", 3 if to_review else 1),
        (task.is_live, "stop_task", "stop", 2),
        (is_over and story and agent_of(story.task), "open_agent", "open agent", 3),
        (story and story.commits, "commits", "commits", 5),
        (story and story.check_command and is_over, "check", "check", 5),
        (row.can_fold, "toggle_folder", "files" if queue.is_folded(row) else "fold", 5),
        (True, "start_task", "start a task", 4 if to_review else 2),
    )
    return tuple(
        replace(keys.NAMED[name], label=label, footer=rank)
        for is_offered, name, label, rank in steps
        if is_offered
    )


def for_review(
    usable: Iterable[keys.Key], queue: QueueList, has_a_check: bool, task: ListedTask | None
) -> Offered:
    """Return those of the review panel's `usable` keys that also suit the selected row."""
    unwanted = {*keys.OPEN, *keys.FOLDERS, *keys.TASKS, *(() if has_a_check else keys.CHECK)}
    offered = tuple(key for key in usable if key not in unwanted)
    offered += _ranked(3, "toggle_story") if task else ()
    offered += _ranked(4, "stop_task") if task and task.is_live else ()
    offered += _ranked(6, "start_task")
    if not (row := queue.selected) or row.role != Role.FOLDER:
        return offered
    label = "unfold" if queue.is_folded(row) else "fold"
    return *offered, replace(keys.NAMED["toggle_folder"], label=label, footer=1)


def _ranked(rank: int, *names: str) -> Offered:
    return tuple(replace(keys.NAMED[name], footer=rank) for name in names)

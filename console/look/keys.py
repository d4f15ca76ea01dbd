"""Define every key, for the bindings, footer, help, command palette and docs/reference/keys.md."""

from dataclasses import dataclass

from textual.binding import Binding, BindingType
from textual.keys import key_to_character

SPELLED = {
    "slash": "/",
    "backslash": "\\",
    "plus": "+",
    "minus": "-",
    "at": "@",
    "underscore": "_",
    "escape": "esc",
    "pagedown": "pgdn",
    "pageup": "pgup",
    "down": "↓",
    "up": "↑",
    "left": "←",
    "right": "→",
}
# `keymap.use` fills this with the user's own keys, by action name.
CHOSEN: dict[str, tuple[str, ...]] = {}


def spell(key: str) -> str:
    """Return the usual spelling of a key, given Textual's name for it."""
    character = "" if "+" in key else key_to_character(key) or ""
    return SPELLED.get(key) or (character.strip() if character.isprintable() else "") or key


@dataclass(frozen=True)
class Key:
    """An action, with its default keys, its footer label and its help text."""

    keys: str  # These are Textual's key names, separated by commas.
    action: str
    label: str  # Neighbouring keys with the same label share it in the footer.
    help: str
    # If the footer is short of space, the lowest ranks stay. Rank 0 is never shown.
    footer: int = 0
    # This is the config's name for the action, if `action` has arguments or is too vague.
    called: str = ""

    @property
    def name(self) -> str:
        """Return the action's name in the config."""
        return self.called or self.action

    @property
    def defaults(self) -> tuple[str, ...]:
        return tuple(self.keys.split(","))

    @property
    def bound(self) -> tuple[str, ...]:
        """Return the action's current keys, which may be none."""
        return CHOSEN.get(self.name, self.defaults)

    @property
    def press(self) -> str:
        """Return the key to simulate. An action with no key is bound to a made-up key name."""
        return self.bound[0] if self.bound else f"unbound_{self.name}"

    @property
    def names(self) -> list[str]:
        return [spell(key) for key in self.bound]


DECIDE = (
    Key("a", "approve", "approve", "Approve the change, without what you have left out", 1),
    Key("r", "reject", "reject", "Reject it, or dismiss a task that changed nothing", 1),
    Key("e", "edit", "edit", "Edit it in $VISUAL or $EDITOR, then see the new diff", 4),
    Key("g", "grant", "grant", "Grant this agent writes under this folder until it leaves", 8),
    Key(
        "space",
        "toggle_hunk",
        "leave out",
        "Leave out this hunk, or what is at the cursor, or not",
        3,
    ),
)
HOSTS = (
    Key(
        "P",
        "allow_host('project')",
        "in project",
        "Allow it for the project",
        1,
        "allow_in_project",
    ),
    Key(
        "G", "allow_host('everywhere')", "everywhere", "Allow it everywhere", 1, "allow_everywhere"
    ),
    Key("N", "refuse_host", "refuse", "Refuse it for this task, with no reason", 1),
)
LINES = (
    Key("J", "step_line(1)", "lines", "Show the line cursor, or move it down", 6, "next_line"),
    Key("K", "step_line(-1)", "lines", "Show it, or move it up", 6, "previous_line"),
    Key("V", "toggle_range", "range", "Start a range of lines at the cursor, or drop it", 6),
    Key("shift+down", "extend(1)", "extend", "Extend the range downwards", 0, "extend_down"),
    Key("shift+up", "extend(-1)", "extend", "Extend the range upwards", 0, "extend_up"),
    Key("escape", "drop_cursor", "back", "Put the cursor away, and end a search", 6),
)
CURSOR = tuple(key for key in LINES if key.action != "drop_cursor")
READ = (
    Key("n", "step_hunk(1)", "hunks", "Go to the next hunk, or match", 3, "next_hunk"),
    Key("p", "step_hunk(-1)", "hunks", "Go to the previous hunk, or match", 3, "previous_hunk"),
    Key("pagedown,f", "page(1)", "page down", "Scroll the diff a page down", 0, "page_down"),
    Key("pageup,b", "page(-1)", "page up", "Scroll the diff a page up", 0, "page_up"),
    Key("s", "toggle_split", "side by side", "Show the diff side by side, or unified", 7),
    Key("x", "toggle_folds", "unfold", "Unfold the unchanged lines, or fold them again"),
    Key("w", "toggle_whitespace", "whitespace", "Hide whitespace-only changes, or show them", 9),
    Key("E", "toggle_exact", "exact", "Show a notebook's or a long line's exact bytes, or not"),
)
SEARCH = (Key("slash", "search", "search", "Search the diff, or the set, as you type", 7),)
COMMENTS = (
    Key("c", "comment", "comment", "Comment at the cursor or on the file, or edit a comment", 1),
    Key("X", "remove_comment", "remove", "Remove the comment at the cursor", 3),
    Key("R", "request_changes", "send back", "Send it back to the agent, with your comments", 1),
    Key("y", "copy_comments", "copy", "Copy the comments, as a prompt to paste"),
    Key("d", "toggle_whole", "whole diff", "Show the viewed and generated files too, or fold them"),
)
VIEW = (Key("v", "mark_viewed", "viewed", "Mark the file as viewed, and go to the next unread", 2),)
LAND = (
    Key("L", "land", "land", "Approve the task's set and commit it, after a preview", 2),
    Key("C", "commits", "commits", "Show the commits that the task's agent made", 3),
)
TASKS = (
    Key("S", "start_task", "start a task", "Start a task: say what an agent should do", 4),
    Key("i", "toggle_story", "story", "Show the task's story, or its diff", 2),
    Key("O", "show_output", "output", "Show the output of the task's agent, as it comes", 3),
    Key("H", "allow_refused", "allow", "Allow the hosts that nobody answered, and resume it", 1),
    Key("W", "open_agent", "open agent", "Work with its agent in the agent's own screen", 4),
    Key("ctrl+x", "stop_task", "stop", "Stop the task's agent, and keep its work", 2),
)
FOLLOWING = (Key("escape,O", "leave_output", "back", "Go back to the queue, and let it go on", 1),)
CHECK = (Key("T", "check", "check", "Run the config's check on the set, or show its output", 4),)
CHECKING = (
    Key("T", "check_again", "run again", "Run it again, on the set as it is now", 1),
    Key("s", "stop_check", "stop", "Stop it", 1),
    Key("escape", "leave_check", "back", "Go back to the queue, and let it go on", 1),
)
MOVE = (
    Key("j,down", "move(1)", "move", "Select the next change", 5, "next_change"),
    Key("k,up", "move(-1)", "move", "Select the previous change", 5, "previous_change"),
)
FOLDERS = (
    Key("enter", "toggle_folder", "fold", "Fold the selected folder or task, or unfold it"),
    Key("left", "fold_folder", "fold", "Fold it, or the folder that the selected row is in"),
    Key("right", "unfold_folder", "unfold", "Unfold it"),
)
QUEUE = (
    Key(
        "A",
        "approve_all",
        "approve all",
        "Approve all in this project, after a summary",
        3,
    ),
    Key(
        "u",
        "undo_last",
        "undo",
        "Undo this project's last decision, or a line of Activity",
        7,
    ),
    Key("I", "include", "include", "List the work that is not in a review, and add some to it"),
    Key("h", "history", "history", "Open the history", 4),
    Key("z", "zoom", "zoom", "Zoom the diff to the whole screen, or back", 6),
    Key("plus", "add_root", "add folder", "Give the agent under Roots another folder, or a host"),
    Key(
        "minus,delete", "revoke", "revoke", "Revoke the folder, grant or host selected under Roots"
    ),
)
OPEN = (
    Key("o", "open_since", "net diff", "Open all that its task did, or all since a checkpoint", 2),
)
BACK = (Key("escape,h", "back", "back", "Go back", 1),)
HISTORY = (
    Key(
        "u",
        "undo",
        "undo",
        "Undo or put back the marked changes, or the selected one",
        1,
    ),
    Key("space", "mark", "mark", "Mark a change, to undo several at once", 2),
    Key("slash", "filter", "filter", "Filter by a path or glob, agent:NAME and state:STATE", 1),
    *BACK,
)
SINCE = (
    Key("space", "pick", "pick", "Pick this hunk, or the lines at the cursor, to take back", 1),
    Key("F", "pick_file", "pick file", "Pick the whole file, or drop it", 2),
    Key("u", "take_back", "take back", "Take back what is picked, or else the selected row", 1),
)
ANYWHERE = (
    Key("tab", "focus_next", "next panel", "Move to the next panel, for the arrow keys"),
    Key("t", "switch_theme", "theme", "Switch between the dark and the light theme"),
    Key("ctrl+p", "command_palette", "commands", "Search these commands by name"),
    Key("question_mark", "help", "help", "Show the keys, and what the symbols mean", 1),
    Key("q,ctrl+c", "quit", "quit", "Quit. What is pending stays pending", 2),
)

GROUPS = {
    "Tasks": TASKS,
    "Deciding": DECIDE + LAND,
    "A question about a host": HOSTS,
    "Reading a diff": READ + SEARCH,
    "Lines": LINES,
    "Reviewing": VIEW + COMMENTS + CHECK,
    "The queue": MOVE + FOLDERS + QUEUE,
    "The history and Activity": OPEN + HISTORY,
    "A net diff": SINCE,
    "A task's output": FOLLOWING,
    "A check's output": CHECKING,
    "Anywhere": ANYWHERE,
}
_SCROLLING = MOVE + tuple(key for key in READ if key.name.startswith("page"))
# Within one screen, no two actions may have the same key.
SCREENS = (
    DECIDE
    + HOSTS
    + LAND
    + TASKS
    + READ
    + SEARCH
    + LINES
    + COMMENTS
    + VIEW
    + CHECK
    + MOVE
    + FOLDERS
    + QUEUE
    + OPEN
    + ANYWHERE,
    HISTORY + OPEN + MOVE + READ + ANYWHERE,
    SINCE + BACK + MOVE + READ + SEARCH + CURSOR + ANYWHERE,
    CHECKING + _SCROLLING + ANYWHERE,
    FOLLOWING + tuple(key for key in TASKS if key.name == "stop_task") + _SCROLLING + ANYWHERE,
)
# These actions are newer than some users' configs. Each gives up a default key that the config
# has given to another action.
GIVE_WAY = (
    *TASKS,
    *FOLLOWING,
    *FOLDERS,
    *HOSTS,
    *LAND,
    *(key for key in QUEUE if key.name == "include"),
)
NAMED = {key.name: key for group in GROUPS.values() for key in group}


def named(name: str) -> str:
    """Return the action's key, for use in a sentence such as "Press e to settle it"."""
    key = NAMED[name]
    return key.names[0] if key.bound else f"“{key.label}” (it has no key)"


def bind_same_keys(name: str, action: str) -> Binding:
    """Bind the keys of `name` to another action, as when the move keys scroll a dialog."""
    return Binding(NAMED[name].keys, action, show=False, id=name)


def bindings(*groups: tuple[Key, ...], via: str = "") -> list[BindingType]:
    """Return Textual bindings for the keys.

    With `via`, every key runs the action `via`, with the key's own action as the argument.
    """
    return [
        Binding(
            key.keys,
            f"{via}({key.action!r})" if via else key.action,
            key.label,
            show=0 < key.footer <= 4,
            tooltip=key.help,
            id=key.name,
        )
        for group in groups
        for key in group
    ]

"""Parse the config's `[keys]` table, refuse clashing keys, and apply the rest to an app."""

from collections.abc import Mapping, Sequence
from typing import Any

from textual.app import App
from textual.binding import Binding
from textual.keys import Keys

from console.look import keys
from proxy.config.file import ConfigFile
from proxy.util.errors import Refusal

_MODIFIERS = ("alt", "ctrl", "shift")  # Textual names the modifiers in this order.
_NAMED = {key.value for key in Keys if key.value.isalnum()} - {"any", "return"}
_SYNONYMS = {spelled: name for name, spelled in keys.SPELLED.items()} | {
    ",": "comma",
    "del": "delete",
    "return": "enter",
    # A terminal sends the same byte for both keys of each pair below.
    "ctrl+h": "backspace",
    "ctrl+i": "tab",
    "ctrl+m": "enter",
    "ctrl+[": "escape",
}
# These keys cannot be rebound, because the focused panel or the app handles them first.
_FIXED = {
    **dict.fromkeys(("up", "down", "home", "end", "pageup", "pagedown"), "scrolls a panel"),
    **dict.fromkeys(("tab", "shift+tab"), "moves between panels"),
    "ctrl+q": "always quits",
}


def use(app: App[Any], config: ConfigFile) -> None:
    """Apply the user's keys to the app, and to every footer and message that names a key."""
    try:
        chosen = _with_keys_given_up(resolve(config.current().keys))
    except Refusal as refusal:
        raise Refusal(f"{config.path}: in [keys], {refusal}") from None
    keys.CHOSEN.clear()
    keys.CHOSEN.update(chosen)
    app.set_keymap({name: ",".join(chosen[name]) or keys.NAMED[name].press for name in chosen})


def resolve(table: Mapping[str, Sequence[str]]) -> dict[str, tuple[str, ...]]:
    """Return Textual's names for the keys of each action in the table."""
    chosen = {}
    for written, spellings in table.items():
        if (name := written.lower().replace("-", "_")) not in keys.NAMED:
            raise Refusal(f"{written!r} is no action. They are: {', '.join(keys.NAMED)}")
        chosen[name] = tuple(dict.fromkeys(_textual_name(name, key) for key in spellings))
        for key in chosen[name]:
            if key in _FIXED and key not in keys.NAMED[name].defaults:
                raise Refusal(f"{name} cannot have {keys.spell(key)}, which {_FIXED[key]}")
    for screen in keys.SCREENS:
        _refuse_clashes(screen, _with_keys_given_up(chosen))
    return chosen


def _with_keys_given_up(chosen: Mapping[str, tuple[str, ...]]) -> dict[str, tuple[str, ...]]:
    """Add the keys that are left to each action that gives way to one of the user's choices."""
    left = {}
    for screen in keys.SCREENS:
        taken = {key for action in screen for key in chosen.get(action.name, ())}
        for action in screen:
            if action in keys.GIVE_WAY and not taken.isdisjoint(action.defaults):
                left[action.name] = tuple(key for key in action.defaults if key not in taken)
    return {**left, **chosen}


def _refuse_clashes(screen: Sequence[keys.Key], chosen: Mapping[str, Sequence[str]]) -> None:
    owners: dict[str, str] = {}
    for action in screen:
        for key in chosen.get(action.name, action.defaults):
            if (other := owners.setdefault(key, action.name)) != action.name:
                raise Refusal(
                    f"{other} and {action.name} both have the key {keys.spell(key)}. "
                    "Give one of them another, or [] for none"
                )


def _textual_name(action: str, spelling: str) -> str:
    whole = spelling if len(spelling) == 1 else spelling.lower()
    if whole in _SYNONYMS:
        return _SYNONYMS[whole]
    if len(whole) == 1 and whole.isprintable():
        return "space" if whole == " " else next(iter(Binding.make_bindings([(whole, "")]))).key
    *held, key = whole.split("+")
    key, is_letter = _SYNONYMS.get(key, key), len(key) == 1 and key.isalnum()
    if held == ["shift"] and is_letter and key.isalpha():
        return key.upper()
    if set(held) <= set(_MODIFIERS) and (key in _NAMED or (is_letter and held != ["shift"])):
        return "+".join([*sorted(set(held)), key])
    raise Refusal(
        f"{action} has {spelling!r}, which is no key. "
        'Write "x", "X", "ctrl+x", "f2" or "space", and several as ["x", "y"]'
    )

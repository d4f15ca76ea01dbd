"""Detect placeholders like "rest unchanged" and masks like "[REDACTED]" that replace real text."""

import re

from proxy.change.marks import placeholder_words

_LONGEST_LINE = 160
# A line that may be harmless counts only if the file lost at least this many lines.
_LEAST_LINES_LOST = 3

_WORD = r"[\w'’./,()-]+"
_THING = (
    r"(code|file|content|implementation|function|method|class|import|logic|test|line|section|row"
    r"|item|entr(y|ie)|field|propert(y|ie)|case|route|style|setting|config(uration)?|document|text"
    r"|data|body|component|handler|definition|module|script|template|list|part|stuff|step|rule)e?s?"
)
_LEAD = r"((the|keep|leave|insert|add|paste|all|your|todo:) ){0,3}"
_OTHERS = r"(rest|remainder|remaining|everything else|existing|previous|original|other|unchanged)"
_GONE = r"(omitted|elided|truncated|snipped|skipped|not shown)"
_AS_IT_WAS = (
    r"(unchanged|unmodified|untouched|(the )?same( as (above|before|(the )?(original|previous)))?"
    r"|as (above|before|is|it is|it was|they are|they were)|as-is)"
)
_WORDINGS = re.compile(
    "|".join(
        (
            rf"{_LEAD}{_OTHERS}( {_WORD}){{0,7}}"
            rf" ({_AS_IT_WAS}|{_GONE}|here|continues?)( (above|below))?",
            rf"{_LEAD}(rest|remainder) of( the| your)?( \w+)? {_THING}",
            rf"{_LEAD}(existing|unchanged|remaining|previous|original) {_THING}",
            rf"((the|all) )?(\w+ )?{_THING} ((is|are|remains?|stays?) )?({_AS_IT_WAS}|{_GONE})",
            rf"({_WORD} ){{0,8}}(for|to save) (brevity|space)",
            rf"({_GONE} )?(and )?[\d,]+ (more|other|further|unchanged) {_THING}( {_WORD}){{0,2}}",
            rf"{_GONE} [\d,]+ {_THING}|lines \d+ ?(-|–|to) ?\d+ (\w+ )?({_AS_IT_WAS}|{_GONE})",
            rf"({_THING} )?continues? (as (above|before)|unchanged)",
            r"unchanged|(unchanged from|identical to|(same )?as) (above|before|(the )?original)",
            r"no (other |further )?changes (above|below|here)( this \w+)?",
        )
    )
)
# After an ellipsis, one of these words is enough.
_HINT = re.compile(rf"\b({_OTHERS}|{_GONE}|same|more|etc|so on|snip|continue[sd]?|previously)\b")
_VAGUE = re.compile(
    rf"|snip|{_GONE}|etc|and so on|no changes?( needed)?|{_THING}(( goes)? here| continues)"
    r"|[\d,]+ lines|(similar(ly)?|likewise) for the (others|rest)"
)
_OPENING = re.compile(r"#|//|/\*|\{/\*|\{#|<!--|--|;|%|\[|\(|<|\*|_|\"\"\"|'''|\.\.\.|…")
_CODE_BEFORE = re.compile(r"^(pass|\.\.\.|.*[{(\[:])\s+(?=#|//|/\*)")
_WORDS = re.compile(r"[^\W_](.*[^\W_])?")
_BARE = re.compile(
    rf"same as (above|before)|(the )?(rest of the|remaining) {_THING} .*{_AS_IT_WAS}"
)
_MASK = re.compile(
    r"(?i)[\[<«{*_(]+(redacted|masked|filtered|scrubbed|censored)\b|\b(?-i:REDACTED)\b"
    r"|[\[<](hidden|secret|removed)[\]>]\W*$|(?<=[=:\"' -])(\*{3,}|•{3,}|x{8,})(?=\w{0,4}[\"',;]*$)"
    r"|<?\byour[_-][\w-]*(key|token|secret|password)"
)
_NAMED = re.compile(r".*?\w[\"'\]]?\s*[=:]")


def has_placeholder(added: list[str], removed: list[str], in_place_of_many: list[str]) -> bool:
    """Return True if an added line is a placeholder for content that was removed.

    `in_place_of_many` are the added lines at the places where many more lines were removed.
    """
    lost = len(removed) - len(added) >= _LEAST_LINES_LOST
    new = set(map(str.strip, added)).difference(map(str.strip, removed)) if removed else ()
    suspects = set(map(str.strip, in_place_of_many))
    return any(
        _is_placeholder(line.lower(), lost)
        or placeholder_words.says_content_is_kept(line.lower(), loosely=line in suspects)
        for line in new
        if 0 < len(line) <= _LONGEST_LINE
    )


def _is_placeholder(line: str, lost: bool) -> bool:
    line = _CODE_BEFORE.sub("", line)
    found = _WORDS.search(line)
    words = " ".join(re.sub(r"\.\.\.|[…()\[\]]", " ", found[0]).split()) if found else ""
    if not _OPENING.match(line):
        return bool(_BARE.fullmatch(words))
    trails_off = "..." in line or "…" in line
    if not words:
        return lost and trails_off
    return bool(
        _WORDINGS.fullmatch(words)
        or (re.match(r"\W*(\.\.\.|…)", line) and _HINT.search(words) and _is_prose(words))
        or (lost and _VAGUE.fullmatch(words))
    )


def _is_prose(words: str) -> bool:
    """Return True if the words are not code, such as `...rest,` or a line of a Python session."""
    return " " in words and not re.search(r"[=\"{}_]|\w\.\w", words)


def has_mask(added: list[str], removed: list[str]) -> bool:
    """Return True if a line that had a value now has a mask such as `[REDACTED]`."""
    masks = list(filter(None, map(_mask_in, added))) if removed else []
    if not masks:
        return False
    names = {_name_in(line) for line in removed if not _mask_in(line)} - {""}
    return any(_name_in(mask.string[: mask.start()]) in names for mask in masks) or (
        any("redacted" in mask[0].lower() for mask in masks)
        and not any("redacted" in line.lower() for line in removed)
    )


def _mask_in(line: str) -> re.Match[str] | None:
    return _MASK.search(line.strip()) if len(line) <= 10 * _LONGEST_LINE else None


def _name_in(line: str) -> str:
    """Return the start of a line up to its `=` or `:`, which names what is being assigned."""
    found = _NAMED.match(line.strip()[:_LONGEST_LINE])
    return found[0] if found else ""

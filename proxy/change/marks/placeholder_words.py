"""Recognise a comment that means "the rest is unchanged", in any word order or comment style.

Such a sentence names a part of the file, says that the part is kept, and says almost nothing else.
A real comment that uses the same words also says something about the program.
"""

import re

_THE_REST = (
    r"rest|remainder|remaining|(everything|all|nothing|anything) (else|below|above|after|before)"
    r"|(other|existing|previous|following|subsequent|earlier|later) \w{3,}s"
    r"|(other|existing|previous|original) (code|content|logic|text|implementation)"
    r"|(file|code|content|document) continues as|from (here|this point)|(below|after) (here|this)"
    r"|(changes?d?|identical|unchanged) (below|above)"
)
_IS_UNCHANGED = (
    r"un(changed|modified|touched|altered|affected)|identical|intact|verbatim|omitted|elided"
    r"|(is|are|stays?|remains?|exactly) (the )?same|same as|^same$"
    r"|as (is|was|before|above|it (is|was)|they (are|were)|(in )?(the )?original)"
    r"|(not|n't|no|nothing)( \w+){0,2} (changes?d?|modified|modifications?|touched|shown|repeated)"
)
# A real comment uses these words too often for them to count in a loose wording.
_IS_KEPT = (
    r"same|keep|kept|leave|left|preserved?|retain(ed)?|(stays?|remains?)$|continues?"
    r"|(match(es)?|from|see|refer to)( the| your)? (original|old|previous|existing)"
)
_NAMES_THE_REST = re.compile(rf"\b({_THE_REST})\b")
_SAYS_UNCHANGED = re.compile(rf"(\b|(?=n't))({_IS_UNCHANGED})\b")
_SAYS_KEPT = re.compile(rf"\b({_IS_KEPT})\b")
_STARTS_WITH_THE_REST = re.compile(r"(the )?(rest|remainder) of (the|your|this)( \w+){1,3}")
_USUAL_WORD = re.compile(
    r"a|the|this|that|these|those|your|my|its?|they|all|any|and|or|of|to|in|on|as|at|for|from|with"
    r"|is|are|was|were|be|been|has|have|do|does|\w+n't|not|no|nothing|should|will|can|note|todo"
    r"|rest|remainder|remaining|everything|anything|else|others?|existing|previous(ly)?|following"
    r"|subsequent|earlier|later|original(ly)?|old|prior|current|version|one|\d+"
    r"|below|above|after|before|here|there|point|onwards?|down|end|exactly|completely|entirely"
    r"|un(changed|modified|touched|altered|affected)|identical|intact|verbatim|omitted|elided|same"
    r"|keep|kept|leave|left|alone|preserved?|retain(ed)?|(stay|remain|continue|follow)s?|match(es)?"
    r"|copy|copied|see|refer|change[sd]?|modified|modifications?|touched|shown|repeated|needed|made"
    r"|(code|file|content|implementation|function|method|class|import|logic|test|line|section|text"
    r"|document|component|handler|definition|module|script|template|part|route|style|setting|body"
    r"|config(uration)?|helper|chapter|page|rule|case|source)e?s?"
)
_TRAILING_COMMENT = re.compile(r"\s(#|//|/\*|<!--|--\s)(?=.*\w)")
_WRAPPING = re.compile(r"""^@?(rem|dnl)\s|</?\w+>|^["'][^"']*["']\s*:\s*(?=["'])""")
_LOOKS_LIKE_CODE = re.compile(r"\w[(\[]|=|;$|:$")
_WORD = re.compile(r"[^\W_]+(?:['_][^\W_]+)*")
_MOST_OTHER_WORDS = 1  # One other word is allowed, such as the name of a class.


def says_content_is_kept(line: str, *, loosely: bool) -> bool:
    """Return True if a line in lower case stands for content that its writer means to keep.

    Judge `loosely` where the line has taken the place of many others, so that less proof is needed.
    """
    text, is_comment = _comment_in(line.replace("’", "'"))
    if not is_comment and _LOOKS_LIKE_CODE.search(text):
        return False
    words = _WORD.findall(text)
    sentence = " ".join(words)
    is_unchanged = _SAYS_UNCHANGED.search(sentence)
    if loosely and is_comment and (is_unchanged or _STARTS_WITH_THE_REST.fullmatch(sentence)):
        return True
    if not _NAMES_THE_REST.search(sentence):
        return False
    if not (is_unchanged or _SAYS_KEPT.search(sentence)):
        return False
    other_words = sum(not _USUAL_WORD.fullmatch(word) for word in words)
    return other_words <= _MOST_OTHER_WORDS or (loosely and bool(is_unchanged))


def _comment_in(line: str) -> tuple[str, bool]:
    """Return the text of a line's comment, or else the whole line, and whether it is a comment."""
    if line[0].isalnum() and (found := _TRAILING_COMMENT.search(line)):
        return line[found.start() :], True
    unwrapped = _WRAPPING.sub(" ", line)
    return unwrapped, not unwrapped[0].isalnum()

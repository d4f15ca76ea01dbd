"""Compute syntax colours a few lines at a time, because lexing a large file takes seconds."""

import os
import re
from functools import cache, lru_cache

from pygments.lexer import Lexer
from pygments.lexers import find_lexer_class_for_filename
from pygments.token import Token, _TokenType

Span = tuple[int, int, str]  # A span is a start, an end and the name of a palette colour.

CHUNK = 50
LONGEST_LINE = 1000
_FROM_THE_TOP, _LOOK_AROUND = 500, 150
_FRESH_START = re.compile(rb"[A-Za-z@<]|\s*(async |def |class |function |fn |func |pub |public )")
_COLOURS = {
    Token.Comment: "muted",
    Token.Comment.Preproc: "violet",
    Token.Keyword: "violet",
    Token.Keyword.Constant: "amber",
    Token.Keyword.Type: "teal",
    Token.Operator.Word: "violet",
    Token.Name.Function: "accent",
    Token.Name.Tag: "accent",
    Token.Name.Attribute: "accent",
    Token.Name.Builtin: "accent",
    Token.Name.Class: "amber",
    Token.Name.Decorator: "amber",
    Token.Name.Exception: "amber",
    Token.Literal.String: "teal",
    Token.Literal.String.Interpol: "violet",
    Token.Literal.String.Escape: "violet",
    Token.Literal.Number: "amber",
    Token.Generic.Heading: "accent",
    Token.Generic.Subheading: "accent",
}


class Syntax:
    def __init__(self, path: str, lines: list[bytes]) -> None:
        self._name, self._lines = os.path.basename(path), lines
        self._spans: dict[int, list[Span]] = {}

    def spans(self, number: int) -> list[Span] | None:
        """Return a line's coloured spans, or None until `colour` has been called for the line."""
        return self._spans.get(number)

    def colour(self, number: int) -> None:
        """Compute the colours of the chunk that holds the line. Call this on a thread."""
        if number in self._spans:
            return
        first = number - number % CHUNK
        stop = min(first + CHUNK, len(self._lines))
        start = self._start_for(first)
        found: list[list[Span]] = [[] for _ in range(start, stop)]
        if lexer := _lexer(self._name):
            lines = self._lines[start : stop + _LOOK_AROUND]
            text = b"".join(line if len(line) <= LONGEST_LINE else b"\n" for line in lines)
            _lex(lexer, text.decode(errors="surrogateescape").replace("\r\n", "\n"), found)
        self._spans.update(enumerate(found[first - start :], first))

    def _start_for(self, first: int) -> int:
        """Return a line to start lexing from, which is unlikely to be in a string or comment."""
        if first <= _FROM_THE_TOP:
            return 0
        for number in range(first, first - _LOOK_AROUND, -1):
            if self._lines[number - 1].isspace() and _FRESH_START.match(self._lines[number]):
                return number
        return first


def _lex(lexer: Lexer, text: str, lines: list[list[Span]]) -> None:
    row = column = 0
    for _, token, value in lexer.get_tokens_unprocessed(text + "\n"):
        for index, piece in enumerate(value.split("\n")):
            if index:
                row, column = row + 1, 0
            if row >= len(lines):
                return
            if piece and (colour := _colour(token)):
                lines[row].append((column, column + len(piece), colour))
            column += len(piece)


@cache
def _colour(token: _TokenType) -> str | None:
    return next((_COLOURS[kind] for kind in reversed(token.split()) if kind in _COLOURS), None)


@lru_cache(256)
def _lexer(name: str) -> Lexer | None:
    kind = find_lexer_class_for_filename(name)
    return kind() if kind else None

"""Define `Replacement`, one part of an edit.

It is apart from the intents because most hooks import it, and they are slow to import.
"""

from dataclasses import dataclass


@dataclass(frozen=True)
class Replacement:
    old: str
    new: str
    everywhere: bool = False

"""Failures that are told to a person or an agent as they stand, with no traceback."""

import errno


class Refusal(Exception):
    """Something cannot be done. The message names the cause and, where it can, the way out."""


class Deleted(Refusal):
    """A run has replaced or undone the change, and has deleted its record."""


# RecursionError is how a folder nested about a thousand deep shows itself.
EXPECTED = (Refusal, OSError, RecursionError)


def is_passing(error: BaseException) -> bool:
    """Whether another program is in the way, so that a later try may work."""
    return isinstance(error, OSError) and error.errno == errno.EBUSY


def explain(error: BaseException) -> str:
    if isinstance(error, RecursionError):
        return "The folders are nested too deeply to handle in one call."
    if isinstance(error, OSError) and error.strerror:
        return f"{error.strerror}: {error.filename}" if error.filename else error.strerror
    return str(error)

"""Define the expected errors, which a person or an agent sees as a message with no traceback."""

import errno


class Refusal(Exception):
    """A request cannot be carried out. The message names the cause and, if possible, a remedy."""


class Deleted(Refusal):
    """A run has replaced or undone the change, and has deleted its record."""


# Folders that are nested about a thousand deep cause a RecursionError.
EXPECTED = (Refusal, OSError, RecursionError)


def is_temporary_error(error: BaseException) -> bool:
    """Return True if the error is temporary: another program is using the file."""
    return isinstance(error, OSError) and error.errno == errno.EBUSY


def explain(error: BaseException) -> str:
    """Return the message to show for an expected error."""
    if isinstance(error, RecursionError):
        return "The folders are nested too deeply to handle in one call."
    if isinstance(error, OSError) and error.strerror:
        return f"{error.strerror}: {error.filename}" if error.filename else error.strerror
    return str(error)

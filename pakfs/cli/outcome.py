"""Exit codes. A command that goes on after a failure still ends with that failure's code."""

from pakfs.cli import messages
from pakfs.support.errors import CorruptError, DecryptionError, UnsupportedError, UsageError

FOUND = 1  # or, for grep, not found
SYSTEM_REFUSED = 7
_CODES: tuple[tuple[type[BaseException], int], ...] = (
    (UsageError, 2),
    (UnsupportedError, 3),
    (DecryptionError, 4),
    (CorruptError, 5),
    (FileNotFoundError, 6),
    (IsADirectoryError, 6),
)
_failures: list[int] = []


def exit_code(error: BaseException) -> int:
    return next((code for kind, code in _CODES if isinstance(error, kind)), SYSTEM_REFUSED)


def note(*errors: BaseException) -> None:
    """Remember failures that the user has been told of."""
    if errors and not _failures:
        _failures.append(exit_code(errors[0]))


def fail(error: BaseException) -> None:
    """Tell the user of a failure, and go on."""
    messages.error(error)
    note(error)


def first_failure() -> int:
    return _failures[0] if _failures else 0


def reset() -> None:
    _failures.clear()

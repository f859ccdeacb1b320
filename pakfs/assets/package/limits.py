"""What pakfs accepts of one package's header. Each figure is well above what games ship."""

import contextlib
import struct
from collections.abc import Iterator

from pakfs.support.errors import CorruptError

MAX_HEADER_BYTES = 128 << 20
MAX_ITEMS = 1_000_000  # names, imports, exports or bulk data entries
MAX_EXPORT_NAME_TEXT = 128 << 20  # of all exports together, which can share one long name
MAX_OUTERS = 64
MAX_OBJECT_PATH = 2048


def check_count(count: int, what: str) -> None:
    if count > MAX_ITEMS:
        raise CorruptError(f"the package claims {count} {what}, past the limit of {MAX_ITEMS}")


def damaged(cause: str) -> CorruptError:
    return CorruptError(f"the package {cause}; it is damaged, or the game has its own layout")


def cut_short(size: int, needed: int) -> CorruptError:
    return CorruptError(f"the package is cut short: it has {size} bytes and needs {needed}; copy it again")


@contextlib.contextmanager
def numbers_in_range() -> Iterator[None]:
    """Report as damage a number that overflows its field, as a wrong offset can once it is moved."""
    try:
        yield
    except struct.error:
        raise damaged("has an offset or a size that is out of range") from None

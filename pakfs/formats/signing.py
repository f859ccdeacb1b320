"""What the signatures of paks and of containers share: RSA over a table of checksums, one for each block."""

from collections.abc import Callable, Iterable

from pakfs.keys.signing import SigningKey
from pakfs.support.errors import CorruptError
from pakfs.support.threads import ordered_map

_MOST_NAMED = 8


def in_runs(count: int, step: int, checksums: Callable[[range], list[bytes]]) -> Iterable[bytes]:
    """Yield the checksum of each of `count` blocks. Threads take `step` of them at a time."""
    runs = (range(first, min(first + step, count)) for first in range(0, count, step))
    return (checksum for run in ordered_map(checksums, runs) for checksum in run)


def compare_table(table: bytes, checksums: Iterable[bytes], describe: Callable[[int], str]) -> None:
    """Raise if any checksum is not the table's. `describe` makes the message from their count."""
    bad = [n for n, checksum in enumerate(checksums) if not table.startswith(checksum, n * len(checksum))]
    if bad:
        listed = ", ".join(map(str, bad[:_MOST_NAMED])) + (", ..." if len(bad) > _MOST_NAMED else "")
        raise CorruptError(f"{describe(len(bad))}: {listed}")


def not_signed_by(key: SigningKey, what: str) -> CorruptError:
    return CorruptError(
        f"the RSA signature of {what} does not fit the key in {key.file_name};"
        " it was altered, or signed with another key"
    )

"""Check an archive through and through."""

from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from functools import partial

from pakfs import blocks
from pakfs.errors import CorruptError, DecryptionError, PakError, UnsupportedError
from pakfs.model import DELETED, Archive, HashKind, Unchecked
from pakfs.paths import folder_names, safe_name
from pakfs.processes import forked_map
from pakfs.tools.parallel import in_batches

_Item = tuple[str, int, int]  # path, size, ref


@dataclass(frozen=True, slots=True)
class Problem:
    path: str | None  # None if it concerns the archive as a whole
    error: PakError


@dataclass(slots=True)
class Report:
    archive: str
    entries: int = 0
    problems: list[Problem] = field(default_factory=list)
    unchecked: list[str] = field(default_factory=list)


@dataclass(slots=True)
class _Tally:
    """What one batch of entries gave."""

    size: int = 0
    problems: list[Problem] = field(default_factory=list)
    unhashed: int = 0
    undecoded: Counter[tuple[type[PakError], str]] = field(default_factory=Counter)


def verify(
    archive: Archive, advance: Callable[[int], None] = lambda size: None, relative: bool = False
) -> Report:
    """Check every entry, those that other archives override too. `advance` is told of bytes done."""
    report = Report(archive.path)
    for finding in archive.check():
        if isinstance(finding, Unchecked):
            report.unchecked.append(finding.what)
        else:
            report.problems.append(Problem(None, finding))
    for _ in archive.obstacles():  # chooses the key once, before the workers start
        pass
    items = list(_entries(archive, relative))
    report.entries = len(items)
    unhashed = 0
    undecoded: Counter[tuple[type[PakError], str]] = Counter()
    for tally in forked_map(partial(_check_batch, archive), in_batches(items, lambda item: item[1])):
        advance(tally.size)
        report.problems += tally.problems
        unhashed += tally.unhashed
        undecoded += tally.undecoded
    if unhashed:
        report.unchecked.append(f"the hash of {unhashed} entries, which have none")
    for (kind, reason), count in undecoded.items():
        report.unchecked.append(f"that {count} entries decode")
        report.problems.append(Problem(None, kind(f"{count} entries cannot be read: {reason}")))
    return report


def total_size(archive: Archive) -> int:
    return sum(size for _, size, _ in _entries(archive))


def _entries(archive: Archive, relative: bool = False) -> Iterator[_Item]:
    for listing in archive.listings:
        folder = folder_names("" if relative else archive.mount_point or "", listing.directory)
        for name, size, ref in archive.files(listing):
            if size != DELETED:
                yield "/".join([*folder, safe_name(name)]), max(size, 0), ref
    for label, ref in archive.pathless():
        yield label, 0, ref


def _check_batch(archive: Archive, items: list[_Item]) -> Iterator[_Tally]:
    tally = _Tally()
    for path, size, ref in items:
        tally.size += size
        try:
            _check_entry(archive, ref, tally)
        except PakError as error:
            tally.problems.append(Problem(path, error))
    yield tally


def _check_entry(archive: Archive, ref: int, tally: _Tally) -> None:
    layout = archive.layout(ref)
    tally.unhashed += bool(layout.size and not layout.digest)
    try:
        for _ in blocks.stream(layout, verify=True):
            pass
    except (DecryptionError, UnsupportedError) as error:
        tally.undecoded[type(error), str(error)] += 1
        checkable = layout.digest and layout.hash_kinds[0] is HashKind.SHA1_OF_STORED
        if checkable and not blocks.stored_hash_matches(layout):
            raise CorruptError(
                "the stored bytes do not match the archive's hash; it is damaged, unless the hash is of the"
                " original bytes, which could not be read"
            ) from None

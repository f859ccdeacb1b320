"""Check all of an archive: its indexes, records, blocks, hashes, container header and signatures."""

from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial
from itertools import chain
from operator import itemgetter

from pakfs.formats import blocks
from pakfs.formats.archive import DELETED, STORED, Archive, HashKind, Unchecked
from pakfs.formats.iostore.archive import Container
from pakfs.formats.iostore.signature import check_toc_signatures
from pakfs.formats.pak.signature import check_rsa_block
from pakfs.keys import KeyRing
from pakfs.support.errors import CorruptError, DecryptionError, PakError, UnsupportedError
from pakfs.support.processes import Advance, forked_or_threaded_map, map_files
from pakfs.unreal.paths import folder_names, safe_name

_Item = tuple[str, int, int]  # path, size, ref


@dataclass(frozen=True, slots=True)
class Damage:
    path: str | None  # None if it concerns the archive as a whole
    error: PakError


@dataclass(slots=True)
class VerifyReport:
    archive: str
    entries: int = 0
    problems: list[Damage] = field(default_factory=list)
    unchecked: list[str] = field(default_factory=list)

    def add(self, finding: PakError | Unchecked, path: str | None = None) -> None:
        if isinstance(finding, Unchecked):
            self.unchecked.append(finding.what)
        else:
            self.problems.append(Damage(path, finding))


@dataclass(slots=True)
class _Tally:
    """What one batch of entries gave."""

    problems: list[Damage] = field(default_factory=list)
    unhashed: int = 0
    undecoded: Counter[tuple[type[PakError], str]] = field(default_factory=Counter)
    differing: list[str] = field(default_factory=list)  # undecoded, and the hash is not of the stored bytes

    def add(self, other: "_Tally") -> None:
        self.problems += other.problems
        self.unhashed += other.unhashed
        self.undecoded += other.undecoded
        self.differing += other.differing


def verify(archive: Archive, keys: KeyRing, advance: Advance, relative: bool) -> VerifyReport:
    """Check every entry, those that other archives override too. `advance` is told of bytes done."""
    report = VerifyReport(archive.path)
    archive.prepare_reads()
    for finding in chain(archive.check(), _check_signatures(archive, keys)):
        report.add(finding)
    items = list(_entries(archive, relative))
    report.entries = len(items)
    total = _Tally()
    for tally in map_files(
        partial(_check_batch, archive), items, itemgetter(1), advance, forked_or_threaded_map
    ):
        total.add(tally)
    report.problems += total.problems
    if total.unhashed:
        report.unchecked.append(f"the hash of {total.unhashed} entries, which have none")
    if total.differing and _hashes_stored_bytes(archive, items):
        damaged = CorruptError("the stored bytes do not match the archive's hash; it is damaged")
        report.problems += [Damage(path, damaged) for path in total.differing]
    elif total.differing:
        report.unchecked.append(
            f"the hash of {len(total.differing)} entries: they are damaged, or it is of their original bytes"
        )
    if isinstance(archive, Container):
        _check_header(archive, items, report)
    for (kind, reason), count in total.undecoded.items():
        report.unchecked.append(f"that {count} entries decode")
        report.add(kind(f"{count} entries cannot be read: {reason}"))
    return report


def _check_signatures(archive: Archive, keys: KeyRing) -> Iterator[PakError | Unchecked]:
    if isinstance(archive, Container):
        return check_toc_signatures(archive, keys)
    return check_rsa_block(archive, keys)


def _check_header(container: Container, items: list[_Item], report: VerifyReport) -> None:
    from pakfs.tools.verify_header import check_container_header  # it brings the asset layer with it

    damaged = {problem.path for problem in report.problems}
    paths = {ref: path for path, _, ref in items}
    for ref, finding in check_container_header(container):
        if ref is None:
            report.add(finding)
        elif paths[ref] not in damaged:
            report.add(finding, paths[ref])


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
    for path, _, ref in items:
        try:
            _check_entry(archive, path, ref, tally)
        except PakError as error:
            tally.problems.append(Damage(path, error))
    yield tally


def _check_entry(archive: Archive, path: str, ref: int, tally: _Tally) -> None:
    layout = archive.layout(ref)
    tally.unhashed += bool(layout.size and not layout.digest)
    try:
        for _ in blocks.stream(layout, verify=True):
            pass
    except (DecryptionError, UnsupportedError) as error:
        tally.undecoded[type(error), str(error)] += 1
        checkable = layout.digest and layout.hash_kinds[0] is HashKind.SHA1_OF_STORED
        if checkable and not blocks.stored_hash_matches(layout):
            tally.differing.append(path)


def _hashes_stored_bytes(archive: Archive, items: list[_Item]) -> bool:
    """Tell whether the archive hashes stored bytes. Some packers hash the original ones."""
    for _, size, ref in items:
        with suppress(PakError):
            _, method, encrypted = archive.packing(ref)
            if size and (method != STORED or encrypted) and blocks.stored_hash_matches(archive.layout(ref)):
                return True
    return False

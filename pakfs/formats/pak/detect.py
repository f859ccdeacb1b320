"""Tell which version's layout an index has. Some games put a number of their own in the footer."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace

from pakfs.formats.archive import DELETED
from pakfs.formats.pak.diagnosis import (
    HEAD_SIZE,
    cut_in_footer,
    own_layout,
    starts_like_a_pak,
    unknown_layout,
)
from pakfs.formats.pak.entry import PakEntry, PlainForm
from pakfs.formats.pak.footer import MAGIC, Footer, bytes_from_magic, has_clean_fields
from pakfs.formats.pak.index import MOST_EXTRA, Index, MalformedIndexError, SingleIndex
from pakfs.formats.pak.search import Primary, footers_at
from pakfs.formats.pak.split_index import SplitIndex
from pakfs.formats.pak.version import PakVersion
from pakfs.support.errors import CorruptError, PakError, UnsupportedError
from pakfs.support.storage import Storage
from pakfs.unreal.binary import ZERO_HASH, Reader
from pakfs.unreal.hashes import sha1

_SAMPLED_FOLDERS = 4
_LARGEST_HASHED = 1 << 16


def read_index(storage: Storage, primary: Primary) -> tuple[Footer, Index]:
    """Return the index, and the footer as the version that the index turned out to have."""
    footer = primary.footer
    is_stock = not any(quirks(storage, footer, storage))
    as_numbered = footer.number == footer.version.number
    if not is_stock:
        _refuse_cut_footer(storage, primary)
    first: Index | PakError
    try:
        first = _parse(primary, footer)
        if _is_proven(first, primary.pak, thorough=not as_numbered):
            return footer, first
    except (CorruptError, UnsupportedError) as error:
        first = error
    is_damaged = is_stock and not isinstance(first, Index | MalformedIndexError | UnsupportedError)
    if not is_damaged and (other_reading := _try_other_versions(storage, primary)):
        return other_reading
    hashed = footer.index_hash != ZERO_HASH  # without a hash, anything odd may be damage
    if (
        isinstance(first, Index)
        and as_numbered
        and ((is_stock and not hashed) or _is_usable(first, primary.pak))
    ):
        return footer, first
    _refuse_cut_footer(storage, primary)  # 8B, cut, can end like a stock 8A
    if isinstance(first, PakError) and not (hashed and isinstance(first, MalformedIndexError)):
        raise first
    raise unknown_layout(footer.number, hashed)


def _try_other_versions(storage: Storage, primary: Primary) -> tuple[Footer, Index] | None:
    for other in footers_at(storage, primary.footer.magic_at):
        if other.version != primary.footer.version and other.encryption == primary.footer.encryption:
            with suppress(CorruptError, UnsupportedError):
                if _is_proven(index := _parse(primary, other), primary.pak, thorough=True):
                    return other, index
    return None


def quirks(storage: Storage, footer: Footer, pak: Storage) -> Iterator[str]:
    """Yield a sentence for each way in which the pak differs from a stock one."""
    if footer.magic != MAGIC:
        yield f"Its magic number is 0x{footer.magic[::-1].hex().upper()}, not the engine's."
    if footer.number != footer.version.number:
        yield f"It says version {footer.number}, but has the layout of version {footer.version.label}."
    if footer.falsely_encrypted:
        yield "Its index is plain, though its footer says that it is encrypted."
    after = storage.size - footer.magic_at - bytes_from_magic(footer.version)
    for count, place in ((storage.size - pak.size, "before"), (after, "after")):
        if count:
            yield f"It has {count} extra {'byte' if count == 1 else 'bytes'} {place} the pak."


def _parse(primary: Primary, footer: Footer) -> Index:
    if footer.version >= PakVersion.SPLIT_INDEX:
        return SplitIndex(primary.data, primary.pak, footer, primary.cipher)
    try:
        return SingleIndex(primary.data, PlainForm(footer.version), footer.encrypted_index)
    except CorruptError:
        # When it compresses, repak gives an empty file a block count though it is stored.
        form = PlainForm(footer.version, empty_has_table=True)
        return SingleIndex(primary.data, form, footer.encrypted_index)


def _refuse_cut_footer(storage: Storage, primary: Primary) -> None:
    """Refuse a pak that is all as its number says, but lacks the end of that version's footer.

    What is left may pass for an older footer, but the names of the codecs or the cipher would be lost.
    """
    footer = primary.footer
    for version in PakVersion:
        missing = footer.magic_at + bytes_from_magic(version) - storage.size
        longer = replace(footer, version=version)
        if version.number != footer.number or missing <= 0 or longer.start < longer.index_end:
            continue
        padded = storage.read(longer.start, storage.size - longer.start) + bytes(missing)
        if has_clean_fields(padded, longer.magic_at - longer.start, version):
            try:
                index = _parse(primary, longer)
            except (CorruptError, UnsupportedError):
                continue
            if index.is_exact(thorough=False) and index.has_usual_form:
                raise cut_in_footer()


def _is_proven(index: Index, pak: Storage, thorough: bool) -> bool:
    """Tell whether an index was surely understood. Data is read only if its first entries have gaps."""
    if not index.is_exact(thorough):
        return False
    evident = index.entries_are_evident() and not thorough
    return evident or not index.listings or any(_sample_entries(index, pak))


def _is_usable(index: Index, pak: Storage) -> bool:
    """Tell whether to go on with an index that parses as its number says, but is not proven."""
    fitting = list(_sample_entries(index, pak))
    if not index.is_exact(thorough=False):
        return all(fitting)
    # No entry fits. If there is just one, or the data is gone, reading will report damage.
    return len(fitting) < 2 or not starts_like_a_pak(pak.read(0, min(HEAD_SIZE, pak.size)))


def _sample_entries(index: Index, pak: Storage) -> Iterator[bool]:
    """Yield, for a few entries from all over the index, whether their data lies where they say."""
    samples: dict[int, tuple[str, int]] = {}
    step = len(index.listings) // _SAMPLED_FOLDERS + 1
    for listing in index.listings[:-1:step] + index.listings[-1:]:
        files = list(zip(*index.columns(listing._replace(files=min(listing.files, 3))), strict=True))
        for name, size, ref in files[:2] + files[2:][-1:]:
            samples.setdefault(ref, (name, size))
    # Those that are small enough to be hashed prove the most, so they go first.
    for ref in sorted(samples, key=lambda ref: not 0 < samples[ref][1] <= _LARGEST_HASHED):
        name, size = samples[ref]
        try:
            yield bool(name) and (size == DELETED or _local_record_fits(index.record(ref), index.form, pak))
        except CorruptError:
            yield False


def _local_record_fits(record: PakEntry, form: PlainForm, pak: Storage) -> bool:
    header = form.length(record.method, len(record.lengths))
    data = pak.read(record.offset, header)
    digest = form.local_digest(record, data)
    if record.digest != digest and ZERO_HASH not in (record.digest, digest):
        return False
    if record.method:
        starts = form.read(Reader(data, "its local record"), record.offset).starts
        return not starts or not header < starts[0] <= header + MOST_EXTRA
    if not 0 < record.size <= _LARGEST_HASHED:
        return True
    # A hash that fits nowhere is damage. One that fits a little further on shows a longer local record.
    start = record.offset + header
    payload = memoryview(pak.read(start, max(record.size, min(record.size + MOST_EXTRA, pak.size - start))))
    for extra in range(len(payload) - record.size + 1):
        if sha1(payload[extra : extra + record.size]) == digest:
            if extra:
                raise own_layout(f"a file's data starts {extra} bytes later than the index says")
            break
    return True

"""Find the footer and the index of a pak that has another magic or number, or bytes around it.

What is found here is a guess until the index's hash confirms it.
"""

import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from itertools import islice
from typing import NamedTuple

from pakfs.formats.keychoice import KeyChoice, starts_like_an_index
from pakfs.formats.pak.diagnosis import HEAD_SIZE, foreign_format, is_cut_in_footer, starts_like_a_pak
from pakfs.formats.pak.footer import (
    CORE,
    DISTANCES,
    MAGIC,
    Footer,
    bytes_before_magic,
    bytes_from_magic,
    has_clean_fields,
    read_footer,
)
from pakfs.formats.pak.regions import read_primary
from pakfs.formats.pak.version import NEWEST, PakVersion
from pakfs.keys import KeyRing
from pakfs.keys.cipher import Cipher, Mode, counter_block
from pakfs.support.errors import CorruptError, DecryptionError, UnsupportedError
from pakfs.support.limits import MAX_PATH_BYTES
from pakfs.support.slices import StorageSlice
from pakfs.support.storage import Storage
from pakfs.unreal.binary import I32, I64, ZERO_HASH

MOST_BYTES_BEFORE = 64 << 20
MOST_BYTES_AFTER = 16 << 20
_STEP = 1 << 20
_NEAR_THE_END = 1024
_MOST_MAGICS = 1000
_MOST_STARTS = 8  # each costs a hash of the index
_SHORTEST_RECORD = 48
_LONGEST_INDEX_HEAD = 2 * MAX_PATH_BYTES + 64  # up to the first region's offset
# Any magic, a known version, an offset below 1 TiB, a size below 4 GiB, and room for the hash.
_LIKE_A_CORE = re.compile(rb"(?=.{4}[\x01-\x%02x]\0{3}.{5}\0{3}.{4}\0{4}.{20})" % NEWEST.number, re.DOTALL)
# Where the bytes fit several versions, these are the ones that shipped in most games.
_USUAL = (
    PakVersion.FIXED_PATH_HASH,
    PakVersion.UTF8_NAMES,
    PakVersion.DELETE_RECORDS,
    PakVersion.WIDE_METHOD,
)


class Primary(NamedTuple):
    """The primary index, decrypted, and the footer that led to it."""

    data: bytes
    cipher: Cipher | None
    key: KeyChoice
    footer: Footer
    pak: Storage  # the file from where the pak's offsets count


def search_footer(storage: Storage, head: bytes, tail: bytes) -> Footer | None:
    """Return the likeliest reading of the last thing in the file that can be a footer."""
    if foreign_format(head, tail) and not ends_like_a_pak(storage):
        return None
    for position in _magic_positions(storage):
        core = storage.read(position, CORE.size)
        magic, _, offset, size, digest = CORE.unpack(core)
        # Without the magic, only a hash that looks like one tells a footer from any other bytes.
        if not 0 <= offset < offset + size <= position or (magic != MAGIC and len(set(digest)) < 12):
            continue
        if footers := footers_at(storage, position):
            return footers[0]
    return None


def ends_like_a_pak(storage: Storage) -> bool:
    """Tell whether a footer ends the file. A zip or RAR that holds a pak ends in its own directory."""
    length = min(max(DISTANCES), storage.size)
    tail = storage.read(storage.size - length, length)
    return any(tail.startswith(MAGIC, length - distance) for distance in DISTANCES if distance <= length)


def _magic_positions(storage: Storage) -> Iterator[int]:
    """Yield where the stock magic is, and where a footer with another one may have it."""
    # An index record can pass for a footer with another magic, so the stock magic near the end goes first.
    near = storage.size - _NEAR_THE_END
    yield from _stock_magics(storage, near, storage.size - CORE.size + 1)
    yield from (storage.size - distance for distance in DISTANCES if distance <= storage.size)
    farthest = storage.size - MOST_BYTES_AFTER - max(DISTANCES)
    yield from islice(_stock_magics(storage, farthest, near), _MOST_MAGICS)
    near = max(0, near)
    cores = _LIKE_A_CORE.finditer(storage.read(near, storage.size - near))
    yield from reversed([near + core.start() for core in cores])


def _stock_magics(storage: Storage, lowest: int, stop: int) -> Iterator[int]:
    lowest = max(0, lowest)
    for end in range(stop, lowest, -_STEP):
        start = max(lowest, end - _STEP)
        data = storage.read(start, end - start + len(MAGIC) - 1)
        at = len(data)
        while (at := data.rfind(MAGIC, 0, at)) >= 0:
            yield start + at


def footers_at(storage: Storage, position: int) -> list[Footer]:
    """Read the footer whose magic is at `position` as each version that it can be, the likeliest first."""
    start = max(0, position - bytes_before_magic(max(PakVersion)))
    data = storage.read(start, min(storage.size, position + max(DISTANCES)) - start)
    footers = []
    for version in PakVersion:
        if has_clean_fields(data, position - start, version):
            with suppress(UnsupportedError):  # an unknown cipher
                footers.append(read_footer(data, start, position, version))

    distance = storage.size - position

    def is_possible(footer: Footer) -> bool:
        """Rule out an index that overlaps the footer, and a later version's footer that is cut short."""
        is_cut = footer.number != footer.version.number and is_cut_in_footer(footer.number, distance)
        return footer.index_end <= footer.start and (
            not is_cut or bytes_from_magic(footer.version) == distance
        )

    def unlikeliness(footer: Footer) -> tuple[bool, ...]:
        ends_the_file = bytes_from_magic(footer.version) == distance
        return (
            not (ends_the_file and footer.mode is Mode.CTR),  # no chance bytes look like this
            footer.number != footer.version.number,
            not ends_the_file,
            footer.start != footer.index_end,
            not footer.methods,
            footer.version not in _USUAL,
        )

    return sorted(filter(is_possible, footers), key=unlikeliness)


def find_primary(storage: Storage, footer: Footer, keys: KeyRing) -> Primary:
    """Read the primary index. If it is nowhere, raise what went wrong where the footer says that it is."""
    try:
        return _primary_at(storage, 0, footer, keys)
    except (CorruptError, DecryptionError):
        if footer.index_hash != ZERO_HASH:
            for other, start in _other_places(storage, footer, keys):
                with suppress(CorruptError, DecryptionError):
                    return _primary_at(storage, start, other, keys)
        raise


def _primary_at(storage: Storage, start: int, footer: Footer, keys: KeyRing) -> Primary:
    pak = StorageSlice(storage, start, storage.size - start) if start else storage
    key = KeyChoice(keys, footer.key_guid, footer.mode)
    return Primary(*read_primary(pak, footer, key), key, footer, pak)


def _other_places(storage: Storage, first: Footer, keys: KeyRing) -> Iterator[tuple[Footer, int]]:
    """Yield other readings of the footer, each with a position at which the pak may start."""
    # If the file itself starts like a pak, a pak further in is one of its files, or it was pushed by damage.
    is_pak = starts_like_a_pak(_head(storage, 0))
    limit = _SHORTEST_RECORD - 1 if is_pak else MOST_BYTES_BEFORE
    tried = {(first.encryption, 0)}
    scanned = set()
    footers = footers_at(storage, first.magic_at)
    if first.encrypted_index:
        footers.insert(0, replace(first, encrypted_index=False, falsely_encrypted=True))
    for footer in footers:
        starts = [0, footer.start - footer.index_end]
        if footer.version >= PakVersion.SPLIT_INDEX and footer.encryption not in scanned:
            scanned.add(footer.encryption)
            starts += islice(_scan_for_primary(storage, footer, keys, limit), _MOST_STARTS)
        for start in starts:
            if start <= limit and (footer.encryption, start) not in tried:
                tried.add((footer.encryption, start))
                if start and is_pak and not starts_like_a_pak(_head(storage, start)):
                    continue
                if footer.encrypted_index or starts_like_an_index(
                    _head(storage, start + footer.index_offset)
                ):
                    yield footer, start


def _head(storage: Storage, position: int) -> bytes:
    return storage.read(position, min(HEAD_SIZE, storage.size - position))


def _scan_for_primary(storage: Storage, footer: Footer, keys: KeyRing, limit: int) -> Iterator[int]:
    """Yield each distance by which a split index may have moved. Other regions lie before the footer."""
    key = KeyChoice(keys, footer.key_guid, footer.mode)
    ciphers = list(key.candidates()) if footer.encrypted_index else [None]
    room = footer.start - footer.index_end
    # Encrypted regions are whole AES blocks, so those can be counted back from the footer.
    for moved in range(room % 16 if footer.encrypted_index else 0, min(room, limit) + 1, _STEP):
        position = footer.index_offset + moved
        data = storage.read(position, min(_STEP + _LONGEST_INDEX_HEAD, footer.start - position))
        for cipher in ciphers:
            starts = _index_starts(data, footer, cipher)
            yield from (moved + at for at in starts if at < _STEP and moved + at <= room)


def _index_starts(data: bytes, footer: Footer, cipher: Cipher | None) -> Iterator[int]:
    if cipher and cipher.mode is Mode.CTR:
        # The mount point's length is small, so the index has two bytes of the bare key stream.
        counter = counter_block(footer.ivs[0])
        for match in re.finditer(re.escape(cipher.decrypt(bytes(16), counter)[2:4]), data):
            at = match.start() - 2
            if at % 16 == 0 and starts_like_an_index(cipher.decrypt(data[at : at + 16], counter)):
                yield at
        return
    if cipher:
        data = cipher.decrypt(data[: len(data) & ~15])
    # The index says that its first region is present, and lies right after it.
    mentions = re.finditer(re.escape(I32.pack(1) + I64.pack(footer.index_end)), data)
    for match in islice(mentions, _MOST_STARTS):
        for gap in (12, 16):  # the count and the seed, and the flag of an absent path-hash region
            end = match.start() - gap
            for at in range(end - 4, max(-1, end - 2 * MAX_PATH_BYTES), -1):
                (length,) = I32.unpack_from(data, at)
                if at + 4 + (length if length >= 0 else -2 * length) == end:
                    yield at

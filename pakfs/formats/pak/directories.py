"""The directory index of version 10 and later, nested or flat. Names are parsed on demand."""

import struct
from collections.abc import Iterator, Sequence
from itertools import islice, pairwise

from pakfs.formats.archive import Listing
from pakfs.formats.pak.index import IndexReader
from pakfs.formats.pak.version import PakVersion
from pakfs.support.errors import CorruptError
from pakfs.support.limits import MAX_ENTRIES, MAX_FOLDERS, MAX_RAW_PATH, most_folder_text
from pakfs.unreal.binary import I32, Reader, narrow_text, utf8_text, wide_text
from pakfs.unreal.paths import path_too_long, too_much_path_text

DELETE_LOCATIONS = (-(1 << 31), (1 << 31) - 1)
_DELETE_MARKS = [I32.pack(location) for location in DELETE_LOCATIONS]
_FLAT_MAGIC = b"QDFP"
_FLAT_HEADER = struct.Struct("<4s7i")
_BETWEEN_NAMES = struct.Struct("<Bii")  # the last byte of one, its location, and the length of the next
_PAIR = struct.Struct("<ii")


def read_directories(reader: IndexReader, version: PakVersion) -> "NestedDirectories | FlatDirectories":
    """Return a directory index of either form. Its `listings` leave out the directories with no file."""
    if reader.data.startswith(_FLAT_MAGIC, reader.position):
        if version < PakVersion.FLAT_DIRECTORIES:
            raise reader.malformed("is of a later version")
        return FlatDirectories(reader)
    return NestedDirectories(reader, version >= PakVersion.UTF8_NAMES)


def _as_prefix(directory: str) -> str:
    """Return a directory as it stands in front of a name: the root empty, any other with its slash."""
    return "" if directory in ("", "/") else directory if directory.endswith("/") else directory + "/"


def _may_delete(data: bytes, start: int, end: int) -> bool:
    """Tell whether the bytes of a delete record occur. A chance match only costs reading the names early."""
    return data.find(_DELETE_MARKS[0], start, end) >= 0 or data.find(_DELETE_MARKS[1], start, end) >= 0


class NestedDirectories:
    def __init__(self, reader: IndexReader, utf8: bool) -> None:
        self._data = reader.data
        self._utf8 = utf8
        self.listings: list[Listing] = []
        self._ends: dict[int, int] = {}  # of each listing, by its start
        total = 0
        for _ in range(reader.leading_count(8, MAX_FOLDERS)):
            directory = reader.string()
            count = reader.count(8, MAX_ENTRIES)
            total += count
            if total > MAX_ENTRIES:
                raise CorruptError(f"the index has more entries than the limit of {MAX_ENTRIES}")
            start = reader.position
            self._skip_names(reader, count)
            if count:
                self._ends[start] = reader.position
                deletes = _may_delete(self._data, start, reader.position)
                self.listings.append(Listing(_as_prefix(directory), count, deletes, start))

    def _skip_names(self, reader: Reader, count: int) -> None:
        # This loop visits every entry before a mount can answer, so it avoids `Reader` for speed.
        data, at, read_length = self._data, reader.position, I32.unpack_from
        try:
            for _ in range(count):
                (length,) = read_length(data, at)
                at += 8 + (length if length >= 0 else -2 * length)
        except struct.error:
            raise reader.malformed() from None
        reader.skip(at - reader.position)

    def names(self, listing: Listing) -> tuple[Sequence[str], Sequence[int]]:
        """Return the files' names, and their locations."""
        return self._ascii_names(listing) or self._any_names(listing)

    def _ascii_names(self, listing: Listing) -> tuple[list[str], list[int]] | None:
        """Decode a folder's names at once, which takes half the time. Return None unless all are ASCII."""
        data = self._data[listing.start : self._ends[listing.start]] + I32.pack(1)
        text, read_gap, has_nul = data.decode("latin-1"), _BETWEEN_NAMES.unpack_from, not self._utf8
        names, locations = [], []
        at, (length,) = 4, I32.unpack_from(data)
        for _ in range(listing.files):
            if length <= 0:
                return None
            end = at + length
            last_byte, location, length = read_gap(data, end - 1)
            if last_byte and has_nul:
                return None
            names.append(text[at : end - has_nul])
            locations.append(location)
            at = end + 8
        return (names, locations) if "".join(names).isascii() else None

    def _any_names(self, listing: Listing) -> tuple[list[str], list[int]]:
        data, at, read_i32 = self._data, listing.start, I32.unpack_from
        names, locations = [], []
        for _ in range(listing.files):
            (length,) = read_i32(data, at)
            at += 4
            if length < 0:
                length *= -2
                name = wide_text(data[at : at + length]).removesuffix("\0")
            elif self._utf8:
                name = utf8_text(data[at : at + length])
            else:
                name = narrow_text(data[at : at + length].removesuffix(b"\0"))
            names.append(name)
            locations.append(read_i32(data, at + length)[0])
            at += length + 4
        return names, locations

    def names_fit_version(self, thorough: bool) -> bool:
        """Tell whether the first name, or every name, is stored as this version stores names."""
        return self._utf8 not in islice(self._terminated(), None if thorough else 1)

    def _terminated(self) -> Iterator[bool]:
        """Yield for each name whether it ends in a NUL, as it does up to version 11."""
        for listing in self.listings:
            at = listing.start
            for _ in range(listing.files):
                (length,) = I32.unpack_from(self._data, at)
                at += 8 + (length if length >= 0 else -2 * length)
                if length:
                    yield self._data[at - 5] == 0


class FlatDirectories:
    def __init__(self, reader: Reader) -> None:
        data = self._data = reader.data
        _, folders, files, interval, folder_text, name_text, hashes, _ = reader.unpack(_FLAT_HEADER)
        if folders > MAX_FOLDERS or files > MAX_ENTRIES:
            raise CorruptError(
                f"the index is past the limit of {MAX_ENTRIES} entries or {MAX_FOLDERS} folders"
            )
        if min(folders, files, interval - 1) < 0:
            raise reader.malformed("has a negative count")
        self._hashes = hashes
        self._hashes_at = reader.skip(12 * hashes)
        reader.skip(4 * (-(-folders // interval) + 1))
        firsts = struct.unpack_from(f"<{folders + 1}i", data, reader.skip(4 * (folders + 1)))
        self._offsets_at = reader.skip(4 * (files + 1))
        self._locations_at = reader.skip(4 * files)
        directories = self._directory_names(IndexReader(reader.take(folder_text), reader.what), folders)
        self._text_at = reader.skip(name_text)
        self._check_offsets(reader, files, name_text)
        self.listings: list[Listing] = []
        for directory, (first, stop) in zip(directories, pairwise(firsts), strict=True):
            if not 0 <= first <= stop <= files:
                raise reader.malformed("gives a folder files that it does not have")
            if first < stop:
                deletes = _may_delete(data, self._locations_at + 4 * first, self._locations_at + 4 * stop)
                self.listings.append(Listing(directory, stop - first, deletes, first))

    def _directory_names(self, reader: Reader, count: int) -> list[str]:
        names = []
        name = b""
        text_left = most_folder_text(len(self._data))
        for _ in range(count):
            keep, add = reader.unpack(_PAIR)
            if not 0 <= keep <= len(name):
                raise reader.malformed("has a malformed folder name")
            name = name[:keep] + reader.take(add)
            text_left -= len(name)
            if len(name) > MAX_RAW_PATH or text_left < 0:
                raise too_much_path_text() if text_left < 0 else path_too_long()
            names.append(_as_prefix(utf8_text(name)))
        return names

    def _check_offsets(self, reader: Reader, files: int, text_size: int) -> None:
        """Raise unless the offsets ascend. Names that overlap could outgrow the index."""
        previous = 0
        table = memoryview(self._data)[self._offsets_at : self._offsets_at + 4 * (files + 1)]
        for (offset,) in I32.iter_unpack(table):
            if not previous <= offset <= text_size:
                raise reader.malformed("has a name outside its text")
            previous = offset

    def names(self, listing: Listing) -> tuple[Sequence[str], Sequence[int]]:
        data, text, count = self._data, self._text_at, listing.files
        offsets = struct.unpack_from(f"<{count + 1}i", data, self._offsets_at + 4 * listing.start)
        locations = struct.unpack_from(f"<{count}i", data, self._locations_at + 4 * listing.start)
        return [utf8_text(data[text + start : text + end]) for start, end in pairwise(offsets)], locations

    def names_fit_version(self, thorough: bool) -> bool:
        return True

    def hash_table(self) -> dict[int, int]:
        """Return the location for each path hash, from this form's own copy of the table."""
        count = self._hashes
        values = struct.unpack_from(f"<{count}Q{count}i", self._data, self._hashes_at)
        return dict(zip(values[:count], values[count:], strict=True))

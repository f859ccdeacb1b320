"""What the two kinds of index have in common, and the single index of versions up to 9."""

from abc import ABC, abstractmethod
from array import array
from collections.abc import Iterator
from itertools import chain, islice

from pakfs.formats.archive import DELETED, Columns, Listing
from pakfs.formats.pak.entry import PakEntry, PlainForm
from pakfs.support.errors import CorruptError, PakError, UnsupportedError
from pakfs.support.limits import MAX_ENTRIES, MAX_FOLDERS
from pakfs.unreal.binary import Reader

NOT_UNDERSTOOD = "the index holds data but no file that pakfs can find; the game has its own layout"
_SHORTEST_ENTRY = 12  # in any layout: a name's length and an offset
MOST_EXTRA = 64  # bytes by which a game's own local record is looked for to be longer


class MalformedIndexError(CorruptError):
    """The index does not parse. If its hash is good, that is another layout and no damage."""


class IndexReader(Reader):
    __slots__ = ()

    def malformed(self, cause: str = "ends too early") -> CorruptError:
        return MalformedIndexError(str(super().malformed(cause)))

    def count(self, item_size: int, limit: int | None = None) -> int:
        """Read a count. Its room is checked before its limit, as in another layout any bytes can be here."""
        count = super().count(item_size)
        if limit is not None and count > limit:
            raise CorruptError(f"{self.what} claims {count} items, past the limit of {limit}")
        return count

    def leading_count(self, item_size: int, limit: int) -> int:
        """Read the count that every layout starts with. A false one is damage, whatever the hash says."""
        return Reader(self.data, self.what, self.skip(4)).count(item_size, limit)

    def is_used_up(self, encrypted: bool) -> bool:
        return self.remaining < (16 if encrypted else 1)


class Index(ABC):
    form: PlainForm
    mount_point: str
    listings: list[Listing]
    unnamed = 0
    unnamed_deletes = 0
    has_usual_form = True  # false if its version allows this form, but the engine writes a newer one

    @abstractmethod
    def columns(self, listing: Listing) -> Columns:
        """Return the names, sizes and refs of a directory's files."""

    @abstractmethod
    def record(self, ref: int, blocks: bool = True) -> PakEntry:
        """Return an entry's record. Without `blocks`, that takes no longer for a huge file."""

    @abstractmethod
    def is_exact(self, thorough: bool) -> bool:
        """Tell whether the parse used every byte and fits the version. Unless `thorough`, by a sample."""

    @abstractmethod
    def entries_are_evident(self) -> bool:
        """Tell whether an exact parse shows that the entries were understood, with no look at the data."""

    def check(self) -> Iterator[PakError]:
        """Yield each way in which the parts of the index disagree."""
        return iter(())


class SingleIndex(Index):
    """A list of paths with plain records. A ref is the place of a path in the index."""

    def __init__(self, data: bytes, form: PlainForm, encrypted: bool) -> None:
        self._data = data
        self.form = form
        reader = IndexReader(data, "the index")
        self.mount_point = reader.string()
        count = reader.leading_count(_SHORTEST_ENTRY, MAX_ENTRIES)
        if not count and reader.remaining >= 16:
            raise UnsupportedError(NOT_UNDERSTOOD)
        directories: dict[str, array[int]] = {}
        deleting = set()
        self._compressed: list[int] = []  # the first two, since one of them lies past offset 0
        wanted = 2
        for _ in range(count):
            ref = reader.position
            directory = _split(reader.string())[0]
            start = reader.position
            if (size := form.skip(reader)) <= 0:
                if size == DELETED:
                    deleting.add(directory)
            elif wanted and reader.position - start > form.fixed_size:
                self._compressed.append(ref)
                wanted -= 1
            if directory not in directories:
                if len(directories) == MAX_FOLDERS:
                    raise CorruptError(f"the index has more folders than the limit of {MAX_FOLDERS}")
                directories[directory] = array("I")
            directories[directory].append(ref)
        self._used_up = reader.is_used_up(encrypted)
        self._refs = list(directories.values())
        self.listings = [
            Listing(directory, len(refs), directory in deleting, number)
            for number, (directory, refs) in enumerate(directories.items())
        ]

    def is_exact(self, thorough: bool) -> bool:
        return self._used_up and all(map(self._blocks_follow_record, self._compressed))

    def entries_are_evident(self) -> bool:
        """Tell whether the first two files lack a small gap, which may be a field that the game adds."""
        try:
            first, second = (self.record(ref) for ref in islice(chain.from_iterable(self._refs), 2))
        except (CorruptError, ValueError):  # there are not two
            return True
        return not 0 < second.offset - self.form.end_of(first) <= MOST_EXTRA

    def _blocks_follow_record(self, ref: int) -> bool:
        """Tell whether an entry's first block follows its local record, which tells version 4 from 5."""
        try:
            record = self.record(ref)
        except CorruptError:
            return True  # reading the entry reports this
        return not record.starts or record.starts[0] == self.form.length(record.method, len(record.starts))

    def columns(self, listing: Listing) -> Columns:
        reader = Reader(self._data, "the index")
        names, sizes, refs = [], [], self._refs[listing.start]
        for ref in refs:
            reader.position = ref
            names.append(_split(reader.string())[1])
            sizes.append(self.form.skip(reader))
        return names, sizes, refs.tolist()

    def record(self, ref: int, blocks: bool = True) -> PakEntry:
        reader = Reader(self._data, "the index", ref)
        reader.string()
        return self.form.read(reader, None, blocks)


def _split(path: str) -> tuple[str, str]:
    cut = max(path.rfind("/"), path.rfind("\\")) + 1
    return path[:cut], path[cut:]

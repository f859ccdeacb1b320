"""What the two kinds of index have in common, and the single index of versions up to 9."""

from abc import ABC, abstractmethod
from array import array
from collections.abc import Iterator

from pakfs.formats.archive import DELETED, Listing
from pakfs.formats.pak.entry import PlainForm, Record
from pakfs.support.errors import CorruptError, PakError, UnsupportedError
from pakfs.support.limits import MAX_ENTRIES, MAX_FOLDERS
from pakfs.unreal.binary import Reader

NOT_UNDERSTOOD = "the index holds data but no file that pakfs can find; the game has its own layout"


class Index(ABC):
    mount_point: str
    listings: list[Listing]
    unnamed = 0
    unnamed_deletes = 0

    @abstractmethod
    def files(self, listing: Listing) -> list[tuple[str, int, int]]: ...

    @abstractmethod
    def record(self, ref: int, blocks: bool = True) -> Record:
        """Return an entry's record. Without `blocks`, that takes no longer for a huge file."""

    def check(self) -> Iterator[PakError]:
        """Yield each way in which the parts of the index disagree."""
        return iter(())

    def entries(self) -> Iterator[tuple[str, int, int]]:
        """Yield the path under the mount point, the size and the ref of every entry."""
        for listing in self.listings:
            for name, size, ref in self.files(listing):
                yield listing.directory + name, size, ref


class SingleIndex(Index):
    """A list of paths with plain records. A ref is the place of a path in the index."""

    def __init__(self, data: bytes, form: PlainForm) -> None:
        self._data = data
        self._form = form
        reader = Reader(data, "the index")
        self.mount_point = reader.string()
        count = reader.count(4 + form.head.size, MAX_ENTRIES)
        if not count and reader.remaining >= 16:
            raise UnsupportedError(NOT_UNDERSTOOD)
        directories: dict[str, array[int]] = {}
        deleting = set()
        for _ in range(count):
            ref = reader.position
            directory = _split(reader.string())[0]
            if form.skip(reader) == DELETED:
                deleting.add(directory)
            if directory not in directories:
                if len(directories) == MAX_FOLDERS:
                    raise CorruptError(f"the index has more folders than the limit of {MAX_FOLDERS}")
                directories[directory] = array("I")
            directories[directory].append(ref)
        self._refs = list(directories.values())
        self.listings = [
            Listing(directory, len(refs), directory in deleting, number)
            for number, (directory, refs) in enumerate(directories.items())
        ]

    def files(self, listing: Listing) -> list[tuple[str, int, int]]:
        reader = Reader(self._data, "the index")
        found = []
        for ref in self._refs[listing.start]:
            reader.position = ref
            found.append((_split(reader.string())[1], self._form.skip(reader), ref))
        return found

    def record(self, ref: int, blocks: bool = True) -> Record:
        reader = Reader(self._data, "the index", ref)
        reader.string()
        return self._form.read(reader, None, blocks)


def _split(path: str) -> tuple[str, str]:
    cut = max(path.rfind("/"), path.rfind("\\")) + 1
    return path[:cut], path[cut:]

"""The index of a new pak: single up to version 9, in three regions from version 10."""

from abc import ABC, abstractmethod

from pakfs.codecs import Buffer
from pakfs.formats.pak.directories import DELETE_LOCATIONS
from pakfs.formats.pak.entry import PakEntry, PlainForm, pack_encoded
from pakfs.formats.pak.pathhash import PathHasher
from pakfs.formats.pak.split_index import HASH_ITEM, REGION
from pakfs.formats.pak.version import PakVersion
from pakfs.keys.cipher import Cipher
from pakfs.support.errors import UsageError
from pakfs.support.limits import MAX_ENTRIES, MAX_INDEX_BYTES
from pakfs.unreal.binary import I32, U32, U64, ZERO_HASH, pack_string, up16
from pakfs.unreal.hashes import sha1

_SEEDS = range(16)  # tried in turn, so that the bytes do not depend on the output's name

Sealed = tuple[bytes, bytes]  # a region as it lies on disk, and its hash


def padded(data: Buffer) -> bytes:
    return b"".join((data, bytes(-len(data) % 16)))


class NewIndex(ABC):
    def __init__(self, version: PakVersion, mount_point: str, cipher: Cipher | None) -> None:
        self._version = version
        self._form = PlainForm(version)
        self._mount_point = mount_point
        self._cipher = cipher
        self._plain: list[bytes] = []  # the plain records; in a single index, each after its path

    @abstractmethod
    def add(self, path: str, record: PakEntry | None) -> None:
        """Add an entry; None is a delete record."""

    @abstractmethod
    def regions(self, offset: int) -> list[Sealed]:
        """Return the regions that lie back to back from `offset`, the primary index first."""

    def _head(self, count: int) -> bytes:
        if count > MAX_ENTRIES:
            raise UsageError(f"the pak would have more than {MAX_ENTRIES} entries; split it into several")
        return pack_string(self._mount_point) + I32.pack(count)

    def _seal(self, *parts: bytes) -> Sealed:
        data = padded(b"".join(parts)) if self._cipher else b"".join(parts)
        if len(data) > MAX_INDEX_BYTES:
            raise UsageError(f"the index would be past {MAX_INDEX_BYTES} bytes; split the pak into several")
        return self._cipher.encrypt(data) if self._cipher else data, sha1(data)


class NewSingleIndex(NewIndex):
    def add(self, path: str, record: PakEntry | None) -> None:
        record = record or PakEntry(-1, 0, 0, 0, False, 0, (), (), deleted=True)
        self._plain.append(pack_string(path) + self._form.pack(record, local=False))

    def regions(self, offset: int) -> list[Sealed]:
        return [self._seal(self._head(len(self._plain)), *self._plain)]


class NewSplitIndex(NewIndex):
    def __init__(self, version: PakVersion, mount_point: str, cipher: Cipher | None) -> None:
        super().__init__(version, mount_point, cipher)
        self._encoded = bytearray()
        self._locations: dict[str, int] = {}
        # Hashes and names are made as the entries come, while the other cores are busy compressing.
        self._hasher = self._hasher_for(_SEEDS[0])
        self._hashes: list[int] = []
        self._directories: dict[str, list[bytes]] = {}
        self._pack_name = _pack_utf8 if version >= PakVersion.UTF8_NAMES else pack_string

    def add(self, path: str, record: PakEntry | None) -> None:
        location = self._locations[path] = self._place(record) if record else DELETE_LOCATIONS[0]
        self._hashes.append(self._hasher(path))
        directory, _, name = path.rpartition("/")
        ancestor = directory
        while ancestor not in self._directories:
            self._directories[ancestor] = []
            ancestor = ancestor.rpartition("/")[0]
        self._directories[directory].append(self._pack_name(name) + I32.pack(location))

    def _place(self, record: PakEntry) -> int:
        """Keep a record, and return its location."""
        if encoded := pack_encoded(record):
            self._encoded += encoded
            return len(self._encoded) - len(encoded)
        record.digest = ZERO_HASH  # from this version on, only the local record holds it
        self._plain.append(self._form.pack(record, local=False))
        return -len(self._plain)

    def regions(self, offset: int) -> list[Sealed]:
        count = len(self._locations)
        seed, hashes = self._path_hashes()
        table = b"".join(map(HASH_ITEM.pack, hashes, self._locations.values()))
        no_pruned_names = I32.pack(0)
        others = [self._seal(I32.pack(count), table, no_pruned_names), self._seal(self._directory_index())]
        head = self._head(count) + U64.pack(seed)
        tail = [I32.pack(len(self._encoded)), bytes(self._encoded), I32.pack(len(self._plain)), *self._plain]
        size = len(head) + len(others) * (U32.size + REGION.size) + sum(len(part) for part in tail)
        offset += up16(size) if self._cipher else size
        for data, digest in others:
            head += U32.pack(1) + REGION.pack(offset, len(data), digest)
            offset += len(data)
        return [self._seal(head, *tail), *others]

    def _hasher_for(self, seed: int) -> PathHasher:
        return PathHasher(seed, swapped=self._version < PakVersion.FIXED_PATH_HASH)

    def _path_hashes(self) -> tuple[int, list[int]]:
        for seed in _SEEDS:
            hashes = self._hashes if seed == _SEEDS[0] else list(map(self._hasher_for(seed), self._locations))
            if len(set(hashes)) == len(hashes):
                return seed, hashes
        owners = dict(zip(hashes, self._locations, strict=True))
        first, other = next(
            (path, owners[value])
            for value, path in zip(hashes, self._locations, strict=True)
            if owners[value] != path
        )
        raise UsageError(f"{first} and {other} have the same path hash, so a game would lose one; rename one")

    def _directory_index(self) -> bytes:
        parts = [I32.pack(len(self._directories))]
        for directory, files in sorted(self._directories.items()):
            parts += [pack_string(directory + "/"), I32.pack(len(files)), *files]
        return b"".join(parts)


def _pack_utf8(name: str) -> bytes:
    data = name.encode()
    return I32.pack(len(data)) + data

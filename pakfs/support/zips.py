"""The members of a zip (also `.smod`, `.obb`, `.apk`) as files that can be read at any position."""

import errno
import io
import os
import posixpath
import struct
import zipfile
from contextlib import suppress
from itertools import pairwise

from pakfs.support.errors import CorruptError, NotAnArchiveError, UnsupportedError
from pakfs.support.inflating import InflatingStorage
from pakfs.support.slices import StorageSlice
from pakfs.support.storage import Storage

MAX_MEMBERS = 200_000
MAX_DIRECTORY_BYTES = 32 << 20
MAX_RATIO = 200  # of what is inflated to the zip's size, beyond `FREE_BYTES`
FREE_BYTES = 256 << 20
MAX_DEPTH = 3  # an .obb inside an .apk inside a .zip
_LOCAL_HEADER = struct.Struct("<4s22xHH")  # magic, and the lengths of the name and the extra field
_LOCAL_MAGIC = b"PK\x03\x04"
_DIRECTORY_MAGIC = b"PK\x01\x02"
_ENCRYPTED_FLAG = 1
_UTF8_FLAG = 1 << 11
_METHODS = {9: "Deflate64", 12: "bzip2", 14: "LZMA", 93: "Zstandard", 95: "XZ", 98: "PPMd"}


def starts_like_a_zip(storage: Storage) -> bool:
    return storage.read(0, min(4, storage.size)) in (_LOCAL_MAGIC, b"PK\x05\x06")


class Zip:
    """A zip's directory. Errors leave the name of the zip, or of the member, to the caller."""

    def __init__(self, storage: Storage) -> None:
        self.storage = storage
        self._outermost: Zip = storage.zip._outermost if isinstance(storage, ZipMember) else self
        self._depth: int = storage.zip._depth + 1 if isinstance(storage, ZipMember) else 1
        if self._depth > MAX_DEPTH:
            raise UnsupportedError(f"it is a zip inside {MAX_DEPTH} others; unzip the outer one")
        infos = _read_directory(storage)
        self._refuse_overlaps(infos)
        self._infos = {name: info for info in infos if (name := _file_name(info))}
        self._by_folded_name = {name.lower(): name for name in self._infos}
        self._contents: dict[str, Storage] = {}
        self._users: set[object] = set()  # one for each member that is open
        self._inflated_size = 0  # of the members opened so far, those of inner zips too

    @property
    def names(self) -> list[str]:
        """The files, in the zip's order, with `/` between folders."""
        return list(self._infos)

    def open(self, name: str) -> "ZipMember":
        """Open a file by its name in any case; one of exactly that name comes first."""
        stored_name = name if name in self._infos else self._by_folded_name.get(name.lower())
        if stored_name is None:
            raise FileNotFoundError(errno.ENOENT, os.strerror(errno.ENOENT), f"{self.storage.path}/{name}")
        path = f"{self.storage.path}/{stored_name}"
        if stored_name not in self._contents:
            self._contents[stored_name] = self._content(self._infos[stored_name], path)
        return ZipMember(self, stored_name, self._contents[stored_name])

    def _refuse_overlaps(self, infos: list[zipfile.ZipInfo]) -> None:
        spans = sorted((info.header_offset, _LOCAL_HEADER.size + info.compress_size) for info in infos)
        if spans and (spans[0][0] < 0 or sum(spans[-1]) > self.storage.size):
            raise CorruptError("a member lies outside the zip, which is cut short or damaged")
        if any(start + size > following for (start, size), (following, _) in pairwise(spans)):
            raise CorruptError("the zip's members overlap: it is damaged, or a zip bomb")

    def _content(self, info: zipfile.ZipInfo, path: str) -> Storage:
        if info.flag_bits & _ENCRYPTED_FLAG:
            raise UnsupportedError("the zip protects it with a password; unzip it first")
        if info.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
            method = _METHODS.get(info.compress_type, f"method {info.compress_type}")
            raise UnsupportedError(f"the zip compresses it with {method}, not Deflate; unzip it first")
        magic, *lengths = _LOCAL_HEADER.unpack(self.storage.read(info.header_offset, _LOCAL_HEADER.size))
        start = info.header_offset + _LOCAL_HEADER.size + sum(lengths)
        is_stored = info.compress_type == zipfile.ZIP_STORED
        fits = start + info.compress_size <= self.storage.size
        if magic != _LOCAL_MAGIC or not fits or (is_stored and info.file_size != info.compress_size):
            raise CorruptError("it is not where the zip's directory says; the zip is damaged")
        stored = StorageSlice(self.storage, start, info.compress_size, path)
        if is_stored:
            return stored
        self._outermost._admit(info.file_size)
        return InflatingStorage(stored, info.file_size, info.CRC)

    def _admit(self, size: int) -> None:
        """Raise if the zip would inflate past its limit, as opening a pak inflates all of it."""
        if self._inflated_size + size > FREE_BYTES + MAX_RATIO * self.storage.size:
            raise CorruptError(
                f"the zip would inflate to over {MAX_RATIO} times its size, like a zip bomb;"
                " if you trust it, unzip it first"
            )
        self._inflated_size += size


class ZipMember(Storage):
    """An open file of a zip, named `ZIP/NAME`. Closing the last one closes the zip's storage."""

    def __init__(self, zip: Zip, name: str, content: Storage) -> None:
        self.zip = zip
        self.name = name
        self.path = content.path
        self.size = content.size
        self.mtime_ns = content.mtime_ns
        self._content = content
        self._token = object()
        zip._users.add(self._token)

    def read(self, position: int, size: int) -> bytes:
        return self._content.read(position, size)

    def sibling(self, suffix: str) -> "ZipMember":
        return self.zip.open(posixpath.splitext(self.name)[0] + suffix)

    def pin(self) -> None:
        self.zip.storage.pin()

    def close(self) -> None:
        self._content.close()
        self.zip._users.discard(self._token)
        if not self.zip._users:
            self.zip.storage.close()


def _file_name(info: zipfile.ZipInfo) -> str:
    """Return a name that cannot lead out of the zip, or nothing for a folder."""
    name = info.filename
    if not info.flag_bits & _UTF8_FLAG:
        with suppress(UnicodeError):  # Info-ZIP writes UTF-8 without the flag
            name = name.encode("cp437").decode()
    name = name.replace("\\", "/")
    return "" if name.endswith("/") else posixpath.normpath("/" + name).lstrip("/")


def _read_directory(storage: Storage) -> list[zipfile.ZipInfo]:
    try:
        with zipfile.ZipFile(_DirectoryFile(storage)) as archive:
            return archive.infolist()
    except NotImplementedError as error:
        raise UnsupportedError(f"the zip is of a kind that pakfs does not read ({error}); unzip it") from None
    except (zipfile.BadZipFile, ValueError, OverflowError, struct.error):
        if starts_like_a_zip(storage):
            raise CorruptError(
                "the zip's directory is missing or malformed; it is cut short or damaged"
            ) from None
        raise NotAnArchiveError("not a zip: it has no zip directory") from None


class _DirectoryFile(io.RawIOBase):
    """A storage as a file for `zipfile`, which refuses a directory that is past the limits."""

    def __init__(self, storage: Storage) -> None:
        self._storage = storage
        self._position = 0

    def seek(self, offset: int, whence: int = os.SEEK_SET) -> int:
        self._position = max(0, (0, self._position, self._storage.size)[whence] + offset)
        return self._position

    def read(self, size: int = -1) -> bytes:
        left = self._storage.size - self._position
        size = left if size < 0 else min(size, left)
        data = self._storage.read(self._position, size) if 0 < size <= MAX_DIRECTORY_BYTES else b""
        if size > MAX_DIRECTORY_BYTES or data.count(_DIRECTORY_MAGIC) > MAX_MEMBERS:
            raise CorruptError(
                f"the zip is past the limit of {MAX_MEMBERS} members or {MAX_DIRECTORY_BYTES} bytes of"
                " directory; unzip it first"
            )
        self._position += len(data)
        return data

"""A container's directory index: linked lists of folders and files, over a table of names."""

import struct
from array import array

from pakfs.formats.archive import Listing
from pakfs.support.limits import MAX_ENTRIES, MAX_FOLDERS, MAX_NAME_BYTES, MAX_RAW_PATH, most_folder_text
from pakfs.unreal.binary import I32, Reader
from pakfs.unreal.paths import path_too_long, safe_name, too_much_path_text

_NONE = 0xFFFFFFFF
_FOLDER = struct.Struct("<4I")  # name, first child, next sibling, first file
_FILE = struct.Struct("<3I")  # name, next file, chunk


class DirectoryIndex:
    """`FIoDirectoryIndexResource`. Every link is checked at once; file names are parsed on demand."""

    def __init__(self, data: bytes) -> None:
        self._data = data
        reader = Reader(data, "the directory index")
        self.mount_point = reader.string()
        self._folders = reader.count(_FOLDER.size, MAX_FOLDERS)
        self._folders_at = reader.skip(_FOLDER.size * self._folders)
        self._files = reader.count(_FILE.size, MAX_ENTRIES)
        self._files_at = reader.skip(_FILE.size * self._files)
        self._long_names: dict[int, str] = {}  # by number; empty until first asked for
        self._name_at = self._find_names(reader)
        self.listings: list[Listing] = []
        self._walk(reader)

    def _find_names(self, reader: Reader) -> "array[int]":
        places = array("I")
        count = reader.count(4, MAX_ENTRIES + MAX_FOLDERS)
        data, at, read_length = self._data, reader.position, I32.unpack_from
        try:
            for _ in range(count):
                (length,) = read_length(data, at)
                places.append(at)
                if not -MAX_NAME_BYTES <= length <= MAX_NAME_BYTES:
                    self._long_names[len(places) - 1] = ""
                at += 4 + (length if length >= 0 else -2 * length)
        except struct.error:
            raise reader.malformed() from None
        reader.skip(at - reader.position)
        return places

    def _name(self, number: int) -> str:
        return Reader(self._data, "the directory index", self._name_at[number]).string()

    def _long_name(self, number: int) -> str:
        """Return an overlong name shortened. It is kept, since any number of files can share it."""
        if not self._long_names[number]:
            self._long_names[number] = safe_name(self._name(number))
        return self._long_names[number]

    def _walk(self, reader: Reader) -> None:
        seen_folders = bytearray(self._folders)
        seen_files = bytearray(self._files)
        text_left = most_folder_text(len(self._data))
        pending = [(0, "")] if self._folders else []
        while pending:
            number, parent = pending.pop()
            if number >= self._folders or seen_folders[number]:
                raise reader.malformed("has a folder link that loops or leads nowhere")
            seen_folders[number] = True
            name, child, sibling, first = _FOLDER.unpack_from(self._data, self._folders_at + 16 * number)
            if number and name >= len(self._name_at):
                raise reader.malformed("has a folder with no name")
            path = f"{parent}{self._name(name)}/" if number else ""
            text_left -= len(path)
            if len(path) > MAX_RAW_PATH or text_left < 0:
                raise too_much_path_text() if text_left < 0 else path_too_long()
            if count := self._count_files(reader, first, seen_files):
                self.listings.append(Listing(path, count, False, first))
            if number and sibling != _NONE:
                pending.append((sibling, parent))
            if child != _NONE:
                pending.append((child, path))
        if self._files and not self.listings:
            raise reader.malformed("has files that no folder leads to")

    def _count_files(self, reader: Reader, number: int, seen: bytearray) -> int:
        count = 0
        while number != _NONE:
            if number >= self._files or seen[number]:
                raise reader.malformed("has a file link that loops or leads nowhere")
            seen[number] = True
            name, number, _ = _FILE.unpack_from(self._data, self._files_at + 12 * number)
            if name >= len(self._name_at):
                raise reader.malformed("has a file with no name")
            count += 1
        return count

    def names(self, listing: Listing) -> tuple[list[str], list[int]]:
        """Return the files' names, and their chunk numbers."""
        names, chunks = [], []
        number = listing.start
        while number != _NONE:
            name, number, chunk = _FILE.unpack_from(self._data, self._files_at + 12 * number)
            names.append(self._long_name(name) if name in self._long_names else self._name(name))
            chunks.append(chunk)
        return names, chunks

"""The three kinds of thing that can be compared, behind one interface."""

import hashlib
import logging
import os
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from typing import IO, Any, NamedTuple

from pakfs.api.game import Game, tree_of
from pakfs.sources.live_mount import read_live_mount
from pakfs.sources.origin import NOTES, Sidecar, read_foreign_sidecar, read_sidecar
from pakfs.support.errors import CorruptError, PakError, UsageError, about
from pakfs.tools.content import content_hash, stored_hash
from pakfs.tools.parallel import prepare
from pakfs.tools.snapshot.format import LARGEST_TEXT, STORED_HASH_BYTES, Snapshot, is_snapshot
from pakfs.unreal import paths
from pakfs.unreal.mount_points import prefix_of

_log = logging.getLogger("pakfs")


class File(NamedTuple):
    path: str
    size: int
    ref: Any  # means something to its side only


class Side(ABC):
    @abstractmethod
    def files(self) -> Iterator[File]: ...

    @abstractmethod
    def sha256(self, file: File) -> bytes: ...

    @abstractmethod
    def contents(self, file: File) -> bytes | None:
        """Return a file of at most `LARGEST_TEXT` bytes, or None if this side does not hold it."""

    def stored_hash(self, file: File) -> bytes:
        """Return the start of the archive's own hash, if any. Fails if even the size is in doubt."""
        return b""


def open_side(source: str, relative: bool, open_game: Callable[[str], Game], stack: ExitStack) -> Side:
    """A folder is loose if it is a mount, was extracted into, or holds no archive at any depth."""
    if not os.path.isdir(source):
        if os.path.isfile(source) and is_snapshot(source):
            return Saved(stack.enter_context(open(source, "rb")), source, relative)
        return Packed(open_game(source))
    if mount := read_live_mount(source):
        return Loose(source, Sidecar(mount.mount_point, mount.relative, mount.version), relative)
    if sidecar := read_sidecar(source) or read_foreign_sidecar(source):
        return Loose(source, sidecar, relative)
    try:
        return Packed(open_game(source))
    except FileNotFoundError as error:
        if error.filename != source:
            raise
        return Loose(source, None, relative)


def _respeller(source: str, origin: Sidecar | None, relative: bool) -> Callable[[str], str]:
    """Return what puts the mount point before a side's paths, or takes it off, to match `relative`."""
    if origin is None or origin.relative == relative:
        return lambda path: path
    if origin.mount_point is None and relative:
        raise UsageError(f"{source}: --relative needs one archive, and this was made from several")
    prefix = prefix_of(origin.mount_point)
    if not relative:
        return lambda path: prefix + path
    folded = paths.fold(prefix)
    up = "../" * prefix.count("/")
    return lambda path: path[len(prefix) :] if paths.fold(path).startswith(folded) else up + path


class Packed(Side):
    def __init__(self, game: Game) -> None:
        prepare(game)
        self._tree = tree_of(game)

    def files(self) -> Iterator[File]:
        return (File(path, node.size, node) for path, node in self._tree.files())

    def sha256(self, file: File) -> bytes:
        return content_hash(self._tree, file.ref)

    def contents(self, file: File) -> bytes:
        return b"".join(self._tree.stream(file.ref))

    def stored_hash(self, file: File) -> bytes:
        try:
            return stored_hash(file.ref)[:STORED_HASH_BYTES]
        except PakError as error:
            raise about(file.ref.label, error) from None


class Loose(Side):
    def __init__(self, directory: str, origin: Sidecar | None, relative: bool) -> None:
        self._directory = directory
        self._respell = _respeller(directory, origin, relative)

    def files(self) -> Iterator[File]:
        """Follows links. A folder that cannot be listed is raised, or its files would count as removed."""
        pending: list[tuple[str, str, frozenset[tuple[int, int]]]] = [(self._directory, "", frozenset())]
        while pending:
            directory, folder, above = pending.pop()
            status = os.stat(directory)
            if (identity := (status.st_dev, status.st_ino)) in above:
                _log.warning("%s: left out, as it leads back to a folder above it", directory)
                continue
            with os.scandir(directory) as entries:
                for entry in entries:
                    path = paths.join(folder, entry.name)
                    if path in NOTES:
                        continue
                    if entry.is_dir():
                        pending.append((entry.path, path, above | {identity}))
                    elif not entry.is_file():
                        _log.warning("%s: left out, as it is neither a file nor a folder", entry.path)
                    else:
                        yield File(self._respell(path), entry.stat().st_size, entry.path)

    def sha256(self, file: File) -> bytes:
        hasher = hashlib.sha256()
        with open(file.ref, "rb", buffering=0) as stream:
            while piece := stream.read(min(file.size + 1, 1 << 20)):
                hasher.update(piece)
        return hasher.digest()

    def contents(self, file: File) -> bytes:
        with open(file.ref, "rb") as stream:
            return stream.read(min(file.size, LARGEST_TEXT))


class Saved(Side):
    def __init__(self, file: IO[bytes], name: str, relative: bool) -> None:
        self._name = name
        self._snapshot = Snapshot(file, name)
        self._respell = _respeller(name, self._snapshot.origin, relative)

    def files(self) -> Iterator[File]:
        return (File(self._respell(record.path), record.size, record) for record in self._snapshot.records)

    def sha256(self, file: File) -> bytes:
        if not file.ref.sha256:
            raise CorruptError(f"{self._name}: {file.path}: it could not be read when the snapshot was made")
        return bytes(file.ref.sha256)

    def contents(self, file: File) -> bytes | None:
        return self._snapshot.text(file.ref)

    def stored_hash(self, file: File) -> bytes:
        self.sha256(file)
        return bytes(file.ref.stored_hash)

"""Keep a writable overlay's metadata: its sources, and each packed file that it shadows."""

import contextlib
import hashlib
import os
import threading
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

from pakfs.support.errors import PakError
from pakfs.tree.base import Node
from pakfs.tree.origin import Origin
from pakfs.tree.overlay import metadata as stored
from pakfs.tree.overlay.disk import Disk
from pakfs.tree.overlay.metadata import Baseline, JsonRecord, Metadata, Original, stored_hash
from pakfs.tree.overlay.names import METADATA
from pakfs.unreal.paths import fold

_HASHED_AT_ONCE = 4 << 20  # a larger file is hashed in the background
_GITIGNORE = f"/*\n!/.gitignore\n!/{stored.ORIGINALS}\n".encode()


class Journal:
    def __init__(self, disk: Disk, baseline: Baseline, metadata: Metadata) -> None:
        self._disk = disk
        self._baseline = baseline
        self._metadata = metadata
        self._lock = threading.Lock()
        self._hasher = ThreadPoolExecutor(1)
        self._closed = False
        self._unsynced = False

    def start(self, sources: list[str]) -> None:
        """Record what is mounted. Nothing is written if that is as before, so a full disk still mounts."""
        origin = Origin.of(self._baseline.archives, self._metadata.origin.relative)
        known = self._metadata
        is_new = not self._disk.status(f"{METADATA}/{stored.ORIGINALS}")
        if not self._disk.status(f"{METADATA}/.gitignore"):
            self._disk.put(f"{METADATA}/.gitignore", _GITIGNORE)
        if is_new or origin != known.origin:
            self._append({"mount_point": origin.mount_point, "pak_version": origin.version})
        if sources != known.sources:
            header = {"format_version": stored.FORMAT_VERSION}
            self._disk.put(f"{METADATA}/{stored.SOURCES}", stored.encode(header, {"sources": sources}))

    def knows(self, path: str) -> bool:
        """Tell whether something packed was once shadowed here, perhaps with other sources mounted."""
        return fold(path) in self._metadata.originals or fold(path) in self._metadata.hidden

    def shadow(self, file: Node, sha256: str | None = None) -> None:
        """Record a packed file that is about to be replaced or deleted. Its contents are not read."""
        if file.archive in self._baseline.own_builds:  # an earlier edit, installed
            games = self._baseline.file(file.path)
            if games is None or fold(file.path) in self._metadata.originals:
                return
            file, sha256 = games, None
        self._record(Original(file.size, sha256, stored_hash(file), file.path))

    def hide(self, path: str) -> None:
        """Record what a new marker hides, for a build that cannot open the game."""
        originals, baseline = self._metadata.originals, self._baseline
        if fold(path) in originals and not baseline.merged.folder(path):
            return
        paths = (file.path for file in baseline.merged.files_at(path))
        hid = {one for one in paths if fold(one) not in originals and baseline.file(one)}
        before = self._metadata.hidden.get(fold(path))
        if before is None or not hid.issubset(before):
            self._append({"marker": path, "hid": sorted(hid.union(before or ()))})

    def complete(self, path: str) -> None:
        """Hash the original of a path that now has a loose file, if no copy-up has read it."""
        original = self._metadata.originals.get(fold(path))
        if original and not original.sha256:
            if original.size <= _HASHED_AT_ONCE:
                self._hash(original)
            else:
                self._hasher.submit(self._hash, original)

    def _hash(self, original: Original) -> None:
        with contextlib.suppress(PakError, OSError):  # with no hash, the loose file counts as changed
            file = self._baseline.file(original.path)
            if file is None or (file.size, stored_hash(file)) != (original.size, original.stored_hash):
                return
            hasher = hashlib.sha256()
            for piece in file.stream():
                if self._closed or self._metadata.originals[fold(original.path)] != original:
                    return
                hasher.update(piece)
            self._record(replace(original, sha256=hasher.hexdigest()))

    def _record(self, new: Original) -> None:
        old = self._metadata.originals.get(fold(new.path))
        if old == new or (old and new.stored_hash and replace(old, sha256=None) == new):
            return
        self._append(
            {"original": new.path, "size": new.size, "sha256": new.sha256, "stored_hash": new.stored_hash}
        )

    def _append(self, record: JsonRecord) -> None:
        with self._lock, self._disk.folder(METADATA, make=True) as folder:
            try:
                stored.append(stored.ORIGINALS, [record], folder, relative=self._metadata.origin.relative)
            except OSError as error:
                error.filename = os.path.join(self._disk.directory, METADATA, stored.ORIGINALS)
                raise
            self._metadata.apply(record)
            self._unsynced = True

    def sync(self) -> None:
        if self._unsynced:
            self._unsynced = False
            self._disk.sync(f"{METADATA}/{stored.ORIGINALS}")

    def close(self) -> None:
        self._closed = True
        self._hasher.shutdown(cancel_futures=True)

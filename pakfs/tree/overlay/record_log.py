"""The records that a writable mount adds to `.pakfs/`, while git may add and remove others."""

import contextlib
import os
import threading
import time

from pakfs.support.errors import PakError, describe, log
from pakfs.tree.origin import Origin
from pakfs.tree.overlay import metadata as stored
from pakfs.tree.overlay import records
from pakfs.tree.overlay.directories import Stamp, stamp
from pakfs.tree.overlay.disk import Disk
from pakfs.tree.overlay.metadata import Metadata, Mounted
from pakfs.tree.overlay.names import METADATA
from pakfs.tree.overlay.originals import EditOriginal, keep_undone, original_file
from pakfs.tree.overlay.records import JsonRecord

_FOLDER = f"{METADATA}/{stored.RECORDS}"
_SOURCES = f"{METADATA}/{stored.SOURCES}"
_BULK = 100  # records in a row, as of `rm -r`, after which they share a file
_PAUSE_NS = 10**9  # ends a row


class RecordLog:
    """Writes each record to a new file, since git refuses a checkout over a changed tracked file."""

    def __init__(self, disk: Disk, metadata: Metadata, origin: Origin) -> None:
        self._disk = disk
        self._metadata = metadata
        self._origin = origin
        self._lock = threading.RLock()
        self._newest = ""  # the name of the last file
        self._in_a_row = self._written_ns = 0
        self._unsynced: set[str] = set()
        self._gitignore_checked = False
        self._sources = b""
        self._note_disk()

    def start(self, mounted: Mounted) -> None:
        """Record what is mounted. Nothing is written if that is as before, so a full disk still mounts."""
        known = self._metadata
        if not self._disk.status(f"{METADATA}/{stored.GITIGNORE}"):
            self._check_gitignore()
        is_new = not (self._newest or self._disk.status(f"{METADATA}/{stored.ORIGINALS}"))
        if is_new or self._origin != known.origin:
            self.add()
        last = known.mounted if mounted.sources == known.sources else Mounted()
        both = Mounted(mounted.sources, mounted.mappings or last.mappings, mounted.engine or last.engine)
        self._sources = stored.encode_sources(self._origin, both)
        if records.read_plain_file(os.path.join(self._disk.directory, _SOURCES)) != self._sources:
            with contextlib.suppress(*[OSError] if mounted.sources == known.sources else []):
                self._disk.put(_SOURCES, self._sources)

    def current(self) -> Metadata:
        """Return what is on disk now."""
        with self._lock:
            if self._stamps() != self._seen:
                self._in_a_row = 0
                self._note_disk()
                try:
                    self._metadata = stored.read_metadata(self._disk.directory) or Metadata()
                except (PakError, OSError) as error:
                    log.warning("%s", describe(error))
            return self._metadata

    def add(self, *new: JsonRecord) -> None:
        with self._lock:
            metadata, now = self.current(), time.time_ns()
            self._check_gitignore()
            if self._sources and not self._disk.status(_SOURCES):  # as after `git clean -x`
                self._disk.put(_SOURCES, self._sources)
            self._in_a_row = self._in_a_row if 0 <= now - self._written_ns < _PAUSE_NS else 0
            name = stored.new_record_file(self._newest) if self._in_a_row < _BULK else self._newest
            try:
                with self._disk.folder(_FOLDER, make=True) as folder:
                    records.append(name, list(new), folder, **stored.header_of(self._origin))
            except OSError as error:
                if name != self._newest:
                    with contextlib.suppress(OSError):
                        self._disk.unlink(f"{_FOLDER}/{name}")
                error.filename = os.path.join(self._disk.directory, _FOLDER, name)
                raise
            for record in new:
                metadata.apply(record)
            self._newest, self._written_ns = name, now
            self._in_a_row += 1
            self._seen = self._stamps()
            self._unsynced.add(name)

    def keep_original(self, path: str, original: EditOriginal | None) -> None:
        """Store what the edit at a path starts from. None, for a view that cannot be read, leaves nothing."""
        keep_undone(self._disk.directory, path, unless=original.text if original else None)
        file = f"{METADATA}/{original_file(path)}"
        if original is None:
            return self._disk.unlink(file)
        self._check_gitignore()
        return self._disk.put(file, original.encode(path), make_folder=True)

    def sync(self) -> None:
        with self._lock:
            names, self._unsynced = self._unsynced, set()
        for name in names:
            self._disk.sync(f"{_FOLDER}/{name}")

    def _check_gitignore(self) -> None:
        """Bring `.gitignore` up to date, once.

        Format 1 had git track the file, so changing it again after a stash would block the pop.
        """
        file = f"{METADATA}/{stored.GITIGNORE}"
        if not (self._gitignore_checked and self._disk.status(file)):
            if text := stored.new_gitignore(self._disk.directory):
                self._disk.put(file, text)
            self._gitignore_checked = True

    def _note_disk(self) -> None:
        self._newest = max(stored.record_files(self._disk.directory), default="")
        self._seen = self._stamps()

    def _stamps(self) -> list[Stamp | None]:
        paths = (_FOLDER, f"{_FOLDER}/{self._newest}", f"{METADATA}/{stored.ORIGINALS}")
        return [stamp(status) if (status := self._disk.status(path)) else None for path in paths]

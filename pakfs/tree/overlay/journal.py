"""Decide what a writable overlay records of each packed file that it shadows."""

import contextlib
import hashlib
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

from pakfs.support.errors import PakError
from pakfs.tree.base import Node
from pakfs.tree.merged.install import GameInstall
from pakfs.tree.overlay.metadata import Original, stored_hash
from pakfs.tree.overlay.record_log import RecordLog
from pakfs.unreal.paths import fold

_HASHED_AT_ONCE = 4 << 20  # a larger file is hashed in the background


class Journal:
    def __init__(self, log: RecordLog, game: GameInstall) -> None:
        self._log = log
        self._game = game
        self._hasher = ThreadPoolExecutor(1)
        self._closed = False

    def knows(self, path: str) -> bool:
        """Tell whether something packed was once shadowed here, perhaps with other sources mounted."""
        metadata = self._log.current()
        return fold(path) in metadata.originals or fold(path) in metadata.hidden

    def shadow(self, file: Node, sha256: str | None = None) -> None:
        """Record a packed file that is about to be replaced or deleted. Its contents are not read.

        It is recorded even if it was before: that record may be in a commit that this edit will not follow.
        """
        old = self._original(file.path)
        if file.archive in self._game.recorded_builds:  # an earlier edit, installed
            games = self._game.file(file.path)
            if games is None or old:
                return
            file, sha256 = games, None
        new = Original(file.size, sha256, stored_hash(file), file.path)
        self._record(old if old and new.stored_hash and replace(old, sha256=None) == new else new)

    def hide(self, path: str) -> None:
        """Record what a new marker hides, for a build that cannot open the game."""
        metadata, game = self._log.current(), self._game
        if fold(path) in metadata.originals and not game.installed.folder(path):
            return
        paths = (file.path for file in game.installed.files_at(path))
        hid = {inner for inner in paths if fold(inner) not in metadata.originals and game.file(inner)}
        before = metadata.hidden.get(fold(path))
        if before is None or not hid.issubset(before):
            self._log.add({"marker": path, "hid": sorted(hid)})

    def _original(self, path: str) -> Original | None:
        return self._log.current().originals.get(fold(path))

    def complete(self, path: str) -> None:
        """Hash the original of a path that now has a loose file, if no copy-up has read it."""
        original = self._original(path)
        if original and not original.sha256:
            if original.size <= _HASHED_AT_ONCE:
                self._hash(original)
            else:
                self._hasher.submit(self._hash, original)

    def _hash(self, original: Original) -> None:
        with contextlib.suppress(PakError, OSError):  # with no hash, the loose file counts as changed
            file = self._game.file(original.path)
            if file is None or (file.size, stored_hash(file)) != (original.size, original.stored_hash):
                return
            hasher = hashlib.sha256()
            for piece in file.stream():
                if self._closed or self._original(original.path) != original:
                    return
                hasher.update(piece)
            self._record(replace(original, sha256=hasher.hexdigest()))

    def _record(self, new: Original) -> None:
        self._log.add(
            {"original": new.path, "size": new.size, "sha256": new.sha256, "stored_hash": new.stored_hash}
        )

    def close(self) -> None:
        self._closed = True
        self._hasher.shutdown(cancel_futures=True)

"""Decide what a writable overlay records of each packed file that it shadows, and of each edited view."""

import contextlib
import hashlib
import os
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

from pakfs.assets.views.kinds import asset_of_view, kind_of_view
from pakfs.support.errors import PakError
from pakfs.tree.base import Node
from pakfs.tree.merged.install import GameInstall, Role
from pakfs.tree.overlay import originals
from pakfs.tree.overlay.metadata import Original, stored_hash
from pakfs.tree.overlay.names import METADATA
from pakfs.tree.overlay.record_log import RecordLog
from pakfs.unreal.paths import fold

_HASHED_AT_ONCE = 4 << 20  # a larger file is hashed in the background
_MOST_NOTED_BYTES = 64 << 20  # a larger edit would hold up the unmount, so only a build notes it


class Journal:
    def __init__(self, directory: str, log: RecordLog, game: GameInstall) -> None:
        self._directory = directory
        self._log = log
        self._game = game
        self._hasher = ThreadPoolExecutor(1)
        self._edits: dict[str, str] = {}  # the file of each view that this mount has edited, by path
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
        if (games := self._game.file(file.path, Role.GAME)) and games.archive is not file.archive:
            new = replace(new, games=Original(games.size, None, stored_hash(games), file.path))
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
        self._log.add({"original": new.path, **new.record()})

    def start_edit(self, path: str, text: bytes | None) -> None:
        """Record the view that an edit starts from, and the mod that it shows, if any."""
        asset = asset_of_view(path) or path
        file = self._game.file(asset) or self._game.installed.winner(asset)
        is_mods = file and self._game.role(file.archive) is not Role.GAME
        mod = os.path.basename(file.layer.path) if file and is_mods else None
        self._log.keep_original(path, None if text is None else originals.EditOriginal(text, mod))

    def see_edit(self, path: str, on_disk: str, is_leaving: bool = False) -> None:
        """Note that an edit goes with its original, before it changes or goes and after it has come.

        If it is one that was removed earlier, it gets that one's original back.
        """
        folder, file = self._directory, os.path.join(self._directory, on_disk)
        record = os.path.join(folder, METADATA, originals.original_file(path))
        with contextlib.suppress(PakError, OSError):
            if not os.path.lexists(record):
                return
            has_earlier = originals.has_undone(folder, path)
            digest = originals.digest_of_edit(file) if has_earlier or is_leaving else ""
            for earlier in originals.read_undone(folder, path, None, digest) if has_earlier else ():
                kept = originals.read_original(folder, path)
                if kept and kept.text != earlier.text and kept.digest != digest:
                    self._log.keep_original(path, earlier)
            if is_leaving:
                originals.keep_undone(folder, path, digest)
            else:  # which tells a build that the file was not replaced by hand
                os.utime(record, follow_symlinks=False)
                self._edits[path] = file

    def _note_edit(self, path: str, file: str) -> None:
        """Note an edit as the mount leaves it, so that it is known if git or the user puts it back."""
        with contextlib.suppress(PakError, OSError):
            if (kind := kind_of_view(path)) and kind.is_text and os.path.getsize(file) <= _MOST_NOTED_BYTES:
                folder, digest = self._directory, originals.digest_of_edit(file)
                kept = originals.read_original(folder, path)
                if kept and not originals.read_undone(folder, path, kept, digest):
                    originals.note_edit(folder, path, digest, kept.digest)

    def close(self) -> None:
        self._closed = True
        for path, file in list(self._edits.items()):
            self._note_edit(path, file)
        self._hasher.shutdown(cancel_futures=True)

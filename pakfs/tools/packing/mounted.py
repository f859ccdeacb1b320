"""A live mount as input. It says which files there are; the archives, where they can, give the bytes."""

import hashlib
import os
from collections.abc import Iterator

from pakfs.codecs import Buffer
from pakfs.formats import blocks
from pakfs.formats.archive import HashKind, Layout
from pakfs.formats.content import BLOCK_SIZE, Content, FileContent
from pakfs.formats.pak.layout import PakLayout
from pakfs.sources.exclude import Excluder
from pakfs.sources.kinds import NamedFolder
from pakfs.support.errors import DecryptionError, HashMismatchError, PakError, about, log
from pakfs.tools.check.compatibility import zen_problem
from pakfs.tools.packing.request import KnownGame
from pakfs.tree.merged.nodes import Entry
from pakfs.tree.overlay.scan import scan
from pakfs.unreal.packages import is_package
from pakfs.unreal.paths import fold


def list_mount(
    mount: NamedFolder, game: KnownGame, excluder: Excluder, copied_method: str | None
) -> dict[str, Content]:
    overlay, root, subfolder = mount.overlay, mount.mount_root, mount.subfolder
    loose = {fold(path): file for path, file in scan(overlay).files.items()} if overlay else {}
    excluder.game_has = lambda path: not (overlay and os.path.lexists(f"{overlay}/{path}")) or game.has(path)
    files: dict[str, Content] = {}
    zen = []
    unchecked = 0
    for path, mounted, status in excluder.list_folder(os.path.join(root, subfolder), subfolder):
        if file := loose.get(fold(path)):
            if not excluder.is_output(path, os.stat(file)):
                files[path] = FileContent(mounted, status.st_size)
        elif entry := _entry_behind(game, path, status):
            files[path] = EntryContent(entry, mounted, copied_method)
            if entry.archive.facts.format != "pak" and is_package(path):
                zen.append(path)
        else:
            files[path] = FileContent(mounted, status.st_size)
            unchecked += 1
    if unchecked:
        cause = "an archive needs a key, or has changed since it was mounted"
        way_out = "to check them, pass the key or mount with --verify"
        log.warning(
            "%s: %d of the files are read with no hash check, as %s; %s", root, unchecked, cause, way_out
        )
    if zen:
        log.warning("%s", zen_problem(sorted(zen)).message)
    return files


def _entry_behind(game: KnownGame, path: str, status: os.stat_result) -> Entry | None:
    """Return the entry that the mount shows at a path, unless there is reason to doubt it."""
    entry, failures = game.merged.winner(path), game.merged.failures
    if entry is None or (failures and failures[-1].rank > entry.layer.rank):
        return None
    return entry if (entry.size, entry.mtime_ns) == (status.st_size, status.st_mtime_ns) else None


class EntryContent(Content):
    """A packed file, whose old hash is checked. `mounted` is its place in a mount that may have its key."""

    __slots__ = ("_entry", "_method", "_mounted", "size")

    def __init__(self, entry: Entry, mounted: str, method: str | None) -> None:
        self.size = entry.size
        self._entry = entry
        self._mounted = mounted
        self._method = method  # blocks in this codec are copied as they are

    def pieces(self) -> Iterator[Buffer]:
        try:
            layout = self._entry.archive.layout(self._entry.ref)
            yield from blocks.stream(layout, verify=True) if _opens(layout) else self._through_mount(layout)
        except PakError as error:
            raise self._named(error) from None

    def compressed(self) -> Iterator[list[Buffer]] | None:
        try:
            layout = self._entry.archive.layout(self._entry.ref)
        except PakError as error:
            raise self._named(error) from None
        if not isinstance(layout, PakLayout) or layout.method != self._method or not layout.count:
            return None
        return (
            self._copy(layout) if layout.block_size == min(self.size, BLOCK_SIZE) and _opens(layout) else None
        )

    def _copy(self, layout: PakLayout) -> Iterator[list[Buffer]]:
        hasher = hashlib.sha1(usedforsecurity=False)
        try:
            for first, stop in blocks.batches(layout):
                places = layout.blocks(first, stop)
                run: list[Buffer] = []
                for (_, _, length, _, _, counter), raw in zip(
                    places, blocks.fetch(places, layout.encrypted), strict=True
                ):
                    hasher.update(raw)
                    run.append(layout.cipher().decrypt(raw, counter)[:length] if layout.encrypted else raw)
                yield run
            if hasher.digest() != layout.digest:
                # There is no hash, or it is of another kind: only decoding can vouch for the blocks.
                for _ in blocks.stream(layout, verify=True):
                    pass
        except PakError as error:
            raise self._named(error) from None

    def _through_mount(self, layout: Layout) -> Iterator[Buffer]:
        """A mount checks no hash unless told to, but a pak's hashes can be checked without the key."""
        hasher = hashlib.sha1(usedforsecurity=False)
        for piece in FileContent(self._mounted, self.size).pieces():
            hasher.update(piece)
            yield piece
        checkable = layout.digest and layout.hash_kinds[0] is HashKind.SHA1_OF_STORED
        if checkable and hasher.digest() != layout.digest and not blocks.stored_hash_matches(layout):
            raise HashMismatchError("the contents do not match the archive's hash")

    def _named(self, error: PakError) -> PakError:
        return about(self._entry.label, type(error)(f"{error}; --exclude leaves the file out"))


def _opens(layout: Layout) -> bool:
    try:
        return not layout.encrypted or bool(layout.cipher())
    except DecryptionError:
        return False

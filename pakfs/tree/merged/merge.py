"""Merge archives into one tree. Which archive wins a path is decided here and nowhere else."""

from collections.abc import Callable, Iterable
from itertools import count, repeat
from operator import attrgetter

from pakfs.formats.archive import DAMAGED, DELETED
from pakfs.support.errors import CorruptError
from pakfs.tree.base import Node
from pakfs.tree.merged.layers import Layer
from pakfs.tree.merged.nodes import Entry, Folder, Part
from pakfs.tree.merged.reader import EntryReader
from pakfs.unreal.paths import fold, safe_name, safe_names

_DISPLACED = "~file"
_NAME = attrgetter("name")


def merge_folders(layers: list[Layer], reader: EntryReader) -> list[Folder]:
    """Return all folders, the root first and each before its subfolders. No file is looked at yet.

    A folder is spelled as in the lowest archive that has it, so that a mod cannot rename it.
    """
    root = Folder("", None, 1, reader)
    folders = [root]
    next_inode = 2
    for layer in layers:
        mtime_ns = layer.archive.storage.mtime_ns
        root.mtime_ns = max(root.mtime_ns, mtime_ns)
        for listing, names in zip(layer.archive.listings, layer.folders, strict=True):
            folder = root
            for name in names:
                inner = folder.folders.get(key := fold(name))
                if inner is None:
                    inner = folder.folders[key] = Folder(name, folder, next_inode, reader)
                    inner.mtime_ns = mtime_ns
                    folders.append(inner)
                    next_inode += 1
                folder = inner
            folder.parts.append(Part(layer, listing, next_inode))
            next_inode += listing.files
        layer.folders.clear()
    for folder in reversed(folders):
        folder.links += sum(inner.shown for inner in folder.folders.values())
        folder.shown = folder.links > 2 or _has_files(folder)
    return folders


def _has_files(folder: Folder) -> bool:
    if any(part.listing.may_delete for part in folder.parts):
        return bool(winners(claims(folder)))
    return bool(folder.parts)


def claims(folder: Folder) -> list[Entry]:
    """Return every file and delete record that any archive has in a folder, lowest rank first."""
    found: list[Entry] = []
    for layer, listing, first_inode in folder.parts:
        names, sizes, refs = zip(*layer.archive.files(listing), strict=True)
        found += map(Entry, safe_names(names), sizes, count(first_inode), repeat(layer), refs, repeat(folder))
    return found


def by_name(entries: Iterable[Entry]) -> dict[str, list[Entry]]:
    """Group entries by their folded names, keeping their order."""
    found: dict[str, list[Entry]] = {}
    for entry in entries:
        found.setdefault(fold(entry.name), []).append(entry)
    return found


def winners(entries: Iterable[Entry]) -> dict[str, Entry]:
    """Return the file that shows for each folded name. Within one archive, a later repeat wins."""
    found: dict[str, Entry] = {}
    for entry in entries:
        key = fold(entry.name)
        if entry.size != DELETED:
            found[key] = entry
        elif key in found and found[key].layer.rank.value < entry.layer.rank.value:
            del found[key]
    return found


def winner(claims: Iterable[Entry]) -> Entry | None:
    """Return the file that shows, of the claims on one path."""
    return next(iter(winners(claims).values()), None)


def children(
    folder: Folder, warn: Callable[[str], None], report: Callable[[CorruptError], None]
) -> dict[str, Node]:
    """Return what a folder shows, sorted by name."""
    files = winners(claims(folder))
    subfolders = {key: inner for key, inner in folder.folders.items() if inner.shown}
    for key in sorted(subfolders.keys() & files.keys()):
        entry = files.pop(key)
        label = entry.label
        stem, tries = entry.name + _DISPLACED, 0
        while (key := fold(entry.name)) in files or key in subfolders:
            tries += 1
            entry.name = safe_name(f"{stem}{tries}" if tries > 1 else stem)
        files[key] = entry
        warn(f"{label}: a folder has the same name, so the file shows as {entry.name}")
    folder.files = sorted(files.values(), key=_NAME)
    for position, entry in enumerate(folder.files):
        entry.position = position
        if entry.size == DAMAGED:
            entry.size = 1  # the kernel would not ask to read an empty file, and so get no error
            report(CorruptError(f"{entry.label}: its index entry is damaged, so its size is unknown"))
    nodes: list[Node] = [*folder.files, *subfolders.values()]
    return {node.name: node for node in sorted(nodes, key=_NAME)}

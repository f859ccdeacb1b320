"""Merge archives into one tree. Which archive wins a path is decided here and nowhere else."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import count, repeat
from operator import attrgetter

from pakfs.formats.archive import DAMAGED, DELETED
from pakfs.support.errors import CorruptError
from pakfs.tree.base import Node
from pakfs.tree.merged.chunks import Chunk, ModChunks
from pakfs.tree.merged.layers import Layer
from pakfs.tree.merged.nodes import ChunkEntry, Entry, Folder, Part
from pakfs.tree.merged.reader import EntryReader
from pakfs.unreal.paths import fold, safe_name, safe_names

_DISPLACED = "~file"
_NAME = attrgetter("name")


def merge_folders(layers: list[Layer], reader: EntryReader) -> list[Folder]:
    """Return all folders, the root first and each before its subfolders. No file is looked at yet.

    A folder is spelled as in the lowest archive that has it, so that a mod cannot rename it.
    """
    mod_chunks = ModChunks(layers, first_inode=_most_nodes(layers) + 1)
    root = Folder("", None, 1, reader, mod_chunks)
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
                    inner = folder.folders[key] = Folder(name, folder, next_inode, reader, mod_chunks)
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


def _most_nodes(layers: list[Layer]) -> int:
    files = sum(listing.files for layer in layers for listing in layer.archive.listings)
    return 1 + files + sum(sum(map(len, layer.folders)) for layer in layers)


def _has_files(folder: Folder) -> bool:
    if any(part.listing.may_delete for part in folder.parts):
        return bool(winners(claims(folder)))
    return bool(folder.parts)


def claims(folder: Folder) -> list[Entry]:
    """Return every file and delete record that any archive has in a folder, lowest rank first."""
    entries: list[Entry] = []
    for layer, listing, first_inode in folder.parts:
        names, sizes, refs = layer.archive.columns(listing)
        entries += map(
            Entry, safe_names(names), sizes, count(first_inode), repeat(layer), refs, repeat(folder)
        )
    if _may_be_overridden_by_id(folder) and (by_id := list(_claims_by_id(folder, entries))):
        return sorted(entries + by_id, key=lambda entry: entry.layer.rank)
    return entries


def _may_be_overridden_by_id(folder: Folder) -> bool:
    mods = folder.mod_chunks
    return (
        bool(mods.layers)
        and any(part.layer.archive.toc_version for part in folder.parts)
        and bool(mods.by_id)
    )


def _claims_by_id(folder: Folder, named: list[Entry]) -> Iterator[Entry]:
    """Yield the mods' chunks that have the id of one of these files, and no path or another one."""
    table = folder.mod_chunks.by_id
    wanted = [(entry, chunks) for entry in named if (chunks := table.get(entry.chunk_id or b""))]
    seen = {(entry.layer, entry.ref, fold(entry.name)) for entry, _ in wanted}
    for entry, chunks in wanted:
        for chunk in chunks:
            if (key := (*chunk, fold(entry.name))) not in seen and chunk.layer is not entry.layer:
                seen.add(key)
                yield in_place_of(entry, chunk)


def in_place_of(entry: Entry, chunk: Chunk) -> ChunkEntry:
    inode = entry.folder.mod_chunks.inode(chunk.layer, entry.inode)
    return ChunkEntry(entry.name, chunk.size, inode, chunk.layer, chunk.ref, entry.folder)


def by_name(entries: Iterable[Entry]) -> dict[str, list[Entry]]:
    """Group entries by their folded names, keeping their order."""
    groups: dict[str, list[Entry]] = {}
    for entry in entries:
        groups.setdefault(fold(entry.name), []).append(entry)
    return groups


def winners(entries: Iterable[Entry]) -> dict[str, Entry]:
    """Return the file that shows for each folded name. Within one archive, a later repeat wins."""
    files: dict[str, Entry] = {}
    for entry in entries:
        key = fold(entry.name)
        if entry.size != DELETED:
            files[key] = entry
        elif key in files and files[key].layer.rank.value < entry.layer.rank.value:
            del files[key]
    return files


def winner(claims: Iterable[Entry]) -> Entry | None:
    """Return the file that shows, of the claims on one path."""
    return next(iter(winners(claims).values()), None)


def plain_files(folder: Folder) -> list[Entry] | None:
    """Return a folder's files, unsorted and not kept; None if `children` has something to report."""
    files = winners(claims(folder))
    if files.keys().isdisjoint(folder.folders) and all(entry.size != DAMAGED for entry in files.values()):
        return list(files.values())
    return None


def plain_names(folder: Folder) -> Sequence[str] | None:
    """Return the names of `plain_files`. Where one archive has the folder to itself, no node is made."""
    if len(folder.parts) == 1:
        layer, listing, _ = folder.parts[0]
        names, sizes, refs = layer.archive.columns(listing)
        safe = safe_names(names)
        keys = set(fold("/".join(safe)).split("/"))
        ids = map(layer.archive.chunk_id, refs) if _may_be_overridden_by_id(folder) else None
        contested = ids is not None and not folder.mod_chunks.by_id.keys().isdisjoint(ids)
        if min(sizes) >= 0 and len(keys) == len(safe) and keys.isdisjoint(folder.folders) and not contested:
            return safe
    files = plain_files(folder)
    return None if files is None else list(map(_NAME, files))


def children(folder: Folder, report: Callable[[str | CorruptError], None]) -> dict[str, Node]:
    """Return what a folder shows, sorted by name. `report` gets each warning and error."""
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
        report(f"{label}: a folder has the same name, so the file shows as {entry.name}")
    folder.files = sorted(files.values(), key=_NAME)
    for position, entry in enumerate(folder.files):
        entry.position = position
        if entry.size == DAMAGED:
            entry.size = 1  # the kernel would not ask to read an empty file, and so get no error
            report(CorruptError(f"{entry.label}: its index entry is damaged, so its size is unknown"))
    nodes: list[Node] = [*folder.files, *subfolders.values()]
    return {node.name: node for node in sorted(nodes, key=_NAME)}

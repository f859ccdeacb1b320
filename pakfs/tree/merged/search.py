"""Find the game's files that mods replace by chunk id alone, for tools that must know them all."""

from collections.abc import Collection, Iterator

from pakfs.tree.merged import merge
from pakfs.tree.merged.chunks import package_chunks
from pakfs.tree.merged.layers import Layer
from pakfs.tree.merged.nodes import Entry
from pakfs.tree.merged.tree import MergedTree


def replaced_by_id(
    game: MergedTree, theirs: Collection[Layer], mods: MergedTree, ours: Collection[Layer]
) -> dict[bytes, Entry]:
    """Return the files of `theirs` whose chunks `ours` hold with no path or another one, by chunk id."""
    in_place = {
        (entry.layer, entry.chunk_id)
        for entry in _named_chunks(mods, ours)
        if any(
            claim.layer in theirs and not claim.by_id and claim.chunk_id == entry.chunk_id
            for claim in game.claims(entry.path)
        )
    }
    wanted = {raw for layer in ours for raw, _ in package_chunks(layer) if (layer, raw) not in in_place}
    return files_by_id(game, theirs, wanted)


def files_by_id(game: MergedTree, layers: Collection[Layer], ids: set[bytes]) -> dict[bytes, Entry]:
    """Return the file of each of these chunk ids. If several layers list a chunk, it is the lowest's."""
    files = sorted(_files_with_ids(game, layers, ids), key=lambda entry: entry.layer.rank, reverse=True)
    return {entry.chunk_id or b"": entry for entry in files}


def _named_chunks(tree: MergedTree, layers: Collection[Layer]) -> Iterator[Entry]:
    for folder in tree.folders:
        if any(part.layer in layers and part.layer.archive.toc_version for part in folder.parts):
            claims = merge.claims(folder)
            yield from (
                entry for entry in claims if entry.layer in layers and entry.chunk_id and not entry.by_id
            )


def _files_with_ids(tree: MergedTree, layers: Collection[Layer], wanted: set[bytes]) -> Iterator[Entry]:
    """Yield the files with these chunk ids. Only containers that hold one have their names parsed."""
    refs = {
        layer: {ref for ref, chunk_id in enumerate(layer.archive.chunk_ids()) if chunk_id in wanted}
        for layer in layers
        if wanted and layer.archive.listings
    }
    for folder in tree.folders:
        for layer, listing, _ in folder.parts:
            left = refs.get(layer)
            if left and (here := left.intersection(ref for _, _, ref in layer.archive.files(listing))):
                left -= here
                claims = merge.claims(folder)
                yield from (
                    entry
                    for entry in claims
                    if entry.layer is layer and entry.ref in here and not entry.by_id
                )

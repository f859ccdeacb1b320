"""The mods' chunks that have no path, such as shader code. They are known by their ids alone."""

import hashlib
import os
from collections import defaultdict
from collections.abc import Sequence

from pakfs.assets.values.merging import Conflict
from pakfs.formats.iostore.chunk_id import ChunkId
from pakfs.support.errors import UnsupportedError
from pakfs.tools.merging.mods import Mod
from pakfs.tools.packing.contents import ChunkContent
from pakfs.tree.merged.chunks import Chunk, is_package_data


def choose_pathless(mods: Sequence[Mod]) -> tuple[dict[bytes, Chunk], list[tuple[str, Conflict]]]:
    """Of each id take the highest mod's chunk. A package's chunks go together."""
    with_paths = {_group(file.chunk_id): mod for mod in mods for file in mod.entries if file.chunk_id}
    groups: dict[bytes, dict[str, dict[bytes, Chunk]]] = defaultdict(lambda: defaultdict(dict))
    for mod in mods:
        for raw, chunk in mod.pathless.items():
            groups[_group(raw)][mod.path][raw] = chunk
            if (other := with_paths.get(_group(raw), mod)) is not mod:
                cause = f"a chunk with no path belongs to a file of {os.path.basename(other.path)}"
                raise UnsupportedError(f"{mod.path}: {cause}; merge the mods without one of these two")
    chosen: dict[bytes, Chunk] = {}
    conflicts = []
    for versions in groups.values():
        *others, winner = versions
        chosen |= versions[winner]
        if losers := [
            name for name in reversed(others) if _hashes(versions[name]) != _hashes(versions[winner])
        ]:
            conflicts.append((f"chunk {min(versions[winner]).hex()}", Conflict("", winner, tuple(losers))))
    return chosen, conflicts


def _group(raw: bytes) -> bytes:
    return ChunkId(ChunkId.unpack(raw).owner, bytes(3), 0).pack() if is_package_data(raw) else raw


def _hashes(chunks: dict[bytes, Chunk]) -> dict[bytes, bytes]:
    return {
        raw: hashlib.sha256(b"".join(ChunkContent(layer.archive, ref).pieces())).digest()
        for raw, (layer, ref) in chunks.items()
    }

"""What keeps a mod from loading in a game that has IoStore containers."""

import os
import re
from collections.abc import Iterator

from pakfs.formats.archive import DELETED, Archive
from pakfs.tools.check.compatibility import REBUILD, Pairing, Problem, has_sibling
from pakfs.tree.asset_files import find_asset
from pakfs.tree.merged import merge
from pakfs.tree.merged.chunks import is_package_data
from pakfs.tree.merged.nodes import Entry
from pakfs.unreal.packages import split_part
from pakfs.unreal.paths import first_of, fold

_NO_ID = (1 << 64) - 1  # that of global.utoc
_PATCH_ENDING = re.compile(r"_[0-9]+_p(?=\.utoc$)")


def container_problems(pair: Pairing, entries: list[Entry]) -> Iterator[Problem]:
    games = [layer.archive for layer in pair.others if layer.archive.toc_version]
    for archive in pair.mod.archives:
        if archive.toc_version:
            yield from _own_problems(pair, archive, games)
        elif has_sibling(archive, ".ucas") and not has_sibling(archive, ".utoc"):
            stem = os.path.splitext(os.path.basename(archive.path))[0]
            cause = f"{stem}.ucas is read through {stem}.utoc, which is missing"
            yield Problem("incomplete", f"{cause}; install all of the mod's files, under one name")
    if lost := [entry.path for entry in entries if kept_in_container(pair, entry)] if games else []:
        cause = "the game keeps this package in a container, and does not load it from a pak"
        yield Problem("container", f"{first_of(lost)}: {cause}; convert the mod with {REBUILD}", lost)
    if astray := [entry.path for entry in entries if _has_another_id(pair, entry)]:
        cause = "it has the path of the game's file but another chunk id, so the game goes on loading its own"
        yield Problem("chunk_id", f"{first_of(astray)}: {cause}; rebuild the mod with {REBUILD}", astray)


def _own_problems(pair: Pairing, archive: Archive, games: list[Archive]) -> Iterator[Problem]:
    name = os.path.basename(archive.path)
    is_found = fold(name) == "global.utoc" or has_sibling(archive, ".pak")
    if not is_found and not _patches_a_container_without_pak(archive, games):
        cause = f"there is no {os.path.splitext(name)[0]}.pak beside it, through which the game would find it"
        yield Problem(
            "stub", f"{name}: {cause}; install all of the mod's files, or rebuild it with {REBUILD}"
        )
    for error in archive.missing:
        yield Problem("incomplete", f"{name}: {error}")
    twins = [other.path for other in games if other.container_id == archive.container_id != _NO_ID]
    if twins:
        names = first_of([pair.installed.short_names[path] for path in twins])
        cause = f"it has the container id of {names}, which can crash the game at its start"
        yield Problem(
            "container_id", f"{name}: {cause}; renaming does not help, so rebuild it with {REBUILD}"
        )


def _patches_a_container_without_pak(archive: Archive, games: list[Archive]) -> bool:
    """Tell whether this is the engine's `X_0_P.utoc` for an `X.utoc` that is found without a pak too."""
    stem, is_patch = _PATCH_ENDING.subn("", fold(os.path.basename(archive.path)))
    patched = (other for other in games if is_patch and fold(os.path.basename(other.path)) == stem)
    return any(not has_sibling(other, ".pak") for other in patched)


def kept_in_container(pair: Pairing, entry: Entry) -> bool:
    """Tell whether a file of the mod's pak is a part of a package that the game has in a container."""
    if entry.archive.toc_version or entry.size == DELETED or not split_part(entry.path)[1]:
        return False
    theirs = find_asset(entry.path, lambda path: merge.winner(pair.own_rivals(path) or pair.rivals(path)))
    return bool(theirs.header and theirs.header.archive.toc_version)


def _has_another_id(pair: Pairing, entry: Entry) -> bool:
    if entry.by_id or not entry.chunk_id:
        return False
    ids = [rival.chunk_id for rival in pair.own_rivals(entry.path) if rival.chunk_id]
    return bool(ids) and entry.chunk_id not in ids and is_package_data(ids[0])

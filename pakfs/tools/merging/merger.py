"""Decide, asset by asset, what the merged mod holds, and plan its build."""

import json
import os
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import NamedTuple

from pakfs.assets.values.merging import Conflict, merge_mods
from pakfs.assets.views.kinds import asset_of_view
from pakfs.formats.archive import DELETED
from pakfs.formats.content import BytesContent, Content
from pakfs.formats.iostore.chunk_id import ChunkId
from pakfs.sources.sidecar import digest_of
from pakfs.support.atomic import check_target
from pakfs.support.errors import CorruptError, PakError, UnsupportedError, log
from pakfs.support.journal import mend
from pakfs.support.text import decode_text
from pakfs.tools.merging.mods import Mod, ModsAndGame, Parts
from pakfs.tools.merging.packages import merge_packages
from pakfs.tools.merging.set_back import warn_of_set_back
from pakfs.tools.merging.translations import merge_locmeta, merge_locres
from pakfs.tools.packing.contents import ChunkContent, EntryContent, PatchedContent
from pakfs.tools.packing.mod_files import ModFiles, Request
from pakfs.tools.packing.plan import Plan, plan_outputs
from pakfs.tree.asset_files import group_assets
from pakfs.tree.merged.chunks import Chunk, is_package_data
from pakfs.tree.merged.nodes import Entry
from pakfs.unreal.packages import HEADER_SUFFIXES, split_part
from pakfs.unreal.paths import fold

_MOST_MERGED_BYTES = 256 << 20
MergeFiles = Callable[[bytes | None, Sequence[tuple[str, bytes]]], tuple[bytes, list[Conflict]]]


class ModVersion(NamedTuple):
    """What one mod has of one asset."""

    mod: str
    parts: Parts

    @property
    def deletes(self) -> bool:
        return any(entry.size == DELETED for entry in self.parts.values())


@dataclass(slots=True)
class MergeResult:
    files: dict[str, Content] = field(default_factory=dict)
    deleted: list[str] = field(default_factory=list)
    merged: list[str] = field(default_factory=list)  # the paths that hold values of more than one mod
    conflicts: list[tuple[str, Conflict]] = field(default_factory=list)  # each with its path


def plan_merge(mods: Sequence[str], request: Request) -> tuple[Plan, MergeResult]:
    mend(request.output)
    check_target(request.output, request.force)
    opened = ModsAndGame(mods, request)
    result = _merge_assets(opened)
    pathless, conflicts = _choose_pathless(opened.mods)
    result.conflicts += conflicts
    files = ModFiles(opened.input, result.files, carried=result.deleted, pathless=pathless)
    return plan_outputs(files.respelled(), opened.game), result


def _merge_assets(opened: ModsAndGame) -> MergeResult:
    assets: dict[str, dict[str, Parts]] = defaultdict(dict)
    for mod in opened.mods:
        for key, asset in group_assets({entry.path: entry for entry in mod.entries}).items():
            if asset.parts:
                assets[key][mod.path] = asset.parts
            for path, entry in asset.edits.items():  # packed as they are, so files like any other
                assets[fold(path)][mod.path] = {"": entry}
    merger = _Merger(opened)
    for _, versions in sorted(assets.items()):
        merger.add([ModVersion(*version) for version in versions.items()])
    opened.warn_of_doubt(merger.contested)
    return merger.result


class _Merger:
    def __init__(self, opened: ModsAndGame) -> None:
        self.result = MergeResult()
        self.contested: list[str] = []  # the assets that several mods have
        self._opened = opened

    def add(self, versions: list[ModVersion]) -> None:
        path = next(iter(versions[-1].parts.values())).path
        if len(versions) == 1:
            self._take(versions[0].parts)
            return
        in_game = {} if asset_of_view(path) else self._opened.games_parts(path)
        changes = _distinct_changes(versions, in_game)
        top = changes[-1]
        whole = in_game | top.parts
        path = next((whole[suffix].path for suffix in HEADER_SUFFIXES if suffix in whole), path)
        self.contested.append(path)
        kept = {each.mod: each.parts for each in changes if not each.deletes}
        warn_of_set_back(self._opened, path, in_game, kept)
        # Nothing can be merged with a deletion, so only the versions above the last one count.
        first = max((at + 1 for at, each in enumerate(changes) if each.deletes), default=0)
        if not (len(changes[first:]) > 1 and self._merge(path, in_game, changes[first:])):
            self._take(top.parts)
            first = len(changes) - 1
        if losers := tuple(each.mod for each in reversed(changes[:first])):
            self.result.conflicts.append((path, Conflict("", top.mod, losers)))

    def _take(self, parts: Parts) -> None:
        for entry in parts.values():
            if entry.size == DELETED:
                self.result.deleted.append(entry.path)
            else:
                self.result.files[entry.path] = EntryContent(entry)

    def _merge(self, path: str, in_game: Parts, versions: list[ModVersion]) -> bool:
        """Return whether the versions could be merged by value."""
        suffix = fold(path).rpartition(".")[2]
        merge_files = partial(_merge_json, path) if suffix == "json" else _BY_SUFFIX.get(suffix)
        if any(entry.size > _MOST_MERGED_BYTES for each in versions for entry in each.parts.values()):
            return False
        try:
            if split_part(path)[1]:
                conflicts = self._merge_package(path, in_game, versions)
            elif merge_files:
                original = _bytes_of(in_game[""]) if in_game else None
                data, conflicts = merge_files(
                    original, [(each.mod, _bytes_of(each.parts[""])) for each in versions]
                )
                self.result.files[path] = BytesContent(data)
            else:
                return False
        except PakError as error:
            log.warning("%s: it cannot be merged by value: %s", path, error)
            return False
        self.result.merged.append(path)
        self.result.conflicts += ((path, conflict) for conflict in conflicts)
        return True

    def _merge_package(self, path: str, in_game: Parts, versions: list[ModVersion]) -> list[Conflict]:
        wholes = [in_game | version.parts for version in versions]
        mods = [(version.mod, self._opened.asset(in_game | version.parts)) for version in versions]
        game = self._opened.asset(in_game) if in_game else None
        merged = merge_packages(self._opened.decoder, game, mods, set().union(*wholes))
        self._take(wholes[merged.carrier])
        stem = split_part(path)[0]
        for suffix, data in merged.compiled.parts.items():
            carried = wholes[merged.carrier].get(suffix)
            if not data:  # a part that the merge has emptied
                self.result.files.pop(carried.path if carried else "", None)
            elif carried:
                self.result.files[carried.path] = PatchedContent(data, carried)
            else:
                self.result.files[stem + suffix] = BytesContent(data)
        for warning in merged.compiled.warnings:
            log.warning("%s: %s", path, warning)
        return merged.conflicts


def _distinct_changes(versions: list[ModVersion], in_game: Parts) -> list[ModVersion]:
    """Drop the versions that equal the game's or a higher mod's. Reading them also checks their hashes."""

    def identity(parts: Parts) -> frozenset[tuple[str, bytes]]:
        whole = (in_game | parts).items()
        return frozenset((suffix, b"" if each.size == DELETED else each.sha256()) for suffix, each in whole)

    last = {identity(version.parts): number for number, version in enumerate(versions)}
    last.pop(identity({}), None)
    return [versions[number] for number in sorted(last.values())] or versions[-1:]


def _bytes_of(entry: Entry) -> bytes:
    return b"".join(entry.stream())


def _merge_json(
    path: str, original: bytes | None, mods: Sequence[tuple[str, bytes]]
) -> tuple[bytes, list[Conflict]]:
    try:
        documents = [(name, json.loads(decode_text(data))) for name, data in mods]
        document, conflicts, warnings = merge_mods(
            None if original is None else json.loads(decode_text(original)), documents
        )
        for warning in warnings:
            log.warning("%s: %s", path, warning)
        text = json.dumps(document, indent=2, ensure_ascii=False, allow_nan=False) + "\n"
        return text.encode(json.detect_encoding(original or mods[-1][1])), conflicts
    except (ValueError, RecursionError) as error:
        raise CorruptError(f"it is not plain JSON ({error})") from None


_BY_SUFFIX: dict[str, MergeFiles] = {"locres": merge_locres, "locmeta": merge_locmeta}


def _choose_pathless(mods: Sequence[Mod]) -> tuple[dict[bytes, Chunk], list[tuple[str, Conflict]]]:
    """Take the highest mod's chunk of each id with no path, such as shader code. A package's go together."""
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


def _hashes(chunks: dict[bytes, Chunk]) -> dict[bytes, str]:
    return {raw: digest_of(ChunkContent(layer.archive, ref).pieces()) for raw, (layer, ref) in chunks.items()}

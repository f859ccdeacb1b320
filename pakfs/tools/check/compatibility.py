"""Whether a game can load a mod at all: its version, its codecs, signatures and the kind of its packages."""

import os
import struct
from collections.abc import Iterator

from pakfs.formats.archive import STORED, Archive, Packing
from pakfs.formats.pak.version import PakVersion
from pakfs.formats.pak.writing.settings import WRITABLE
from pakfs.support.errors import CorruptError, PakError, log
from pakfs.support.storage import sibling_path
from pakfs.tools.check.game import GameSide, Problem
from pakfs.tree.merged.nodes import Entry
from pakfs.tree.merged.tree import MergedTree
from pakfs.tree.origin import newest_pak
from pakfs.unreal.packages import MAGIC, is_package
from pakfs.unreal.paths import first_of

_ALWAYS_THERE = {STORED, "Zlib"}
_ZEN_START = struct.Struct("<II")  # whether it has versioning, and the header's size
_SMALLEST_ZEN_HEADER = 44


def packings(archive: Archive) -> Iterator[Packing]:
    """Yield how each file of an open archive is packed."""
    for listing in archive.listings:
        for _, size, ref in archive.files(listing):
            try:
                if size > 0:
                    yield archive.packing(ref)
            except CorruptError:
                continue


def form_problems(mod: MergedTree, game: GameSide) -> Iterator[Problem]:
    theirs = game.own_archives(mod)
    ours = mod.archives
    if (version := newest_pak(ours)) and (games_version := newest_pak(theirs)):
        yield from version_problem(version, games_version)
    toc, games_toc = _newest_container(ours), _newest_container(theirs)
    if toc and games_toc and toc > games_toc:
        message = f"the container's version, {toc}, is newer than the game's, {games_toc}"
        yield Problem("version", f"{message}; make it with the game's engine version")
    yield from _codec_problems(ours, theirs, game)
    if (signed := next(filter(_is_signed, theirs), None)) and not any(map(_is_signed, ours)):
        yield Problem(
            "signature",
            f"the game has .sig files, as beside {os.path.basename(signed.path)}; if it demands them it"
            " rejects an unsigned pak, and only its maker can sign one",
        )


def version_problem(version: PakVersion, games: PakVersion) -> Iterator[Problem]:
    if version > games:
        way_out = (
            f"build with --pak-version {games.label}" if games in WRITABLE else "pakfs cannot write that"
        )
        message = f"pak version {version.label} is newer than the game's, {games.label}"
        yield Problem("version", f"{message}, so the game may refuse it or crash; {way_out}")


def _newest_container(archives: list[Archive]) -> int:
    return max((int(one.toc_version or 0) for one in archives), default=0)


def _is_signed(archive: Archive) -> bool:
    return os.path.exists(sibling_path(archive.path, ".sig"))


def _codec_problems(ours: list[Archive], theirs: list[Archive], game: GameSide) -> Iterator[Problem]:
    unusual = {packing.method for archive in ours for packing in packings(archive)} - _ALWAYS_THERE
    for archive in theirs:
        unusual -= set(archive.facts.methods)
        names_none = archive.pak_version and archive.pak_version < PakVersion.METHOD_NAMES
        if unusual and names_none and archive in game.merged.archives:
            unusual -= {packing.method for packing in packings(archive)}
    for method in sorted(unusual):
        message = f"the game's archives do not use {method}, so it may lack that codec"
        yield Problem("codec", f"{message}; build with --compression zlib, which every game has")


def package_problems(mod: MergedTree, entries: list[Entry], game: GameSide) -> Iterator[Problem]:
    containers = any(archive.toc_version for archive in game.own_archives(mod))
    zen, unread = [], []
    for entry in entries:
        try:
            if entry.archive.pak_version and _is_zen_package(entry, containers):
                zen.append(entry.path)
        except PakError as error:
            unread.append(error)
    if unread:
        log.warning("%s (%d of the mod's packages not examined)", unread[0], len(unread))
    if zen:
        yield zen_problem(zen)


def _is_zen_package(entry: Entry, game_has_containers: bool) -> bool:
    """Tell whether a file in a pak is a package in the form that only containers hold."""
    if not is_package(entry.name):
        return False
    return starts_like_zen(entry.read(0, _ZEN_START.size), entry.size, game_has_containers)


def starts_like_zen(start: bytes, size: int, game_has_containers: bool = False) -> bool:
    if len(start) < _ZEN_START.size or start.startswith(MAGIC):
        return False
    versioned, header_size = _ZEN_START.unpack_from(start)
    return game_has_containers or (versioned <= 1 and _SMALLEST_ZEN_HEADER <= header_size <= size)


def zen_problem(paths: list[str]) -> Problem:
    cause = "a Zen package, which a game loads only from a .utoc container, not from a pak"
    return Problem("zen", f"{first_of(paths)}: {cause}; pack it with a tool that writes containers", paths)

"""Whether a game can load a mod at all, and where the mod would rank among its archives."""

import os
import struct
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import islice
from typing import NamedTuple

from pakfs.assets.source import Blob
from pakfs.formats.archive import STORED, Archive, Packing
from pakfs.formats.pak.signature import signature_belongs
from pakfs.formats.pak.version import PakVersion
from pakfs.formats.pak.writing.settings import WRITABLE
from pakfs.support.errors import CorruptError, NotAnArchiveError, PakError
from pakfs.tree.merged import merge
from pakfs.tree.merged.install import GameInstall, Role
from pakfs.tree.merged.layers import Layer, LoadOrder, Rank
from pakfs.tree.merged.nodes import Entry, Folder
from pakfs.tree.merged.tree import MergedTree
from pakfs.tree.origin import newest_pak
from pakfs.unreal.packages import MAGIC, is_package
from pakfs.unreal.paths import fold

REBUILD = "pakfs-build MOD New_P.utoc --game GAME"
ONLY_IN_CONTAINER = "a Zen package, which a game loads only from a .utoc container"
_ALWAYS_THERE = {STORED, "Zlib"}
_ZEN_START = struct.Struct("<II")  # whether it has versioning, and the header's size
_SMALLEST_ZEN_HEADER = 44
MOST_LISTED = 8  # names in a message


class Problem(NamedTuple):
    kind: str
    message: str
    paths: Sequence[str] = ()


class Pairing:
    """One mod, and the game as it is without that mod."""

    def __init__(self, mod: MergedTree, game: GameInstall) -> None:
        self.mod = mod
        self.game = game
        self.installed = game.installed
        self.copies = {copy for layer in mod.layers for copy in self._copies_of(layer.path)}
        self.others = [layer for layer in game.layers if layer not in self.copies]
        shipped = set(game.shipped)
        # The game's own, as other mods prove nothing about what it loads.
        self.own_layers = {layer for layer in self.others if layer.archive in shipped} or set(self.others)
        self.own = [layer.archive for layer in self.others if layer in self.own_layers]

    def _copies_of(self, path: str) -> list[Layer]:
        """Return one of the mod's archives where it lies in the game, or the older build that it replaces."""
        name = fold(os.path.basename(path))
        alike = [layer for layer in self.game.layers if fold(os.path.basename(layer.path)) == name]
        same = [layer for layer in alike if os.path.realpath(layer.path) == os.path.realpath(path)]
        mods = (layer for layer in alike if layer.rank.is_patch or self.game.role(layer.archive) is Role.MOD)
        return same or list(mods)[-1:]

    def ranks(self) -> dict[Layer, Rank]:
        """Return for the mod's archives the rank that they have, or would have, in the game."""
        installed = {fold(os.path.basename(layer.path)): layer.rank for layer in self.copies}
        paths = [os.path.abspath(archive.path) for archive in self.own]
        folders = Counter(os.path.dirname(path) for path in paths)
        paks = max(folders, key=lambda folder: (is_projects_paks(folder), folders[folder], -len(folder)))
        ranks = {}
        for layer in self.mod.layers:
            path = os.path.abspath(layer.path)
            if not (is_projects_paks(paks) and path.startswith(paks + os.sep)):
                path = os.path.join(paks, os.path.basename(path))
            rank = LoadOrder([*paths, path]).rank(path)
            # It would replace a file in that place, so it sorts after it; of two such mods, one must win.
            rank = rank._replace(tie=(rank.tie[0], "~" + os.path.abspath(layer.path)))
            ranks[layer] = installed.get(fold(os.path.basename(path))) or rank
        return ranks

    def rivals(self, path: str) -> list[Entry]:
        """Return the claims on a path, lowest rank first."""
        return [claim for claim in self.installed.claims(path) if claim.layer not in self.copies]

    def own_rivals(self, path: str) -> list[Entry]:
        return [claim for claim in self.rivals(path) if claim.layer in self.own_layers]


def sample_packages(pair: Pairing, folders: Sequence[Folder] | None = None) -> Iterator[Entry]:
    """Yield a package of each of the game's folders. The last come first, as they are deep in the content."""
    for folder in reversed(pair.installed.folders if folders is None else folders):
        if any(part.layer in pair.own_layers for part in folder.parts):
            claims = (entry for entry in merge.claims(folder) if entry.layer in pair.own_layers)
            yield from islice((entry for entry in claims if entry.size > 0 and is_package(entry.name)), 1)


def is_projects_paks(folder: str) -> bool:
    folder = fold(os.path.abspath(folder)).replace(os.sep, "/")
    return folder.endswith("/content/paks") and not folder.endswith("/engine/content/paks")


def packings(archive: Archive) -> Iterator[Packing]:
    """Yield how each file of an open archive is packed."""
    for listing in archive.listings:
        for _, size, ref in archive.files(listing):
            try:
                if size > 0:
                    yield archive.packing(ref)
            except CorruptError:
                continue


def form_problems(pair: Pairing) -> Iterator[Problem]:
    ours, theirs = pair.mod.archives, [archive for archive in pair.own if not archive.is_loose]
    if (version := newest_pak(ours)) and (games_version := newest_pak(theirs)):
        yield from version_problem(version, games_version)
    toc, games_toc = _newest_container(ours), _newest_container(theirs)
    if toc and games_toc and toc > games_toc:
        message = f"the container's version, {toc}, is newer than the game's, {games_toc}"
        yield Problem("version", f"{message}; rebuild it with {REBUILD}")
    elif toc and theirs and not _newest_container([layer.archive for layer in pair.others]):
        message = "the mod has a container and the game has none, so it does not look for one"
        yield Problem("version", f"{message}; use a mod that was made for this game and its version")
    yield from _codec_problems(pair) if theirs else ()
    if signed := next((archive for archive in theirs if has_sibling(archive, ".sig")), None):
        yield from _signature_problem(ours, os.path.basename(signed.path))


def _signature_problem(ours: list[Archive], signed: str) -> Iterator[Problem]:
    with_sig = [archive for archive in ours if has_sibling(archive, ".sig")]
    if not with_sig:
        cause = f"the game has .sig files, as beside {signed}; if it demands them it rejects an unsigned pak"
    elif not all(signature_belongs(archive) for archive in with_sig if archive.pak_version):
        cause = "the mod's .sig is another pak's or an older build's; a game that checks it rejects the mod"
    else:
        return
    yield Problem("signature", f"{cause}, and only its maker can sign one")


def version_problem(version: PakVersion, games: PakVersion) -> Iterator[Problem]:
    if version > games:
        cure = f"build with --pak-version {games.label}" if games in WRITABLE else "pakfs cannot write that"
        message = f"pak version {version.label} is newer than the game's, {games.label}"
        yield Problem("version", f"{message}, so the game may refuse it or crash; {cure}")


def _newest_container(archives: list[Archive]) -> int:
    return max((int(archive.toc_version or 0) for archive in archives), default=0)


def has_sibling(archive: Archive, suffix: str) -> bool:
    """Tell whether a file of this suffix lies beside an archive, which may be in a zip."""
    try:
        archive.storage.sibling(suffix).close()
    except (FileNotFoundError, NotAnArchiveError):
        return False
    except (OSError, PakError):
        pass  # it is there, though it does not open
    return True


def _codec_problems(pair: Pairing) -> Iterator[Problem]:
    unusual = {
        packing.method for archive in pair.mod.archives for packing in packings(archive)
    } - _ALWAYS_THERE
    for archive in pair.own:
        unusual -= set(archive.facts.methods)
        names_none = archive.pak_version and archive.pak_version < PakVersion.METHOD_NAMES
        if unusual and names_none and archive in pair.installed.archives:
            unusual -= {packing.method for packing in packings(archive)}
    for method in sorted(unusual):
        message = f"the game's archives do not use {method}, so it may lack that codec"
        yield Problem("codec", f"{message}; build with --compression zlib, which every game has")


def starts_like_zen(header: Blob) -> bool:
    start = header.read(0, _ZEN_START.size)
    if len(start) < _ZEN_START.size or start.startswith(MAGIC):
        return False
    versioned, header_size = _ZEN_START.unpack_from(start)
    return bool(versioned <= 1 and _SMALLEST_ZEN_HEADER <= header_size <= header.size)

"""Check what the user named as MOD: one mod, or a folder or zip of several."""

import os
import re
from collections import defaultdict
from collections.abc import Sequence
from contextlib import ExitStack, closing
from typing import NamedTuple

from pakfs.keys import KeyRing
from pakfs.sources.discovery import OTHER_PACKERS, file_on_disk, files_under, is_zip
from pakfs.sources.mappings import check_mappings
from pakfs.sources.opening import open_layers
from pakfs.sources.session import OpenOptions, Session, open_archives
from pakfs.support.errors import UsageError, log
from pakfs.support.storage import sibling_path
from pakfs.tools.check.compatibility import Pairing, is_projects_paks
from pakfs.tools.check.packages import SwapFinder
from pakfs.tools.check.report import Report, compare
from pakfs.tools.mod_archives import by_mod
from pakfs.tree.merged.install import GameInstall, archive_name
from pakfs.tree.merged.layers import FailedArchive, Layer, Rank, is_mod, listed_folders
from pakfs.tree.merged.short_names import short_names
from pakfs.tree.merged.tree import MergedTree
from pakfs.tree.overlay.scan import scan
from pakfs.unreal.paths import first_of, fold

_PLATFORM = re.compile(r"-(?:windows|linux|mac)(?:noeditor|server|client)?(?=(?:_[0-9]+)?(?:_p)?$)")


class Findings(NamedTuple):
    reports: list[Report]  # one for each mod, lowest rank first
    failures: list[FailedArchive]  # what did not open, and whose files are not known
    short_names: dict[str, str]  # of all the archives, by path


def check_mods(path: str, sources: Sequence[str], options: OpenOptions) -> Findings:
    if options.mappings is not None:
        check_mappings(options.mappings)
    with ExitStack() as stack:
        mods = [stack.enter_context(closing(mod)) for mod in _open_mods(path, options.keys)]
        broken = [failure for mod in mods for failure in mod.failures]
        if all(mod.failures for mod in mods):
            raise broken[0].error
        merged = stack.enter_context(closing(open_archives(sources, options)))
        swaps = SwapFinder(Session(sources, merged, merged, options).resolver)
        if options.mappings:
            swaps.require_sound_mappings()
        mods = _without_the_game([mod for mod in mods if not mod.failures], merged)
        game = GameInstall(merged)
        pairs = [Pairing(mod, game) for mod in mods]
        if os.path.isdir(path) and _are_swapped(mods, game):
            raise UsageError(f"{path} is the game; name the mod first: pakfs check MOD GAME")
        if not mods or not all(pair.own for pair in pairs):
            if merged.failures:
                raise merged.failures[-1].error
            raise UsageError(f"{', '.join(sources)}: there is only the mod; name the game's folder or paks")
        if len(mods) > 1:
            alternatives = _alternatives(mods)
            game = _with_all_installed(merged, [pair for pair in pairs if pair.mod not in alternatives])
            pairs = [Pairing(mod, game) for mod in mods]
        loose = set(map(fold, scan(options.overlay).files)) if options.overlay else ()
        reports = [compare(pair, swaps, loose) for pair in pairs]
        failures = {os.path.realpath(failure.path): failure for failure in [*broken, *merged.failures]}
        replaced = {layer for pair in pairs for layer in pair.copies}
        paths = [layer.path for layer in game.layers if layer not in replaced]
        # The older copy of one alternative is still a rival of the others.
        paths += {verdict.archive for report in reports for verdict in report.files if verdict.archive}
        names = short_names([*paths, *(layer.path for mod in mods for layer in mod.layers)])
        return Findings(reports, list(failures.values()), names)


def _open_mods(path: str, keys: KeyRing) -> list[MergedTree]:
    """Open each mod that a path holds. A pak and the container of the same name are one mod."""
    named = [path]
    if fold(path).endswith((".utoc", ".ucas")) and os.path.exists(pak := sibling_path(path, ".pak")):
        named.append(pak)
    downloads = sorted(
        file for file in files_under([path]) if is_zip(file) or fold(file).endswith(OTHER_PACKERS)
    )
    try:
        ranked = open_layers(named, keys, relative=False, overlay=None, loose=False)
    except FileNotFoundError as error:
        if os.path.isdir(path):
            cure = "; to pack loose files, use pakfs-build" * (not downloads)
            raise UsageError(f"{path}: {error.strerror}{cure}") from None
        raise
    if downloads:
        log.warning("%s: not checked; unpack it to install it, or name a zip as MOD", first_of(downloads))
    return [MergedTree(archives) for archives in by_mod(ranked).values()]


def _without_the_game(mods: list[MergedTree], game: MergedTree) -> list[MergedTree]:
    """Keep only the real mods, if the folder that was named holds the whole game, as `Paks` does."""
    named = {os.path.realpath(layer.path) for mod in mods for layer in mod.layers}
    if len(mods) > 1 and all(os.path.realpath(layer.path) in named for layer in game.layers):
        return [mod for mod in mods if any(map(is_mod, mod.layers))]
    return mods


def _are_swapped(mods: list[MergedTree], game: GameInstall) -> bool:
    named_first = [layer for mod in mods for layer in mod.layers]
    is_game = any(
        is_projects_paks(os.path.dirname(layer.path)) and not is_mod(layer) for layer in named_first
    )
    return is_game and bool(game.layers) and all(map(is_mod, game.layers))


def _alternatives(mods: list[MergedTree]) -> list[MergedTree]:
    """Return those that are never loaded together: a mod's builds for each platform, or a zip's options."""
    families = defaultdict(list)
    for mod in mods:
        families[_PLATFORM.sub("", _stem(mod))].append(mod)
    return [
        mod
        for family in families.values()
        if len(family) > 1 and (_is_zipped(family[0]) or len(set(map(_stem, family))) > 1)
        for mod in family
    ]


def _stem(mod: MergedTree) -> str:
    return archive_name(mod.layers[0].path)


def _is_zipped(mod: MergedTree) -> bool:
    return file_on_disk(mod.layers[0].path) != mod.layers[0].path


def _with_all_installed(game: MergedTree, pairs: list[Pairing]) -> GameInstall:
    replaced = {layer for pair in pairs for layer in pair.copies}
    ranks: dict[Layer, Rank] = {layer: layer.rank for layer in game.layers if layer not in replaced}
    for pair in pairs:
        ranks |= pair.ranks()
    layers = [
        Layer(layer.archive, rank, listed_folders(layer.archive, layer.archive.mount_point or ""))
        for layer, rank in ranks.items()
    ]
    ranked: list[Layer | FailedArchive] = [*layers, *game.failures]
    merged = MergedTree(sorted(ranked, key=lambda layer: layer.rank))
    return GameInstall(merged, mods={archive for pair in pairs for archive in pair.mod.archives})

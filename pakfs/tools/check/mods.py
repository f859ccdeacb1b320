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
from pakfs.tools.check.compatibility import GameSide, is_projects_paks
from pakfs.tools.check.report import Report, compare
from pakfs.tools.check.swaps import SwapFinder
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
        game = GameSide(merged)
        if os.path.isdir(path) and _are_swapped(mods, game):
            raise UsageError(f"{path} is the game; name the mod first: pakfs check MOD GAME")
        if not mods or not all(map(game.own_archives, mods)):
            if merged.failures:
                raise merged.failures[-1].error
            raise UsageError(f"{', '.join(sources)}: there is only the mod; name the game's folder or paks")
        if len(mods) > 1:
            alternatives = _alternatives(mods)
            game = _with_all_installed(game, [mod for mod in mods if mod not in alternatives])
        loose = set(map(fold, scan(options.overlay).files)) if options.overlay else ()
        reports = [compare(mod, game, loose, swaps) for mod in mods]
        failures = {os.path.realpath(one.path): one for one in [*broken, *merged.failures]}
        replaced = {layer for mod in mods for layer in game.copies_of(mod)}
        paths = [layer.path for layer in game.archives if layer not in replaced]
        names = short_names([*paths, *(layer.path for mod in mods for layer in mod.layers)])
        return Findings(reports, list(failures.values()), names)


def _open_mods(path: str, keys: KeyRing) -> list[MergedTree]:
    """A pak and the container of the same name are one mod."""
    named = [path]
    if fold(path).endswith((".utoc", ".ucas")) and os.path.exists(pak := sibling_path(path, ".pak")):
        named.append(pak)
    downloads = sorted(one for one in files_under([path]) if is_zip(one) or fold(one).endswith(OTHER_PACKERS))
    try:
        ranked = open_layers(named, keys, relative=False, overlay=None)
    except FileNotFoundError as error:
        if os.path.isdir(path):
            way_out = "; to pack loose files, use pakfs-build" * (not downloads)
            raise UsageError(f"{path}: {error.strerror}{way_out}") from None
        raise
    if downloads:
        log.warning("%s: not checked; unpack it to install it, or name a zip as MOD", first_of(downloads))
    by_stem = defaultdict(list)
    for one in ranked:
        by_stem[os.path.splitext(os.path.abspath(one.path))[0]].append(one)
    return [MergedTree(archives) for archives in by_stem.values()]


def _without_the_game(mods: list[MergedTree], game: MergedTree) -> list[MergedTree]:
    """A folder that holds the whole game, such as `Paks`, stands for the mods in it."""
    named = {os.path.realpath(layer.path) for mod in mods for layer in mod.layers}
    if len(mods) > 1 and all(os.path.realpath(layer.path) in named for layer in game.layers):
        return [mod for mod in mods if any(map(is_mod, mod.layers))]
    return mods


def _are_swapped(mods: list[MergedTree], game: GameSide) -> bool:
    named_first = [layer for mod in mods for layer in mod.layers]
    is_game = any(is_projects_paks(os.path.dirname(one.path)) and not is_mod(one) for one in named_first)
    return is_game and bool(game.archives) and all(map(is_mod, game.archives))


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
    return fold(os.path.splitext(os.path.basename(mod.layers[0].path))[0])


def _is_zipped(mod: MergedTree) -> bool:
    return file_on_disk(mod.layers[0].path) != mod.layers[0].path


def _with_all_installed(game: GameSide, mods: list[MergedTree]) -> GameSide:
    replaced = {layer for mod in mods for layer in game.copies_of(mod)}
    ranks: dict[Layer, Rank] = {layer: layer.rank for layer in game.merged.layers if layer not in replaced}
    for mod in mods:
        ranks |= game.ranks_of(mod)
    layers = [
        Layer(layer.archive, rank, listed_folders(layer.archive, layer.archive.mount_point or ""))
        for layer, rank in ranks.items()
    ]
    ranked: list[Layer | FailedArchive] = [*layers, *game.merged.failures]
    merged = MergedTree(sorted(ranked, key=lambda one: one.rank))
    return GameSide(merged, {archive for mod in mods for archive in mod.archives})

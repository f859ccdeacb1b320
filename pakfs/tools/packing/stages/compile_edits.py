"""Put compiled assets in the place of the edited views."""

import hashlib
import os
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping
from dataclasses import replace

from pakfs.assets.views.kinds import asset_of_view
from pakfs.formats.archive import Archive
from pakfs.formats.content import BytesContent, Content
from pakfs.support.errors import CorruptError, log
from pakfs.tools.compiling import CompiledAsset, Compiler, ModResolver, find_sources, history_of
from pakfs.tools.packing.contents import EntryContent, PatchedContent
from pakfs.tools.packing.mod_files import ModFiles
from pakfs.tree.asset_files import AssetFiles, asset_key, find_asset
from pakfs.tree.merged.install import GameInstall, Role
from pakfs.tree.merged.tree import MergedTree
from pakfs.unreal.packages import split_part
from pakfs.unreal.paths import first_of

CompilerFor = Callable[[MergedTree], Compiler]


def compile_edits(mod: ModFiles, game: GameInstall) -> ModFiles:
    views = sorted(filter(asset_of_view, mod.files))
    if views and not game.installed.layers:
        way_out = "to compile it onto the game's asset, name the game with --game"
        log.warning("%s: named as a view, but packed as it is; %s", first_of(views), way_out)
    if not (views and game.installed.layers):
        return mod
    input = mod.input
    history = history_of(input.folder, input.request.input)
    edits = {path: mod.files[path] for path in find_sources(views, game.tree())}
    as_extracted = {path for path, content in edits.items() if history.is_as_extracted(path, content)}
    mod = mod.without(as_extracted, "unchanged")
    edits = {path: content for path, content in edits.items() if path not in as_extracted}
    others = mod.without(edits)

    def compiler_for(tree: MergedTree) -> Compiler:
        resolver = ModResolver(tree, others.files, input.mappings, input.request.engine)
        return Compiler(resolver, tree, history, mod.deleted)

    continued = _made_from_replaced_mod(edits, game, compiler_for)
    history = replace(history, without_base=continued)
    tree = _without_unrelated_mods(edits, game, compiler_for)
    assets = list(compiler_for(tree).compile_all(edits))
    _report(assets)
    for path, replaced in continued.items():
        cause = (
            f"it was made from {os.path.basename(replaced)}, which this build replaces, so it is taken whole"
        )
        log.warning("%s: %s, with all in which that mod differs from the game", path, cause)
    files = {path: file for asset in assets for path, file in _whole_asset(asset, others, tree).items()}
    return replace(
        others.with_files(files),
        skipped=[*mod.skipped, *((path, "unchanged") for asset in assets for path in asset.unchanged)],
        new_originals={path: text for asset in assets for path, text in asset.new_bases.items()},
    )


def _report(assets: list[CompiledAsset]) -> None:
    if problems := [problem for asset in assets for problem in asset.problems]:
        for path, problem in problems:
            log.error("%s: %s", path, problem)
        failed = [os.path.basename(path) for path in dict.fromkeys(path for path, _ in problems)]
        raise CorruptError(f"{first_of(failed)} cannot be compiled, so nothing was written")
    for path, warning in (warning for asset in assets for warning in asset.warnings):
        log.warning("%s: %s", path, warning)


def _whole_asset(compiled: CompiledAsset, mod: ModFiles, tree: MergedTree) -> dict[str, Content]:
    """Return an asset's compiled parts, and those that the mod lacks, from the tree it was compiled on."""
    if not (path := next(iter(compiled.files), None)):
        return {}
    ours = mod.assets.get(asset_key(path)) or AssetFiles.empty(path)
    games = find_asset(path, tree.winner).parts
    files: dict[str, Content] = {
        ours.path(suffix): EntryContent(entry) for suffix, entry in games.items() if ours.lacks(suffix)
    }
    for path, data in compiled.files.items():
        suffix = split_part(path)[1]
        entry = games.get(suffix) if ours.lacks(suffix) else None
        files[ours.path(suffix)] = PatchedContent(data, entry) if entry else BytesContent(data)
    return files


def _made_from_replaced_mod(
    edits: Iterable[str], game: GameInstall, compiler_for: CompilerFor
) -> dict[str, str]:
    """Return the edits that started from a mod which this build replaces, each with that mod's path."""
    namesakes = set(game.archives(Role.EARLIER_BUILD)) - game.recorded_builds
    compiler = compiler_for(game.installed)
    return {
        path: entry.layer.path
        for path in (edits if namesakes else ())
        if (entry := game.installed.winner(path.rpartition(".")[0])) and entry.archive in namesakes
        if compiler.started_from_game(path)
    }


def _without_unrelated_mods(
    edits: Mapping[str, Content], game: GameInstall, compiler_for: CompilerFor
) -> MergedTree:
    """Return the game less each mod that hides the asset of an edit, unless an edit builds on that mod.

    Any mod may be an earlier build that nothing has recorded, as after a fresh clone, or a merge with one.
    """
    archives = set(game.archives())
    while True:
        compiler = compiler_for(tree := game.tree_of(archives))
        hiding, needed = set(), set()
        doubtful: dict[Archive, list[str]] = defaultdict(list)
        for path, content in edits.items():
            entry = tree.winner(asset := path.rpartition(".")[0])
            if entry is None or (role := game.role(entry.archive)) is Role.GAME:
                continue
            is_new = tree.winner(asset, without={entry.archive}) is None
            if is_new or compiler.started_from_game(path) is not False:
                needed.add(entry.archive)
            elif role is Role.MOD or _has_edit(tree, compiler, path, content):
                hiding.add(entry.archive)
            else:
                doubtful[entry.archive].append(path)
        if not hiding - needed:
            break
        archives -= hiding - needed
    for archive, paths in doubtful.items():
        cause = f"it is taken for a game update, so its changes to {first_of(paths)} are kept"
        way_out = "if it is an earlier build or another mod, move it to a folder ~mods, and build again"
        log.warning("%s: %s; %s", archive.path, cause, way_out)
    return tree


def _has_edit(tree: MergedTree, compiler: Compiler, path: str, content: Content) -> bool:
    """Tell whether the installed asset has all of an edit's changes already, as only a build of it would."""
    [asset] = compiler.compile_all({path: content})
    return bool(asset.edited) and all(
        (entry := tree.winner(part)) and entry.sha256() == hashlib.sha256(data).digest()
        for part, data in asset.files.items()
    )

"""Put compiled assets in the place of the edited views."""

import os
from collections import defaultdict
from dataclasses import replace

from pakfs.assets.source import EditError
from pakfs.assets.views.kinds import asset_of_view
from pakfs.formats.content import BytesContent, Content
from pakfs.support.errors import log
from pakfs.tools.compiling import CompiledAsset, Compiler
from pakfs.tools.history import Learnt
from pakfs.tools.packing.contents import EntryContent, PatchedContent
from pakfs.tools.packing.mod_files import ModFiles
from pakfs.tree.asset_files import find_asset
from pakfs.tree.merged.install import GameInstall
from pakfs.unreal.packages import split_part
from pakfs.unreal.paths import first_of


class FailedEditsError(EditError):
    """Each problem names its file and its place."""

    names: list[str]  # of the files


def compile_edits(mod: ModFiles, game: GameInstall) -> ModFiles:
    views = sorted(filter(asset_of_view, mod.files))
    if not views or mod.input.is_merge:
        return mod
    if not game.installed.layers:
        cure = "to compile it onto the game's asset, name the game with --game"
        log.warning("%s: named as a view, but packed as it is; %s", first_of(views), cure)
        return mod
    others, assets = try_edits(mod, game)
    if problems := [problem for asset in assets for problem in asset.problems]:
        error = FailedEditsError(*(f"{path}: {problem}" for path, problem in problems))
        error.names = [os.path.basename(path) for path in dict.fromkeys(path for path, _ in problems)]
        raise error
    warn_of(assets, game)
    _warn_of_packed_views(assets, mod)
    files, learnt = dict(others.files), Learnt()
    for asset in assets:
        for path, content in _whole_asset(asset, others, game).items():
            files[path] = content
            if not content.size and split_part(path)[1]:  # a part that the edit has emptied
                del files[path]
        learnt.add(asset.learnt)
    return replace(
        others,
        files=files,
        skipped=[
            *(left for left in others.skipped if left[0] not in files),
            *((path, "unchanged") for asset in assets for path in asset.unchanged),
        ],
        notes=[*mod.notes, *(f"{path}: {note}" for asset in assets for path, note in asset.notes)],
        learnt=learnt,
    )


def try_edits(
    mod: ModFiles, game: GameInstall, keep_views: bool = False
) -> tuple[ModFiles, list[CompiledAsset]]:
    """Compile a mod's edits. Return its other files, and what became of each edited asset."""
    # A file of the game's own is no edit, whatever its name.
    edits = {path for path in mod.files if asset_of_view(path) and not game.tree().get(path)}
    unedited = {path for path in edits if mod.input.history.is_unedited(path, mod.files[path])}
    mod = mod.without(unedited, "unchanged")
    return mod.without(edits), Compiler(mod, game, keep_views).compile_all(edits - unedited)


def warn_of(assets: list[CompiledAsset], game: GameInstall) -> None:
    doubtful: dict[str, list[str]] = defaultdict(list)
    for asset in assets:
        if asset.in_doubt is not None:
            doubtful[game.layers[asset.in_doubt].path] += asset.edited
        for path, warning in asset.warnings:
            log.warning("%s: %s", path, warning)
    for archive, paths in doubtful.items():
        cause = f"it is taken for a game update, so its changes to {first_of(paths)} are kept"
        cure = "if it is an earlier build or another mod, move it to a folder ~mods, and build again"
        log.warning("%s: %s; %s", archive, cause, cure)


def _warn_of_packed_views(assets: list[CompiledAsset], mod: ModFiles) -> None:
    """Warn of each view that changes an asset beside it in an archive. It may be left over from before."""
    for path in (path for asset in assets for path in asset.edited):
        if isinstance(mod.files[path], EntryContent) and asset_of_view(path) in mod.files:
            cause = "a game ignores this view in the archive, but it is now compiled over the asset beside it"
            log.warning("%s: %s; to keep that asset as it is, leave the view out with --exclude", path, cause)


def _whole_asset(compiled: CompiledAsset, mod: ModFiles, game: GameInstall) -> dict[str, Content]:
    """Return an asset's compiled files, and the parts that the mod lacks from the version compiled onto."""
    ours, ignored = mod.asset(compiled.path), {game.layers[number].archive for number in compiled.ignored}
    files: dict[str, Content] = {}
    if compiled.parts():
        games = find_asset(compiled.path, lambda path: game.tree().winner(path, without=ignored)).parts
        files = {
            ours.path(suffix): EntryContent(entry) for suffix, entry in games.items() if ours.lacks(suffix)
        }
    for path, data in compiled.files.items():
        own_path = mod.asset(path).path(split_part(path)[1])  # as the mod spells it
        old = files.get(own_path) or mod.files.get(own_path)
        entry = old.entry if isinstance(old, EntryContent | PatchedContent) else None
        files[own_path] = PatchedContent(data, entry) if entry else BytesContent(data)
    return files

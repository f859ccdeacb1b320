"""Leave out of a patch what was not edited. An asset's parts are all left out, or all packed."""

import hashlib
import os
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from functools import cache
from itertools import compress

from pakfs.formats.content import Content, FileContent
from pakfs.sources.sidecar import digest_of
from pakfs.support.errors import PakError, log
from pakfs.support.processes import map_each
from pakfs.tools.mod_resolver import arrival_of
from pakfs.tools.packing.contents import ContentBlob
from pakfs.tools.packing.mod_files import ModFiles
from pakfs.tools.packing.stages.complete_assets import LegacyViews
from pakfs.tree.asset_files import asset_key
from pakfs.tree.base import Node
from pakfs.tree.merged.install import GameInstall, Role, archive_name
from pakfs.tree.merged.nodes import Entry
from pakfs.tree.overlay.scan import is_unchanged
from pakfs.unreal.packages import split_part
from pakfs.unreal.paths import first_of


def drop_unchanged(mod: ModFiles, game: GameInstall) -> ModFiles:
    """Drop what equals the game's, or what the overlay or the extraction started from."""
    if not mod.input.is_patch:
        return mod
    unchanged = {path for path in mod.files if _is_as_recorded(path, mod)} | set(_as_legacy_views(mod, game))
    versions = {
        path: game.versions(path, past_updates=bool(mod.input.original(path)))
        for path in mod.files
        if path not in unchanged
    }
    for archive in {entry.archive for entries in versions.values() for entry in entries}:
        archive.prepare_reads()
    unchanged |= equal_files(mod.files, versions)
    as_extracted = {path for path in versions.keys() - unchanged if _is_as_extracted(path, mod, game)}
    dropped = whole_assets(mod, unchanged | as_extracted)
    # An asset with an edited view is packed after all, compiled onto the game's.
    shown = {path: [entry] for path in as_extracted if not versions[path] and (entry := game.file(path))}
    if outdated := [
        path
        for path in sorted((as_extracted & dropped) - equal_files(mod.files, shown))
        if all(mod.input.history.is_unedited(*edit) for edit in mod.asset(path).edits.items())
    ]:
        cause = "not edited since it was extracted, so it is left out, though the game's now differs"
        log.warning("%s: %s; to pack all of the folder, drop --patch", first_of(outdated), cause)
    mod = mod.without(dropped, "unchanged")
    _warn_of_undone_updates(mod, game)
    _warn_of_older_files(mod, game)
    _warn_of_lost_mods(mod, game)
    return mod


def _warn_of_lost_mods(mod: ModFiles, game: GameInstall) -> None:
    """Warn of the unedited views that show a mod which is gone, since its changes go with it."""
    installed = {archive_name(archive.path) for archive in game.archives()}
    history, by_mod = mod.input.history, defaultdict(list)
    for path, content in mod.files.items() if history.mods else ():
        name = history.mod(path)
        if name and archive_name(name) not in installed and history.is_unedited(path, content):
            by_mod[name].append(path)
    for name, paths in by_mod.items():
        cause = f"it shows {name}, which is gone or being replaced, but is not edited, so it is left out"
        log.warning("%s: %s; to keep that mod's changes, merge it with yours", first_of(sorted(paths)), cause)


def _warn_of_undone_updates(mod: ModFiles, game: GameInstall) -> None:
    """Warn of each file that replaces one which the game has changed since it was edited or extracted."""
    views = LegacyViews(mod, game)
    for asset in mod.assets.values():
        if outdated := [path for path in asset.paths.values() if _is_outdated(path, mod, game, views)]:
            cause = "the game has changed it since it was edited, so the mod sets back that update"
            if asset.is_package and any(map(asset.lacks, game.asset(outdated[0]).parts)):
                cause += ", and it may not fit the asset's other parts"
            cure = "to keep the update, redo your edit on the game's new file"
            log.warning("%s: %s; %s", ", ".join(outdated), cause, cure)


def _warn_of_older_files(mod: ModFiles, game: GameInstall) -> None:
    """Warn of files that were taken from the game before its archive came, with no record of their bytes.

    A sidecar, or a view beside a file, shows that it was taken from the game and not cooked.
    """
    input, older = mod.input, []
    sidecar = input.folder.sidecar and os.path.join(input.request.input, input.folder.sidecar)
    arrival = cache(arrival_of)
    for asset in mod.assets.values():
        for path in asset.paths.values() if sidecar or asset.edits else ():
            content, entry = mod.files[path], game.file(path, Role.GAME)
            is_recorded = input.original(path) or input.digest(path)
            if entry and isinstance(content, FileContent) and not is_recorded:
                taken = min(os.stat(file).st_mtime_ns for file in (content.path, sidecar) if file)
                if taken < (arrival(entry.archive) or 0) and not _equals(content, [entry]):
                    older.append(path)
    if older:
        cause = "it was taken from the game before its present archive came, so it may set back an update"
        log.warning("%s: %s; if so, redo your edit on the game's new file", first_of(sorted(older)), cause)


def _is_outdated(path: str, mod: ModFiles, game: GameInstall, views: LegacyViews) -> bool:
    original, digest = mod.input.original(path), mod.input.digest(path)
    # The edit may have started from any of these, and a mod among them is no update.
    versions = game.versions(path) if original or digest else []
    updates = _updates(versions, mod.files[path], game)
    if original:
        return bool(versions) and all(map(original.is_outdated, updates))
    with suppress(PakError):
        if digest and game.containers and (view := views.of(mod.asset(path)).get(split_part(path)[1])):
            return digest != digest_of([view])
        return bool(versions) and all(digest != digest_of(entry.stream()) for entry in updates)
    return False


def _updates(versions: list[Entry], content: Content, game: GameInstall) -> Iterator[Entry]:
    """Yield versions from the top down to the first that may be an update, and is not this very file."""
    for entry in versions:
        yield entry
        if game.role(entry.archive) is not Role.MOD and not _equals(content, [entry]):
            return


def whole_assets(mod: ModFiles, unchanged: set[str]) -> set[str]:
    """Return the unchanged paths, less the parts of each asset that has a changed or deleted part."""
    with_deletions = set(map(asset_key, mod.deleted))
    changed = (
        asset
        for key, asset in mod.assets.items()
        if key in with_deletions or not unchanged.issuperset(asset.paths.values())
    )
    return unchanged.difference(path for asset in changed for path in asset.paths.values())


def equal_files(files: Mapping[str, Content], others: Mapping[str, Sequence[Node]]) -> set[str]:
    """Return the paths whose file equals each of its `others`, compared on all cores."""
    alike = [path for path, nodes in others.items() if {node.size for node in nodes} == {files[path].size}]
    verdicts = map_each(lambda path: _equals(files[path], others[path]), alike, lambda path: files[path].size)
    return set(compress(alike, verdicts))


def _equals(content: Content, others: Sequence[Node]) -> bool:
    """Tell whether a file has the bytes of each of the others. One that cannot be read differs."""
    with suppress(PakError):
        if all(other.size == content.size for other in others):
            hasher = hashlib.sha256()
            for piece in content.pieces():
                hasher.update(piece)
            return all(other.sha256() == hasher.digest() for other in others)
    return False


def _is_as_recorded(path: str, mod: ModFiles) -> bool:
    """Tell whether an overlay's file equals the packed one that it replaced."""
    content, input = mod.files[path], mod.input
    own_path = path[len(input.prefix) :]
    return isinstance(content, FileContent) and is_unchanged(own_path, content.path, input.folder.metadata)


def _is_as_extracted(path: str, mod: ModFiles, game: GameInstall) -> bool:
    """Tell whether a file of the game is as it was extracted. Packing it would undo an update."""
    digest = mod.input.digest(path)
    if digest is None or not (game.file(path) or (split_part(path)[1] and game.zen_header(path))):
        return False
    return digest == digest_of(mod.files[path].pieces())


def _as_legacy_views(mod: ModFiles, game: GameInstall) -> Iterator[str]:
    """Yield the paths of the files that equal what `--view legacy` makes of the game's Zen package."""
    views = LegacyViews(mod, game)
    for asset in mod.packages if game.containers else ():
        with suppress(PakError):  # if the view is needed, the next stage reports that
            for suffix, data in views.of(asset).items():
                content = asset.parts.get(suffix)
                if content and content.size == len(data) and ContentBlob(content).read(0, len(data)) == data:
                    yield asset.path(suffix)

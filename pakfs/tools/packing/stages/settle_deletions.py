"""Decide which delete records a build needs."""

from dataclasses import replace

from pakfs.formats.pak.version import PakVersion
from pakfs.support.errors import UsageError, log
from pakfs.tools.packing.mod_files import ModFiles
from pakfs.tree.merged.install import GameInstall, archive_name
from pakfs.unreal.packages import split_part
from pakfs.unreal.paths import first_of, fold


def settle_deletions(mod: ModFiles, game: GameInstall, version: PakVersion) -> ModFiles:
    """Return the mod with all that is to be written in `deleted`, and nothing in `carried`."""
    can_delete = version >= PakVersion.DELETE_RECORDS
    deleted = [path for path in mod.deleted if _is_needed(path, mod, game, can_delete)]
    if mod.carried and not can_delete:
        cause = f"the deletion is dropped, as a version {version.label} pak cannot hold it"
        log.warning("%s: %s; to keep it, pass --pak-version 6 or later", first_of(mod.carried), cause)
    elif mod.carried:
        present = set(map(fold, mod.files))
        deleted += [path for path in mod.carried if fold(path) not in present]
    return replace(mod, deleted=deleted, carried=())


def _is_needed(path: str, mod: ModFiles, game: GameInstall, can_delete: bool) -> bool:
    """Tell whether to write a record. A file that the user added needs one only if an older build stays."""
    holders, metadata = {entry.archive for entry in game.installed.claims(path)}, mod.input.folder.metadata
    if not (holders and holders <= game.recorded_builds and metadata):
        return True
    if fold(path) in map(fold, metadata.games_paths()):
        return True
    output = archive_name(mod.input.request.output)
    return can_delete and any(archive_name(archive.path) != output for archive in holders)


def refuse_container_deletions(mod: ModFiles, game: GameInstall) -> None:
    def is_in_container(path: str) -> bool:
        if claims := game.claims(path):
            return any(entry.archive.toc_version for entry in claims)
        return bool(mod.container and not game.is_complete and split_part(path)[1])

    if refused := sorted(filter(is_in_container, mod.deleted)):
        cause = "the game keeps it in a container, and the engine has no delete records for those"
        cure = "restore it, or --exclude it"
        raise UsageError(f"{first_of(refused)}: it cannot be deleted, as {cause}; {cure}")

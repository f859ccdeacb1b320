"""Which delete records a build needs."""

from pakfs.formats.pak.version import PakVersion
from pakfs.support.errors import log
from pakfs.tools.packing.game import same_stem
from pakfs.tools.packing.request import Input
from pakfs.unreal.paths import first_of, fold


def settle_deletions(found: Input, output: str, version: PakVersion) -> None:
    """Leave in `found.deleted` all that is to be written."""
    can_delete = version >= PakVersion.DELETE_RECORDS
    found.deleted = [path for path in found.deleted if _is_needed(path, found, output, can_delete)]
    if found.carried and not can_delete:
        cause = f"the deletion is dropped, as a version {version.label} pak cannot hold it"
        log.warning("%s: %s; to keep it, pass --pak-version 6 or later", first_of(found.carried), cause)
    elif found.carried:
        present = set(map(fold, found.files))
        found.deleted += [path for path in found.carried if fold(path) not in present]
    found.carried = []


def _is_needed(path: str, found: Input, output: str, can_delete: bool) -> bool:
    """A file that the user added and took back needs a record only if an older build of it stays."""
    game, metadata = found.game, found.folder.metadata
    if not (game and game.recorded_builds and metadata):
        return True
    claims = game.installed.claims(path)
    if not claims or any(entry.archive not in game.recorded_builds for entry in claims):
        return True
    if fold(path) in map(fold, metadata.games_paths()):
        return True
    return can_delete and not all(same_stem(entry.layer.path, output) for entry in claims)

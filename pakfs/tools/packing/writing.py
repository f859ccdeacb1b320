"""Write a build's outputs, record them, and deal with what earlier builds left."""

import os
from contextlib import closing, suppress
from pathlib import Path

from pakfs.formats.iostore.archive import Container
from pakfs.keys import KeyRing
from pakfs.sources.install import open_install
from pakfs.support.errors import log
from pakfs.support.processes import Advance
from pakfs.support.storage import FileStorage, sibling_path
from pakfs.tools.packing.mod_files import ModFiles, Request
from pakfs.tools.packing.names import files_named_like, left_beside, warn_of_leftovers
from pakfs.tools.packing.outputs import Written, write_all
from pakfs.tools.packing.plan import Plan
from pakfs.tree.merged.layers import patch_bonus
from pakfs.tree.overlay.metadata import record_build, write_base
from pakfs.tree.overlay.names import METADATA
from pakfs.unreal.paths import first_of, fold


def write_outputs(plan: Plan, advance: Advance) -> list[Written]:
    request, overlay = plan.request, plan.files.input.overlay
    stale = left_beside(_under_outputs_name(request), [path for out in plan.outputs for path in out.paths])
    if not plan.outputs:
        if older := [path for path in stale if patch_bonus(sibling_path(path, ".pak"))]:
            cause = "it stays, though this build has nothing to put there"  # a pipeline would ship it
            log.warning("%s: %s; remove it, unless it is a part of the base", first_of(older), cause)
        return []
    written = write_all(plan.outputs, request.force, advance, request.dry_run)
    if not request.dry_run:
        _remember(plan.files, bool(plan.game.layers), written)
    elif not os.path.isdir(os.path.dirname(request.output) or os.curdir):
        log.warning("%s: its folder does not exist; make it before the real build", request.output)
    removed = _own_containers(overlay, stale) if overlay and request.force else []
    for path in () if request.dry_run else removed:
        os.unlink(path)
        log.warning("%s: removed, as an earlier build made it and this one needs no container", path)
    warn_of_leftovers(left_beside(stale, removed))
    return written


def _remember(mod: ModFiles, has_game: bool, written: list[Written]) -> None:
    """Keep in the input folder the originals of new edits, and what identifies each output."""
    folder, top = mod.input.folder, mod.input.request.input
    with suppress(OSError):  # the input may be read-only
        for path, text in mod.new_originals.items():
            write_base(folder.overlay or top, path, text)
        if folder.digests and has_game:
            os.makedirs(os.path.join(top, METADATA), exist_ok=True)
    if not (home := mod.input.overlay or (top if folder.digests else None)):
        return
    for output, pak, container, _ in written:
        record_build(home, pak.index_sha1, pak.archive_size)
        if container:
            with closing(Container(FileStorage(output.beside(".utoc")))) as toc:
                record_build(home, f"{toc.container_id:016x}", container.archive_size)


def _under_outputs_name(request: Request) -> list[str]:
    """Return the files that have the outputs' name, but for those of the old release."""
    endings = "_p" if request.base and not patch_bonus(request.output) else ""
    old_release = [Path(source).resolve() for source in request.base]
    existing = files_named_like(request.output, bool(request.chunk), endings)
    return [path for path in existing if not any(map(Path(path).resolve().is_relative_to, old_release))]


def _own_containers(overlay: str, paths: list[str]) -> list[str]:
    """Return the paths that belong to a container which was built from this overlay."""
    tocs = [path for path in paths if fold(path).endswith(".utoc")]
    builds = open_install(tocs, KeyRing(), overlay=overlay).recorded_builds
    on_disk = {os.path.abspath(storage.path) for archive in builds for storage in archive.storages()}
    for archive in builds:
        archive.close()  # Windows removes no open file
    return [path for path in paths if os.path.abspath(path) in on_disk]

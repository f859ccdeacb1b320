"""Write a build's outputs, record them, and deal with what earlier builds left."""

import os
from contextlib import suppress
from pathlib import Path

from pakfs.formats.content import FileContent
from pakfs.keys import KeyRing
from pakfs.sources.install import open_install
from pakfs.sources.kinds import find_mount
from pakfs.sources.sidecar import digest_of
from pakfs.support.atomic import commit
from pakfs.support.errors import log
from pakfs.support.journal import signals_deferred
from pakfs.support.processes import Advance
from pakfs.support.storage import sibling_path
from pakfs.tools.packing.mod_files import Input, ModFiles, Request
from pakfs.tools.packing.names import files_named_like, left_beside, missing_mod_folder, warn_of_leftovers
from pakfs.tools.packing.outputs import Written, files_of, written_aside
from pakfs.tools.packing.plan import Plan
from pakfs.tree.merged.layers import patch_bonus
from pakfs.tree.overlay.metadata import record_build
from pakfs.tree.overlay.names import METADATA
from pakfs.unreal.paths import first_of, fold


def write_outputs(plan: Plan, advance: Advance) -> list[Written]:
    request, overlay = plan.request, plan.files.input.overlay
    paths = files_of(plan.outputs, request.output)
    stale = left_beside(_under_outputs_name(request), paths)
    if not paths:
        if older := [path for path in stale if patch_bonus(sibling_path(path, ".pak"))]:
            cause = "it stays, though this build has nothing to put there"  # a pipeline would ship it
            log.warning("%s: %s; remove it, unless it is a part of the base", first_of(older), cause)
        return []
    _prepare_folder(request)
    removed = _own_containers(overlay, stale) if overlay and request.force else []
    with written_aside(plan.outputs, request, advance) as (written, targets):
        if not request.dry_run:
            with signals_deferred():  # a build that appears unrecorded would later pass for another's
                commit(*targets, name=request.output)
                _remember(plan.files, bool(plan.game.layers), written)
                for path in removed:
                    os.unlink(path)
                    cause = "as an earlier build made it and this one needs no container"
                    log.warning("%s: removed, %s", path, cause)
                _keep_out_of_later_builds(paths, plan.files.input)
    warn_of_leftovers(stale, removed)
    return written


def _prepare_folder(request: Request) -> None:
    if folder := missing_mod_folder(request.output):
        if not request.dry_run:
            os.makedirs(folder, exist_ok=True)
    elif request.dry_run and not os.path.isdir(os.path.dirname(request.output) or os.curdir):
        log.warning("%s: its folder does not exist; make it before the real build", request.output)


def _keep_out_of_later_builds(paths: list[str], input: Input) -> None:
    """Record the outputs if they have landed in an overlay, or in another folder that keeps records."""
    folder = os.path.dirname(os.path.abspath(paths[0]))
    if mount := find_mount(folder):
        home = mount[0].overlay
        cause = f"it lies in the mount, and so in the overlay {home}, where no game finds it"
        log.warning("%s: %s; later builds leave it out", paths[-1], cause)
    else:
        home = input.folder.overlay or input.request.input
        home = home if home and Path(folder).resolve().is_relative_to(Path(home).resolve()) else None
    if home and os.path.isdir(os.path.join(home, METADATA)):
        for path in paths:
            size = os.path.getsize(path)
            record_build(home, digest_of(FileContent(path, size).pieces()), size)


def _remember(mod: ModFiles, has_game: bool, written: list[Written]) -> None:
    """Keep in the input folder the originals of new edits, and what identifies each output."""
    folder, top = mod.input.folder, mod.input.request.input
    if not top:  # the files come from a program
        return
    with suppress(OSError):  # the input may be read-only
        mod.learnt.save(folder.overlay or top)
        if folder.digests and has_game:
            os.makedirs(os.path.join(top, METADATA), exist_ok=True)
    if not (home := mod.input.overlay or (top if folder.digests else None)):
        return
    for _, pak, container, _ in written:
        record_build(home, pak.index_sha1, pak.archive_size)
        if container:
            record_build(home, f"{container.container_id:016x}", container.archive_size)


def _under_outputs_name(request: Request) -> list[str]:
    """Return the files that have the outputs' name, but for those of the old release."""
    endings = "_p" if request.old_release and not patch_bonus(request.output) else ""
    old_release = [Path(source).resolve() for source in request.old_release]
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

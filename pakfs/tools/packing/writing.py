"""Write a build's outputs, record them, and deal with what earlier builds left."""

import os
from contextlib import closing, suppress
from pathlib import Path

from pakfs.formats.iostore.archive import Container
from pakfs.keys import KeyRing
from pakfs.support.errors import log
from pakfs.support.processes import Advance
from pakfs.support.storage import FileStorage, sibling_path
from pakfs.tools.packing.game import KnownGame
from pakfs.tools.packing.outputs import Output, Written, files_named_like, write_all
from pakfs.tools.packing.request import Input, Request
from pakfs.tree.merged.layers import patch_bonus
from pakfs.tree.overlay.metadata import record_build, write_base
from pakfs.tree.overlay.names import METADATA
from pakfs.unreal.paths import first_of, fold


def publish(request: Request, found: Input, outputs: list[Output], advance: Advance) -> list[Written]:
    if not outputs:
        _warn_of_older_patch(request)
        return []
    stale = _left_beside(request, outputs)
    written = write_all(outputs, request.force, advance, request.dry_run)
    if not request.dry_run:
        _remember(request, found, written)
    elif not os.path.isdir(os.path.dirname(request.output) or os.curdir):
        log.warning("%s: its folder does not exist; make it before the real build", request.output)
    removed = _own_containers(found.overlay, stale) if found.overlay and request.force else []
    for path in () if request.dry_run else removed:
        os.unlink(path)
        log.warning("%s: removed, as an earlier build made it and this one needs no container", path)
    if stale := [path for path in stale if path not in removed]:
        cause = "not written by this build, but a game would take it for a part of it"
        log.warning("%s: %s; if an earlier build left it, remove it", ", ".join(stale), cause)
    return written


def _remember(request: Request, found: Input, written: list[Written]) -> None:
    with suppress(OSError):  # the input may be read-only
        for path, text in found.new_bases.items():
            write_base(found.folder.overlay or request.input, path, text)
        if found.folder.digests and found.game:
            os.makedirs(os.path.join(request.input, METADATA), exist_ok=True)
    home = found.overlay or (request.input if found.folder.digests else None)
    if not home:
        return
    for one in written:
        record_build(home, one.pak.index_sha1, one.pak.archive_size)
        if one.container:
            with closing(Container(FileStorage(one.output.beside(".utoc")))) as container:
                record_build(home, f"{container.container_id:016x}", one.container.archive_size)


def _left_beside(request: Request, outputs: list[Output]) -> list[str]:
    """Return the files under the outputs' name that the build does not replace."""
    new = {fold(os.path.basename(path)) for output in outputs for path in output.paths}
    return [path for path in _under_outputs_name(request) if fold(os.path.basename(path)) not in new]


def _warn_of_older_patch(request: Request) -> None:
    """A pipeline would ship it for this build's."""
    if older := [path for path in _under_outputs_name(request) if patch_bonus(sibling_path(path, ".pak"))]:
        cause = "it stays, though this build has nothing to put there"
        log.warning("%s: %s; remove it, unless it is a part of the base", first_of(older), cause)


def _under_outputs_name(request: Request) -> list[str]:
    """Return the files that exist, but for those that were named as the base."""
    endings = "_p" if request.base and not patch_bonus(request.output) else ""
    base = [Path(source).resolve() for source in request.base]
    return [
        path
        for path in files_named_like(request.output, bool(request.chunk), endings)
        if os.path.exists(path) and not any(map(Path(path).resolve().is_relative_to, base))
    ]


def _own_containers(overlay: str, paths: list[str]) -> list[str]:
    tocs = [path for path in paths if fold(path).endswith(".utoc")]
    builds = KnownGame(tocs, KeyRing(), overlay=overlay).recorded_builds if tocs else ()
    on_disk = {os.path.abspath(storage.path) for archive in builds for storage in archive.storages()}
    for archive in builds:
        archive.close()  # Windows removes no open file
    return [path for path in paths if os.path.abspath(path) in on_disk]

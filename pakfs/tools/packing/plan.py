"""A build in two steps. All that can be refused is refused in the first, before a byte is written."""

import errno
import os
from contextlib import ExitStack
from dataclasses import dataclass, replace

from pakfs.formats.names import Names
from pakfs.formats.pak.writing.settings import Settings
from pakfs.formats.pak.writing.writer import PakWriter, check_deletion
from pakfs.formats.writer import ArchiveWriter, NewFile, Totals
from pakfs.keys import KeyRing
from pakfs.support.atomic import Target, check_target, commit
from pakfs.support.errors import log
from pakfs.support.processes import Advance
from pakfs.tools.packing.changes import add_missing_parts, leave_out_unchanged
from pakfs.tools.packing.deletions import settle_deletions
from pakfs.tools.packing.edits import compile_sources
from pakfs.tools.packing.inputs import read_input
from pakfs.tools.packing.placing import place
from pakfs.tools.packing.request import Input, Request
from pakfs.tools.packing.settings import choose_settings, require_use_for_keys
from pakfs.tree.overlay.metadata import record_build


@dataclass(frozen=True, slots=True)
class Output:
    path: str
    files: list[NewFile]  # sorted
    deleted: list[str]


@dataclass(frozen=True, slots=True)
class Plan:
    request: Request
    input: Input
    settings: Settings
    mount_point: str
    outputs: list[Output]  # they appear together or not at all
    skipped: list[tuple[str, str]]  # path and reason


def plan_build(request: Request, keys: KeyRing) -> Plan:
    settings, _ = choose_settings(request, keys)
    found = read_input(request, keys, settings.method if request.level is None else None)
    if live := found.folder.live:
        mappings, engine = getattr(live, "mappings", None), getattr(live, "engine", None)
        request = replace(request, mappings=request.mappings or mappings, engine=request.engine or engine)
    return plan_outputs(request, found, keys)


def plan_outputs(request: Request, found: Input, keys: KeyRing) -> Plan:
    """The stages after the input, for a caller that has gathered the files itself."""
    settings, used_key = choose_settings(request, keys)
    _refuse_source_as_output(request, found)
    check_target(request.output, request.force)
    if keys.given and not used_key:
        require_use_for_keys(found.source or found.game)
    if found.is_patch:
        leave_out_unchanged(found)
    if found.game and found.game.layers:
        compiled = compile_sources(
            found.files, found.game, found.folder, request.input, request.mappings, request.engine
        )
        found.files = compiled.files
        found.skipped += compiled.skipped
        for warning in compiled.warnings:
            log.warning("%s", warning)
        if found.is_patch:
            add_missing_parts(found, found.game.merged, None)
    settle_deletions(found, request.output, settings.version)
    mount_point, cut = place(request, found)
    files = sorted((path[cut:], content) for path, content in found.files.items())
    deleted = sorted(path[cut:] for path in found.deleted)
    names = Names(mount_point)
    for path, _ in files:
        names.add(path)
    for path in deleted:
        check_deletion(settings, path)
        names.add(path, deleted=True)
    return Plan(
        request,
        found,
        settings,
        mount_point,
        [Output(request.output, files, deleted)],
        sorted(found.skipped),
    )


def _refuse_source_as_output(request: Request, found: Input) -> None:
    sources = [request.like] if request.like else []
    for game in filter(None, {found.game, found.source}):
        # An earlier build may be replaced, unless its files are being packed or it may hold another's edits.
        spared = game.earlier_builds if game is not found.source else set()
        if found.overlay and found.folder.metadata:
            spared = game.recorded_builds
        sources += game.files(without=spared)
    if os.path.exists(request.output) and any(
        os.path.exists(source) and os.path.samefile(source, request.output) for source in sources
    ):
        way_out = "write the pak elsewhere, and move it there once nothing is mounted"
        raise PermissionError(errno.EPERM, f"the build reads this archive; {way_out}", request.output)


def write_outputs(plan: Plan, advance: Advance) -> list[Totals]:
    with ExitStack() as stack:
        targets = [stack.enter_context(Target(output.path, plan.request.force)) for output in plan.outputs]
        written = [
            _fill(PakWriter(target, plan.mount_point, plan.settings), output, advance)
            for target, output in zip(targets, plan.outputs, strict=True)
        ]
        commit(*targets)
    if plan.input.overlay:
        for totals in written:
            record_build(plan.input.overlay, totals.index_sha1, totals.archive_size)
    return written


def _fill(writer: ArchiveWriter, output: Output, advance: Advance) -> Totals:
    writer.add_files(output.files, advance)
    for path in output.deleted:
        writer.delete(path)
    return writer.finish()

"""A build in two steps. All that can be refused is refused in the first, before a byte is written."""

from contextlib import ExitStack
from dataclasses import dataclass

from pakfs.formats.names import Names
from pakfs.formats.pak.writing.settings import Settings
from pakfs.formats.pak.writing.writer import PakWriter, check_deletion
from pakfs.formats.writer import ArchiveWriter, NewFile, Totals
from pakfs.keys import KeyRing
from pakfs.sources.exclude import Excluder
from pakfs.support.atomic import Target, check_target, commit
from pakfs.support.processes import Advance
from pakfs.tools.packing.inputs import read_input, refuse_source_as_output
from pakfs.tools.packing.patch import needed_deletions
from pakfs.tools.packing.placement import place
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
    settings, used_key = choose_settings(request, keys)
    excluder = Excluder(request.exclude, request.output)
    found = read_input(request, keys, excluder, settings.method)
    found.deleted = needed_deletions(found, request.output, settings.version)
    refuse_source_as_output(request, found)
    check_target(request.output, request.force)
    if keys.given and not used_key:
        require_use_for_keys(found.game)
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
        sorted(excluder.skipped),
    )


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

"""A build in two steps. All that can be refused is refused in the first, before a byte is written."""

from dataclasses import dataclass

from pakfs.formats.names import Names
from pakfs.formats.pak.writing.settings import Settings
from pakfs.formats.pak.writing.writer import Advance, File, PakWriter, Totals, check_deletion
from pakfs.keys import KeyRing
from pakfs.support.atomic import Target, check_target
from pakfs.tools.packing.exclude import Excluder
from pakfs.tools.packing.inputs import read_input, refuse_source_as_output
from pakfs.tools.packing.model import Input, Request
from pakfs.tools.packing.patch import needed_deletions
from pakfs.tools.packing.placement import place
from pakfs.tools.packing.settings import choose_settings, require_use_for_keys
from pakfs.tree.overlay.metadata import record_build


@dataclass(frozen=True, slots=True)
class Plan:
    request: Request
    input: Input
    settings: Settings
    mount_point: str
    files: list[File]  # sorted, with paths relative to the mount point
    deleted: list[str]
    left_out: list[tuple[str, str]]  # path and reason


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
    return Plan(request, found, settings, mount_point, files, deleted, sorted(excluder.named))


def write_pak(plan: Plan, advance: Advance) -> Totals:
    target = Target(plan.request.output, plan.request.force)
    try:
        writer = PakWriter(target, plan.mount_point, plan.settings)
        writer.add_files(plan.files, advance)
        for path in plan.deleted:
            writer.delete(path)
        totals = writer.finish()
    finally:
        target.discard()
    if plan.input.overlay:
        record_build(plan.input.overlay, totals.index_sha1, totals.pak_size)
    return totals

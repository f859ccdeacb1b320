"""A build in two steps. All that can be refused is refused in the first, before a byte is written."""

from contextlib import ExitStack
from dataclasses import dataclass

from pakfs.formats.names import Names, with_slash
from pakfs.formats.pak.writing.settings import DEFAULT_MOUNT_POINT, Settings
from pakfs.formats.pak.writing.writer import PakWriter, check_deletion
from pakfs.formats.writer import ArchiveWriter, NewFile, Totals
from pakfs.keys import KeyRing
from pakfs.sources.exclude import Excluder
from pakfs.support.atomic import Target, check_target, commit
from pakfs.support.errors import UsageError
from pakfs.support.processes import Advance
from pakfs.tools.packing.inputs import needed_deletions, read_input, refuse_source_as_output
from pakfs.tools.packing.request import Input, Request
from pakfs.tools.packing.settings import choose_settings, require_use_for_keys
from pakfs.tree.overlay.metadata import record_build
from pakfs.unreal.paths import fold, is_machine_path, prefix_of

_MOVED = "which the game moves when it runs, so a patch under it would do nothing"
_REAL_PLACE = "--mount-point with the files' real place, such as ../../../<Project>/Content/Data/"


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


def place(request: Request, found: Input) -> tuple[str, int]:
    """Return the mount point, and how many characters to cut from each path."""
    given = None if request.mount_point is None else with_slash(request.mount_point)
    if found.origin is None or (found.subfolder and given is not None):
        return DEFAULT_MOUNT_POINT if given is None else given, len(found.subfolder)
    own = found.origin.mount_point
    paths = [*found.files, *found.deleted]
    if own is None:
        if given is not None:
            raise UsageError(
                f"{request.input}: its files come from several archives, so there is no one mount point"
                " to replace; drop --mount-point, or start from just one archive"
            )
        if found.overlay:
            _refuse_moved_archives(found, paths)
        return DEFAULT_MOUNT_POINT, 0
    if found.overlay and given is None and is_machine_path(own):
        raise UsageError(
            f"{request.input}: the game's mount point {own} is a build machine's path, {_MOVED};"
            f" pass {_REAL_PLACE}"
        )
    prefix = "" if found.origin.relative else fold(prefix_of(own))
    outside = min((path for path in paths if not fold(path).startswith(prefix)), default=None)
    if outside is None:
        return own if given is None else given, len(prefix)
    if given is not None:
        raise UsageError(
            f"{outside}: it lies outside the mount point {own}, which --mount-point would replace;"
            " move it inside or --exclude it"
        )
    return DEFAULT_MOUNT_POINT, 0


def _refuse_moved_archives(found: Input, paths: list[str]) -> None:
    for layer in found.game.merged.layers if found.game else ():
        own = layer.archive.mount_point
        prefix = fold(prefix_of(own))
        if prefix and is_machine_path(own) and any(fold(path).startswith(prefix) for path in paths):
            raise UsageError(
                f"{layer.path}: its mount point {own} is a build machine's path, {_MOVED};"
                f" mount that archive alone, and pass {_REAL_PLACE}"
            )

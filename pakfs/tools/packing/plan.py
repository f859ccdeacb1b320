"""Plan a build. All that can be refused is refused here, before a byte is written."""

import errno
import os
from collections import defaultdict
from dataclasses import dataclass, replace

from pakfs.assets.views.kinds import asset_of_view
from pakfs.formats.archive import STORED
from pakfs.formats.names import Names
from pakfs.formats.pak.writing.settings import DEFAULT_MOUNT_POINT, Settings
from pakfs.formats.pak.writing.writer import check_deletion
from pakfs.keys import KeyRing
from pakfs.keys.signing import SigningKey
from pakfs.support.atomic import check_target
from pakfs.support.errors import DecryptionError, UsageError, log
from pakfs.support.processes import Advance
from pakfs.tools.packing.base import BaseRelease
from pakfs.tools.packing.changes import add_missing_parts, by_asset, leave_out_unchanged
from pakfs.tools.packing.chunking import assign_chunks, chunk_path, parse_rule
from pakfs.tools.packing.containers import ChunkPlan
from pakfs.tools.packing.contents import EntryContent
from pakfs.tools.packing.deletions import settle_deletions
from pakfs.tools.packing.game import KnownGame
from pakfs.tools.packing.inputs import read_input
from pakfs.tools.packing.legacy_pairs import complete_pairs
from pakfs.tools.packing.outputs import Output, Written, pak_path
from pakfs.tools.packing.pathless import (
    PathlessChunk,
    copy_pathless,
    find_pathless,
    is_in_game,
    warn_of_pathless,
    warn_of_redirects,
)
from pakfs.tools.packing.placing import move_to_mount_point
from pakfs.tools.packing.request import Input, Request
from pakfs.tools.packing.routing import names_container, refuse_container_deletions, route
from pakfs.tools.packing.settings import (
    choose_settings,
    choose_signing_key,
    container_settings,
    read_template,
    require_use_for_keys,
)
from pakfs.tools.packing.writing import publish
from pakfs.unreal.packages import is_package, split_part
from pakfs.unreal.paths import first_of, fold, prefix_of


@dataclass(frozen=True, slots=True)
class Plan:
    request: Request
    input: Input
    outputs: list[Output]  # none if nothing differs from `--base`

    @property
    def skipped(self) -> list[tuple[str, str]]:
        """Each path that was left out unasked, with the reason."""
        return sorted(self.input.skipped)

    @property
    def size(self) -> int:
        return sum(output.size for output in self.outputs)


def plan_build(request: Request, keys: KeyRing) -> Plan:
    found = read_input(request, keys)
    return plan_outputs(replace(request, engine=request.engine or found.folder.engine), found, keys)


def plan_outputs(request: Request, found: Input, keys: KeyRing) -> Plan:
    """The stages after the input, for a caller that has gathered the files itself."""
    if request.base and found.is_patch:
        raise UsageError("--base takes a whole release as INPUT, and a patch holds only changes; drop one")
    if fold(request.output).endswith(".sig"):
        raise UsageError(f"{request.output}: that is the name of a signature; name the .pak, and pass --sign")
    if request.chunk:
        check_target(request.output, force=True)  # no output has this very name, so none would show a folder
    rules = list(map(parse_rule, request.chunk))
    template = read_template(request, keys)
    base = BaseRelease(request, found, keys) if request.base else None
    old = base.game if base else None
    game = found.game if found.game and found.game.own_archives() else old
    known = [one for one in (game, base.origin if base else None, found.origin) if one]
    settings = choose_settings(request, keys, found, template, known)
    signing_key = choose_signing_key(request, keys)
    if keys.given and not (settings.key or template.key or keys.has_signing or keys.wants_signing):
        require_use_for_keys([*filter(None, {found.source, found.game, old, template.game})])

    for layer in found.source.layers if found.source and found.is_archive else ():
        layer.archive.prepare_reads()
    _compile(request, found)
    settle_deletions(found, request.output, settings.version)
    mount_point = move_to_mount_point(request, found)

    chunks = None
    refuse_container_deletions(found, game, False)  # before the parts that are left are found wanting
    if way := route(request, found, game, template.game, bool(base and base.implies_containers(found))):
        chunks = ChunkPlan(
            container_settings(request, found, settings, way.form, signing_key), game, found.source
        )
        # A release must not depend on its base, or an unchanged asset would come out with other bytes.
        chunks.take(found.files, way.paths, way.form.engines, grafts=game is not old)
    elif request.block_size is not None and settings.method == STORED:
        raise UsageError("a block size was given, but nothing is compressed; drop it, or choose a codec")
    if base:
        base.add_deletions(found)
    refuse_container_deletions(found, game, chunks is not None)
    numbers = assign_chunks(rules, [*found.files, *found.deleted], found.prefix) if rules else {}
    pathless = _pathless(found, chunks, base) if chunks else []
    if base:
        base.leave_out_unchanged(found)
        numbers |= base.chunks_of(found.deleted)
        if not (found.files or found.deleted or pathless):
            return Plan(request, found, [])
        if not all(fold(path).startswith(fold(prefix_of(mount_point))) for path in found.deleted):
            mount_point = DEFAULT_MOUNT_POINT

    outputs = [
        _output(request, share, path, mount_point, settings, chunks, signing_key)
        for path, share in _shares(request, found, numbers, bool(pathless)).items()
    ]
    if found.source and (first := outputs[0].container):
        copy_pathless(pathless, found.source, game, first)
    if base:
        base.advise(found, outputs, bool(signing_key or keys.wants_signing))  # the latter has had its warning
    _check_targets(request, found, outputs, template.game, base)
    return Plan(request, found, outputs)


def write_outputs(plan: Plan, advance: Advance) -> list[Written]:
    return publish(plan.request, plan.input, plan.outputs, advance)


def _compile(request: Request, found: Input) -> None:
    """Leave in `found.files` whole assets, with no source among them."""
    if found.game:
        _require_unlocked(found, found.game)
    game = found.game if found.game and found.game.layers else None
    if game and game.containers():
        complete_pairs(found, game, request.engine)
    if found.is_patch:
        leave_out_unchanged(found)
    views = sorted(path for path in found.files if asset_of_view(path))
    if game and views:
        from pakfs.tools.packing.edits import compile_sources

        compiled = compile_sources(request, found, game)
        found.files, found.new_bases = compiled.files, compiled.new_bases
        found.skipped += compiled.skipped
        for warning in compiled.warnings:
            log.warning("%s", warning)
    elif views:
        way_out = "to compile it onto the game's asset, name the game with --game"
        log.warning("%s: named as a view, but packed as it is; %s", first_of(views), way_out)
    if game and found.is_patch:
        add_missing_parts(found, game)


def _require_unlocked(found: Input, game: KnownGame) -> None:
    """A mount does not give its key away, and a source or half a legacy pair is nothing without its asset."""
    locked = [failure.error for failure in game.failures if isinstance(failure.error, DecryptionError)]
    for paths in by_asset(found.files).values() if locked else ():
        asset = asset_of_view(paths[0])
        is_half = any(split_part(path)[1] == ".uexp" for path in paths) and not any(map(is_package, paths))
        if (asset and not game.has(asset)) or (
            is_half and game.containers() and not game.zen_header(paths[0])
        ):
            raise DecryptionError(f"{paths[0]}: it needs the game's asset, but {locked[-1]}")


def _pathless(found: Input, chunks: ChunkPlan, base: BaseRelease | None) -> list[PathlessChunk]:
    """Return the input's chunks with no path that are to be copied."""
    source = found.source
    if source and found.folder.live and not found.is_patch:
        warn_of_pathless(source, "to keep them, give the archives as INPUT")
    if not (source and found.is_archive):
        return []
    if base and not base.game:
        warn_of_pathless(source, "a snapshot does not record them, so give the release's archives as --base")
        return []
    pathless = find_pathless(source, chunks.ids.values())
    if base and base.game:
        return [chunk for chunk in pathless if not is_in_game(chunk, base.game)]
    warn_of_redirects(source)
    return pathless


def _shares(request: Request, found: Input, numbers: dict[str, int], has_pathless: bool) -> dict[str, Input]:
    """Return what each pak is to hold, by its path."""
    output = pak_path(request.output)
    if not request.chunk:
        return {output: Input(found.files, found.deleted, has_pathless=has_pathless)}
    shares: dict[int, Input] = defaultdict(lambda: Input({}))
    if has_pathless:
        shares[0].has_pathless = True  # every player has this chunk
    for path, content in found.files.items():
        shares[numbers[path]].files[path] = content
    for path in found.deleted:
        shares[numbers[path]].deleted.append(path)
    return {
        chunk_path(output, number, bool(request.base)): shares[number] for number in sorted(shares) or [0]
    }


def _output(
    request: Request,
    share: Input,
    path: str,
    mount_point: str,
    settings: Settings,
    chunks: ChunkPlan | None,
    signing_key: SigningKey | None,
) -> Output:
    prefix = prefix_of(mount_point)
    cut = len(prefix)
    names = Names(mount_point)
    for name in sorted(share.files):
        names.add(name[cut:])
    deleted = sorted(name[cut:] for name in share.deleted)
    for name in deleted:
        check_deletion(settings, name)
        names.add(name, deleted=True)
    chunked = {name: content for name, content in share.files.items() if chunks and name in chunks.ids}
    files = sorted((name[cut:], content) for name, content in share.files.items() if name not in chunked)
    for _, content in files:
        if isinstance(content, EntryContent) and request.level is None:  # a level means compressing anew
            content.copied_method = settings.method
    container = None
    is_whole = not (request.chunk or request.base)
    if chunks and (chunked or share.has_pathless or is_whole or names_container(request.output)):
        container = chunks.container(DEFAULT_MOUNT_POINT + prefix, chunked, cut)
    return Output(path, mount_point, settings, files, deleted, container, signing_key)


def _check_targets(
    request: Request, found: Input, outputs: list[Output], like: KnownGame | None, base: BaseRelease | None
) -> None:
    sources = [*request.base, request.input]
    for game in filter(None, {found.game, found.source, like}):
        # An earlier build may be replaced, unless its files are being packed or it may hold another's edits.
        spared = game.earlier_builds if game is not found.source else set()
        if found.overlay and found.folder.metadata and game in (found.game, found.source):
            spared = game.recorded_builds
        sources += game.files(without=spared)
    for path in (path for output in outputs for path in reversed(output.paths)):
        if base and _is_among(path, base.archives):
            raise PermissionError(errno.EPERM, base.why_it_stays(), path)
        if _is_among(path, sources):
            way_out = "write the pak elsewhere, and move it there once nothing is mounted"
            raise PermissionError(errno.EPERM, f"the build reads this archive; {way_out}", path)
        check_target(path, request.force)


def _is_among(path: str, files: list[str]) -> bool:
    return os.path.isfile(path) and any(os.path.exists(one) and os.path.samefile(one, path) for one in files)

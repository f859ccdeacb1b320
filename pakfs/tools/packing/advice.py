"""Say what may keep the archives that were just built from working."""

import os
import re
from collections import defaultdict
from collections.abc import Iterator
from contextlib import ExitStack, closing, suppress

from pakfs.assets.package import PackageLoader
from pakfs.assets.source import Asset, Resolver
from pakfs.formats.pak.version import BY_LABEL
from pakfs.keys import KeyRing
from pakfs.sources.session import OpenOptions, open_archives
from pakfs.support.errors import PakError
from pakfs.tools.check.compatibility import Pairing, form_problems, version_problem
from pakfs.tools.check.packages import UNCOOKED, SwapFinder
from pakfs.tools.check.report import compare
from pakfs.tools.packing.contents import ContentBlob, PatchedContent
from pakfs.tools.packing.outputs import Output
from pakfs.tools.packing.plan import Plan
from pakfs.tree.asset_files import asset_key
from pakfs.tree.merged.install import GameInstall, Role
from pakfs.unreal.packages import is_package, split_part
from pakfs.unreal.paths import GAME_PATHS, first_of, fold, is_game_path

_HEADERS_EXAMINED = 500  # an input may be a whole game of an engine that has no `.uexp`
_NO_UEXP = "packed without its .uexp, which holds its data; put that beside it"
_COOKED_BESIDE_CONTENT = re.compile(r"[^/]+/(?:assetregistry\.bin|[^/]+\.uproject|(?:metadata|platforms)/.+)")


def warnings_for(plan: Plan) -> Iterator[str]:
    mod, game, outputs = plan
    if not outputs:
        return
    input, request, first = mod.input, plan.request, outputs[0]
    if not (mod.files or mod.deleted or mod.pathless):
        yield f"{first.path}: the pak is empty, as there was nothing to pack"
    compares = bool(game.shipped) and not request.dry_run
    # A whole game is no mod, so ranks do not matter to it.
    is_release = not request.game or request.chunk or request.old_release
    is_checked = compares and (input.is_patch or not is_release)
    if not fold(first.path).endswith(".pak") and not is_checked:
        yield f"{first.path}: a game loads only files whose names end in .pak"
    if odd := sorted(
        path
        for path in mod.files
        if not (is_game_path(path) or _COOKED_BESIDE_CONTENT.fullmatch(fold(path)) or game.file(path))
    ):
        subject = first_of(odd) + (" do" if len(odd) > 1 else " does")
        yield f"{subject} not look like {GAME_PATHS}; pack the game's root, or pass --mount-point"
    yield from _lone_headers(plan, is_checked)
    if game.shipped and input.overlay and (input.folder.metadata or input.folder.digests):
        yield from _lost_by_replacing(plan)
    if compares:
        installed = GameInstall(game.installed)  # `check` finds for itself what each output replaces
        compiled = {asset_key(path) for path, file in mod.files.items() if isinstance(file, PatchedContent)}
        swaps = SwapFinder(Resolver(), compiled) if is_checked else None
        yield from dict.fromkeys(line for output in outputs for line in _problems(output, installed, swaps))
    elif input.origin and (version := BY_LABEL.get(input.origin.version or "")):
        yield from (problem.message for problem in version_problem(first.settings.version, version))


def _lone_headers(plan: Plan, is_checked: bool) -> Iterator[str]:
    """Name the loose packages that went into a pak uncooked or without their `.uexp`.

    `is_checked` says that `check` will run, which finds all of this but a header that fits the game's data.
    """
    mod, game, _ = plan
    headers = [path for path in mod.files if is_package(path) and path not in mod.chunks]
    folded = set(map(fold, mod.files)) if headers else set()
    lone = [path for path in headers if fold(split_part(path)[0]) + ".uexp" not in folded]
    faults = defaultdict(list)
    for path in lone[:: len(lone) // _HEADERS_EXAMINED + 1] if not mod.input.is_archive else ():
        blob = ContentBlob(mod.files[path])
        with suppress(PakError, OSError):
            package = PackageLoader().parse(Asset(path, blob))
            if not (package.is_zen or package.cooked or is_checked):
                faults[UNCOOKED].append(path)
            elif package.header_size == blob.size < package.exports_end and not package.is_zen:
                is_reported = is_checked and not game.file(split_part(path)[0] + ".uexp")
                faults[_NO_UEXP] += [path] * (not is_reported)
    yield from (f"{first_of(sorted(paths))}: {fault}" for fault, paths in faults.items() if paths)


def _lost_by_replacing(plan: Plan) -> Iterator[str]:
    """Name the edits of a replaced mod that the mount shows, but that this overlay did not make."""
    mod, game, _ = plan
    ours = set(map(fold, [*mod.files, *mod.deleted]))
    for archive in game.archives(Role.EARLIER_BUILD):
        entries = () if archive in game.recorded_builds else game.tree_of([archive]).entries()
        if lost := sorted(entry.path for entry in entries if fold(entry.path) not in ours):
            yield (
                f"{archive.path}: it is not a known build of this overlay, and replacing it would lose"
                f" its edits of {first_of(lost)}; to keep them, give the new pak another name"
            )


def _problems(output: Output, game: GameInstall, swaps: SwapFinder | None) -> list[str]:
    """Return what `check` finds; with no `swaps`, only whether the game can load an archive of this form."""
    keys = KeyRing([output.settings.key] if output.settings.key else [])
    # By its path a pak brings the container beside it along, even if another program made that.
    with ExitStack() as stack:
        is_alone = not output.container and os.path.isfile(output.path)  # or else it is in a zip
        source = stack.enter_context(open(output.path, "rb")) if is_alone else output.path
        mod = stack.enter_context(closing(open_archives([source], OpenOptions(keys))))
        if mod.failures:
            raise mod.failures[0].error
        pair = Pairing(mod, game)
        problems = compare(pair, swaps).problems if swaps else form_problems(pair)
        return [problem.message for problem in problems if problem.kind != "empty"]

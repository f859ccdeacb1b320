"""Say what may keep the archives that were just built from working."""

import re
from collections.abc import Iterator
from contextlib import closing

from pakfs.formats.pak.version import BY_LABEL
from pakfs.keys import KeyRing
from pakfs.tools.check.compatibility import Pairing, form_problems, open_mod, version_problem
from pakfs.tools.check.report import compare
from pakfs.tools.packing.outputs import Output
from pakfs.tools.packing.plan import Plan
from pakfs.tree.merged.install import GameInstall, Role
from pakfs.unreal.paths import GAME_PATHS, first_of, fold, is_game_path

_COOKED_BESIDE_CONTENT = re.compile(r"[^/]+/(?:assetregistry\.bin|[^/]+\.uproject|(?:metadata|platforms)/.+)")


def warnings_for(plan: Plan) -> Iterator[str]:
    mod, game, outputs = plan
    if not outputs:
        return
    input, first = mod.input, outputs[0]
    if not (mod.files or mod.deleted or mod.pathless):
        yield f"{first.path}: the pak is empty, as there was nothing to pack"
    compares = bool(game.shipped) and not plan.request.dry_run
    # A whole game is no mod, so ranks do not matter to it.
    is_mod = input.is_patch or bool(plan.request.game and not (plan.request.chunk or plan.request.base))
    if not fold(first.path).endswith(".pak") and not (compares and is_mod):
        yield f"{first.path}: a game loads only files whose names end in .pak"
    if odd := sorted(
        path
        for path in mod.files
        if not (is_game_path(path) or _COOKED_BESIDE_CONTENT.fullmatch(fold(path)) or game.file(path))
    ):
        subject = first_of(odd) + (" do" if len(odd) > 1 else " does")
        yield f"{subject} not look like {GAME_PATHS}; pack the game's root, or pass --mount-point"
    if game.shipped and input.overlay and (input.folder.metadata or input.folder.digests):
        yield from _lost_by_replacing(plan)
    if compares:
        installed = GameInstall(game.installed)  # `check` finds for itself what each output replaces
        yield from dict.fromkeys(line for output in outputs for line in _problems(output, installed, is_mod))
    elif input.origin and (version := BY_LABEL.get(input.origin.version or "")):
        yield from (problem.message for problem in version_problem(first.settings.version, version))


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


def _problems(output: Output, game: GameInstall, is_mod: bool) -> list[str]:
    keys = KeyRing([output.settings.key] if output.settings.key else [])
    # By its path a pak brings the container beside it along, even if another program made that.
    with (
        open(output.path, "rb") as file,
        closing(open_mod(output.path if output.container else file, keys)) as mod,
    ):
        pair = Pairing(mod, game)
        problems = compare(pair).problems if is_mod else form_problems(pair)
        return [problem.message for problem in problems if problem.kind != "empty"]

"""What may keep the archives that were just built from working."""

import re
from collections.abc import Iterator
from contextlib import closing

from pakfs.formats.pak.version import BY_LABEL
from pakfs.keys import KeyRing
from pakfs.tools.check import compatibility
from pakfs.tools.check.report import compare
from pakfs.tools.packing.game import KnownGame
from pakfs.tools.packing.outputs import Output
from pakfs.tools.packing.plan import Plan
from pakfs.unreal.paths import GAME_PATHS, first_of, fold, is_game_path

_COOKED_BESIDE_CONTENT = re.compile(r"[^/]+/(?:assetregistry\.bin|[^/]+\.uproject|(?:metadata|platforms)/.+)")


def warnings_for(plan: Plan) -> Iterator[str]:
    if not plan.outputs:
        return
    found, first = plan.input, plan.outputs[0]
    game = found.game if found.game and found.game.own_archives() else None
    if not (found.files or found.deleted or (first.container and first.container.chunks)):
        yield f"{first.path}: the pak is empty, as there was nothing to pack"
    compares = game is not None and not plan.request.dry_run
    if not fold(first.path).endswith(".pak") and not (compares and _is_mod(plan)):
        yield f"{first.path}: a game loads only files whose names end in .pak"
    if odd := sorted(
        path
        for path in found.files
        if not is_game_path(path) and not _COOKED_BESIDE_CONTENT.fullmatch(fold(path))
        if not (game and game.has(path))
    ):
        subject = first_of(odd) + (" do" if len(odd) > 1 else " does")
        yield f"{subject} not look like {GAME_PATHS}; pack the game's root, or pass --mount-point"
    if game and found.overlay and (found.folder.metadata or found.folder.digests):
        yield from _lost_by_replacing(plan, game)
    if game and compares:
        yield from dict.fromkeys(
            line for output in plan.outputs for line in _against_game(plan, output, game)
        )
    elif found.origin and (version := BY_LABEL.get(found.origin.version or "")):
        yield from (
            problem.message for problem in compatibility.version_problem(first.settings.version, version)
        )


def _is_mod(plan: Plan) -> bool:
    """A whole game is no mod, so ranks do not matter to it."""
    request = plan.request
    return plan.input.is_patch or bool(request.game and not (request.chunk or request.base))


def _lost_by_replacing(plan: Plan, game: KnownGame) -> Iterator[str]:
    """The mount shows an installed mod's edits, but a patch has them only if this overlay made them."""
    ours = {fold(path) for path in (*plan.input.files, *plan.input.deleted)}
    for layer in game.layers:
        if layer.archive not in game.earlier_builds - game.recorded_builds:
            continue
        if lost := sorted(one.path for one in game.alone(layer).entries() if fold(one.path) not in ours):
            yield (
                f"{layer.path}: it is not a known build of this overlay, and replacing it would lose"
                f" its edits of {first_of(lost)}; to keep them, give the new pak another name"
            )


def _against_game(plan: Plan, output: Output, known: KnownGame) -> list[str]:
    keys = KeyRing([output.settings.key] if output.settings.key else [])
    game = compatibility.GameSide(known.installed)
    # By its path a pak brings the container beside it along, even if another program made that.
    with (
        open(output.path, "rb") as file,
        closing(compatibility.open_mod(output.path if output.container else file, keys)) as mod,
    ):
        if _is_mod(plan):
            return [problem.message for problem in compare(mod, game).problems if problem.kind != "empty"]
        return [problem.message for problem in compatibility.form_problems(mod, game)]

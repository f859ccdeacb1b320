"""What may keep a pak that was just built from working."""

from collections.abc import Iterator
from contextlib import closing, suppress

from pakfs.formats.pak.version import BY_LABEL
from pakfs.keys import KeyRing
from pakfs.support.errors import PakError
from pakfs.tools.check import compatibility
from pakfs.tools.check.report import compare
from pakfs.tools.packing.game import KnownGame
from pakfs.tools.packing.plan import Plan
from pakfs.unreal.packages import is_package
from pakfs.unreal.paths import GAME_PATHS, first_of, fold, is_game_path, prefix_of

_PACKAGES_EXAMINED = 50


def warnings_for(plan: Plan) -> Iterator[str]:
    output, known = plan.request.output, plan.input.game
    prefix = prefix_of(plan.mount_point)
    paths = [prefix + path for one in plan.outputs for path, _ in one.files]
    if not paths and not plan.input.deleted:
        yield f"{output}: the pak is empty, as there was nothing to pack"
    if not fold(output).endswith(".pak") and not (known and plan.input.overlay):
        yield f"{output}: a game loads only files whose names end in .pak"
    odd = [path for path in paths if not is_game_path(path) and not (known and known.has(path))]
    if odd:
        subject = first_of(odd) + (" do" if len(odd) > 1 else " does")
        yield f"{subject} not look like {GAME_PATHS}; pack the game's root, or pass --mount-point"
    if known and plan.input.overlay:
        yield from _lost_by_replacing(plan, known)
    if known and known.installed.ranked:
        yield from _against_game(plan, compatibility.GameSide(known.installed))
    elif plan.input.origin and (version := BY_LABEL.get(plan.input.origin.version or "")):
        yield from (
            problem.message for problem in compatibility.version_problem(plan.settings.version, version)
        )
    if not (known and plan.input.overlay) and (zen := _first_zen_package(plan)):
        yield compatibility.zen_problem([prefix + zen]).message


def _first_zen_package(plan: Plan) -> str | None:
    """Look at a few packages of an extracted folder, which may have come from a container."""
    packages = [file for output in plan.outputs for file in output.files if is_package(file[0])]
    for path, content in packages[:: len(packages) // _PACKAGES_EXAMINED + 1]:
        with suppress(OSError, PakError):
            if compatibility.starts_like_zen(bytes(next(content.pieces(), b"")), content.size):
                return path
    return None


def _lost_by_replacing(plan: Plan, game: KnownGame) -> Iterator[str]:
    """The mount shows an installed mod's edits, but a patch has them only if this overlay made them."""
    ours = {fold(path) for path in (*plan.input.files, *plan.input.deleted)}
    for layer in game.layers if plan.input.folder.metadata else ():
        if layer.archive not in game.earlier_builds - game.recorded_builds:
            continue
        theirs = game.alone(layer).entries()
        lost = sorted(one.path for one in theirs if fold(one.path) not in ours)
        if lost:
            yield (
                f"{layer.path}: it is not a known build of this overlay, and replacing it would lose"
                f" its edits of {first_of(lost)}; to keep them, give the new pak another name"
            )


def _against_game(plan: Plan, game: compatibility.GameSide) -> Iterator[str]:
    key = plan.settings.key
    keys = KeyRing([key] if key else [])
    with (
        open(plan.request.output, "rb") as file,
        closing(compatibility.open_mod(file, keys)) as mod,
    ):
        if plan.input.overlay:
            problems = [problem for problem in compare(mod, game).problems if problem.kind != "empty"]
        else:  # a whole game is no mod, so ranks do not matter
            problems = list(compatibility.form_problems(mod, game))
    return (problem.message for problem in problems)

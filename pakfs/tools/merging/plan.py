"""From the named mods to the plan of a build."""

import os
from collections.abc import Sequence

from pakfs.keys import KeyRing
from pakfs.sources.mappings import check_mappings, find_mappings
from pakfs.support.atomic import check_target
from pakfs.support.errors import UsageError
from pakfs.tools.merging.merger import MergeResult, merge
from pakfs.tools.merging.mods import UnmoddedGame, list_mods
from pakfs.tools.merging.pathless import add_pathless, choose_pathless
from pakfs.tools.packing.game import KnownGame
from pakfs.tools.packing.inputs import respell
from pakfs.tools.packing.plan import Plan, plan_outputs
from pakfs.tools.packing.request import Input, Request


def plan_merge(mods: Sequence[str], request: Request, keys: KeyRing) -> tuple[Plan, MergeResult]:
    check_target(request.output, request.force)
    for folder in filter(os.path.isdir, mods):  # among other sources, one with no archive would pass unseen
        KnownGame([folder], keys, named=True)
    named = KnownGame(mods, keys, named=True)
    for failure in named.failures:  # a merge without one of its mods would lose that mod's edits
        raise failure.error
    game = UnmoddedGame(request.game, keys, request.output, named)
    if not game.merged.layers:
        raise UsageError(
            f"{', '.join(request.game)}: there are only mods; name the game's folder with --game"
        )
    mappings = check_mappings(request.mappings) if request.mappings else find_mappings(request.game)
    listed = list_mods(named, game.merged)
    result = merge(listed, game.merged, mappings, request.engine)
    pathless, conflicts = choose_pathless(listed)
    result.conflicts += conflicts
    found = Input(result.files, game=game, source=named, carried=result.deleted, has_pathless=bool(pathless))
    respell(found)
    plan = plan_outputs(request, found, keys)
    if pathless:
        container = plan.outputs[0].container
        if container is None:
            raise UsageError("the mods have chunks with no path, which need a container; pass --engine")
        add_pathless(pathless, named, game, container)
    return plan, result

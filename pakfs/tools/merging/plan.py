"""From the named mods to the plan of a build."""

import os
from collections.abc import Sequence

from pakfs.keys import KeyRing
from pakfs.sources.install import open_install
from pakfs.support.atomic import check_target
from pakfs.support.errors import UsageError
from pakfs.tools.merging.merger import MergeResult, merge
from pakfs.tools.merging.mods import list_mods
from pakfs.tools.merging.pathless import choose_pathless
from pakfs.tools.packing.mod_files import Input, ModFiles, Request
from pakfs.tools.packing.plan import Plan, plan_outputs
from pakfs.tree.merged.install import GameInstall, Role


def plan_merge(mods: Sequence[str], request: Request, keys: KeyRing) -> tuple[Plan, MergeResult]:
    check_target(request.output, request.force)
    for folder in filter(os.path.isdir, mods):  # among other sources, one with no archive would pass unseen
        open_install([folder], keys, named=True)
    named = open_install(mods, keys, named=True)
    for failure in named.installed.failures:  # a merge without one of its mods would lose that mod's edits
        raise failure.error
    replaced = [request.output, *(layer.path for layer in named.layers)]
    game = open_install(request.game, keys, replaced=replaced, named=True)
    unmodded = GameInstall(game.tree(Role.GAME, Role.IN_DOUBT))
    if not unmodded.installed.layers:
        raise UsageError(
            f"{', '.join(request.game)}: there are only mods; name the game's folder with --game"
        )
    input = Input(request, keys, archives=named)
    listed = list_mods(named, unmodded.installed)
    result = merge(listed, unmodded, input.mappings, request.engine)
    pathless, conflicts = choose_pathless(listed)
    result.conflicts += conflicts
    files = ModFiles(input, result.files, carried=result.deleted, pathless=pathless)
    return plan_outputs(files.respelled(), game), result

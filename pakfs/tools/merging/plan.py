"""From the named mods to the plan of a build."""

from collections.abc import Sequence

from pakfs.keys import KeyRing
from pakfs.support.atomic import check_target
from pakfs.support.journal import mend
from pakfs.tools.merging.merger import MergeResult, merge
from pakfs.tools.merging.mods import ModsAndGame
from pakfs.tools.merging.pathless import choose_pathless
from pakfs.tools.packing.mod_files import ModFiles, Request
from pakfs.tools.packing.plan import Plan, plan_outputs


def plan_merge(mods: Sequence[str], request: Request, keys: KeyRing) -> tuple[Plan, MergeResult]:
    mend(request.output)
    check_target(request.output, request.force)
    opened = ModsAndGame(mods, request, keys)
    result = merge(opened)
    pathless, conflicts = choose_pathless(opened.mods)
    result.conflicts += conflicts
    files = ModFiles(opened.input, result.files, carried=result.deleted, pathless=pathless)
    return plan_outputs(files.respelled(), opened.game), result

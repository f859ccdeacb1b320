"""Say where mods undo what the game's newest archive changed, since a merge takes that for their edit."""

import os
from collections.abc import Iterator, Mapping
from contextlib import suppress
from typing import Any

from pakfs.assets.values.changes import missing_changes
from pakfs.assets.values.spelling import spelled_like
from pakfs.assets.views.kinds import KINDS
from pakfs.support.errors import PakError, log
from pakfs.tools.merging.mods import ModsAndGame, Parts
from pakfs.tools.merging.packages import UNSHOWN
from pakfs.tools.mod_resolver import text_of
from pakfs.tools.unshown import Unshown
from pakfs.tools.updates import some_places
from pakfs.tree.merged.install import Role
from pakfs.unreal.packages import is_package
from pakfs.unreal.paths import fold


def warn_of_set_back(opened: ModsAndGame, path: str, in_game: Parts, mods: Mapping[str, Parts]) -> None:
    """Warn if the mods have values of the asset under `in_game`, which may itself be an earlier merge."""
    claims = opened.game.claims(path, Role.GAME)
    if len(claims) < 2 or not in_game or not (is_package(path) or fold(path).endswith(".locres")):
        return
    newest, by_mod = claims[-1], {}
    older = opened.game.asset_below(newest).parts
    for name, parts in mods.items():
        with suppress(PakError):  # what cannot be read has nothing to tell
            if places := list(_reverted(opened, path, older, in_game, in_game | parts)):
                by_mod[os.path.basename(name)] = places
    if by_mod:
        places = list(dict.fromkeys(place for places in by_mod.values() for place in places))
        cause = f"the merge sets back what {os.path.basename(newest.layer.path)} has changed"
        cure = "if that is an earlier merge or another mod, move it to a folder ~mods, and run this again"
        log.warning("%s: %s in %s, as in %s; %s", path, cause, some_places(places), ", ".join(by_mod), cure)


def _reverted(opened: ModsAndGame, path: str, *versions: Parts) -> Iterator[str]:
    """Yield the places that changed from the first version to the second, and not to the third."""
    assets = list(map(opened.asset, versions))
    for kind in (KINDS["json"], KINDS["code"]) if is_package(path) else (KINDS["po"],):
        texts = (text_of(opened.decoder, kind, asset) for asset in assets)
        values: list[Any] = [kind.viewer.values(text) if text else {} for text in texts]
        before, present, in_mod = (spelled_like(values[1], each) for each in values)
        yield from (change.where for change in missing_changes(before, present, in_mod) if change.is_reverted)
    if is_package(path):
        suffixes = set[str]().union(*versions)
        old, new, modded = (Unshown(opened.decoder, asset, suffixes, in_outline=True) for asset in assets)
        if old.differences(new) - old.differences(modded):
            yield UNSHOWN.strip("()")

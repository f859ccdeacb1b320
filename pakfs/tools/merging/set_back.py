"""Say where mods undo what the game's newest archive changed, since a merge takes that for their edit."""

import os
from collections.abc import Mapping
from contextlib import suppress
from typing import Any

from pakfs.assets.values.changes import missing_changes
from pakfs.assets.values.spelling import spelled_like
from pakfs.assets.views.kinds import KINDS
from pakfs.support.errors import PakError, log
from pakfs.tools.merging.mods import ModsAndGame, Parts
from pakfs.tools.mod_resolver import text_of
from pakfs.tools.updates import some_places
from pakfs.tree.asset_files import find_asset
from pakfs.tree.merged import merge
from pakfs.tree.merged.install import Role
from pakfs.unreal.packages import is_package
from pakfs.unreal.paths import fold


def warn_of_set_back(opened: ModsAndGame, path: str, in_game: Parts, mods: Mapping[str, Parts]) -> None:
    """Warn if the mods have values of the asset under `in_game`, which may itself be an earlier merge."""
    claims = opened.game.claims(path, Role.GAME)
    if len(claims) < 2 or not in_game or not (is_package(path) or fold(path).endswith(".locres")):
        return
    newest, kind = claims[-1], KINDS["json" if is_package(path) else "po"]

    def values(parts: Parts) -> Any:
        text = text_of(opened.decoder, kind, opened.asset(parts))
        return kind.viewer.values(text) if text else {}

    older = find_asset(
        path,
        lambda part: merge.winner(
            entry for entry in opened.game.claims(part, Role.GAME) if entry.layer is not newest.layer
        ),
    ).parts
    by_mod = {}
    with suppress(PakError):  # what cannot be read has nothing to tell
        present = values(in_game)
        before = spelled_like(present, values(older))
        for name, parts in mods.items():
            changes = missing_changes(before, present, spelled_like(present, values(in_game | parts)))
            if places := [change.where for change in changes if change.is_reverted]:
                by_mod[os.path.basename(name)] = places
    if by_mod:
        places = list(dict.fromkeys(place for places in by_mod.values() for place in places))
        cause = f"the merge sets back what {os.path.basename(newest.layer.path)} has changed"
        cure = "if that is an earlier merge or another mod, move it to a folder ~mods, and run this again"
        log.warning("%s: %s in %s, as in %s; %s", path, cause, some_places(places), ", ".join(by_mod), cure)

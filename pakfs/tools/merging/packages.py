"""Merge several mods' versions of one package by value.

Values, objects and constants come from every mod. All other bytes come from one of them, the carrier.
"""

from collections.abc import Collection, Sequence
from typing import Any, NamedTuple

from pakfs.assets.document.documents import Documents
from pakfs.assets.source import Asset, Compiled, EditError
from pakfs.assets.values.merging import Conflict, Merged, merge_mods
from pakfs.assets.values.spelling import spelled_like
from pakfs.assets.views.decoder import Decoder
from pakfs.assets.views.merging import merging_viewers
from pakfs.tools.unshown import Unshown

UNSHOWN = "(data that has no JSON, such as pixels or code)"
_Mods = Sequence[tuple[str, Asset]]


class MergedPackage(NamedTuple):
    carrier: int  # its place among the mods
    compiled: Compiled  # the carrier's parts that changed
    conflicts: list[Conflict]


def merge_packages(
    decoder: Decoder, game: Asset | None, mods: _Mods, suffixes: Collection[str]
) -> MergedPackage:
    """Merge the mods, which come lowest rank first, or raise PakError. `suffixes` are those of any parts."""
    json, assets = decoder.json, [asset for _, asset in mods]
    in_game, documents = json.document(game) if game else None, list(map(json.document, assets))
    unshown = [Unshown(decoder, asset, suffixes, in_outline=game is not None) for asset in assets]
    games = Unshown(decoder, game, suffixes, in_outline=True) if game else None
    carriers, conflicts = _choose_carriers(mods, unshown, games)
    for asset, document in zip(assets, documents, strict=True) if conflicts else ():
        if not any("Properties" in export for export in document) and (error := json.render(asset).error):
            raise error  # which says more than the conflict: as a rule, that mappings are missing
    merged = _merge_values(json, game, in_game, mods, documents)
    refusals = []
    for carrier in carriers:  # a value may need what only one mod's package has, such as a function
        try:
            donors = [asset for asset in reversed(assets) if asset is not assets[carrier]]
            compiled = json.compile(
                assets[carrier], spelled_like(documents[carrier], merged.document), donors
            )
        except EditError as refusal:
            refusals.append(refusal)
            continue
        compiled = compiled._replace(warnings=[*merged.warnings, *compiled.warnings])
        result = MergedPackage(carrier, compiled, merged.conflicts + conflicts)
        return _with_other_views(decoder, game, mods, result) if game else result
    raise EditError(refusals[0].problems[0])


def _choose_carriers(
    mods: _Mods, unshown: list[Unshown], games: Unshown | None
) -> tuple[list[int], list[Conflict]]:
    """Return the mods that may be the carrier, best first: those with the highest change to hidden data."""
    ranks = list(reversed(range(len(mods))))
    changers = [at for at in ranks if games is None or games.differences(unshown[at])]
    if not changers:
        return ranks, []
    top = changers[0]
    carriers = [at for at in changers if at == top or not unshown[top].differences(unshown[at])]
    losers = tuple(mods[at][0] for at in changers if at not in carriers)
    return carriers, [Conflict(UNSHOWN, mods[top][0], losers)] if losers else []


def _merge_values(
    json: Documents, game: Asset | None, in_game: Any, mods: _Mods, documents: list[Any]
) -> Merged:
    # Mods that were cooked in the editor are often tagged where the game is not.
    is_unversioned = json.is_unversioned(game or mods[-1][1])
    versions = [
        (name, spelled_like(in_game or documents[-1], document, json.is_unversioned(asset) != is_unversioned))
        for (name, asset), document in zip(mods, documents, strict=True)
    ]
    return merge_mods(in_game, versions)


def _with_other_views(decoder: Decoder, game: Asset, mods: _Mods, merged: MergedPackage) -> MergedPackage:
    """Let each kind of view merge what only it shows."""
    carrier, (parts, warnings, _), conflicts = merged
    load = decoder.loader.load
    original, packages = load(game), [(name, load(asset)) for name, asset in mods]
    for viewer in merging_viewers(decoder, original):
        compiled, more = viewer.merge(original, packages, carrier, load(mods[carrier][1].with_parts(parts)))
        parts, warnings, conflicts = parts | compiled.parts, [*warnings, *compiled.warnings], conflicts + more
    return MergedPackage(carrier, Compiled(parts, warnings), conflicts)

"""Merge several mods' versions of one package by value.

Values come from every mod. All other bytes come from one of them, the carrier.
"""

import hashlib
from collections.abc import Sequence
from typing import NamedTuple

from pakfs.assets.document.documents import Documents
from pakfs.assets.source import Asset, Compiled, EditError
from pakfs.assets.values.merging import Conflict, merge_mods
from pakfs.assets.values.spelling import spelled_like
from pakfs.unreal.packages import BULK_SUFFIXES

UNSHOWN = "(data that has no JSON, such as pixels or code)"


class MergedPackage(NamedTuple):
    carrier: int  # its place among the mods
    compiled: Compiled  # the carrier's parts that changed
    conflicts: list[Conflict]


def merge_packages(json: Documents, base: Asset | None, mods: Sequence[tuple[str, Asset]]) -> MergedPackage:
    """The mods come lowest rank first. Raises PakError if they cannot be merged."""
    for asset in [*([base] if base else []), *(asset for _, asset in mods)]:
        if (error := json.render(asset).error) and not any(
            "Properties" in one for one in json.document(asset)
        ):
            raise error
    in_game, documents = json.document(base) if base else None, [json.document(asset) for _, asset in mods]
    # Mods that were cooked in the editor are often tagged where the game is not.
    is_unversioned = json.is_unversioned(base or mods[-1][1])
    versions = [
        (name, spelled_like(in_game or documents[-1], one, json.is_unversioned(asset) != is_unversioned))
        for (name, asset), one in zip(mods, documents, strict=True)
    ]
    document, conflicts, _ = merge_mods(in_game, versions)
    original = _hash_of_unshown(json, base) if base else None
    hashes = [_hash_of_unshown(json, asset) for _, asset in mods]
    carriers = list(reversed(range(len(mods))))
    if changers := [at for at in carriers if hashes[at] != original]:
        top = changers[0]
        carriers = [at for at in changers if hashes[at] == hashes[top]]
        if losers := tuple(mods[at][0] for at in changers if at not in carriers):
            conflicts = [*conflicts, Conflict(UNSHOWN, mods[top][0], losers)]
    # A value may refer to an object that only one mod's package imports.
    refusals = []
    for carrier in carriers:
        try:
            compiled = json.compile(mods[carrier][1], spelled_like(documents[carrier], document))
            return MergedPackage(carrier, compiled, conflicts)
        except EditError as refusal:
            refusals.append(refusal)
    raise EditError(refusals[0].problems[0])


def _hash_of_unshown(json: Documents, asset: Asset) -> bytes:
    hasher = hashlib.sha256(json.hash_of_unshown(asset))
    for suffix in BULK_SUFFIXES:
        if part := asset.part(suffix):
            hasher.update(suffix.encode() + part.read(0, part.size))
    return hasher.digest()

"""Merge several mods' versions of one package by value.

Values come from every mod. All other bytes come from one of them, the carrier.
"""

import hashlib
from collections.abc import Sequence
from typing import Any, NamedTuple

from pakfs.assets.json_view import JsonCodec
from pakfs.assets.merge.documents import Conflict, merge_mods
from pakfs.assets.source import Asset, Compiled, EditError
from pakfs.unreal.packages import BULK_SUFFIXES

UNSHOWN = "(data that has no JSON, such as pixels or code)"


class MergedPackage(NamedTuple):
    carrier: int  # its place among the mods
    compiled: Compiled  # the carrier's parts that changed
    conflicts: list[Conflict]


def merge_packages(codec: JsonCodec, base: Asset | None, mods: Sequence[tuple[str, Asset]]) -> MergedPackage:
    """The mods come lowest rank first. Raises PakError if they cannot be merged."""
    for asset in [*([base] if base else []), *(asset for _, asset in mods)]:
        if (error := codec.render(asset).error) and not any(
            "Properties" in one for one in codec.document(asset)
        ):
            raise error
    in_game, documents = codec.document(base) if base else None, [codec.document(asset) for _, asset in mods]
    versions = [
        (name, _spelled_like(in_game or documents[-1], one))
        for (name, _), one in zip(mods, documents, strict=True)
    ]
    document, conflicts = merge_mods(in_game, versions)
    original = _hash_of_unshown(codec, base) if base else None
    hashes = [_hash_of_unshown(codec, asset) for _, asset in mods]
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
            compiled = codec.compile(mods[carrier][1], _spelled_like(documents[carrier], document))
            return MergedPackage(carrier, compiled, conflicts)
        except EditError as refusal:
            refusals.append(refusal)
    raise EditError(refusals[0].problems[0])


def _spelled_like(model: Any, value: Any) -> Any:
    """The engine ignores the case of names, so a tagged package and the mappings may differ in it."""
    if isinstance(model, list) and isinstance(value, list) and model:
        return [_spelled_like(model[min(at, len(model) - 1)], one) for at, one in enumerate(value)]
    if not (isinstance(model, dict) and isinstance(value, dict)):
        return value
    unmatched = {key.lower(): key for key in model if key not in value}
    keys = (key if key in model else unmatched.pop(key.lower(), key) for key in value)
    return {key: _spelled_like(model.get(key), one) for key, one in zip(keys, value.values(), strict=True)}


def _hash_of_unshown(codec: JsonCodec, asset: Asset) -> bytes:
    hasher = hashlib.sha256(codec.hash_of_unshown(asset))
    for suffix in BULK_SUFFIXES:
        if part := asset.part(suffix):
            hasher.update(suffix.encode() + part.read(0, part.size))
    return hasher.digest()

"""More seeds, from the real assets in ../shared where they are present."""

import random
from collections.abc import Iterable, Iterator

from pakfs.assets.source import Asset
from tests.fuzz import json_targets, media_targets, package_targets, texture_targets
from tests.helpers import real_assets

_MOST_BYTES = 24 << 10  # larger inputs slow a fuzzer down more than they teach it
_MOST_SEEDS = 60


def _joined(assets: Iterable[Asset], mark: bytes) -> Iterator[bytes]:
    for asset in assets:
        parts = [asset.header, asset.part(".uexp"), asset.part(".ubulk")]
        if sum(part.size for part in parts if part) <= _MOST_BYTES:
            yield mark.join(part.read(0, part.size) if part else b"" for part in parts).removesuffix(mark)


def _packages(entries: Iterable[dict[str, object]], mark: bytes) -> Iterator[bytes]:
    return _joined((real_assets.open_package(entry, mappings=False)[1] for entry in entries), mark)


def _media(kind: str, mark: bytes) -> Iterator[bytes]:
    entries = (entry for entry in real_assets.MEDIA if entry["kind"] == kind)
    return _joined((real_assets.open_media(entry)[1] for entry in entries), mark)


def _files(pattern: str) -> Iterator[bytes]:
    return (file.read_bytes() for file in sorted(real_assets.ASSETS.glob(pattern)))


def real_seeds(target: str) -> list[bytes]:
    tagged = (entry for entry in real_assets.PACKAGES if not entry["unversioned_properties"])
    sources = {
        "package": _packages(real_assets.PACKAGES, package_targets.MARK),
        "json_view": _packages(tagged, json_targets.PART_MARK),
        "texture": _media("texture", texture_targets.PART_MARK),
        "sound": _media("sound", media_targets.PART_MARK),
        "conversion": _files("containers/twins/**/*.zen"),
        "container_header": _files("containers/headers/*"),
        "locres": _files("media/**/*.locres"),
    }
    seeds = [seed for seed in sources.get(target, ()) if len(seed) <= _MOST_BYTES]
    return random.Random(target).sample(seeds, min(len(seeds), _MOST_SEEDS))

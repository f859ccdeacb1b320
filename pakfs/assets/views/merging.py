"""What a viewer adds to take part in `merge`, if its kind shows data of a package that the JSON does not."""

from collections.abc import Sequence
from typing import Protocol, runtime_checkable

from pakfs.assets.package import Package
from pakfs.assets.source import Compiled
from pakfs.assets.values.merging import Conflict
from pakfs.assets.views.decoder import Decoder
from pakfs.assets.views.kinds import KINDS


@runtime_checkable
class Merging(Protocol):
    def outlines(self, package: Package) -> dict[int, bytes]:
        """Return by export a digest of its hidden data, less all that `merge` can carry over."""

    def merge(
        self, game: Package, mods: Sequence[tuple[str, Package]], carrier: int, onto: Package
    ) -> tuple[Compiled, list[Conflict]]:
        """Put each mod's changes into `onto`, which has the hidden data of the mod at position `carrier`."""


def merging_viewers(decoder: Decoder, package: Package) -> list[Merging]:
    viewers = [
        decoder.viewer(kind) for kind in KINDS.values() if kind.is_text and package.suffix in kind.applies_to
    ]
    return [viewer for viewer in viewers if isinstance(viewer, Merging)]

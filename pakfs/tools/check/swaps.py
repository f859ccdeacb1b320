"""Tell a `.uexp` that has the right size but was saved with another header.

Nothing in the two files ties them together, so the proof is by comparison: under one and the same
header, the game's data decodes and the mod's does not.
"""

from pakfs.assets.document.decoding import DecodedPackage
from pakfs.assets.document.schemas import SchemaLibrary
from pakfs.assets.package import PackageLoader
from pakfs.assets.source import Asset, Resolver
from pakfs.support.errors import CorruptError, PakError

SWAPPED = (
    "the package's .uexp does not decode with its header, as the game's own does, so it is damaged or "
    "another asset's; ship the files that were saved together"
)


class SwapFinder:
    """`resolver` stands for the game: its classes, mappings and engine release."""

    def __init__(self, resolver: Resolver) -> None:
        self.engine = resolver.engine
        self._library = SchemaLibrary(PackageLoader(resolver))

    def require_sound_mappings(self) -> None:
        if isinstance(error := self._library.mappings(), PakError):
            raise error

    def is_swapped(self, ours: Asset, theirs: Asset) -> bool:
        """Tell whether only the game's data decodes. The two assets must share their header or their data."""
        try:
            exports = self._decode(ours).exports
            if not any(export.is_misfit or isinstance(export.error, CorruptError) for export in exports):
                return False
            original = self._decode(theirs)
        except PakError:
            return False
        return not (original.failures or original.has_misfit)

    def _decode(self, asset: Asset) -> DecodedPackage:
        return DecodedPackage(self._library, self._library.loader.load(asset))

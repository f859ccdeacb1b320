"""Tell a `.uexp` that has the right size but was saved with another header.

Nothing in the two files ties them together, so the proof is by comparison: under one and the same
header, the game's data decodes and the mod's does not.
"""

from collections.abc import Container

from pakfs.assets.document.decoding import DecodedPackage
from pakfs.assets.document.schemas import SchemaLibrary
from pakfs.assets.package import PackageLoader
from pakfs.assets.source import Asset, Resolver
from pakfs.support.errors import CorruptError, PakError
from pakfs.tree.asset_files import asset_key

SWAPPED = (
    "the package's .uexp does not decode with its header, as the game's own does, so it is damaged or "
    "another asset's; ship the files that were saved together"
)


class SwapFinder:
    """Finds packages whose data belongs to another header.

    `resolver` stands for the game: its classes, mappings and engine release.
    `compiled` has the keys of the assets that a build has just compiled, and so has decoded already.
    """

    def __init__(self, resolver: Resolver, compiled: Container[str] = ()) -> None:
        self._compiled = compiled
        self.engine = resolver.engine
        self._library = SchemaLibrary(PackageLoader(resolver))

    def require_sound_mappings(self) -> None:
        if isinstance(error := self._library.mappings(), PakError):
            raise error

    def is_swapped(self, ours: Asset, theirs: Asset) -> bool:
        """Tell whether only the game's data decodes. The two assets must share their header or their data."""
        if asset_key(ours.path) in self._compiled:
            return False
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

"""A Zen package as the `.uasset` and `.uexp` that editors open."""

from pakfs.assets.package import to_legacy
from pakfs.assets.package.zen import ZenPackage
from pakfs.assets.source import Asset, Compiled, EditError
from pakfs.support.errors import PakError
from pakfs.tree.decoded.decoder import Decoder
from pakfs.tree.decoded.view import Made, View, WholeView

CLASSES = ()


class LegacyView(WholeView):
    def make(self) -> Made:
        return Made(to_legacy(self.decoder.loader, self.asset)[self._suffix.lower()])


def find(decoder: Decoder, asset: Asset) -> list[View]:
    try:
        is_zen = isinstance(decoder.loader.parse(asset), ZenPackage)
    except PakError:
        is_zen = False  # it shows as it is stored
    suffixes = (asset.path[asset.path.rindex(".") :], ".uexp") if is_zen else ()
    return [LegacyView(decoder, asset, suffix, replaces_suffix=True) for suffix in suffixes]


def base_of(view: View) -> None:
    """An edited pair replaces the package, as any loose one does."""


def compile(decoder: Decoder, asset: Asset, source: bytes, base: bytes | None) -> Compiled:
    raise EditError("a legacy pair is no source; the build converts it")

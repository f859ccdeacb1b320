"""A Zen package as the `.uasset` and `.uexp` that editors open. The build converts an edited pair back."""

from pakfs.assets.package import to_legacy
from pakfs.assets.package.zen import ZenPackage
from pakfs.assets.source import Asset
from pakfs.assets.views.view import Made, View, Viewer, WholeView
from pakfs.support.errors import PakError


class LegacyView(WholeView):
    def make(self) -> Made:
        return Made(to_legacy(self.decoder.loader, self.asset)[self.suffix.lower()])


class LegacyViewer(Viewer):
    def find(self, asset: Asset) -> list[View]:
        try:
            is_zen = isinstance(self.decoder.loader.parse(asset), ZenPackage)
        except PakError:
            is_zen = False  # it shows as it is stored
        suffixes = (asset.path[asset.path.rindex(".") :], ".uexp") if is_zen else ()
        return [LegacyView(self.decoder, asset, suffix) for suffix in suffixes]


VIEWER = LegacyViewer

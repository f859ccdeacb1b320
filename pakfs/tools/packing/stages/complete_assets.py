"""Add the parts that a mod's assets lack, so that no update or other mod can mix its own with them."""

from functools import cached_property

from pakfs.assets.package import PackageLoader, to_legacy
from pakfs.assets.views.kinds import asset_of_view
from pakfs.formats.content import BytesContent, Content
from pakfs.support.errors import DecryptionError, PakError, about
from pakfs.tools.packing.contents import ContentBlob, EntryContent
from pakfs.tools.packing.mod_files import ModFiles
from pakfs.tree.asset_files import AssetFiles
from pakfs.tree.decoded.resolver import TreeResolver
from pakfs.tree.merged.install import GameInstall
from pakfs.unreal.packages import MAGIC
from pakfs.unreal.paths import fold


def complete_assets(mod: ModFiles, game: GameInstall) -> ModFiles:
    _require_unlocked(mod, game)
    if game.containers:
        mod = _complete_legacy_pairs(mod, game)
    return _add_games_parts(mod, game) if mod.input.is_patch else mod


class LegacyViews:
    """Makes the `.uasset` and `.uexp` that `--view legacy` shows for the game's Zen packages."""

    def __init__(self, mod: ModFiles, game: GameInstall) -> None:
        self._request, self._game = mod.input.request, game
        self._deleted = set(map(fold, mod.deleted))

    @cached_property
    def _tools(self) -> tuple[TreeResolver, PackageLoader]:
        tree = self._game.tree()
        resolver = TreeResolver(tree, tree, None, self._request.engine, keys=self._request.keys)
        return resolver, PackageLoader(resolver)

    def of(self, asset: AssetFiles[Content]) -> dict[str, bytes]:
        """Return the two files by suffix, or nothing unless the mod has one of such a pair."""
        header = asset.header
        original = self._game.zen_header(asset.path(".uexp")) if header or ".uexp" in asset.parts else None
        if original is None or fold(original.path) in self._deleted:
            return {}
        if header and ContentBlob(header).read(0, len(MAGIC)) != MAGIC:
            return {}
        resolver, loader = self._tools
        try:
            return to_legacy(loader, resolver.asset_of(original))
        except PakError as error:
            raise about(original.label, error) from None


def _require_unlocked(mod: ModFiles, game: GameInstall) -> None:
    """Raise if an edit or a lone `.uexp` needs an asset from an archive that we have no key for."""
    errors = (failure.error for failure in game.installed.failures)
    locked = [error for error in errors if isinstance(error, DecryptionError)]
    for asset in mod.assets.values() if locked else ():
        edits = () if mod.input.is_merge else asset.edits
        needy = [path for path in edits if not game.file(asset_of_view(path) or path)]
        data = asset.paths.get(".uexp")
        if data and not asset.header and game.containers and not game.zen_header(data):
            needy.append(data)
        if needy:
            raise DecryptionError(f"{needy[0]}: it needs the game's asset, but {locked[-1]}")


def _complete_legacy_pairs(mod: ModFiles, game: GameInstall) -> ModFiles:
    """Add the half that was not edited to each legacy pair that stands for a Zen package of the game."""
    # The mount showed such a packed header as the other half of the `.uexp`.
    packed_headers = {
        asset.path(asset.header_suffix or "")
        for asset in mod.packages
        if isinstance(asset.header, EntryContent) and asset.header.chunk_id
        if ".uexp" in asset.parts and game.zen_header(asset.path(".uexp"))
    }
    mod = mod.without(packed_headers) if packed_headers else mod
    views = LegacyViews(mod, game)
    halves = {
        asset.path(suffix): BytesContent(data)
        for asset in mod.packages
        if not (asset.header and ".uexp" in asset.parts)
        for suffix, data in views.of(asset).items()
        if asset.lacks(suffix)
    }
    return mod.with_files(halves)


def _add_games_parts(mod: ModFiles, game: GameInstall) -> ModFiles:
    deleted = set(map(fold, mod.deleted))
    added: dict[str, Content] = {}
    for asset in mod.packages:
        games = game.asset(asset.path(".uexp")).parts
        # A Zen package has no `.uexp`, though another mod may bring one.
        is_zen = game.zen_header(asset.path(".uexp")) is not None
        added |= {
            asset.path(suffix): EntryContent(entry)
            for suffix, entry in games.items()
            if asset.lacks(suffix) and fold(entry.path) not in deleted and not (is_zen and suffix == ".uexp")
        }
    return mod.with_files(added)

"""The `.uasset` and `.uexp` that `--view legacy` made of a game's Zen package, when they come back."""

from pakfs.formats.content import BytesContent
from pakfs.support.errors import PakError, about
from pakfs.tools.packing.changes import by_asset
from pakfs.tools.packing.contents import ContentBlob, EntryContent
from pakfs.tools.packing.game import KnownGame
from pakfs.tools.packing.request import Input
from pakfs.unreal.engine import Engine
from pakfs.unreal.packages import MAGIC, is_package, split_part
from pakfs.unreal.paths import fold


def complete_pairs(found: Input, game: KnownGame, engine: Engine | None) -> None:
    """Add the half that was not edited, and note as untouched what equals the view."""
    deleted = set(map(fold, found.deleted))
    resolver = loader = None
    for paths in by_asset(path for path in found.files if split_part(path)[1]).values():
        halves = {split_part(path)[1]: path for path in paths if is_package(path) or _is_data(path)}
        original = game.zen_header(paths[0]) if halves else None
        if original is None or fold(original.path) in deleted:
            continue
        header = next(filter(is_package, halves.values()), None)
        if header and isinstance(packed := found.files[header], EntryContent) and packed.chunk_id:
            if len(halves) == 1:
                continue
            del found.files[header], halves[split_part(header)[1]]  # the mount showed it as the other half
            header = None
        if header and ContentBlob(found.files[header]).read(0, len(MAGIC)) != MAGIC:
            continue
        is_whole = len(halves) > 1
        if is_whole and not found.is_patch:
            continue
        from pakfs.assets.package import PackageLoader, to_legacy

        resolver = resolver or game.resolver(engine)
        loader = loader or PackageLoader(resolver)
        try:
            view = to_legacy(loader, resolver.asset_of(original))
        except PakError as error:
            if is_whole:
                continue
            raise about(original.label, error) from None
        for suffix, data in view.items():
            path = halves.get(suffix, split_part(paths[0])[0] + suffix)
            if suffix not in halves and header and is_package(path):
                continue
            content = found.files.setdefault(path, BytesContent(data))
            if content.size == len(data) and ContentBlob(content).read(0, len(data)) == data:
                found.untouched.add(fold(path))


def _is_data(path: str) -> bool:
    return split_part(path)[1] == ".uexp"

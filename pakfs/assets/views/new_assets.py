"""Make an asset where the game has none, from the nearest plain one of its kind."""

from collections import deque
from collections.abc import Callable, Collection, Iterator
from contextlib import suppress
from typing import NamedTuple

from pakfs.assets.package import may_have_class, renamed
from pakfs.assets.source import Asset, Compiled, EditError, Resolver
from pakfs.assets.views.decoder import Decoder
from pakfs.support.errors import PakError
from pakfs.unreal.packages import BULK_SUFFIXES, package_name
from pakfs.unreal.paths import fold, join


class NewAsset(NamedTuple):
    asset: Asset  # the model, at the new path and under its name
    note: str

    def finish(self, compiled: Compiled) -> Compiled:
        """Return all parts of the new asset, once `compiled` has given it its own picture or sound."""
        whole = self.asset.with_parts(compiled.parts)
        files = {
            ".uasset": whole.header,
            **{suffix: whole.part(suffix) for suffix in (".uexp", *BULK_SUFFIXES)},
        }
        parts = {suffix: file.read(0, file.size) for suffix, file in files.items() if file and file.size}
        return Compiled(parts, [self.note, *compiled.warnings])


def like_nearest(
    decoder: Decoder, path: str, noun: str, classes: Collection[str], is_plain: Callable[[Asset], bool]
) -> NewAsset:
    """Copy the nearest package that holds only one object of these classes, and passes `is_plain`."""
    loader, name = decoder.loader, path.rpartition("/")[2]
    if not package_name(path):
        raise EditError(
            f"the game has no {name}, and a new {noun} must lie in a Content folder; move this file"
        )
    for near in _packages_near(loader.resolver, path):
        if fold(near) == fold(path):  # an installed build of this very edit
            continue
        model = None
        with suppress(PakError):  # one that cannot be read is no model
            if (asset := loader.resolver.by_path(near)) and may_have_class(asset, classes):
                package = loader.load(asset)
                if len(package.exports) == 1 and package.class_name(0) in classes and is_plain(asset):
                    model = asset
        if model:
            note = f"the game has no {name}, so it is a new {noun}, made like {model.path}"
            return NewAsset(renamed(loader, model, path), note)
    raise EditError(
        f"the game has no {name}, and no plain {noun} to make a new one like; "
        f"copy a {noun}'s .uasset to that name, or rename this file"
    )


def _packages_near(resolver: Resolver, path: str) -> Iterator[str]:
    """Yield the game's packages by the number of steps up and down from a path's folder, then by name."""
    folders = deque([path.rpartition("/")[0]])
    seen = {fold(folders[0])}
    while folders:
        names = sorted(resolver.listing(folder := folders.popleft()), key=fold)
        yield from (join(folder, name) for name in names if fold(name).endswith(".uasset"))
        below = (join(folder, name[:-1]) for name in names if name.endswith("/"))
        for neighbour in (*below, folder.rpartition("/")[0]):
            if fold(neighbour) not in seen:
                seen.add(fold(neighbour))
                folders.append(neighbour)

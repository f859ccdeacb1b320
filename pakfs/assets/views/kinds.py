"""The table of the kinds of view, and their names. A kind's module is imported when it is first used."""

import importlib
from collections.abc import Iterable
from typing import TYPE_CHECKING, NamedTuple

from pakfs.support.errors import UsageError
from pakfs.unreal.packages import HEADER_SUFFIXES, split_part
from pakfs.unreal.paths import fold

if TYPE_CHECKING:
    from pakfs.assets.views.view import Viewer


class Kind(NamedTuple):
    name: str  # also of its module, whose `VIEWER` is its subclass of `Viewer`
    applies_to: tuple[str, ...]  # the suffixes of the files that can have it
    suffixes: tuple[str, ...]  # what a view or an edit adds to such a file's name; none if it takes the name
    is_text: bool = False  # `extract` keeps a copy, for merging an edit after an update
    reads_bulk: bool = False  # it is made from `.ubulk` and the like too
    is_partial: bool = False  # it stands for the whole package, yet leaves data out; see `View.unshown`
    many_forms: bool = False  # files with other bytes can show the same; see `Viewer.same`

    @property
    def viewer(self) -> "type[Viewer]":
        viewer: type[Viewer] = importlib.import_module(f"{__package__}.{self.name}").VIEWER
        return viewer

    def paths_for(self, asset: str) -> list[str]:
        """Return the paths that an asset's views of this kind could have."""
        return [asset + suffix for suffix in self.suffixes] or [asset, split_part(asset)[0] + ".uexp"]


# The edits of one asset are compiled in this order.
KINDS = {
    kind.name: kind
    for kind in (
        Kind("legacy", HEADER_SUFFIXES, ()),
        Kind("json", HEADER_SUFFIXES, (".json",), is_text=True, is_partial=True),
        Kind("code", HEADER_SUFFIXES, (".cpp",), is_text=True),
        Kind("png", (".uasset",), (".png",), reads_bulk=True, many_forms=True),
        Kind("audio", (".uasset",), (".ogg", ".wav", ".opus", ".flac", ".mp3"), reads_bulk=True),
        Kind("po", (".locres",), (".po",), is_text=True),
        Kind("glb", (".uasset",), (".glb",), reads_bulk=True, many_forms=True),
        Kind("csv", (".uasset", ".locres"), (".csv",), is_text=True),
    )
}
RAW, ALL = "raw", "all"
NAMES = (RAW, *KINDS, ALL)
AS_STORED = frozenset({RAW})
DECODE = frozenset({RAW, "json", "png", "audio", "po"})
EVERY = frozenset({RAW, *KINDS}) - {"legacy"}
_WITH_PACKAGES = frozenset({RAW, "legacy"})  # both show files under a package's own names
_BY_ENDING = {
    own + added: kind for kind in KINDS.values() for own in kind.applies_to for added in kind.suffixes
}
_ENDINGS = tuple(_BY_ENDING)


def split_names(given: str | Iterable[str] | None) -> frozenset[str]:
    """Split names of kinds, or lists of them with commas."""
    texts = [given] if isinstance(given, str) else given or ()
    return frozenset(name for text in texts for name in fold(text).replace(",", " ").split())


def parse_views(given: str | Iterable[str] | None) -> frozenset[str]:
    """Return the kinds that the user named, with `all` spelled out. With none, files show as stored."""
    names = split_names(given)
    if unknown := sorted(names - set(NAMES)):
        raise UsageError(f"{unknown[0]}: not a kind of view; choose from {', '.join(NAMES)}")
    if names >= _WITH_PACKAGES:
        raise UsageError("the views raw and legacy have the same names; choose one (--decode includes raw)")
    if ALL in names:
        return (names | EVERY) - {ALL} - (AS_STORED if "legacy" in names else frozenset())
    return names or AS_STORED


def kind_of_view(path: str) -> Kind | None:
    """Return the kind that a name such as `X.uasset.json` stands for."""
    name = fold(path)
    if not name.endswith(_ENDINGS):
        return None
    return _BY_ENDING[name[name.rindex(".", 0, name.rindex(".")) :]]


def asset_of_view(path: str) -> str | None:
    """Return `X.uasset` for `X.uasset.json`, and None for a name that is no view's."""
    return path.rpartition(".")[0] if kind_of_view(path) else None


def shows_packages(views: frozenset[str]) -> bool:
    return not views.isdisjoint(_WITH_PACKAGES)


def shows_stored(path: str, views: frozenset[str]) -> bool:
    """Tell whether a stored file shows. Those that belong to no package always do."""
    return shows_packages(views) or not split_part(path)[1]

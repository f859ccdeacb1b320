"""The table of the kinds of view, and their names. A kind's module is imported when it is first used."""

import functools
import importlib
from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING, NamedTuple, Protocol

from pakfs.support.errors import UsageError
from pakfs.unreal.packages import HEADER_SUFFIXES, split_part
from pakfs.unreal.paths import fold

if TYPE_CHECKING:
    from pakfs.assets.source import Asset, Compiled
    from pakfs.tree.decoded.decoder import Decoder
    from pakfs.tree.decoded.view import View

RAW, LEGACY = "raw", "legacy"


class KindModule(Protocol):
    """What a module in `views/` offers."""

    # The engine's classes, of which a package needs an export to have this view. Empty if any will do.
    CLASSES: Sequence[str]

    def find(self, decoder: "Decoder", asset: "Asset") -> Sequence["View"]:
        """Return an asset's views of this kind, reading no more than headers."""

    def base_of(self, view: "View") -> bytes | None:
        """Return what an overlay keeps of the view that an edit starts from."""

    def compile(self, decoder: "Decoder", asset: "Asset", source: bytes, base: bytes | None) -> "Compiled":
        """Apply an edited view to an asset, which a game update may have changed since `base`."""


class Kind(NamedTuple):
    name: str
    applies_to: tuple[str, ...]  # the suffixes of the files that can have it
    suffixes: tuple[str, ...]  # what it adds to such a file's name

    @property
    def module(self) -> KindModule:
        return _module(self.name)

    def paths_for(self, asset: str) -> list[str]:
        """Return the paths that an asset's views of this kind could have."""
        return [asset + suffix for suffix in self.suffixes] or [asset, split_part(asset)[0] + ".uexp"]


KINDS = {
    kind.name: kind
    for kind in (
        Kind(LEGACY, HEADER_SUFFIXES, ()),  # it takes the package's own name
        Kind("json", HEADER_SUFFIXES, (".json",)),
        Kind("png", (".uasset",), (".png",)),
        Kind("audio", (".uasset",), (".ogg", ".wav", ".opus")),
        Kind("po", (".locres",), (".po",)),
    )
}
NAMES = (RAW, *KINDS)
AS_STORED = frozenset({RAW})
DECODE = frozenset(NAMES) - {LEGACY}
_BY_ENDING = {
    own + added: kind for kind in KINDS.values() for own in kind.applies_to for added in kind.suffixes
}
_ENDINGS = tuple(_BY_ENDING)


@functools.cache
def _module(name: str) -> KindModule:
    return importlib.import_module(f"{__package__}.views.{name}")


def parse_views(given: str | Iterable[str] | None) -> frozenset[str]:
    """Take names, or lists of them with commas. With none, files show as they are stored."""
    texts = [given] if isinstance(given, str) else given or ()
    names = frozenset(name for text in texts for name in fold(text).replace(",", " ").split())
    if unknown := sorted(names - set(NAMES)):
        raise UsageError(f"{unknown[0]}: not a kind of view; choose from {', '.join(NAMES)}")
    if {RAW, LEGACY} <= names:
        raise UsageError("the views raw and legacy have the same names; choose one (--decode includes raw)")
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


def shows_stored(path: str, views: frozenset[str]) -> bool:
    """Tell whether a stored file shows. Those that belong to no package always do."""
    return RAW in views or LEGACY in views or not split_part(path)[1]

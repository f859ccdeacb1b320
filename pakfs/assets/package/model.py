"""A package, whichever form it is stored in."""

import abc
import contextlib
import functools
from collections.abc import Sequence
from typing import TYPE_CHECKING, NamedTuple

from pakfs.assets.package.bulk import BulkEntry
from pakfs.assets.package.legacy_header import UNVERSIONED
from pakfs.assets.package.legacy_summary import COOKED
from pakfs.assets.package.limits import MAX_OBJECT_PATH, MAX_OUTERS, cut_short, damaged
from pakfs.assets.package.names import name_text
from pakfs.assets.package.script_objects import Chain, join_chain
from pakfs.assets.package.zen_header import IMPORT
from pakfs.assets.source import Asset
from pakfs.support.errors import PakError
from pakfs.unreal.engine import Engine
from pakfs.unreal.hashes import ID_BITS, object_path_hash
from pakfs.unreal.packages import split_part
from pakfs.unreal.paths import fold

if TYPE_CHECKING:
    from pakfs.assets.package.loader import PackageLoader

PUBLIC = 0x1  # object flags
STANDALONE = 0x2
DEFAULT_OBJECT = 0x10
_MOST_CACHED_PATHS = 20_000


class Export(NamedTuple):
    """An object that the package defines. A ref is 0 for null, k for export k-1 and -k for import k-1."""

    name: str
    class_ref: int  # null for a plain `Class`
    super_ref: int
    template_ref: int
    outer_ref: int
    flags: int
    offset: int  # for `Package.read`
    size: int

    @property
    def refs(self) -> tuple[int, int, int, int]:
        return self.class_ref, self.super_ref, self.template_ref, self.outer_ref

    @property
    def is_default_object(self) -> bool:
        return bool(self.flags & DEFAULT_OBJECT)


class Located(NamedTuple):
    """Where an object is defined."""

    package: "Package"
    export: int  # its position in `package.exports`


class Package(abc.ABC):
    """A parsed header. Data and imports are read on demand, from any thread.

    Errors do not name the file; the caller adds it.
    """

    is_zen: bool
    asset: Asset
    name: str  # its own, such as `/Game/Items/DT_Items`
    flags: int
    names: Sequence[str]  # the name map
    fits: tuple[Engine, ...]  # the releases that its header fits, oldest first
    engines: tuple[Engine, ...]  # the releases to try its data with, likeliest first; never empty
    versioned: bool  # whether the header states its file version
    header_size: int
    exports: Sequence[Export]
    import_count: int  # data may use refs from -import_count to len(exports)
    bulk_start: int  # where the last export ends
    bulk_table: Sequence[BulkEntry]  # empty before 5.2

    def __init__(self, loader: "PackageLoader", asset: Asset) -> None:
        self.loader = loader
        self.asset = asset
        self._paths: dict[int, str] = {}
        self._by_hash: dict[bool, dict[int, int]] = {}

    @property
    def saved_name(self) -> str:
        """The name that it was saved under, which its objects are named after wherever its file lies."""
        return self.name

    @property
    def suffix(self) -> str:
        """The suffix of its header's file: `.uasset` or `.umap`."""
        return split_part(self.asset.path)[1] or ".uasset"

    @property
    def engine(self) -> Engine:
        return self.engines[0]

    @property
    def unversioned(self) -> bool:
        """Whether its properties have no tags, and need mappings."""
        return bool(self.flags & UNVERSIONED)

    @property
    def cooked(self) -> bool:
        return bool(self.flags & COOKED)

    @property
    def size(self) -> int:
        """The size of the header's file and the `.uexp` together."""
        return self.asset.header.size

    def read(self, offset: int, size: int) -> bytes:
        """Return exactly this range of the header's file and the `.uexp` joined."""
        if offset < 0 or size < 0:
            raise damaged("points before its own start")
        data = self._read(offset, size) if size and offset + size <= self.size else b""
        if len(data) != size:
            raise self.too_short(offset + size)
        return data

    def _read(self, offset: int, size: int) -> bytes:
        return self.asset.header.read(offset, size)

    def too_short(self, needed: int) -> Exception:
        return cut_short(self.size, needed)

    def export_data(self, index: int) -> bytes:
        export = self.exports[index]
        return self.read(export.offset, export.size) if export.size else b""  # its offset may be anything

    @property
    def exports_end(self) -> int:
        return max((e.offset + e.size for e in self.exports if e.size), default=self.header_size)

    def body(self) -> bytes:
        """Return all that follows the header. It raises if an export is not all there."""
        return self.read(self.header_size, max(self.size, self.exports_end) - self.header_size)

    def name_text(self, position: int, number: int) -> str:
        """Return the text of a name as export data stores it."""
        return name_text(self.names, position, number)

    def object_path(self, ref: int) -> str | None:
        """Return a path such as `/Game/A.Object:Sub`; None for null.

        An import of a Zen package that cannot be named ends in `#` and its id in hex.
        """
        path = self._paths.get(ref)
        if path is None and ref:
            path = join_chain(self.chain(ref))
            if len(self._paths) < _MOST_CACHED_PATHS:
                self._paths[ref] = path
        return path

    def class_path(self, index: int) -> str:
        return self.object_path(self.exports[index].class_ref) or "/Script/CoreUObject.Class"

    def class_name(self, index: int) -> str:
        """Return the bare name of an export's class, such as `Texture2D`."""
        path = self.class_path(index)
        return path[max(path.rfind("."), path.rfind(":")) + 1 :]

    def locate(self, ref: int) -> Located | None:
        """Find an object's definition; None for null, for C++ code, and if its package is absent."""
        if ref > len(self.exports):
            raise self._no_such(ref)
        return Located(self, ref - 1) if ref > 0 else self._locate_import(ref) if ref else None

    def chain(self, ref: int) -> Chain:
        """Return the names of an object's package, of its outers and of itself."""
        names: list[str] = []
        while ref > 0 and len(names) < MAX_OUTERS:
            if ref > len(self.exports):
                raise self._no_such(ref)
            export = self.exports[ref - 1]
            names.append(export.name)
            ref = export.outer_ref
        if ref > 0:
            raise too_deep()
        chain = *(self._import_chain(ref) if ref else (self.name,)), *reversed(names)
        if sum(map(len, chain)) > MAX_OBJECT_PATH:
            raise damaged(f"has an object path past the limit of {MAX_OBJECT_PATH} characters")
        return chain

    def find_export(self, inner: Sequence[str]) -> int | None:
        """Find an export by the names of its outers and its own, in any case."""
        ref = 0
        for name in inner:
            if not (ref := self._children.get((ref, fold(name)), 0)):
                return None
        return ref - 1 if ref else None

    @functools.cached_property
    def _children(self) -> dict[tuple[int, str], int]:
        return {(export.outer_ref, fold(export.name)): ref for ref, export in enumerate(self.exports, 1)}

    def exports_by_hash(self, ue4: bool) -> dict[int, int]:
        """Return the exports by their `public_hash`. If damage hides those, there are none."""
        if ue4 not in self._by_hash:
            # The package that imports them then leaves an import unnamed, and does not fail.
            with contextlib.suppress(PakError):
                self._by_hash[ue4] = {self._public_hash(at, ue4): at for at in range(len(self.exports))}
        return self._by_hash.get(ue4, {})

    def _public_hash(self, index: int, ue4: bool) -> int:
        return public_hash(self.chain(index + 1), ue4)

    def own_chain(self, index: int) -> Chain | None:
        """Return an export's `chain` if it lies wholly in this package, so that no other is opened."""
        ref = index + 1
        for _ in range(MAX_OUTERS):
            if (ref := self.exports[ref - 1].outer_ref) <= 0:
                break
        return None if ref else self.chain(index + 1)

    @abc.abstractmethod
    def _import_chain(self, ref: int) -> Chain: ...

    @abc.abstractmethod
    def _locate_import(self, ref: int) -> Located | None: ...

    def _no_such(self, ref: int) -> Exception:
        kind, count = ("export", len(self.exports)) if ref > 0 else ("import", self.import_count)
        return damaged(f"refers to {kind} {abs(ref)} of {count}")

    def _check_export_ranges(self) -> None:
        """Raise if exports overlap, which would let a small file decode to any size."""
        end = self.header_size
        for offset, size in sorted((export.offset, export.size) for export in self.exports if export.size):
            if offset < end or size < 0:
                raise damaged("has exports that overlap")
            end = offset + size


def too_deep() -> Exception:
    return damaged(f"has objects that contain each other, or more than {MAX_OUTERS} deep")


def public_hash(chain: Chain, ue4: bool) -> int:
    """Return what a Zen package imports an export by: in UE4 an id, in UE5 a hash of its inner path."""
    if ue4:
        return object_path_hash(join_chain(chain)) & ID_BITS | IMPORT << 62
    return object_path_hash("/".join(chain[1:]))

"""Decode all exports of a package, and find its engine release on the way."""

import contextlib
import copy
import functools
import itertools
import struct
from typing import NamedTuple

from pakfs.assets.classes import sound_node
from pakfs.assets.classes.exports import PROPERTIES, class_of, read_export
from pakfs.assets.classes.generated_class import find_class_refs
from pakfs.assets.document.schemas import SchemaLibrary, Schemas
from pakfs.assets.package import Package, RefPlaces
from pakfs.assets.package.legacy import LegacyPackage
from pakfs.assets.package.positions import find_positions
from pakfs.assets.package.zen import ZenPackage
from pakfs.assets.properties.cursor import (
    DECODE_ERRORS,
    Json,
    LimitError,
    MissingSchemaError,
    RawCursor,
    Since,
    most_values,
)
from pakfs.assets.properties.scalars import SOFT_PATH
from pakfs.assets.properties.serializer import Cursor, RowHook, Stored, Tag
from pakfs.assets.source import Asset
from pakfs.support.errors import CorruptError, PakError, UnsupportedError
from pakfs.support.text import one_line
from pakfs.unreal.engine import Engine

_HEAD_BYTES = 64 << 10
_READ_AT_ONCE = 256 << 10
_NO_GUID_SIZE, _GUID_SIZE = 4, 16
_FAILED_EXPORT = 1 << 32  # weighs more than any number of undecoded values


class DecodedExport(NamedTuple):
    parts: dict[str, Stored]
    error: PakError | None
    is_misfit: bool  # whether the error is that a schema does not fit
    doubt: str
    failures: int
    values: int
    since: Since  # what it took for granted about the release


class DecodedPackage:
    """A package's values, read with the first of its possible releases that has the fewest failures.

    Only the package decides, never those read before it. Trying a further release costs little:
    an export is read again only if it depended on something that the two releases disagree on.
    """

    def __init__(self, library: SchemaLibrary, package: Package, row_hook: RowHook | None = None) -> None:
        self.package = package
        size = package.exports_end - package.header_size
        self._body = package.read(package.header_size, size) if 0 < size <= _READ_AT_ONCE else b""
        self._budget = most_values(min(max(size, 0), package.size))
        self.schemas = Schemas(library, package)
        self.cursor = Cursor(package, self.schemas)
        self.cursor.row_hook = row_hook
        self._tried: list[list[DecodedExport]] = [[] for _ in package.exports]
        self._is_past_limit = False
        self._read_soft_paths()
        self.failures = _FAILED_EXPORT * (len(package.exports) + 1)
        for engine in package.engines:
            if (exports := self._trial(engine, self.failures - 1)) is not None:
                self.engine, self.exports = engine, exports
                self.failures = sum(export.failures for export in exports)
            if not self.failures or self._is_past_limit:
                break

    @classmethod
    def of(cls, library: SchemaLibrary, asset: Asset) -> "DecodedPackage":
        return cls(library, library.loader.load(asset))

    @property
    def has_misfit(self) -> bool:
        return any(export.is_misfit or export.doubt for export in self.exports)

    @property
    def notes(self) -> tuple[str, ...]:
        doubts = {export.doubt: None for export in self.exports if export.doubt and not export.error}
        return (*self.schemas.notes, *self.schemas.ambiguities.values(), *doubts)

    def has_leftovers(self, index: int) -> bool:
        """Tell whether an unversioned data asset goes on after its properties. A few kinds really do."""
        parts, cursor = self.exports[index].parts, self.cursor
        if cursor.tagged or parts.keys() != {PROPERTIES}:
            return False
        left = self.package.exports[index].size - parts[PROPERTIES].end - _NO_GUID_SIZE
        return left > 0 and self.schemas.inherits(class_of(cursor, index), "DataAsset")

    def reads_alike(self, engine: Engine) -> bool:
        """Tell whether the data allows this release as well as the chosen one."""
        return self._trial(engine, self.failures) is not None

    @functools.cached_property
    def siblings(self) -> dict[str, dict[str, Tag]]:
        """The tags that each kind of struct has anywhere in the package."""
        siblings: dict[str, dict[str, Tag]] = {}
        for index, export in enumerate(self.exports):
            if not export.error:
                self._read_again(index, siblings)
        return siblings

    def _read_again(self, index: int, siblings: dict[str, dict[str, Tag]] | None = None) -> Cursor:
        cursor = copy.copy(self.cursor)
        cursor.start(self.package.export_data(index), self.engine)
        cursor.budget, cursor.siblings = self._budget, siblings
        read_export(cursor, index, {})
        return cursor

    def own_data(self, index: int) -> bytes:
        """Return what the class of a decoded export stores after the properties and the GUID."""
        data = self.package.export_data(index)[self.exports[index].parts[PROPERTIES].end :]
        return data[_NO_GUID_SIZE + _GUID_SIZE * any(data[:_NO_GUID_SIZE]) :]

    def has_wave(self, index: int) -> bool:
        """Tell whether an export ends with a reference to the sound that its properties name."""
        is_player = self.package.class_name(index) == sound_node.CLASS
        return is_player and len(self.own_data(index)) == sound_node.OWN_DATA_SIZE

    def layout(self, index: int) -> tuple[list[int], list[range]]:
        """Return where an export has references, and the ranges that its values do not stand for."""
        export, size = self.exports[index], self.package.exports[index].size
        if export.error:
            return [], [range(size)]
        cursor = self._read_again(index)
        refs = cursor.ref_places
        if self.has_wave(index):
            size -= sound_node.REF_SIZE
            refs.append(size)
        bounds = [0, *(at for part in export.parts.values() for at in (part.start, part.end)), size]
        ranges = [*zip(bounds[::2], bounds[1::2], strict=True), *cursor.unshown]
        return refs, list(itertools.starmap(range, ranges))

    def ref_places(self, index: int) -> RefPlaces:
        """Return an export's layout, in which a blueprint class's definition is known too."""
        refs, unknown = self.layout(index)
        if self.package.class_name(index).endswith("GeneratedClass") and not self.exports[index].error:
            for engine in (self.engine, *self.package.engines):
                cursor = RawCursor(self.package)
                cursor.start(self.package.export_data(index), engine)
                with contextlib.suppress(*DECODE_ERRORS):
                    places, known = find_class_refs(cursor, index)
                    unknown = [
                        range(known.stop, span.stop) if known.start in span else span for span in unknown
                    ]
                    return RefPlaces([*refs, *places], unknown)
        return RefPlaces(refs, unknown)

    def unshown(self, index: int) -> bytes:
        """Return the bytes of an export that its values do not stand for: pixels, code, undecoded values."""
        package = self.package
        data = bytearray(package.export_data(index))
        offset = package.exports[index].offset
        if isinstance(package, ZenPackage):
            offset = package.header.exports[index].cooked_offset
        for at, field in list(find_positions(bytes(data), offset, package.names)):
            field.pack_into(data, at, 0)  # it changes with the size of whatever lies before it
        return b"".join(data[span.start : span.stop] for span in self.layout(index)[1])

    def _trial(self, engine: Engine, most_failures: int) -> list[DecodedExport] | None:
        exports = []
        budget = self._budget
        for index, tried in enumerate(self._tried):
            export = next((old for old in tried if old.since.holds_for(engine)), None) if tried else None
            if export is None:
                export = self._decode(index, engine, budget)
                tried.append(export)
            budget -= export.values
            most_failures -= export.failures
            if most_failures < 0:
                return None
            exports.append(export)
        return exports

    def _decode(self, index: int, engine: Engine, budget: int) -> DecodedExport:
        export = self.package.exports[index]
        if self._body:
            start = export.offset - self.package.header_size
            return self._decode_data(index, self._body[start : start + export.size], engine, budget)
        if export.size > _HEAD_BYTES and export.offset + export.size <= self.package.size:
            # Most of a large export is pixels or vertices, which need not be read.
            head = self._decode_data(index, self.package.read(export.offset, _HEAD_BYTES), engine, budget)
            if not head.failures and head.parts.keys() == {PROPERTIES}:
                return head
        return self._decode_data(index, self.package.export_data(index), engine, budget)

    def _decode_data(self, index: int, data: bytes, engine: Engine, budget: int) -> DecodedExport:
        cursor = self.cursor
        cursor.start(data, engine)
        cursor.budget = budget
        parts: dict[str, Stored] = {}
        error: PakError | None = None
        is_misfit = False
        try:
            read_export(cursor, index, parts)
        except MissingSchemaError as missing:
            error = UnsupportedError(str(missing))
        except DECODE_ERRORS as misfit:
            cause = "the data ends too early" if isinstance(misfit, struct.error) else str(misfit)
            if cursor.tagged:
                error = CorruptError(f"{cause}; the package is damaged, or the game has its own layout")
            else:
                error, is_misfit = UnsupportedError(self.schemas.misfit(cause)), True
        except LimitError as limit:
            error = CorruptError(str(limit))
            self._is_past_limit |= cursor.budget < 0
        failures = _FAILED_EXPORT if error else cursor.undecoded
        return DecodedExport(
            parts, error, is_misfit, cursor.doubt, failures, budget - cursor.budget, cursor.since
        )

    def _read_soft_paths(self) -> None:
        package, cursor = self.package, self.cursor
        if isinstance(package, LegacyPackage) and not package.cooked:
            count = package.header.summary.get("soft_path_count", 0)
            cursor.start(package.header.data, package.engine)
            cursor.position = max(package.header.summary.get("soft_path_offset", 0), 0)
            try:
                cursor.soft_paths = SOFT_PATH.read_many(cursor, count)
            except DECODE_ERRORS:
                raise CorruptError("the package's table of soft paths is damaged") from None

    def document(self) -> list[Json]:
        return [self.shown(index) for index in range(len(self.exports))]

    def shown(self, index: int) -> Json:
        """Return an export as an object of the document."""
        export, decoded = self.package.exports[index], self.exports[index]
        shown: dict[str, Json] = {"Type": class_of(self.cursor, index).name, "Name": export.name}
        if export.outer_ref:
            shown["Outer"] = self.package.object_path(export.outer_ref)
        for key, part in decoded.parts.items():
            shown[key] = part.value
        if decoded.error:
            shown["$error"] = str(decoded.error)
        return shown

    def error(self) -> PakError | None:
        """Return why exports failed. What the user can cure comes first."""
        pairs = zip(self.package.exports, self.exports, strict=True)
        failed = [(export.name, decoded.error) for export, decoded in pairs if decoded.error]
        if not failed:
            return None
        name, error = min(failed, key=lambda pair: not isinstance(pair[1], UnsupportedError))
        others = f" and {len(failed) - 1} more of its objects" if len(failed) > 1 else ""
        which = "" if len(failed) == len(self.exports) else f"{name}{others}: "
        return type(error)(one_line(f"{which}{error}"))

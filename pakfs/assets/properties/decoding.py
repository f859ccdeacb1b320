"""Decode all exports of a package, and find its engine release on the way."""

import copy
import struct
from typing import NamedTuple

from pakfs.assets.package import Package
from pakfs.assets.package.legacy import LegacyPackage
from pakfs.assets.properties.codec import Json, Stored
from pakfs.assets.properties.cursor import (
    DECODE_ERRORS,
    Cursor,
    LimitError,
    MissingSchemaError,
    Since,
    most_values,
)
from pakfs.assets.properties.exports import PROPERTIES, class_of, read_export
from pakfs.assets.properties.scalars import SOFT_PATH
from pakfs.assets.properties.schemas import SchemaLibrary, Schemas
from pakfs.assets.properties.tags import Tag
from pakfs.support.errors import CorruptError, PakError, UnsupportedError
from pakfs.support.text import one_line
from pakfs.unreal.engine import Engine

_HEAD_BYTES = 64 << 10
_READ_AT_ONCE = 256 << 10
_NO_GUID_SIZE = 4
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
    """The values as the first of the package's releases reads them that has the fewest failures.

    Only the package decides, never those read before it. Trying a further release costs little:
    an export is read again only if it depended on something that the two releases disagree on.
    """

    def __init__(self, library: SchemaLibrary, package: Package) -> None:
        self.package = package
        size = max((one.offset + one.size for one in package.exports), default=0) - package.header_size
        self._body = package.read(package.header_size, size) if 0 < size <= _READ_AT_ONCE else b""
        self._budget = most_values(min(max(size, 0), package.size))
        self.cursor = Cursor(Schemas(library, package))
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

    @property
    def has_misfit(self) -> bool:
        return any(export.is_misfit or export.doubt for export in self.exports)

    @property
    def notes(self) -> tuple[str, ...]:
        doubts = {export.doubt: None for export in self.exports if export.doubt and not export.error}
        return (*self.cursor.schemas.notes, *doubts)

    def has_leftovers(self, index: int) -> bool:
        """Tell whether an unversioned data asset goes on after its properties. A few kinds really do."""
        parts, cursor = self.exports[index].parts, self.cursor
        if cursor.tagged or parts.keys() != {PROPERTIES}:
            return False
        left = self.package.exports[index].size - parts[PROPERTIES].end - _NO_GUID_SIZE
        return left > 0 and cursor.schemas.inherits(class_of(cursor, index), "DataAsset")

    def reads_alike(self, engine: Engine) -> bool:
        """Tell whether the data allows this release as well as the chosen one."""
        return self._trial(engine, self.failures) is not None

    def siblings(self) -> dict[str, dict[str, Tag]]:
        """Return the tags that each kind of struct has anywhere in the package."""
        cursor = copy.copy(self.cursor)
        cursor.siblings = {}
        for index, export in enumerate(self.exports):
            if not export.error:
                cursor.start(self.package.export_data(index), self.engine)
                cursor.budget = self._budget
                read_export(cursor, index, {})
        return cursor.siblings

    def unshown(self, index: int) -> bytes:
        """Return the bytes of an export that its values do not stand for: pixels, code, undecoded values."""
        export, data = self.exports[index], self.package.export_data(index)
        if export.error:
            return data
        cursor = copy.copy(self.cursor)
        cursor.start(data, self.engine)
        cursor.budget = self._budget
        read_export(cursor, index, {})
        bounds = [0, *(at for part in export.parts.values() for at in (part.start, part.end)), len(data)]
        ranges = [*zip(bounds[::2], bounds[1::2], strict=True), *cursor.unshown]
        return b"".join(data[start:end] for start, end in ranges)

    def _trial(self, engine: Engine, most_failures: int) -> list[DecodedExport] | None:
        exports = []
        budget = self._budget
        for index, tried in enumerate(self._tried):
            export = next((one for one in tried if one.since.holds_for(engine)), None) if tried else None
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
                error, is_misfit = UnsupportedError(cursor.schemas.misfit(cause)), True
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
        return [self.shown(index, export) for index, export in enumerate(self.exports)]

    def shown(self, index: int, decoded: DecodedExport) -> Json:
        export = self.package.exports[index]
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
        failed = [
            (self.package.exports[at].name, one.error) for at, one in enumerate(self.exports) if one.error
        ]
        if not failed:
            return None
        name, error = min(failed, key=lambda pair: not isinstance(pair[1], UnsupportedError))
        others = f" and {len(failed) - 1} more of its objects" if len(failed) > 1 else ""
        which = "" if len(failed) == len(self.exports) else f"{name}{others}: "
        return type(error)(one_line(f"{which}{error}"))

"""Encode edited values for one package, with its names, references and tags."""

import functools
import sys
from collections.abc import Mapping

from pakfs.assets.classes.exports import write_export
from pakfs.assets.document.decoding import DecodedPackage
from pakfs.assets.package import PackageEdit
from pakfs.assets.properties.cursor import Json
from pakfs.assets.properties.problems import BadValueError, show
from pakfs.assets.properties.serializer import Editor, Tag
from pakfs.assets.values.comparing import roundings
from pakfs.unreal.binary import I32

MAX_NAME_LENGTH = 1023  # the engine's


class PackageEditor(Editor):
    def __init__(self, decoded: DecodedPackage, rebuild: bool = False) -> None:
        super().__init__(decoded.cursor)
        self.decoded = decoded
        self.rebuild = rebuild
        self.edit = PackageEdit(decoded.package)

    def encode(self, index: int, new: Json) -> tuple[bytes, int]:
        """Return an export's data with the values of `new`, and where its properties end."""
        self.cursor.start(self.decoded.package.export_data(index), self.decoded.engine)
        self.cursor.budget = sys.maxsize  # what is read again was within the limit once
        self.place = [index]
        return write_export(self, self.decoded.exports[index].parts, new)

    def name(self, text: str) -> bytes:
        if not text:
            raise BadValueError('a name cannot be empty; "None" stands for no name')
        if len(text) > MAX_NAME_LENGTH or "\0" in text:
            raise BadValueError(f"a name has at most {MAX_NAME_LENGTH} characters, and no NUL")
        return self.edit.name(text)

    def ref(self, path: str) -> bytes:
        paths = self.cursor.refs
        ref = self._refs.get(path.lower())
        if ref is None:
            if whole := self._refs.get(f"{path}.{path.rpartition('/')[2]}".lower()):
                raise BadValueError(f"{show(path)} is a package; did you mean {show(paths[whole])}?")
            raise BadValueError(
                f"the package does not import {show(path)}; a hard reference can only point to an object "
                "that this asset already uses"
            )
        self.will_show(paths[ref])
        return I32.pack(ref)

    @functools.cached_property
    def _refs(self) -> dict[str, int]:
        # An import with no object in its path is a package, which no property means.
        paths = ((self.cursor.refs[ref] or "", ref) for ref in self.cursor.refs.valid)
        return {path.lower(): ref for path, ref in paths if "." in path or "#" in path}

    def siblings(self, struct: str) -> Mapping[str, Tag]:
        return self.decoded.siblings.get(struct, {})

    def unrounded(self, number: float) -> int | None:
        return self._by_rounding.get(number)

    @functools.cached_property
    def _by_rounding(self) -> dict[float, int]:
        large, waiting = set(), [self.decoded.document()]
        while waiting:
            value: Json = waiting.pop()
            if isinstance(value, dict | list):
                waiting += value.values() if isinstance(value, dict) else value
            elif isinstance(value, int) and roundings(value):
                large.add(value)
        return {rounded: exact for exact in large for rounded in roundings(exact) if rounded not in large}

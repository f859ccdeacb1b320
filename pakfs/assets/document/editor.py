"""Encode edited values for one package, with its names, references and tags."""

import functools
import sys
from collections.abc import Mapping

from pakfs.assets.classes import sound_node
from pakfs.assets.classes.exports import PROPERTIES, write_export, write_new_export
from pakfs.assets.document.decoding import DecodedPackage
from pakfs.assets.document.donors import Donors, Model, class_of_import
from pakfs.assets.document.pairing import path_key
from pakfs.assets.mappings import PropertyType, type_at
from pakfs.assets.package import PackageEdit
from pakfs.assets.properties.cursor import Json
from pakfs.assets.properties.problems import BadValueError, Place, Step, leaves
from pakfs.assets.properties.scalars import REF
from pakfs.assets.properties.serializer import Editor, Stored, Tag
from pakfs.assets.properties.tags import copy_tag
from pakfs.assets.references import Resolved, plain_path, resolve_ref, soft_path_warning
from pakfs.assets.source import EditError
from pakfs.assets.values.comparing import roundings, same
from pakfs.unreal.binary import I32

MAX_NAME_LENGTH = 1023  # the engine's


class PackageEditor(Editor):
    def __init__(self, decoded: DecodedPackage, donors: Donors, rebuild: bool = False) -> None:
        super().__init__(decoded.cursor)
        self.decoded = decoded
        self.donors = donors
        self.rebuild = rebuild
        self.spared: set[int] = set()  # the `id` of each value that even a rebuild copies
        self.renamed: Mapping[str, str] = {}  # the new paths of objects, by the `path_key` of the old
        self.imports: dict[Place, int] = {}  # the references to other packages that were written
        self._doubts: dict[Place, str] = {}  # why the type of a property may be wrong
        self._user = 0  # the export that is being written
        self._is_new = False

    @functools.cached_property
    def edit(self) -> PackageEdit:
        """The edit of the package. It is opened on first need, since it reads all of the package's data."""
        return PackageEdit(self.decoded.package)

    def encode(self, position: int, index: int, new: Json) -> tuple[bytes, int]:
        """Return an export's data with the values of `new`, and where its properties end."""
        decoded = self.decoded
        self._start(position, index, decoded.package.export_data(index), is_new=False)
        data, end = write_export(self, decoded.exports[index].parts, new)
        old = decoded.exports[index].parts[PROPERTIES].value
        values = new[PROPERTIES] if isinstance(new[PROPERTIES], dict) else old
        if not same(old.get(sound_node.WAVE), values.get(sound_node.WAVE)) and decoded.has_wave(index):
            data = sound_node.with_wave(data, values, self._import_object)
        return data, end

    def encode_new(self, position: int, index: int, values: Json, model: Model) -> tuple[bytes, int]:
        """Return the same for a new object, with the hidden data of its model."""
        donor, class_path = model.decoded, self.edit.class_of(index + 1) or ""
        is_copy = donor is self.decoded and donor.package.class_path(model.export) == class_path
        self._start(position, index, donor.package.export_data(model.export) if is_copy else b"", is_new=True)
        old = donor.exports[model.export].parts[PROPERTIES] if is_copy else None
        own_data = donor.own_data(model.export)
        data, end = write_new_export(self, type_at(class_path), values, old, own_data)
        if donor.has_wave(model.export) and isinstance(values, dict):
            data = sound_node.with_wave(data, values, self._import_object)
        elif len(own_data) >= 4 and any(own_data):
            model_path = donor.package.object_path(model.export + 1)
            self.warn(f"{len(own_data)} bytes that the JSON does not show are copied from {model_path}")
        return data, end

    def _start(self, position: int, index: int, data: bytes, is_new: bool) -> None:
        self.cursor.start(data, self.decoded.engine)
        self.cursor.budget = sys.maxsize  # what is read again was within the limit once
        self.place = [position]
        self._user, self._is_new = index, is_new

    def problem(self, message: str, *steps: Step) -> None:
        place = (*self.place, *steps)
        for length in range(len(place) + 1):  # a value may fail to fit only because of that type
            if doubt := self._doubts.get(place[:length]):
                self.problems.append((place[:length], doubt))
        super().problem(message, *steps)

    def keeps(self, old: Stored, new: Json) -> bool:
        # Each reference of a new object needs a dependency, so none may be copied unseen.
        if self._is_new and (old.serializer is REF or not old.serializer.is_leaf):
            return False
        return id(new) in self.spared or super().keeps(old, new)

    def check_name(self, text: str) -> None:
        if not text:
            raise BadValueError('a name cannot be empty; "None" stands for no name')
        if len(text) > MAX_NAME_LENGTH or "\0" in text:
            raise BadValueError(f"a name has at most {MAX_NAME_LENGTH} characters, and no NUL")

    def name(self, text: str) -> bytes:
        self.check_name(text)
        return self.edit.name(text)

    def ref(self, path: str, old: Stored | None) -> bytes:
        resolved = self._resolve(path, I32.unpack(self.bytes_of(old))[0] if old else 0)
        self.will_show(resolved.path)
        if resolved.ref < 0:
            self.imports[tuple(self.place)] = resolved.ref
        for warning in resolved.warnings:
            self.warn(warning)
        return I32.pack(resolved.ref)

    def _import_object(self, path: str) -> bytes:
        """Return the stored form of a reference that the JSON does not show."""
        return I32.pack(self._resolve(path, 0).ref)

    def _resolve(self, path: str, replaces: int) -> Resolved:
        path = self.renamed.get(path_key(path), path)
        try:
            return resolve_ref(self.edit, self._with_class(path), self._user, replaces)
        except EditError as error:
            raise BadValueError(str(error)) from None

    def _with_class(self, path: str) -> str:
        """Add the class to the path of an object that another version of the package imports."""
        for version in self.donors.versions:
            refs = version.cursor.refs
            ref = next((ref for ref in refs.valid if ref < 0 and refs[ref] == path), 0)
            if class_path := ref and class_of_import(version.package, ref):
                return f"{class_path}'{path}'"
        return path

    def soft_path(self, typed: str) -> str:
        path = plain_path(typed)
        name = path.partition(".")[0].lower()
        warning = soft_path_warning(self.decoded.package, path) if path.startswith("/") else None
        if warning and name not in self._packages_named:
            self.warn(warning)
        return path

    @functools.cached_property
    def _packages_named(self) -> set[str]:
        """The packages that the unedited one names. A path that an edit only copies is the game's affair."""
        texts = (value for _, value in leaves(self.decoded.document()) if isinstance(value, str))
        return {text.partition(".")[0].lower() for text in texts if text.startswith("/")}

    def siblings(self, struct: str) -> Mapping[str, Tag]:
        return self.decoded.siblings.get(struct, {})

    def borrow(self, owner: PropertyType, key: str, filled: bool = False) -> Tag | None:
        self.donors.check_effort(bool(self.problems))
        class_path = self.edit.class_of(self._user + 1)
        is_class = class_path is not None and type_at(class_path) == owner
        borrowed = self.donors.tag(owner, key, class_path if is_class else None, filled)
        if borrowed is None or filled:
            return borrowed and borrowed.tag
        if borrowed.warning:
            self.warnings.append(((*self.place, key), borrowed.warning))
            self._doubts[*self.place, key] = borrowed.warning
        return copy_tag(self, borrowed.tag, key, borrowed.names)

    def unrounded(self, number: float) -> int | None:
        return self._by_rounding.get(number)

    @functools.cached_property
    def _by_rounding(self) -> dict[float, int]:
        values = (value for _, value in leaves(self.decoded.document()))
        large = {value for value in values if isinstance(value, int) and roundings(value)}
        return {rounded: exact for exact in large for rounded in roundings(exact) if rounded not in large}

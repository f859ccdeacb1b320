"""Turn a package into a JSON document of its objects, their properties and its tables, and back."""

import hashlib
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, NamedTuple

from pakfs.assets.document.compiling import compile_document
from pakfs.assets.document.decoding import DecodedPackage
from pakfs.assets.document.facts import with_facts
from pakfs.assets.document.large_tables import LargeTables
from pakfs.assets.document.printing import most_json_bytes, print_json
from pakfs.assets.document.schemas import SchemaLibrary
from pakfs.assets.package import PackageLoader
from pakfs.assets.package.bulk import find_records, with_offsets
from pakfs.assets.source import Asset, Compiled
from pakfs.support.errors import PakError
from pakfs.unreal.packages import MAGIC


class Rendered(NamedTuple):
    data: bytes
    error: PakError | None = None  # why the view has `$error`; it does not name the file
    notes: Sequence[str] = ()  # they hold for many files, so a command says each once


class Documents:
    """Decodes and compiles the packages of one game. Safe to share between threads."""

    def __init__(self, loader: PackageLoader) -> None:
        self._library = SchemaLibrary(loader)
        self.large_tables = LargeTables(self._library)

    def prepare(self) -> None:
        """Parse the mappings now, as before a fork, and raise if they are malformed."""
        if isinstance(mappings := self._library.mappings(), PakError):
            raise type(mappings)(str(mappings))

    def render(self, asset: Asset) -> Rendered:
        """Return the view. If the package is bad, the view says so."""
        try:
            package = self._library.loader.load(asset)
            decoded, with_rows = self.large_tables.decode_printed(package)
            data = print_json(with_facts(decoded.document(), package), most_json_bytes(package.size))
        except PakError as error:
            return Rendered(print_json(_failed(error)), error)
        return Rendered(with_rows(data), decoded.error(), decoded.notes)

    def document(self, asset: Asset, condense: Callable[[Any], Any] = lambda row: row) -> list[Any]:
        """Return the view as Python values, less its facts. A large table's rows go through `condense`."""
        try:
            return self.large_tables.decode(self._library.loader.load(asset), condense).document()
        except PakError as error:
            return _failed(error)

    def is_unversioned(self, asset: Asset) -> bool:
        return self._library.loader.load(asset).unversioned

    def unshown(self, asset: Asset) -> dict[str, bytes]:
        """Return the data that the view leaves out, by object; under "", what follows the last of them.

        Raises if the package cannot be read.
        """
        decoded = DecodedPackage.of(self._library, asset)
        package, end = decoded.package, decoded.package.exports_end
        unshown = {"": package.read(end, package.size - end).removesuffix(MAGIC)}
        for index in range(len(package.exports)):
            path, data = package.object_path(index + 1) or "", decoded.unshown(index)
            # Where bulk data lies changes with the size of the properties before it.
            zeros = {at: 0 for at, _ in find_records(data)}
            unshown[path] = unshown.get(path, b"") + with_offsets(data, zeros)
        return unshown

    def hash_of_unshown(self, asset: Asset) -> bytes:
        hasher = hashlib.sha256()
        for path, data in sorted(self.unshown(asset).items()):
            hasher.update(f"{path}\0{len(data)}\0".encode(errors="replace") + data)
        return hasher.digest()

    def compile(self, asset: Asset, document: list[Any], donors: Sequence[Asset] = ()) -> Compiled:
        """Patch the asset so that its view is `document`, or raise EditError with every problem.

        `donors` are other versions of the package, in which new objects and properties are looked up first.
        """
        if len(document) == 1 and isinstance(document[0], dict) and document[0].keys() == {"$error"}:
            return Compiled({})  # the view of a package that did not decode, which has nothing to edit
        compile = partial(compile_document, self._library, versions=donors)
        return self.large_tables.compile_document(asset, document, compile) or compile(asset, document)


def _failed(error: PakError) -> list[Any]:
    return [{"$error": str(error)}]

"""The real packages in ../shared/assets as `Asset`s, and a `Resolver` over any set of files.

`PACKAGES`, `MEDIA` and `TWINS` hold the answers' plain dicts, and are empty without ../shared:

    for entry in real_assets.PACKAGES:  # in a test that takes the `corpus` fixture
        resolver, asset = real_assets.open_package(entry)
        package = PackageLoader(resolver).load(asset)

Entries of one archive or folder get the same resolver, so a loader can be cached by it.
"""

import functools
import json
import struct

import pakfs
from pakfs.assets.source import Asset, BytesBlob, Resolver, ScriptObjectChunks
from pakfs.unreal.hashes import name_id
from pakfs.unreal.packages import is_package, package_name, split_part
from tests.helpers.corpus import ARCHIVES, CORPUS

ASSETS = CORPUS.parent / "assets"
PRESENT = (ASSETS / "packages" / "answers.json").is_file()


def _answers(folder, key):
    return json.loads((ASSETS / folder / "answers.json").read_bytes())[key] if PRESENT else []


PACKAGES = _answers("packages", "packages")
MEDIA = _answers("media", "assets")
TWINS = _answers("containers", "twins")
ZEN_427 = _answers("containers", "zen_427")


class FilesResolver(Resolver):
    """A game made of `{path: bytes}`; a value may also be a function that returns the bytes.

    `imported` gives, by path, the package ids that a container's header would list.
    """

    def __init__(self, files, script_objects=None, mappings=None, engine=None, imported=None, hints=()):
        self.files = files
        self.engine = engine
        self._script_objects = script_objects
        self._mappings = mappings
        self._imported = imported or {}
        self._hints = hints
        headers = [path for path in files if is_package(path)]
        self._by_name = {name.lower(): path for path in headers if (name := package_name(path))}
        self._by_id = {name_id(name): path for name, path in self._by_name.items()}
        # Loose files lie outside any `Content` folder.
        self._by_leaf = {_leaf(split_part(path)[0]): path for path in headers if not package_name(path)}

    def blob(self, path):
        data = self.files.get(path)
        return None if data is None else BytesBlob(data() if callable(data) else data)

    def asset(self, path):
        stem = split_part(path)[0]
        return Asset(
            path,
            self.blob(path),
            lambda suffix: self.blob(stem + suffix),
            self._hints,
            self,
            lambda: self._imported.get(path, ()),
        )

    def by_name(self, name):
        path = self._by_name.get(name.lower()) or self._by_leaf.get(_leaf(name))
        return path and self.asset(path)

    def by_id(self, package_id):
        path = self._by_id.get(package_id)
        return path and self.asset(path)

    def by_path(self, path):
        return self.asset(path) if path in self.files else None

    def listing(self, folder):
        prefix = folder and f"{folder}/"
        inside = (path.removeprefix(prefix) for path in self.files if path.startswith(prefix))
        return sorted({"".join(path.partition("/")[:2]) for path in inside})

    def script_objects(self):
        chunks = self._script_objects() if callable(self._script_objects) else self._script_objects
        return chunks and ScriptObjectChunks(*chunks)

    def mappings(self):
        return self._mappings


def _leaf(path):
    return path.rpartition("/")[2].lower()


def label(entry):
    """The test id of an entry of `PACKAGES`, `MEDIA` or `TWINS`."""
    place = entry.get("archive") or entry.get("shared_archive") or entry.get("file") or entry.get("legacy")
    inside = entry.get("path") or entry.get("member")
    shared = "corpus/" if "shared_archive" in entry else ""
    return shared + (place or entry["paths"][0]) + (f":{inside.rpartition('/')[2]}" if inside else "")


def open_package(entry, mappings=True):
    """Return the resolver and the asset of an entry of `PACKAGES`."""
    root = ASSETS / "packages"
    usmap = root / entry["usmap"] if mappings and entry.get("usmap") else None
    if "file" in entry:
        table = entry.get("script_objects") and root / entry["script_objects"]
        return _loose(root / entry["file"], usmap, table)
    archive = root / entry["archive"] if "archive" in entry else CORPUS / entry["shared_archive"]
    resolver = archive_resolver(archive, usmap)
    return resolver, resolver.asset(entry["path"])


def open_media(entry):
    """Return the resolver and the asset of a texture or a sound in `MEDIA`."""
    first = (CORPUS if entry["root"] == "corpus" else ASSETS / "media") / entry["paths"][0]
    if not entry["member"]:
        return _loose(first, None, None)
    resolver = archive_resolver(first)
    return resolver, resolver.asset(entry["member"])


def open_twin(entry):
    """Return the legacy and the Zen asset of an entry of `TWINS`, at the path that their name asks for."""
    legacy = ASSETS / "containers" / entry["legacy"]
    path = "Project/Content/" + entry["name"].split("/", 2)[2] + legacy.suffix
    parts = {legacy.suffix: legacy.read_bytes(), ".uexp": legacy.with_suffix(".uexp").read_bytes()}
    zen = (ASSETS / "containers" / entry["zen"]).read_bytes()
    return Asset.of(path, parts), Asset.of(path, {legacy.suffix: zen})


@functools.cache
def archive_resolver(archive, usmap=None):
    keys = [known["key"] for known in ARCHIVES if known.get("key") and CORPUS / known["file"] == archive]
    game = pakfs.open(archive, keys=keys)
    read = functools.cache(game.read_bytes)
    files = {path: functools.partial(read, path) for path in game.glob()}
    table = archive.with_name("global.utoc")
    chunks = functools.partial(script_objects, table) if table.is_file() else None
    return FilesResolver(files, chunks, usmap and (usmap.name, usmap.read_bytes()))


def _loose(file, usmap, table):
    zen_twin = file.suffix == ".uzenasset"
    resolver = _folder_resolver(file.parent, usmap, table, zen_twin)
    return resolver, resolver.asset(file.stem + ".uasset" if zen_twin else file.name)


@functools.cache
def _folder_resolver(folder, usmap, table, zen_twins):
    files = {file.name: file.read_bytes for file in folder.iterdir() if file.is_file()}
    if zen_twins:
        files = {name.replace(".uzenasset", ".uasset"): files[name] for name in files if "uzenasset" in name}
    chunks = table and functools.partial(script_objects, table)
    return FilesResolver(files, chunks, usmap and (usmap.name, usmap.read_bytes()))


@functools.cache
def script_objects(file):
    """Read the chunks from a `global.utoc` of UE5, which is stored plainly, or from the loose ones of UE4."""
    if file.suffix != ".utoc":
        return file.read_bytes(), file.with_name("LoaderGlobalNames_1.bin").read_bytes()
    toc, data = file.read_bytes(), file.with_suffix(".ucas").read_bytes()
    chunks, blocks = struct.unpack_from("<2I", toc, 24)
    seeds, _, overflow = struct.unpack_from("<IQI", toc, 84)
    assert chunks == 1
    at = 144 + 22 + 4 * (seeds + overflow)
    pieces = []
    for low, high in struct.iter_unpack("<QI", toc[at : at + 12 * blocks]):
        assert high >> 24 == 0, "compressed"
        pieces.append(data[low & 0xFF_FFFF_FFFF :][:high])
    return b"".join(pieces), None

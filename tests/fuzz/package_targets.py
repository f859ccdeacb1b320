"""Fuzz targets for package headers and their conversion."""

import struct

from pakfs.assets.package import (
    PackageEdit,
    PackageLoader,
    RefPlaces,
    diagnose,
    may_have_class,
    renamed,
    store_facts,
    to_legacy,
    to_zen,
)
from pakfs.assets.package.script_objects import ScriptObjects
from pakfs.assets.source import Asset, ScriptObjectChunks
from pakfs.support.errors import PakError
from tests.fuzz.target import Target
from tests.helpers import makeasset
from tests.helpers.package_edits import rewrite
from tests.helpers.real_assets import FilesResolver

MARK = b"<next>"  # between the files of one input
PATH = "Game/Content/House.uasset"


def _files(data):
    return dict(zip((".uasset", ".uexp", ".ubulk"), data.split(MARK), strict=False))


def _works(action, *arguments):
    try:
        return action(*arguments)
    except PakError:
        return None


def package(data):
    """The header, the `.uexp` and the `.ubulk`. The package is also the one that it imports."""
    parts = _files(data)
    asset = Asset.of(PATH, parts)
    loader = PackageLoader(FilesResolver({"Game/Content/Door" + key: part for key, part in parts.items()}))
    may_have_class(asset, ["Texture2D"])
    diagnose(asset)
    _works(store_facts, asset)
    if not (found := _works(loader.load, asset)):
        return False
    for ref in range(-min(found.import_count, 50), min(len(found.exports), 50) + 1):
        _works(found.object_path, ref)
        _works(found.locate, ref)
    if found.exports and (old := _works(found.export_data, 0)):
        _works(rewrite, found, {0: b"new" + old}, ["Größe"])
        _works(_restructure, found)
        _works(renamed, loader, asset, "Game/Content/Hut_2.uasset")
    return True


def _restructure(package):
    edit = PackageEdit(package)
    index = edit.add_export("Porch", 1, edit.ref("/Script/Engine.SceneComponent"))
    edit.set_data(index, struct.pack("<i", edit.ref("/Game/T.T", "Texture2D", user=index)))
    edit.remove_export(len(package.exports) - 1)
    edit.save(lambda index: RefPlaces((), ()))


def conversion(data):
    """A Zen package, and then maybe a legacy pair to graft onto it."""
    zen, _, rest = data.partition(MARK)
    loader = PackageLoader(FilesResolver({"Game/Content/Door.uasset": zen}))
    original = Asset.of(PATH, {".uasset": zen})
    if not (pair := _files(rest) if rest else _works(to_legacy, loader, original)):
        return False
    results = [_works(to_zen, loader, Asset.of(PATH, pair), None, base) for base in (original, None)]
    return any(results)


def script_objects(data):
    """The table, and then maybe the names of UE4."""
    if not (table := _works(ScriptObjects, ScriptObjectChunks(*data.split(MARK)[:2]))):
        return False
    for path in _SCRIPT_PATHS:
        table.chain(makeasset.script_id(path))
    return bool(table.classes)


_SCRIPT_PATHS = ["/Script/Shooter.House", "/Script/Shooter.Default__House:Größe"]


def _house():
    maker = makeasset.PackageMaker("/Game/House", ["None", "Größe"])
    maker.export("House", "/Script/Shooter.House", b"head" + bytes(4) + b"pixels")
    record = struct.pack("<Iiiq", 0x10501, 4, 4, 0)
    maker.export("Door_2", "/Game/Door.House", record, outer=1, template="/Game/Door.House:Door_2")
    maker.bulk(8, 6, 0x48)
    maker.bulk(0, 4, 0x10501, owner=2)
    return maker


def _package_seeds():
    for versioned in (False, True):
        for release in ("4.14", "4.27", "5.0", "5.3", "5.6", "5.8"):
            yield MARK.join([*_house().legacy(release, versioned).values(), b"mips"])
        for release in ("4.27", "5.1", "5.2", "5.3", "5.4", "5.6"):
            yield _house().zen(release, versioned)[".uasset"]


def _conversion_seeds():
    for release in ("4.27", "5.1", "5.2", "5.3", "5.6"):
        zen = _house().zen(release, release == "5.6")[".uasset"]
        yield zen
        yield MARK.join([zen, *_house().legacy(release).values()])


def _script_object_seeds():
    yield makeasset.script_objects(_SCRIPT_PATHS)[0]
    yield MARK.join(makeasset.script_objects(_SCRIPT_PATHS, ue4=True))


TARGETS = [
    Target(package, _package_seeds),
    Target(conversion, _conversion_seeds),
    Target(script_objects, _script_object_seeds),
]

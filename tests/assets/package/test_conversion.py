"""Zen to legacy and back, on packages of our own makers."""

import struct

import pytest

from pakfs.assets.package import PackageLoader, store_facts, to_legacy, to_zen
from pakfs.assets.source import Asset, EditError
from pakfs.unreal.engine import Engine, parse_engine
from tests.helpers.makeasset import PackageMaker, package_id, script_objects
from tests.helpers.package_edits import rewrite
from tests.helpers.real_assets import FilesResolver

GRAFTED = ["4.27", "5.0", "5.2"]
IN_FULL = ["5.3", "5.5", "5.6", "5.8"]
HINGE = "/Game/Door_2.Door_2_C:Hinge"


def house():
    maker = PackageMaker("/Game/House", ["None", "Größe"])
    maker.export("House", "/Script/Shooter.House", b"first")
    maker.export("Door", "/Game/Door_2.Door_2_C", b"the second", outer=1, template=HINGE)
    return maker


def game(release, whole=True, versioned=False):
    """Return a loader and the house in a game, or in a mod on its own."""
    maker, door = house(), PackageMaker("/Game/Door_2")
    door.export("Door_2_C", "/Script/Engine.BlueprintGeneratedClass", b"class")
    door.export("Hinge", "/Script/Engine.SceneComponent", b"hinge", outer=1)
    resolver = FilesResolver(
        maker.files(maker.zen(release, versioned, order=[1, 0] if release in GRAFTED else None))
        | (door.files(door.zen(release)) if whole else {}),
        script_objects(["/Script/Shooter.Default__House", "/Script/Shooter.House"], release < "5")
        if whole
        else None,
        imported={maker.path: [package_id("/Game/Door_2")] * whole},
        hints=[parse_engine(release)],
    )
    return PackageLoader(resolver), resolver.asset(maker.path)


def asset_of(parts, path="Game/Content/House.uasset"):
    return Asset.of(path, parts)


@pytest.mark.parametrize("versioned", [False, True])
@pytest.mark.parametrize("whole", [True, False])
@pytest.mark.parametrize("release", GRAFTED + IN_FULL)
def test_there_and_back(release, whole, versioned):
    loader, zen = game(release, whole, versioned)
    pair = asset_of(to_legacy(loader, zen))
    legacy = PackageLoader(FilesResolver({}, engine=parse_engine(release))).load(pair)
    assert legacy.body() == b"firstthe second\xc1\x83\x2a\x9e"
    assert legacy.versioned == (versioned and release > "5")
    template = legacy.object_path(legacy.exports[1].template_ref)
    assert template == HINGE if whole else "#" in template
    assert to_zen(loader, pair, None, zen).parts == {".uasset": zen.header.data}
    if release in IN_FULL:
        again = loader.load(asset_of(to_zen(loader, pair, parse_engine(release)).parts))
        original = loader.load(zen)
        assert again.imported_names == ["/Game/Door_2"]
        for ref in (original.exports[0].class_ref, original.exports[1].template_ref):
            assert again.object_path(ref) == original.object_path(ref)


def test_an_import_has_its_class():
    loader, zen = game("5.3")
    legacy = loader.load(asset_of(to_legacy(loader, zen)))
    classes = {legacy.names[entry.name]: legacy.names[entry.class_name] for entry in legacy.header.imports}
    assert classes == {
        "/Script/Shooter": "Package",
        "House": "Class",
        "/Game/Door": "Package",
        "Door_2_C": "BlueprintGeneratedClass",
        "Hinge": "SceneComponent",
    }


@pytest.mark.parametrize("release", GRAFTED + IN_FULL)
def test_an_edited_pair_keeps_its_edit(release):
    loader, zen = game(release)
    legacy = loader.load(asset_of(to_legacy(loader, zen)))
    data = struct.pack("<4i", len(legacy.names), 0, legacy.names.index("Hinge"), 0)
    edited = asset_of(rewrite(legacy, {0: data}, ["Épée"]).parts)
    after = loader.load(asset_of(to_zen(loader, edited, None, zen).parts))
    assert [after.export_data(0), after.export_data(1)] == [data, b"the second"]
    assert (after.names[len(legacy.names)], after.names[legacy.names.index("Hinge")]) == ("Épée", "Hinge")
    assert after.header.imports == loader.load(zen).header.imports
    assert after.object_path(2) == "/Game/House.House:Door"


@pytest.mark.parametrize("release", IN_FULL)
def test_a_cooked_package_converts_to_what_the_maker_builds(release):
    maker = house()
    maker.bulk(0, 64, 0x10501)
    converted = to_zen(PackageLoader(), asset_of(maker.legacy(release)), parse_engine(release))
    assert converted.parts == maker.zen(release)


def test_a_name_of_the_header_that_an_editor_used_is_kept():
    loader, zen = game("5.3")
    position = loader.load(asset_of(house().legacy("5.3"))).names.index("Hinge")
    maker = house()
    maker.exports[0].data = struct.pack("<2i", position, 0)
    after = loader.load(asset_of(to_zen(loader, asset_of(maker.legacy("5.3")), None, zen).parts))
    assert after.names[position] == "Hinge"


def swap_import(maker):
    maker.imports = {path.replace("Hinge", "Latch"): kind for path, kind in maker.imports.items()}


CHANGES = {
    "a new import": lambda maker: setattr(
        maker.exports[0], "data", struct.pack("<i", maker.ref("/Game/Roof.Roof"))
    ),
    "another import": swap_import,
    "a new export": lambda maker: maker.export("Roof", "/Game/Roof.Roof_C", b"roof"),
    "an export less": lambda maker: maker.exports.pop(),
    "another class": lambda maker: setattr(maker.exports[1], "class_ref", -2),
}


@pytest.mark.parametrize("change", CHANGES)
def test_other_imports_or_exports_than_the_games(change):
    maker = house()
    CHANGES[change](maker)
    for release in GRAFTED:
        loader, zen = game(release)
        for games in (zen, None):
            parts = to_zen(loader, asset_of(maker.legacy(release)), parse_engine(release), games).parts
            ours, made = loader.load(asset_of(parts)), loader.load(asset_of(maker.zen(release)))
            assert ours.header.imports == made.header.imports
            assert ours.header.import_hashes == made.header.import_hashes
            assert [entry[4:] for entry in ours.header.exports] == [
                entry[4:] for entry in made.header.exports
            ]
            assert list(map(ours.export_data, range(len(ours.exports)))) == [e.data for e in maker.exports]
            assert sorted(ours.imported_ids) == list(map(package_id, maker.imported_packages()))
    loader, zen = game("5.3")
    assert to_zen(loader, asset_of(maker.legacy("5.3")), None, zen).parts == maker.zen("5.3")


def test_refusals():
    loader, maker = PackageLoader(), house()
    for parts in (maker.legacy("5.3"), maker.zen("5.3")):
        with pytest.raises(EditError, match="calls itself /Game/House, but lies where /Game/Hut belongs"):
            to_zen(loader, asset_of(parts, "Game/Content/Hut.uasset"), Engine(5, 3))
        with pytest.raises(EditError, match=r"but the game is of 5\.6 to 6\.0"):
            to_zen(loader, asset_of(parts), Engine(5, 6))
    with pytest.raises(EditError, match="bulk data after its last export"):
        to_zen(loader, asset_of(maker.legacy("4.27", end=b"payload")), None, game("4.27")[1])
    maker.exports[0].template = 2
    with pytest.raises(EditError, match="wait for each other"):
        to_zen(loader, asset_of(maker.legacy("5.3")), Engine(5, 3))


def test_store_facts():
    door = (package_id("/Game/Door_2"),)
    for release, imported in {"4.27": door, "5.1": None, "5.2": None, "5.3": door}.items():
        facts = store_facts(house().zen(release)[".uasset"])
        assert facts[:5] == ("/Game/House", package_id("/Game/House"), imported, 2, 1)
    assert store_facts(game("5.1")[1]).imported_packages == door
    lone = PackageMaker()
    lone.export("Asset", "/Script/Engine.DataTable", b"rows")
    assert store_facts(lone.zen("5.1")[".uasset"]).imported_packages == ()


def test_a_ubulk_that_only_a_pak_could_serve():
    loader, zen = game("4.27")
    maker = house()
    maker.exports[0].data = bytes(20)
    bulk_start = loader.load(asset_of(maker.legacy("4.27"))).bulk_start
    maker.exports[0].data = struct.pack("<Iiiq", 0x501, 64, 64, -bulk_start)
    with pytest.raises(EditError, match=r"works only in a \.pak"):
        to_zen(loader, asset_of(maker.legacy("4.27")), None, zen)

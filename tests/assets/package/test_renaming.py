"""Packages under another name."""

import dataclasses
import struct

import pytest

from pakfs.assets.package import PackageLoader, renamed, store_facts
from pakfs.assets.package.copies import is_misnamed, rename_for_path, swap_warnings
from pakfs.assets.source import Asset, EditError
from tests.helpers import real_assets
from tests.helpers.judges import judge
from tests.helpers.makeasset import PackageMaker, package_id

FORMS = [
    ("legacy", "4.27"),
    ("legacy", "5.0"),
    ("legacy", "5.3"),
    ("zen", "4.27"),
    ("zen", "5.1"),
    ("zen", "5.6"),
]
MODS = [entry for entry in real_assets.PACKAGES if entry.get("archive", "").startswith("mods/")]


def blueprint(name, release="4.27", sibling="/Game/Other"):
    """A class with soft paths to itself and to `sibling`, which it also imports."""
    maker, leaf = PackageMaker(name, ["None"]), name.rpartition("/")[2]
    data = b""
    for package, suffix in ((name, ""), (name, "_C"), (sibling, "")):
        inner = package.rpartition("/")[2] + suffix
        names = [package, inner] if release >= "5.1" else [f"{package}.{inner}"]
        data += b"".join(map(maker.name, names)) + bytes(4)
    maker.ref(f"{sibling}.{sibling.rpartition('/')[2]}")
    maker.export(f"{leaf}_C", "/Script/Engine.BlueprintGeneratedClass", data)
    maker.export(f"Default__{leaf}_C", 1, b"defaults", flags=0x31)
    maker.export("Mesh", "/Script/Engine.SceneComponent", b"mesh", outer=2, flags=0x29)
    maker.export(leaf, "/Script/Engine.Blueprint", b"asset")
    return maker


def load(maker, form, release, path=None):
    asset = Asset.of(path or maker.path, getattr(maker, form)(release))
    imported = list(map(package_id, maker.imported_packages()))
    return PackageLoader().load(dataclasses.replace(asset, imported_packages=lambda: imported))


def soft_paths(package, release):
    layout = "<4i4x" if release >= "5.1" else "<2i4x"
    return [
        ".".join(package.name_text(*names[at : at + 2]) for at in range(0, len(names), 2))
        for names in struct.iter_unpack(layout, package.export_data(0))
    ]


@pytest.mark.parametrize(
    ("old", "new", "sibling"),
    [
        ("/Game/D/Sword", "/Game/E/Axe", "/Game/Other"),
        ("/Game/D/Sword", "/Game/E/Sword", "/Game/Other"),
        ("/Game/D/Sword", "/Game/D/Sword_2", "/Game/D/Sword_3"),
        ("/Game/D/Sword_2", "/Game/D/Axe_7", "/Game/D/Sword"),
        ("/Game/D/Sword_2", "/Game/D/Sword", "/Game/Other"),
    ],
)
@pytest.mark.parametrize(("form", "release"), FORMS)
def test_a_copy_equals_a_package_made_under_its_name(form, release, old, new, sibling):
    maker = blueprint(new, release, sibling)
    wanted, copy = (
        load(maker, form, release),
        load(blueprint(old, release, sibling), form, release, maker.path),
    )
    assert is_misnamed(copy) and copy.saved_name == old
    compiled = rename_for_path(copy, maker.path)
    after = PackageLoader().load(Asset.of(maker.path, compiled.parts))
    assert (after.saved_name, is_misnamed(after), compiled.warnings) == (new, False, [])
    refs = range(-wanted.import_count, len(wanted.exports) + 1)
    assert list(map(after.object_path, refs[wanted.import_count :])) == list(
        map(wanted.object_path, refs[wanted.import_count :])
    )
    assert soft_paths(after, release) == soft_paths(wanted, release)
    if form == "zen":
        assert [e.public_hash for e in after.header.exports] == [e.public_hash for e in wanted.header.exports]
        assert store_facts(after.asset) == store_facts(wanted.asset)
    else:
        assert list(map(after.object_path, refs)) == list(map(wanted.object_path, refs))
        assert judge("check_package").problems(*compiled.parts.values()) == []


@pytest.mark.parametrize(("form", "release"), FORMS)
def test_refusals(form, release):
    package = load(blueprint("/Game/Sword"), form, release)
    for path, message in {
        "Game/Content/Other.uasset": "it is built on /Game/Other",
        "Game/Content/Sword (copy).uasset": "cannot be the name of a package",
        "Game/Content/Sword.umap": "keep the file's ending",
        "Axe.uasset": "no Content folder",
    }.items():
        with pytest.raises(EditError, match=message):
            rename_for_path(package, path)


@pytest.mark.parametrize(("form", "release"), FORMS)
def test_a_plain_name_of_the_package_keeps_spelling_one(form, release):
    for old, new, wanted in [
        ("Map", "Twin_2", "Twin_2"),
        ("Map_3", "Twin_3", "Twin_3"),
        ("Map_3", "Twin", "Map_3"),
    ]:
        maker = PackageMaker(f"/Game/{old}", ["None"])
        maker.export(old, "/Script/Engine.World", maker.name(f"/Game/{old}"))
        package = load(maker, form, release)
        after = package.loader.load(renamed(package.loader, package.asset, f"Game/Content/{new}.uasset"))
        assert after.name_text(*struct.unpack("<2i", after.export_data(0))) == f"/Game/{wanted}"
        assert after.saved_name == f"/Game/{new}"


def test_an_export_that_a_mod_garbled_does_not_make_a_copy():
    maker = PackageMaker("/Game/Sword")
    maker.export("Sxord", "/Script/Engine.ParticleSystem", b"sparks")
    assert not is_misnamed(load(maker, "legacy", "4.27"))


def test_a_plugin_keeps_its_name_where_that_is_not_its_folders():
    package = load(blueprint("/Hats/Cap"), "zen", "5.6", "Game/Plugins/Runtime/Content/Cap.uasset")
    assert renamed(
        package.loader, package.asset, "Game/Plugins/Runtime/Content/Beret.uasset"
    ).header.data.count(b"/Hats/Beret")


def test_a_swap_says_what_the_games_package_had():
    theirs = PackageMaker("/Game/Sword")
    theirs.export("Sword", "/Script/Engine.StaticMesh", b"mesh")
    theirs.export("Socket", "/Script/Engine.StaticMeshSocket", b"socket", outer=1)
    warnings = swap_warnings(load(blueprint("/Game/Sword"), "legacy", "4.27"), load(theirs, "legacy", "4.27"))
    assert "is a StaticMesh in the game, and becomes a Blueprint" in warnings[0]
    assert "lacks the game's Sword.Socket" in warnings[1]


def test_init_cave_becomes_init_spacerig(corpus):
    check = judge("check_package")
    cave, rig = (
        next(
            real_assets.open_package(e)[1]
            for e in MODS
            if "missionselector" in e["archive"] and name in e["path"]
        )
        for name in ("InitCave", "InitSpacerig")
    )
    copy = renamed(PackageLoader(), cave, rig.path)
    ours, theirs = (check.read(asset.header.data) for asset in (copy, rig))
    assert ours["name"] == theirs["name"] and ours["imports"] == theirs["imports"]
    for export, wanted in zip(ours["exports"], theirs["exports"], strict=True):
        assert export | {"offset": 0} == wanted | {"offset": 0}
    assert copy.part(".uexp").data == rig.part(".uexp").data


def test_every_asset_of_the_mods_can_be_copied(corpus):
    check, loader = judge("check_package"), PackageLoader()
    for entry in MODS:
        asset = real_assets.open_package(entry)[1]
        package = loader.load(asset)
        path = f"{asset.path.rpartition('/')[0]}/Twin_2{package.suffix}"
        copy = loader.load(dataclasses.replace(asset, path=path))
        assert not is_misnamed(package) and is_misnamed(copy), entry["path"]
        parts = rename_for_path(copy, path).parts
        assert check.problems(*parts.values()) == check.problems(package.header.data, package.body()) == []
        assert check.read(*parts.values())["name"] == package.name.rpartition("/")[0] + "/Twin_2", entry[
            "path"
        ]
    assert len(MODS) == 149

"""Packages of our own makers, in every form and release."""

import pytest

from pakfs.assets.package import PackageLoader, may_have_class
from pakfs.assets.source import Asset
from pakfs.support.errors import CorruptError, UnsupportedError
from pakfs.unreal.engine import RELEASES, Engine
from pakfs.unreal.name_batch import split_number
from tests.helpers import games
from tests.helpers.makeasset import PackageMaker, package_id, script_id, script_objects
from tests.helpers.real_assets import FilesResolver

FORMS = [("legacy", release) for release in RELEASES if release >= (4, 14)]
FORMS += [("zen", release) for release in RELEASES if release >= (4, 26)]


def door():
    maker = PackageMaker("/Game/Doors/BP_Door_2")
    maker.export("BP_Door_2_C", "/Script/Engine.BlueprintGeneratedClass", b"class")
    maker.export("Hinge", "/Script/Engine.SceneComponent", b"hinge", outer=1)
    return maker


def house():
    maker = PackageMaker("/Game/House", ["None", "é", "Größe"])
    maker.export("House", "/Script/Shooter.House", b"first")
    maker.export("Door_7", "/Game/Doors/BP_Door_2.BP_Door_2_C", b"the second", outer=1)
    maker.export("Knob", 0, b"3", outer=2, template="/Game/Doors/BP_Door_2.BP_Door_2_C:Hinge")
    maker.bulk(16, 32, 0x10501)
    return maker


def load(maker, parts, engine=None):
    return PackageLoader(FilesResolver({}, engine=engine)).load(Asset.of(maker.path, parts))


@pytest.mark.parametrize("versioned", [False, True])
@pytest.mark.parametrize(("form", "release"), FORMS, ids=str)
def test_every_release(form, release, versioned):
    maker, other = house(), door()
    order = {"order": [2, 0, 1]} if form == "zen" else {}
    resolver = FilesResolver(
        maker.files(getattr(maker, form)(release, versioned, **order))
        | other.files(getattr(other, form)(release)),
        script_objects(["/Script/Shooter.House"], release < (5, 0)),
        imported={maker.path: [package_id(other.package_name)]},
    )
    package = PackageLoader(resolver).load(resolver.asset(maker.path))
    assert release in package.fits
    assert package.name == "/Game/House"
    assert package.names[:3] == ["None", "é", "Größe"]
    assert [package.export_data(index) for index in range(3)] == [b"first", b"the second", b"3"]
    assert [package.class_name(index) for index in range(3)] == ["House", "BP_Door_2_C", "Class"]
    assert package.object_path(3) == "/Game/House.House:Door_7.Knob"
    hinge = package.exports[2].template_ref
    assert package.object_path(hinge) == "/Game/Doors/BP_Door_2.BP_Door_2_C:Hinge"
    found = package.locate(hinge)
    assert found.package.export_data(found.export) == b"hinge"
    assert package.locate(package.exports[0].class_ref) is None
    assert [entry[:4] for entry in package.bulk_table] == [(16, -1, 32, 0x10501)] * (release >= (5, 2))


def test_a_zen_package_alone_names_what_it_can():
    maker = house()
    package = load(maker, maker.zen("5.3"))
    assert package.class_name(0) == f"#{script_id('/Script/Shooter.House'):016x}"
    assert package.class_path(1) == "/Game/Doors/BP_Door_2.BP_Door_2_C"
    assert package.object_path(package.exports[2].template_ref) == "/Game/Doors/BP_Door_2.#8000000000000001"
    assert load(maker, maker.zen("5.1")).class_path(1) == "#8000000000000000"
    assert load(maker, maker.zen("4.27")).class_path(0) == "/Script/Shooter.House"


def test_hints_order_and_a_stated_release_decides():
    maker = house()
    parts = maker.legacy("5.3")
    assert load(maker, parts).engines == ((5, 3), (5, 2))
    hinted = Asset.of(maker.path, parts, [Engine(4, 27), Engine(5, 2)])
    assert PackageLoader().load(hinted).engines == ((5, 2), (5, 3))
    assert PackageLoader(FilesResolver({}, engine=Engine(5, 3))).load(hinted).engines == ((5, 3),)
    with pytest.raises(UnsupportedError, match=r"5\.2 to 5\.3, not 4\.27"):
        load(maker, parts, engine=Engine(4, 27))
    assert load(maker, maker.legacy("4.18", versioned=True), engine=Engine(4, 27)).engines == ((4, 18),)


def test_a_package_in_one_file_and_its_bulk_start():
    maker = house()
    for split in (True, False):
        package = load(maker, maker.legacy("4.18", end=b"payload", split=split))
        assert package.read(package.bulk_start, 7) == b"payload"


def test_a_missing_uexp_fails_only_the_data():
    maker = house()
    package = load(maker, {".uasset": maker.legacy()[".uasset"]})
    with pytest.raises(CorruptError, match="uexp is missing"):
        package.export_data(0)


def test_objects_that_contain_each_other():
    maker = house()
    maker.exports[0].outer = 3
    with pytest.raises(CorruptError, match="contain each other"):
        load(maker, maker.legacy()).object_path(1)


def test_the_quick_test_for_a_class():
    maker = door()
    for parts in (maker.legacy(), maker.zen("4.27"), maker.zen("5.6")):
        assert may_have_class(Asset.of(maker.path, parts), ["Texture2D", "SceneComponent"])
        assert not may_have_class(Asset.of(maker.path, parts), ["Texture2D", "Component"])
    assert not may_have_class(Asset.of(maker.path, {".uasset": b"\x89PNG" * 99}), ["Texture2D"])


def test_only_a_plain_number_is_split_from_a_name():
    texts = ["Row_7", "Row_0", "Row_07", "Row_2147483647", "_1"]
    assert [split_number(text) for text in texts] == [("Row", 8), ("Row", 1), *((t, 0) for t in texts[2:])]


def test_a_package_of_4_15_is_not_taken_for_4_16():
    maker = PackageMaker("/Game/Old")
    for name in ("Old", "Older"):
        maker.export(name, "/Script/Engine.DataTable", name.encode())
    package = PackageLoader().load(Asset.of(maker.path, maker.legacy("4.15")))
    assert package.header.summary["depends_offset"] == 0
    assert (package.fits, package.export_data(1)) == (((4, 15),), b"Older")


def test_a_version_past_the_last_of_ue4_is_still_ue4():
    maker = PackageMaker("/Game/Own")
    maker.export("Own", "/Script/Engine.DataTable", b"rows")
    parts = maker.legacy("4.27", versioned=True)
    parts[".uasset"] = parts[".uasset"][:12] + (524).to_bytes(4, "little") + parts[".uasset"][16:]
    assert PackageLoader().load(Asset.of(maker.path, parts)).fits == ((4, 26), (4, 27))


def test_a_table_of_4_15_shows_its_rows(tmp_path):
    assert games.rows_of(games.make_game(tmp_path, games.table_files(engine="4.15"))) == games.ROWS

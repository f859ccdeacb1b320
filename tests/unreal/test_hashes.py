"""Our hashes against the `cityhash` package and against values that the engine stored."""

import random

import pytest

from pakfs.unreal import hashes
from pakfs.unreal.packages import name_fits_path, package_name


def test_city_hash_equals_the_reference_at_every_length():
    reference = pytest.importorskip("cityhash")
    generator = random.Random(1)
    for size in range(300):
        for data in (generator.randbytes(size), b"\xff" * size):
            assert hashes.city_hash64(data) == reference.CityHash64(data), size


def test_values_that_the_engine_stored():
    assert hashes.name_id("/Game/PatchFixtures/DA_PatchTarget") == 0xEA6DCAF69ECA2F7A
    assert hashes.name_id("CUE4ParseFixtures-PatchBase_0_P") == 0xABA9E1CF9CFD6859
    assert hashes.object_path_hash("DT_AllProperties") == 0xF81030CBE2777761
    assert hashes.script_object_id("/Script/Engine.DataTable") == 0x71E24A29987BD1ED
    assert hashes.script_object_id("/Script/Engine/Texture2D") == 0x5B93BCA796D1FA6F
    assert hashes.zen_name_hash("RowStruct") == 0xB4F08EE6F1FF1754
    assert hashes.legacy_name_hashes("None") == bytes.fromhex("f403c50d")
    assert hashes.legacy_name_hashes("RowStruct") == bytes.fromhex("9b9d0810")


@pytest.mark.parametrize(
    ("path", "name"),
    [
        ("Shooter/Content/A/B.uasset", "/Game/A/B"),
        ("../../../Shooter/content/A/Content/B.m.ubulk", "/Game/A/Content/B"),
        ("Engine/Content/B.UMAP", "/Engine/B"),
        ("Shooter/Plugins/Features/Hats/Content/B.uexp", "/Hats/B"),
        ("Shooter/Mods/Hats/Content/B.uasset", "/Hats/B"),
        ("Shooter/Content/B.ini", None),
        ("Shooter/Content.uasset", None),
        ("A/B.uasset", None),
    ],
)
def test_package_name(path, name):
    assert package_name(path) == name


def test_a_name_fits_its_own_path_only():
    assert name_fits_path("/Game/a/B", "Shooter/Content/A/b.uasset")
    assert name_fits_path("/Interchange/B", "Engine/Plugins/Interchange/Runtime/Content/B.uasset")
    assert name_fits_path("/Game/A/B", "B.uasset")
    assert not name_fits_path("/Game/A/B", "C.uasset")
    assert not name_fits_path("/Game/A/B", "Shooter/Content/C/B.uasset")
    assert not name_fits_path("/Game/B", "Shooter/Plugins/Hats/Content/B.uasset")
    assert not name_fits_path("/Hats/B", "Shooter/Content/B.uasset")

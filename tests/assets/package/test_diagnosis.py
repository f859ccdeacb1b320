"""What `pakfs check` says of one asset."""

import random
import struct

import pytest

from pakfs.assets.package import diagnose
from pakfs.assets.source import Asset
from pakfs.unreal.engine import Engine
from tests.helpers import real_assets
from tests.helpers.makeasset import MAGIC, PackageMaker


def texture(data=b"some export data"):
    maker = PackageMaker("/Game/T")
    maker.export("T", "/Script/Engine.Texture2D", data)
    return maker


def fault(parts, *game):
    return diagnose(Asset.of("Game/Content/T.uasset", parts), [Engine(*release) for release in game])


@pytest.mark.parametrize(
    ("data", "words"),
    [
        (b"", "is empty"),
        (b"\x89PNG\r\n\x1a\n" + bytes(300), "a PNG picture"),
        (b"text\n" * 99, "no Unreal package"),
        (bytes(300), "no Unreal package"),
        (MAGIC + random.Random(1).randbytes(300), "nonsense"),
    ],
    ids=range(5),
)
def test_no_package(data, words):
    assert words in fault({".uasset": data})


@pytest.mark.parametrize(
    ("form", "release"), [("legacy", "4.27"), ("legacy", "5.6"), ("zen", "4.27"), ("zen", "5.6")]
)
def test_every_cut_is_found(form, release):
    parts = getattr(texture(), form)(release)
    assert fault(parts) is None
    for suffix, data in parts.items():
        for size in range(len(data.removesuffix(MAGIC))):
            assert fault(parts | {suffix: data[:size]}), (suffix, size)
        assert "cut short" in fault(parts | {suffix: data[: min(100, len(data) // 2)]})


def test_a_uexp_of_another_version():
    parts = texture(bytes(40)).legacy()
    assert "uexp is missing" in fault({".uasset": parts[".uasset"]})
    assert fault(parts | {".uexp": parts[".uexp"][:-4]}) is None
    assert "longer than its header" in fault(parts | {".uasset": parts[".uasset"] + b"x"})
    for size in {*range(30, 50), 4000} - {40}:
        assert ".uexp" in fault(parts | {".uexp": bytes(size) + MAGIC}), size


def test_a_payload_after_the_last_export():
    maker = texture(struct.pack("<Iiiq", 1, 100, 100, 0))
    assert fault(maker.legacy("4.18", end=bytes(100))) is None
    assert "cut short" in fault(maker.legacy("4.18", end=bytes(50)))
    bulk_start = len(maker.legacy("4.27")[".uasset"]) + 20
    absolute = texture(struct.pack("<Iiiq", 0x10001, 100, 100, bulk_start))
    assert fault(absolute.legacy("4.27", end=bytes(100))) is None


def test_a_ubulk_of_another_version():
    old = texture(
        struct.pack("<Iiiq", 0x10501, 16384, 16384, 0) + struct.pack("<Iiiq", 0x10501, 4096, 4096, 16384)
    )
    new = texture()
    new.bulk(0, 16384, 0x10501)
    new.bulk(16384, 4096, 0x10501)
    for parts in (old.legacy("4.27"), old.zen("5.1"), new.legacy("5.3"), new.zen("5.6")):
        assert fault(parts) is None
        assert fault(parts | {".ubulk": bytes(20480)}) is None
        assert "has 20479 bytes and needs 20480" in fault(parts | {".ubulk": bytes(20479)})
        assert "its header says 20480" in fault(parts | {".ubulk": bytes(86016)})


def test_a_real_ubulk_that_is_cut_short(corpus):
    checked = 0
    for entry in real_assets.MEDIA:
        if entry["kind"] == "texture" and (asset := real_assets.open_media(entry)[1]).part(".ubulk"):
            parts = {
                suffix: blob.data for suffix in (".uasset", ".uexp", ".ubulk") if (blob := asset.part(suffix))
            }
            assert ".ubulk" in fault(parts | {".ubulk": parts[".ubulk"][:-1]}), asset.path
            checked += 1
    assert checked > 10


def test_another_engine():
    assert fault(texture().legacy("4.18"), (4, 26), (4, 27)) is None
    assert "of Unreal Engine 4.16 to 4.27, but the game is of 5.3" in fault(texture().legacy("4.27"), (5, 3))
    assert "of Unreal Engine 5.3, but" in fault(texture().zen("5.3"), (5, 4), (5, 5))
    assert fault(texture().legacy("4.25", versioned=True), (4, 27)) is None
    assert "4.26 to 4.27, but" in fault(texture().legacy("4.27", versioned=True), (4, 25))


def test_a_layout_that_pakfs_does_not_know_is_no_fault():
    parts = texture().legacy("4.14")
    assert fault(parts | {".uasset": MAGIC + struct.pack("<i", -6) + parts[".uasset"][8:]}) is None


def test_the_place_of_an_empty_export_does_not_matter():
    maker = texture()
    maker.export("Empty", "/Script/Engine.Object", b"")
    parts = maker.legacy("4.27")
    place = struct.pack("<2q", 0, len(parts[".uasset"]) + len(b"some export data"))
    assert parts[".uasset"].count(place) == 1
    parts[".uasset"] = parts[".uasset"].replace(place, struct.pack("<2q", 0, -5))
    assert fault(parts | {".ubulk": b"mips"}) is None

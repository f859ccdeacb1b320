"""A rewritten package must equal the one that our maker builds from the edited contents."""

import struct

import pytest

from pakfs.assets.package import PackageLoader
from pakfs.assets.source import Asset, EditError
from tests.helpers.makeasset import PackageMaker
from tests.helpers.package_edits import rewrite

LEGACY = [
    ("legacy", release)
    for release in ("4.14", "4.15", "4.27", "5.0", "5.1", "5.3", "5.5", "5.6", "5.7", "6.0")
]
ZEN = [("zen", release) for release in ("4.27", "5.1", "5.2", "5.3", "5.4", "5.6")]


def load(maker, parts):
    return PackageLoader().load(Asset.of(maker.path, parts))


def three(middle=b"middle", end=None):
    maker = PackageMaker("/Game/Three", ["None"])
    maker.export("Three", "/Script/Engine.DataTable", b"first")
    maker.export("Middle", "/Game/Other.Other_C", middle, outer=1, properties_end=end)
    maker.export("Last", "/Script/Engine.DataTable", b"last", outer=1)
    return maker


def record(flags, size, offset):
    return struct.pack("<Iiiq", flags, size, size, offset)


@pytest.mark.parametrize("versioned", [False, True])
@pytest.mark.parametrize(("form", "release"), LEGACY + ZEN)
def test_a_grown_export(form, release, versioned):
    options = {"order": [2, 1, 0]} if form == "zen" else {"end": b"payload"}
    before, after = (
        getattr(maker, form)(release, versioned, **options) for maker in (three(), three(b"much longer", 4))
    )
    assert rewrite(load(three(), before), {1: b"much longer"}, properties_end={1: 4})[:2] == (after, [])


@pytest.mark.parametrize(("form", "release"), LEGACY + ZEN)
def test_appended_names(form, release):
    maker = three()
    package = load(maker, getattr(maker, form)(release))
    names = ["Odd", "Größe", "名前", "Sword "]
    after = load(maker, rewrite(package, {0: b""}, names).parts)
    assert after.names == [*package.names, *names]
    assert after.fits == package.fits
    assert [after.export_data(index) for index in range(3)] == [b"", b"middle", b"last"]
    assert after.class_path(1) == package.class_path(1)
    assert after.bulk_start == after.exports_end


def test_a_package_in_one_file_stays_in_one():
    package = load(three(), three().legacy("4.18", split=False))
    assert rewrite(package, {1: b"x"}).parts == three(b"x").legacy("4.18", split=False)


def test_using_a_name_of_the_header_counts_it_as_used():
    package = load(three(), three(bytes(8)).legacy("5.3"))
    data = struct.pack("<2i", package.names.index("DataTable"), 0)
    assert load(three(), rewrite(package, {1: data}).parts).header.summary["used_names"] == len(package.names)


@pytest.mark.parametrize("form", ["legacy", "zen"])
def test_an_inline_payload_is_followed(form):
    maker = three(b"head" + struct.pack("<i", 0) + b"pixels")
    maker.bulk(8, 6, 0x48, owner=2)
    package = load(maker, getattr(maker, form)("5.3"))
    old = package.export_data(1)
    for new, offset in ((b"abc" + old, 11), (old + b"abc", 8)):
        assert load(maker, rewrite(package, {1: new}).parts).bulk_table[0].offset == offset
    with pytest.raises(EditError, match="Middle: pakfs cannot tell where"):
        rewrite(package, {1: b"abc" + old + b"d"})


def test_another_export_that_has_zeros_where_a_payload_is_marked():
    maker = three(bytes(40) + struct.pack("<i", 1) + b"cells")
    maker.exports[0].data = b"head" + struct.pack("<i", 0) + b"shapes" + b"end"
    maker.exports[2].data = bytes(60)
    maker.bulk(8, 6, 0x48, owner=1)
    maker.bulk(44, 5, 0x48, owner=2)
    package = load(maker, maker.zen("5.3"))
    assert load(maker, rewrite(package, {2: b"short"}).parts).bulk_table == package.bulk_table


def test_an_inline_payload_that_two_exports_could_own():
    data = b"head" + struct.pack("<i", 0) + b"pixels"
    maker = three(data)
    maker.exports[2].data = data
    maker.bulk(8, 6, 0x48, owner=2)
    package = load(maker, maker.zen("5.3"))
    assert rewrite(package, {0: b"another length", 1: data.upper()}).warnings == []
    with pytest.raises(EditError, match="cannot tell where"):
        rewrite(package, {1: b"abc" + data})


def texture_data(maker, start, skip_size):
    """The format's name, a skip offset and an inline mip, for an export at `start`."""
    table = bytes(12) + struct.pack("<i", 7) + b"PF_BC5\0"
    end = start + 8 + skip_size + len(table) + 20
    skip = (end + 6).to_bytes(skip_size, "little")
    return maker.name("PF_BC5") + skip + table + record(0x48, 6, end) + b"pixels" + maker.name("None")


@pytest.mark.parametrize(
    ("form", "release", "skip_size"), [("legacy", "4.18", 4), ("legacy", "4.27", 8), ("zen", "4.27", 8)]
)
def test_positions_inside_an_export_follow_it(form, release, skip_size):
    def start_of(package):
        return package.header.exports[1][0] if package.is_zen else package.exports[1].offset

    maker = three()
    maker.exports[1].data = texture_data(maker, 0, skip_size)
    start = start_of(load(maker, getattr(maker, form)(release)))
    maker.exports[1].data = texture_data(maker, start, skip_size)
    package = load(maker, getattr(maker, form)(release))
    compiled = rewrite(package, {0: b"before it", 1: b"more" + package.export_data(1)}, ["New"])
    after = load(maker, compiled.parts)
    assert after.export_data(1) == b"more" + texture_data(maker, start_of(after) + 4, skip_size)
    assert start_of(after) > start and compiled.warnings == []
    lost = rewrite(package, {1: b"more" + package.export_data(1) + b"and more"})
    assert lost.warnings[0].startswith("Middle: the edit moved bulk data")


def streamed(places, ubulk_size, names=(), first=b"first"):
    """A package of 4.18 with payloads of 64 bytes at these places of its `.ubulk`."""
    maker = three(bytes(20 * len(places)))
    maker.exports[0].data = first
    for name in ("Three", "Middle", "Last"):
        maker.name(name)
    maker.legacy("4.18")
    for name in names:
        maker.name(name)
    start = load(maker, maker.legacy("4.18")).bulk_start
    maker.exports[1].data = b"".join(record(0x501, 64, place - start) for place in places)
    return load(maker, maker.legacy("4.18") | {".ubulk": bytes(ubulk_size)})


def test_a_ubulk_that_is_found_by_the_packages_size_is_still_found():
    wanted = streamed([0, 64], 128, ["New"], b"much longer")
    parts = rewrite(streamed([0, 64], 128), {0: b"much longer"}, ["New"]).parts
    assert parts[".uexp"] == wanted.uexp.read(0, wanted.uexp.size)
    assert rewrite(load(three(), three(record(0x10501, 64, 0)).legacy()), {}, ["New"]).warnings == []


@pytest.mark.parametrize(("places", "size"), [([0, 128], 192), ([0, 64], 192), ([64], 128)])
def test_a_ubulk_with_data_that_no_record_accounts_for(places, size):
    assert rewrite(streamed(places, size), {0: b"FIRST"}).warnings == []
    with pytest.raises(EditError, match=r"Middle: it finds its data in the \.ubulk"):
        rewrite(streamed(places, size), {}, ["New"])


def test_data_after_the_last_export_is_still_found_by_its_place_in_the_package():
    end = load(three(), three(bytes(20)).legacy()).exports_end
    parts = three(record(0x10001, 6, end)).legacy()
    parts[".uexp"] = parts[".uexp"][:-4] + b"pixels" + parts[".uexp"][-4:]
    edited = load(three(), rewrite(load(three(), parts), {0: b"much longer"}, ["New"]).parts)
    assert edited.read(*struct.unpack("<12xq", edited.export_data(1)), 6) == b"pixels"


def test_a_name_that_the_engine_would_reject():
    with pytest.raises(EditError, match="1023 characters"):
        rewrite(load(three(), three().zen()), {}, ["x" * 1024])

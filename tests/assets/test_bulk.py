"""Where a bulk data record puts its payload."""

import struct

import pytest

from pakfs.assets.bulk import open_only_export
from pakfs.assets.package import Package, PackageLoader
from pakfs.assets.source import Asset
from pakfs.support.errors import CorruptError, UnsupportedError
from tests.helpers.makeasset import PackageMaker

CLASS = "/Script/Engine.SoundWave"


def reader_of(maker, parts):
    asset = Asset.of(maker.path, parts)
    return open_only_export(PackageLoader(), asset, {"SoundWave"}), asset


def record(flags, size, offset, rest=b"", **options):
    maker = PackageMaker()
    maker.export(
        "A", CLASS, struct.pack("<Iqqq" if flags & 0x2000 else "<Iiiq", flags, size, size, offset) + rest
    )
    return reader_of(maker, maker.legacy(**options) | {".ubulk": b"0123456789", ".uptnl": b"abcdefghij"})


@pytest.mark.parametrize("split", [True, False])
@pytest.mark.parametrize(
    ("flags", "offset", "rest", "expected"),
    [
        (0x48, 999, b"xyz", b"xyz"),
        (0x2048, 999, b"xyz", b"xyz"),
        (0x1, 1, b"", b"NDI"),
        (0x10501, 2, b"", b"234"),
        (0x18501, 2, bytes(2), b"234"),
        (0x10D01, 7, b"", b"hij"),
        (0x14D01, 7, bytes(16), b"hij"),
    ],
)
def test_a_record_leads_to_its_payload(flags, offset, rest, expected, split):
    reader, asset = record(flags, 3, offset, rest, end=b"ENDING", split=split)
    payload = reader.payload()
    assert payload.file(asset).read(payload.offset, payload.size) == expected
    assert reader.position == reader.size


def test_an_old_offset_into_a_side_file_counts_from_the_bulk_start():
    start = record(0x501, 3, 0)[0].package.bulk_start
    assert record(0x501, 3, 4 - start)[0].payload()[:3] == (".ubulk", 4, 3)


@pytest.mark.parametrize("zen", [False, True])
@pytest.mark.parametrize(
    ("flags", "index", "suffix"),
    [(0x501, 0, ".ubulk"), (0x10501, 2, ".002.ubulk"), (0x11501, 0, ".m.ubulk"), (0x10D01, 0, ".uptnl")],
)
def test_the_table_gives_the_position_in_a_side_file(zen, flags, index, suffix):
    maker = PackageMaker()
    maker.export("A", CLASS, struct.pack("<ii", maker.bulk(5, 3, flags, cooked_index=index), 1))
    reader, _ = reader_of(maker, maker.zen("5.5") if zen else maker.legacy("5.5"))
    assert reader.payload()[:3] == (suffix, 5, 3)
    with pytest.raises(CorruptError, match="bulk data 1 of 1"):
        reader.payload()


@pytest.mark.parametrize(("flags", "offset"), [(0x10501, 8), (0x10501, -1), (0x11501, 0), (0x1, 50)])
def test_a_payload_that_is_not_all_there_has_no_file(flags, offset):
    reader, asset = record(flags, 3, offset)
    assert reader.payload().file(asset) is None


@pytest.mark.parametrize(("flags", "size"), [(0x20, 3), (0x48, 0)])
def test_a_record_may_have_no_payload(flags, size):
    assert record(flags, size, 0)[0].payload() is None


@pytest.mark.parametrize(
    ("flags", "size", "offset", "error"),
    [
        (0x48, 1, 0, CorruptError),
        (0x48, -1, 0, CorruptError),
        (1, 3, -2, CorruptError),
        (3, 3, 0, UnsupportedError),
    ],
)
def test_a_bad_record_is_refused(flags, size, offset, error):
    with pytest.raises(error):
        record(flags, size, offset)[0].payload()


@pytest.mark.parametrize(
    ("count", "cooked", "found"), [(0, True, False), (1, True, True), (2, True, False), (1, False, False)]
)
def test_only_a_cooked_package_with_one_such_export_is_opened(count, cooked, found, monkeypatch):
    maker = PackageMaker()
    maker.ref(CLASS)
    maker.export("Cue", "/Script/Engine.SoundCue", b"cue")
    for number in range(count):
        maker.export(f"A{number}", CLASS, b"wave")
    parts = maker.legacy(versioned=True)
    if not cooked:
        monkeypatch.setattr(Package, "cooked", False)  # the maker has no header for the editor
    reader = reader_of(maker, parts)[0]
    assert (reader is not None and reader.take(4) == b"wave") == found

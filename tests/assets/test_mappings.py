import struct

import pytest

from pakfs.assets.mappings import Member, PropertyType, parse_mappings
from pakfs.support.errors import CorruptError, PakError, UnsupportedError
from tests.helpers.json_cases import TYPES
from tests.helpers.judges import shared
from tests.helpers.makeprops import Types


@pytest.mark.parametrize("method", [0, 2, 3])
@pytest.mark.parametrize("version", range(5))
def test_every_version_and_compression(version, method):
    mappings = parse_mappings(TYPES.usmap(version, method), "a.usmap")
    row = mappings.structs["ItemRow"]
    assert (row.parent.name, row.slot_count) == ("Base", 25)
    assert row.members[4:6] == (
        Member("Slots", PropertyType("Int16"), 4, 3),
        Member("Label", PropertyType("Str"), 7, 1),
    )
    assert row.members[18].type == PropertyType(
        "Map", "", (PropertyType("Int"), PropertyType("Struct", "Stats"))
    )
    assert mappings.enums["EKind"][7 if version == 4 else 1] == "Ranged"
    assert mappings.has_enum_values == (version == 4)


def test_real_mappings_agree_in_every_form():
    pytest.importorskip("ooz")
    folder = shared("assets/packages/ue5.8/usmap")
    files = [folder / f"CUE4ParseFixtures-{method}.usmap" for method in ("Oodle", "Brotli")]
    files += [folder / f"reencoded-{version}.usmap" for version in ("v0-ENVP", "v1")]
    first, *others = (parse_mappings(file.read_bytes(), file.name) for file in files)
    assert first.enums["EFixtureEnum"][42] == "Beta"
    assert all(other.structs == first.structs for other in others)
    assert [(other.enums == first.enums, other.has_enum_values) for other in others] == [
        (True, True),
        (True, True),
        (False, False),
    ]


def test_an_uncompressed_file_may_overstate_its_size():
    data = bytearray(TYPES.usmap())
    struct.pack_into("<2I", data, 8, 99_999, 99_999)
    assert "ItemRow" in parse_mappings(bytes(data), "a.usmap").structs


@pytest.mark.parametrize("method", [0, 2, 3])
def test_a_file_that_is_cut_short_is_refused_by_name(method):
    data = TYPES.usmap(method=method)
    for length in range(len(data)):
        with pytest.raises(PakError, match=r"^a\.usmap: "):
            parse_mappings(data[:length], "a.usmap")


def test_what_is_no_mappings_or_too_new_says_so():
    with pytest.raises(UnsupportedError, match="not a mappings file"):
        parse_mappings(b"<!DOCTYPE html>", "a.usmap")
    with pytest.raises(UnsupportedError, match="version 5"):
        parse_mappings(b"\xc4\x30\x05" + bytes(40), "a.usmap")


@pytest.mark.parametrize(("size", "message"), [(1 << 31, "past the limit"), (50, "does not decompress")])
@pytest.mark.parametrize("method", [2, 3])
def test_the_stated_size_bounds_decompression(method, size, message):
    data = bytearray(TYPES.usmap(method=method))
    struct.pack_into("<I", data, 12, size)
    with pytest.raises(CorruptError, match=message):
        parse_mappings(bytes(data), "a.usmap")


def test_types_cannot_nest_without_end():
    kind = "Int"
    for _ in range(20):
        kind = "Array", kind
    with pytest.raises(CorruptError, match="nests types"):
        parse_mappings(Types({"A": {"B": kind}}).usmap(), "a.usmap")

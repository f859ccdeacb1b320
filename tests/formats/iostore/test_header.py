import json
import struct

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from pakfs.formats.iostore import chunk_id
from pakfs.formats.iostore.chunk_id import ChunkId, ChunkType, package_chunk_id
from pakfs.formats.iostore.header import ContainerHeader, Redirect, new_header
from pakfs.formats.iostore.store import HeaderVersion, StoreEntry, stored_numbers
from pakfs.support.errors import CorruptError, PakError, UnsupportedError, UsageError
from pakfs.unreal.hashes import name_id
from tests.helpers.judges import judge, shared

TARGET, REFERENCER = 0xEA6DCAF69ECA2F7A, 0x26EEFB7F9C696A70
ENTRIES = {
    9: StoreEntry((7, 2**64 - 1), (b"a" * 20, b"b" * 20), 3, 2, 1000, 55),
    2**63: StoreEntry((), (b"c" * 20,), 1, 1, 20, 0),
    4: StoreEntry((9,), (), 5, 1, 30, 1),
}
LOCALIZED = ["/Game/L10N/de/Voice/Hi_10", "/Game/L10N/fr/Voice/Hi_10", "/DLC/l10n/fr/Café", "/Game/Plain"]
TOC_OF = {-1: 3, 0: 3, 1: 5, 2: 5, 3: 5, 4: 8, 5: 8}


def sample(version):
    return new_header(HeaderVersion(version), 77, ENTRIES, LOCALIZED).pack()


def as_judged(entry, version):
    return {name: getattr(entry, name) for name in stored_numbers(version)} | {
        "imported_packages": list(entry.imported_packages),
        "shader_map_hashes": [one.hex() for one in entry.shader_map_hashes if version > 0],
    }


@pytest.mark.parametrize("name", ["ue4-short", "ue4.27", "ue5.0", "ue5.3"])
def test_a_real_header_reads_and_is_written_back(name):
    folder = shared("assets/containers")
    answers = json.loads((folder / "answers.json").read_bytes())["headers"]
    (answer,) = (one for one in answers if one["file"] == f"headers/{name}.bin")
    data = (folder / answer["file"]).read_bytes()
    header = ContainerHeader.parse(data)
    assert (header.version, f"{header.container_id:016x}") == (answer["version"], answer["container_id"])
    assert (len(header.entries), len(header.cultures)) == (answer["packages"], answer["cultures"])
    for expected in answer["some_entries"]:
        entry = header.entries[int(expected.pop("package_id"), 16)]
        expected["imported_packages"] = [int(one, 16) for one in expected["imported_packages"]]
        assert as_judged(entry, header.version) == expected
    assert header.pack() == data


def test_a_new_header_has_the_engines_bytes():
    entries = {TARGET: StoreEntry(), REFERENCER: StoreEntry((TARGET,))}
    assert new_header(HeaderVersion(5), 0xFD08E8C9C074E95E, entries).pack() == bytes.fromhex(
        "6e436f49 05000000 5ee974c0c9e808fd 02000000 706a699c7ffbee26 7a2fca9ef6ca6dea 28000000"
        "01000000 20000000 00000000 00000000 00000000 00000000 00000000 00000000 7a2fca9ef6ca6dea"
        "00000000 00000000 00000000 00000000 00000000 7400000000000000 0400000000000000 00000000"
    )


@pytest.mark.parametrize("version", HeaderVersion)
def test_every_version_round_trips_and_passes_the_judge(version):
    data = sample(version)
    header = ContainerHeader.parse(data + bytes(9))
    assert header.version == version
    assert header.pack() == data + bytes(9)
    expected = {package: as_judged(entry, version) for package, entry in sorted(ENTRIES.items())}
    assert {package: as_judged(entry, version) for package, entry in header.entries.items()} == expected
    assert list(header.entries) == [4, 9, 2**63]
    assert judge("check_container").read_header(data, TOC_OF[version]) == (version, 77, expected)


def test_localized_packages_name_their_source():
    header = ContainerHeader.parse(sample(3))
    assert header.names == ["/DLC/Café", "/Game/Voice/Hi"]
    assert header.localized == [
        (name_id("/DLC/Café"), 0x40000000, 0),
        (name_id("/Game/Voice/Hi_10"), 0x40000001, 11),
    ]
    cultures = dict(ContainerHeader.parse(sample(0)).cultures)
    assert cultures["de"] == [Redirect(name_id("/Game/Voice/Hi_10"), name_id(LOCALIZED[0]))]
    assert len(cultures["fr"]) == 2


@pytest.mark.parametrize("version", [4, 5])
def test_what_pakfs_never_makes_is_kept(version):
    soft = struct.pack("<IiQi3s", 1, 1, 9, 3, b"abc")
    made = ContainerHeader(HeaderVersion(version), 1, ENTRIES, {5: StoreEntry((4,))}, ["/Game/A"])
    made.redirects, made.soft_references = [Redirect(name_id("/Game/A"), 9, 1 << 30)], soft
    header = ContainerHeader.parse(made.pack())
    assert (header.redirects, header.soft_references, header.padding) == (made.redirects, soft, b"")
    assert dict(header.optional_entries) == made.optional_entries
    assert judge("check_container").read_header(made.pack(), 8)[0] == version


def test_ids_that_are_not_sorted_are_found():
    entries = ContainerHeader.parse(ContainerHeader(HeaderVersion(2), 1, ENTRIES).pack()).entries
    assert [entries[package].export_count for package in ENTRIES] == [3, 1, 5]
    assert entries.get(5) is None


def test_a_newer_version_is_no_damage():
    with pytest.raises(UnsupportedError, match="version 6"):
        ContainerHeader.parse(b"nCoI\6\0\0\0" + sample(5)[8:])


def test_lists_cannot_claim_more_than_there_is():
    data = bytearray(sample(3))
    data[48:52] = struct.pack("<I", 8)  # the first package's imports now take in those of the others
    with pytest.raises(CorruptError, match="do not add up"):
        ContainerHeader.parse(bytes(data))


@pytest.mark.parametrize("version", HeaderVersion)
def test_a_header_that_is_cut_short_is_refused(version):
    data = sample(version)
    for size in range(len(data)):
        with pytest.raises(CorruptError):
            ContainerHeader.parse(data[:size])


@settings(max_examples=150)
@given(st.sampled_from(HeaderVersion), st.integers(0, 300), st.binary(min_size=1, max_size=4))
def test_damage_gives_only_our_errors(version, at, noise):
    data = sample(version)
    try:
        header = ContainerHeader.parse(data[:at] + noise + data[at + len(noise) :])
        entries = dict(header.entries)
    except PakError:
        return
    assert dict(ContainerHeader.parse(header.pack()).entries) == entries


def test_chunk_ids():
    assert package_chunk_id(TARGET, ".uasset", ue4=False).hex() == "7a2fca9ef6ca6dea00000001"
    suffixes = ".uasset", ".umap", ".ubulk", ".uptnl", ".m.ubulk"
    assert [package_chunk_id(1, suffix, ue4=False)[11] for suffix in suffixes] == [1, 1, 2, 3, 4]
    assert [package_chunk_id(1, suffix, ue4=True)[11] for suffix in suffixes] == [2, 2, 3, 4, 5]
    bulk = ChunkId.unpack(package_chunk_id(TARGET, ".ubulk", ue4=False))
    assert (bulk.owner, bulk.type(False), bulk.type(True)) == (TARGET, ChunkType.BULK_DATA, ChunkType.PACKAGE)
    scripts = chunk_id.SCRIPT_OBJECTS_ID, chunk_id.UE4_SCRIPT_OBJECTS_ID, chunk_id.UE4_GLOBAL_NAMES_ID
    assert scripts == (bytes(11) + b"\5", bytes(11) + b"\7", bytes(11) + b"\x08")
    with pytest.raises(UsageError, match="only replace"):
        package_chunk_id(TARGET, ".001.ubulk", ue4=False)

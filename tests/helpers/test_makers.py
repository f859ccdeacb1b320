"""The makers are what pakfs is tested against, so they are checked against repak and engine-made files."""

import random
import struct

import pytest
import repak

from tests.helpers import makepak, pakindex
from tests.helpers.corpus import ARCHIVES
from tests.helpers.makepak import KEY, OFFLINE_METHODS, Repeated, make_pak, path_hash, repair_hashes
from tests.helpers.maketoc import make_container

FILES = {
    "Game/Content/many blocks.bin": random.Random(1).randbytes(1000) * 150,
    "Game/Content/Käse/日本.txt": b"one block " * 9,
    "Game/empty": b"",
    "top.txt": b"x",
}
REPAK_VERSIONS = makepak.VERSIONS[1 : makepak.VERSIONS.index("12")]


def read_with_repak(pak):
    with repak.PakBuilder().key(KEY).reader(pak.path) as reader:
        return {name: reader.get(name) for name in reader.entries()}


@pytest.mark.parametrize("version", REPAK_VERSIONS)
def test_repak_reads_each_version(tmp_path, version):
    pak = make_pak(tmp_path / "a.pak", FILES, version, method=None if version == "2" else "Zlib")
    assert read_with_repak(pak) == FILES
    assert repak.PakBuilder().reader(pak.path).version == getattr(repak.Version, f"V{version}")


@pytest.mark.parametrize("version", ["8A", "9", "11"])
@pytest.mark.parametrize("method", [None, *OFFLINE_METHODS])
@pytest.mark.parametrize("encrypt", [False, True])
def test_repak_reads_each_codec(tmp_path, version, method, encrypt):
    options = {"method": method, "key": KEY, "encrypt": encrypt, "encrypt_index": encrypt}
    assert read_with_repak(make_pak(tmp_path / "a.pak", FILES, version, **options)) == FILES


@pytest.mark.parametrize(
    "options",
    [
        {"wide": True},
        {"non_encoded": True},
        {"gap": 77},
        {"lead": 5 << 30},
        {"block_size": 1000},
        {"block_size": 1 << 17},
        {"path_hash_index": False},
    ],
    ids=str,
)
def test_repak_reads_rare_forms(tmp_path, options):
    assert read_with_repak(make_pak(tmp_path / "a.pak", FILES, method="Zlib", **options)) == FILES


def test_repeated_content(tmp_path):
    block = bytes(range(256)) * 256
    pak = make_pak(tmp_path / "a.pak", {"a": Repeated(block, 3, b"end")}, method="Zlib")
    assert read_with_repak(pak) == {"a": block * 3 + b"end"}


def test_footer_lengths(tmp_path):
    lengths = [len(make_pak(tmp_path / "a.pak", FILES, version).footer) for version in makepak.VERSIONS]
    assert lengths == [44, 44, 44, 45, 45, 45, 61, 189, 221, 222, 221, 221, 221, 221, 225, 262]


def test_path_hash_is_the_engines():
    assert path_hash("Directory/Nested.txt", 0x205C5A7D) == 0xF778C4CFA5689E1F


def test_flat_index_is_the_engines(corpus):
    data = (corpus / "ue6.0/pak/CUE4ParseFixtures-Minimal-Oodle.pak").read_bytes()
    [index] = struct.unpack_from("<q", data, len(data) - 245 + 8)
    [mount_length] = struct.unpack_from("<i", data, index)
    count, seed = struct.unpack_from("<iQ", data, index + 4 + mount_length)
    flat = data[data.rindex(b"QDFP") : -262]
    hashes = struct.unpack_from(f"<{count}Q{count}i", flat, 32)
    location_of = dict(zip(hashes[:count], hashes[count:], strict=True))
    mount_point = data[index + 4 : index + 3 + mount_length].decode().removeprefix("../../../")
    [archive] = [a for a in ARCHIVES if a["file"] == "ue6.0/pak/CUE4ParseFixtures-Minimal-Oodle.pak"]
    names = sorted(path.removeprefix(mount_point) for path in archive["files"])
    assert pakindex.flat_directories([(n, location_of[path_hash(n, seed)]) for n in names], seed) == flat


@pytest.mark.parametrize("version", makepak.VERSIONS)
def test_repair_hashes_gives_what_the_maker_would_have_written(tmp_path, version):
    options = {"path_hash_index": False, "flat": False}  # Those two hold hashes of the name.
    before = make_pak(tmp_path / "a.pak", {"before": b"x"}, version, **options).path.read_bytes()
    after = make_pak(tmp_path / "b.pak", {"after!": b"x"}, version, **options).path.read_bytes()
    assert repair_hashes(before.replace(b"before", b"after!")) == after


def test_repair_hashes_takes_any_bytes(tmp_path):
    data = make_pak(tmp_path / "a.pak", {"a": b"x"}).path.read_bytes()
    for position in range(len(data)):
        for mutant in (data[position:], data[:position] + b"\xff" + data[position + 1 :]):
            assert len(repair_hashes(mutant)) == len(mutant)


def test_container_sections_and_partitions(tmp_path):
    toc = make_container(tmp_path / "a.utoc", FILES, 10, key=KEY, cipher="ctr", partition_size=70_000)
    assert [path.name for path in toc.partitions] == ["a.ucas", "a_s1.ucas", "a_s2.ucas"]
    sizes = {label: len(toc.sections[label]) for label in ("header", "blocks", "ivs", "metas")}
    assert sizes == {"header": 144, "blocks": 12 * 5, "ivs": 12 * 6, "metas": 24 * 4}

"""Every form of pak reads back right, from the tests' own maker and from repak."""

import json
from itertools import product

import pytest
import repak

import pakfs
from pakfs.formats import blocks
from pakfs.formats.pak.pathhash import PathHasher
from tests.helpers.cli import invoke
from tests.helpers.makepak import KEY, OFFLINE_METHODS, VERSIONS, Repeated, Sparse, make_pak, path_hash
from tests.helpers.samples import FILES, compressible, contents

GIB = 1 << 30


def reads_and_verifies(pak, files=FILES, key=None):
    assert contents(pak, keys=key) == files
    result = invoke("verify", pak, *(["-a", key.hex()] if key else []))
    assert result.code == 0, result.err


@pytest.mark.parametrize("version", VERSIONS)
def test_each_version(tmp_path, version):
    pak = make_pak(tmp_path / "a.pak", FILES, version, method=None if version in ("1", "2") else "Zlib")
    reads_and_verifies(pak)
    assert pakfs.open(pak).archives[0].version == version


@pytest.mark.parametrize("version", VERSIONS[3:])
@pytest.mark.parametrize("method", [None, "Zlib"])
def test_each_version_encrypted(tmp_path, version, method):
    pak = make_pak(
        tmp_path / "a.pak", FILES, version, method=method, key=KEY, encrypt=True, encrypt_index=True
    )
    reads_and_verifies(pak, key=KEY)


@pytest.mark.parametrize("method", OFFLINE_METHODS)
def test_each_codec(tmp_path, method):
    reads_and_verifies(make_pak(tmp_path / "a.pak", FILES, method=method))


@pytest.mark.parametrize(
    "options",
    [
        {"non_encoded": True},
        {"wide": True},
        {"gap": 1000},
        {"block_gap": 16},
        {"block_size": 262144},
        {"block_size": 5000},
        {"lead": 5 * GIB},
        {"entry_hash": "original"},
        {"entry_hash": "zero"},
        {"path_hash_index": False},
        {"version": "10", "swapped_hash": False},
        {"version": "15", "flat": False},
        {"version": "3", "lead": 4096},
    ],
    ids=str,
)
@pytest.mark.parametrize("method", [None, "Zlib"])
def test_odd_forms(tmp_path, method, options):
    reads_and_verifies(make_pak(tmp_path / "a.pak", FILES, method=method, **options))


@pytest.mark.parametrize("non_encoded", [False, True])
@pytest.mark.parametrize("method", [None, "Zlib"])
@pytest.mark.parametrize("encrypt_index", [False, True])
def test_ctr(tmp_path, method, non_encoded, encrypt_index):
    options = {"method": method, "non_encoded": non_encoded, "encrypt_index": encrypt_index}
    pak = make_pak(tmp_path / "a.pak", FILES, "15", key=KEY, cipher="ctr", encrypt=True, **options)
    reads_and_verifies(pak, key=KEY)


@pytest.mark.parametrize("version", VERSIONS)
def test_empty_pak(tmp_path, version):
    reads_and_verifies(make_pak(tmp_path / "a.pak", {}, version), {})


@pytest.mark.parametrize("version", VERSIONS[5:])
def test_delete_records_are_hidden_and_counted(tmp_path, version):
    pak = make_pak(tmp_path / "a.pak", {"A/kept": b"k", "A/gone": None, "B/gone": None}, version)
    reads_and_verifies(pak, {"A/kept": b"k"})
    game = pakfs.open(pak)
    assert (game.listdir(), game.archives[0].files, game.archives[0].deleted) == (["A"], 1, 2)


@pytest.mark.parametrize("version", ["11", "12", "15"])
def test_without_a_full_directory_index(tmp_path, version):
    files = {"A/named.txt": b"1", "A/lost.txt": b"2"}
    pak = make_pak(tmp_path / "a.pak", files, version, directory_index=False, pruned=["A/named.txt"], seed=7)
    reads_and_verifies(pak, {"A/named.txt": b"1", f"_unnamed/{path_hash('A/lost.txt', 7):016x}": b"2"})
    assert "no full directory index" in invoke("list", pak).err


def test_delete_records_without_a_full_directory_index(tmp_path):
    files = {"named": None, "lost": None, "kept": b"k"}
    pak = make_pak(tmp_path / "a_P.pak", files, directory_index=False, pruned=["named", "kept"])
    reads_and_verifies(pak, {"kept": b"k"})
    assert pakfs.open(pak).archives[0].deleted == 2
    assert "1 delete records have no name" in invoke("list", pak).err


def test_the_end_of_a_huge_entry_costs_one_block(tmp_path, monkeypatch):
    block = compressible(65536)[:64] * 1024
    pak = make_pak(tmp_path / "a.pak", {"huge": Repeated(block, 5 * GIB // 65536)}, method="Zlib")
    decoded = []
    load = blocks.load
    monkeypatch.setattr(
        blocks, "load", lambda layout, *span: decoded.extend(range(*span)) or load(layout, *span)
    )
    with pakfs.open(pak) as game, game.open("huge") as file:
        assert file.seek(-4096, 2) == 5 * GIB - 4096
        assert file.read() == block[-4096:]
    assert len(decoded) == 1


def test_a_stored_entry_past_4_gib(tmp_path):
    pak = make_pak(tmp_path / "a.pak", {"huge": Sparse(5 * GIB, b"tail"), "after": b"after"})
    with pakfs.open(pak) as game, game.open("huge") as file:
        file.seek(-6, 2)
        assert (file.read(), game.read_bytes("after")) == (b"\0\0tail", b"after")


@pytest.mark.parametrize(
    ("version", "codec"),
    [
        *product(["V1", "V2", "V3", "V4", "V5", "V6", "V7"], [None, "ZLIB", "GZIP"]),
        *product(["V8A", "V8B", "V9", "V10", "V11"], [None, "ZLIB", "GZIP", "ZSTD", "LZ4"]),
    ],
)
def test_what_repak_writes(tmp_path, version, codec):
    builder = repak.PakBuilder().compression([getattr(repak.Compression, codec)] if codec else [])
    with builder.writer(tmp_path / "a.pak", version=getattr(repak.Version, version)) as writer:
        for path, data in FILES.items():
            writer.write_file(path, data)
    if codec and version in ("V1", "V2"):  # these have no block table, so repak loses all but one block
        assert invoke("cat", tmp_path / "a.pak", "root.txt").code == 3
        return
    reads_and_verifies(tmp_path / "a.pak")
    assert (
        json.loads(invoke("info", "--json", tmp_path / "a.pak").out)["archives"][0]["version"] == version[1:]
    )


def test_path_hashes_of_an_engine_made_pak():
    hasher = PathHasher(0x205C5A7D)
    assert hasher("test.txt") == 0x505F79362BA172EA
    assert hasher("Directory/Nested.TXT") == 0xF778C4CFA5689E1F


@pytest.mark.linux
def test_verify_goes_on_after_a_pak_that_it_cannot_finish(tmp_path):
    for name in "ab":
        make_pak(tmp_path / f"{name}.pak", {name: b"1"})
    (tmp_path / "a.sig").symlink_to("a.sig")
    result = invoke("verify", "--json", tmp_path)
    assert [archive["ok"] for archive in json.loads(result.out)["archives"]] == [False, True]
    assert result.code == 7
    assert "a.sig" in result.err

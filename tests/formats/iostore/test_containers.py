import json
import struct

import pytest

import pakfs
from pakfs.formats.iostore.archive import Container
from pakfs.formats.iostore.toc import TocHeader
from pakfs.keys import load_keys
from pakfs.support.storage import FileStorage
from pakfs.unreal.binary import Reader
from tests.helpers.cli import invoke
from tests.helpers.makepak import KEY, OFFLINE_METHODS, OTHER_KEY, flip, make_pak, overwrite
from tests.helpers.maketoc import VERSIONS, make_container
from tests.helpers.samples import FILES, contents
from tests.helpers.wire import Blocks


@pytest.mark.parametrize(
    "options",
    [
        *({"version": version, "key": key} for version in VERSIONS for key in (None, KEY)),
        *({"method": method} for method in (None, *OFFLINE_METHODS)),
        {"version": 10, "key": KEY, "cipher": "ctr"},
        {"version": 10, "key": KEY, "cipher": "ctr", "method": None},
        {"partition_size": 70_000},
        {"packed": True},
        {"packed": True, "block_size": 1024},
        {"signed": True},
        {"align": 1},
        {"lead": 5 << 30},
        {"version": 6, "on_demand": True},
        {"version": 9, "source_hashes": 2},
        {"version": 9, "source_hashes": 2, "chunk_hash": "zero"},
        {"chunk_hash": "sha1"},
        {"version": 3, "chunk_hash": "blake3"},
        {"chunk_hash": "zero"},
    ],
    ids=lambda options: ",".join(
        f"{name}={'yes' if name == 'key' and value else value}" for name, value in options.items()
    ),
)
def test_each_form(tmp_path, options):
    toc = make_container(tmp_path / "a.utoc", FILES, **{"method": "Zlib", "pathless": [b"shader"], **options})
    assert contents(toc, keys=[OTHER_KEY, KEY]) == FILES
    assert pakfs.open(toc, KEY).archives[0].unnamed == 1
    assert invoke("verify", toc, "-a", KEY.hex()).code == 0


def test_a_chunk_is_read_by_its_id(tmp_path):
    toc = make_container(tmp_path / "a.utoc", FILES, 5, key=KEY, packed=True, pathless=[b"shader"])
    container = Container(FileStorage(str(toc)))
    container.load(load_keys(KEY))
    ids = container.chunk_ids()
    assert b"".join(ids) == bytes(map(toc.path.read_bytes().__getitem__, toc.sections["ids"]))
    assert [container.read_chunk(one) for one in ids] == [*FILES.values(), b"shader"]
    assert (container.find_chunk(ids[2]), container.chunk_id(2)) == (2, ids[2])
    assert (container.read_chunk(bytes(12)), container.chunk_id(len(ids))) == (None, None)
    assert (container.container_id, container.pak_version) == (0x1122334455667788, None)
    assert list(container.engines) == [(5, 0), (5, 1), (5, 2), (5, 3)]
    container.close()


def test_the_header_packs_as_it_was_read(tmp_path):
    data = make_container(tmp_path / "a.utoc", FILES, 10, key=KEY, cipher="ctr").path.read_bytes()
    header = TocHeader.read(Reader(data, "the header"))
    assert (header.version, header.chunk_count, header.cipher) == (10, len(FILES), 2)
    assert header.pack() == data[:144]


def test_an_empty_container_needs_no_data_file(tmp_path):
    toc = make_container(tmp_path / "a.utoc", {}, version=5)
    assert (toc.partitions, contents(toc)) == ([], {})


def test_a_pak_brings_its_container(tmp_path):
    make_container(tmp_path / "a.utoc", {"G/A.uasset": b"zen"})
    pak = make_pak(tmp_path / "a.pak", {"G/a.ini": b"ini"})
    assert contents(pak) == {"G/A.uasset": b"zen", "G/a.ini": b"ini"}
    assert contents(tmp_path / "a.ucas") == {"G/A.uasset": b"zen"}


def test_a_missing_data_file_is_named(tmp_path):
    toc = make_container(tmp_path / "a.utoc", FILES, partition_size=70_000)
    toc.partitions[1].unlink()
    result = invoke("verify", toc)
    assert result.code == 5
    assert "a_s1.ucas is missing" in result.err
    assert all("a_s1.ucas is missing" in invoke(command, toc).err for command in ("info", "list"))
    assert invoke("cat", toc, "root.txt").raw == FILES["root.txt"]
    for partition in toc.partitions:
        partition.unlink(missing_ok=True)
    assert "a.ucas is missing" in invoke("list", toc).err


@pytest.mark.parametrize("key", [None, KEY])
def test_a_block_that_crosses_partitions(tmp_path, key):
    toc = make_container(tmp_path / "a.utoc", FILES, key=key, partition_size=1 << 30)
    data, size = toc.partitions[0].read_bytes(), 50_000
    for number, start in enumerate(range(0, len(data), size)):
        (tmp_path / (f"a_s{number}.ucas" if number else "a.ucas")).write_bytes(data[start : start + size])
    overwrite(toc.path, toc.path.read_bytes().index(struct.pack("<Q", 1 << 30)), struct.pack("<Q", size))
    assert contents(toc, keys=KEY) == FILES


def test_an_encrypted_container_with_no_index(tmp_path):
    toc = make_container(tmp_path / "global.utoc", {}, pathless=[b"x" * 99], indexed=False, key=KEY)
    assert invoke("list", toc).code == 0
    assert invoke("verify", toc, "-a", OTHER_KEY.hex()).code == 4
    assert invoke("verify", toc, "-a", OTHER_KEY.hex(), "-a", KEY.hex()).code == 0


def test_a_key_is_not_blamed_for_a_missing_codec(tmp_path):
    chunk = Blocks(blocks=[b"x" * 20], size=99)
    toc = make_container(tmp_path / "a.utoc", {}, pathless=[chunk], indexed=False, key=KEY, method="Brotli")
    result = invoke("verify", toc, "-a", KEY.hex())
    assert (result.code, "Brotli" in result.err, "wrong" in result.err) == (3, True, False)


def test_verify_names_damaged_chunks_with_and_without_a_path(tmp_path):
    toc = make_container(tmp_path / "a.utoc", {"a": b"a" * 50, "b": b"b" * 50}, pathless=[b"c" * 50])
    for name in ("b", 0):
        block = toc.blocks[toc.chunks[name].blocks[0]]
        flip(block.file, block.span.start)
    result = invoke("verify", "--json", toc)
    paths = [problem["path"] for problem in json.loads(result.out)["archives"][0]["problems"]]
    assert (result.code, len(paths), paths[0], paths[1][:6]) == (5, 2, "b", "chunk ")


@pytest.mark.parametrize(("version", "words"), [(1, "no paths"), (11, "version 11 is newer")])
def test_other_versions_are_refused(tmp_path, version, words):
    toc = make_container(tmp_path / "a.utoc", FILES)
    overwrite(toc, 16, bytes([version]))
    with pytest.raises(pakfs.UnsupportedError, match=words):
        pakfs.open(toc)


@pytest.mark.parametrize(
    ("field", "link"),
    [(4, 0), (16 + 4, 1), (16 + 8, 1), (4, 99), (16, 99), (32 + 4 + 4, 0), (32 + 4, 99)],
    ids=["root-child", "own-child", "own-sibling", "far-child", "far-name", "file-loop", "far-file-name"],
)
def test_bad_links_are_refused(tmp_path, field, link):
    toc = make_container(tmp_path / "a.utoc", {"A/file": b"x"})
    folders = toc.sections["index"].start + 4 + len("../../../\0") + 4
    overwrite(toc, folders + field, struct.pack("<I", link))
    with pytest.raises(pakfs.CorruptError):
        pakfs.open(toc)


def test_partitions_past_that_of_the_last_block_are_opened_at_once(tmp_path, monkeypatch):
    files = {"a": b"1" * 900, "b": b"2" * 900, "c": b"1" * 900}
    toc = make_container(tmp_path / "a.utoc", files, partition_size=1024)
    data, table = bytearray(toc.path.read_bytes()), toc.sections["blocks"]
    data[table.stop - 12 : table.stop] = data[table.start : table.start + 12]  # c shares the block of a
    toc.path.write_bytes(data)
    monkeypatch.chdir(tmp_path)
    with pakfs.open("a.utoc") as game:
        monkeypatch.chdir("/")  # as a mount does
        assert {name: game.read_bytes(name) for name in files} == files

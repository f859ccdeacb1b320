"""The bytes that the writer makes: other readers take them, and they depend on the input alone."""

import os
import random
import struct
import zlib

import pytest
import repak

import pakfs
from pakfs.formats.content import BytesContent, Content, ExemptContent
from pakfs.formats.pak.pathhash import PathHasher
from pakfs.formats.pak.version import PakVersion
from pakfs.formats.pak.writing import index, writer
from pakfs.formats.pak.writing.settings import Settings, parse_version
from pakfs.keys import Key
from pakfs.support.atomic import Target, commit
from pakfs.support.errors import UsageError
from tests.helpers.built import build, contents, facts, read_with_repak, refused
from tests.helpers.cli import invoke, run
from tests.helpers.corpus import PAKS, label
from tests.helpers.makepak import KEY, OTHER_KEY, make_pak
from tests.helpers.trees import write_tree

NOISE = random.Random(1).randbytes((1 << 20) + 70_001)
FILES = {
    "Game/Content/blocks.bin": NOISE[:1000] * 150,
    "Game/Content/one full block": NOISE[:1024] * 64,
    "Game/Content/large.bin": NOISE[:999] * 2200,
    "Game/Content/Käse/日本 😀.uasset": b"\xc1\x83\x2a\x9e" + b"one block " * 90,
    "Game/Content/noise.bin": NOISE[:5001],
    "Game/Content/large noise.bin": NOISE,
    "Game/Config/empty": b"",
    "top.txt": b"x",
}
VERSIONS = ["3", "4", "5", "6", "7", "8A", "8B", "9", "10", "11", "12"]
FORMS = [
    (version, codec)
    for version in VERSIONS
    for codec in ["none", "zlib", "gzip", "zstd", "lz4"][: 3 if version in VERSIONS[:5] else 5]
]


@pytest.fixture(scope="module")
def tree(tmp_path_factory):
    return write_tree(tmp_path_factory.mktemp("tree"), FILES)


@pytest.mark.parametrize("encrypted", [False, True], ids=["plain", "aes"])
@pytest.mark.parametrize(("version", "codec"), FORMS)
def test_each_version_and_codec_reads_back(tree, tmp_path, version, codec, encrypted):
    pak = tmp_path / "a.pak"
    flags = ["-a", KEY.hex(), "--encrypt", "data" if version == "3" else "all"] if encrypted else []
    build(tree, pak, "--pak-version", version, "--compression", codec, *flags)
    assert contents(pak) == FILES
    assert facts(pak).version == version
    assert [name.lower() for name in facts(pak).compression] == [codec] * (codec != "none")
    assert facts(pak).encrypted_files == len(FILES) * encrypted
    if version != "12":
        assert read_with_repak(pak) == FILES
        assert repak.PakBuilder().key(KEY).reader(pak).version == getattr(repak.Version, f"V{version}")


@pytest.mark.parametrize(("part", "expected"), [("index", (True, 0)), ("data", (False, len(FILES)))])
def test_index_and_data_are_encrypted_apart(tree, tmp_path, part, expected):
    pak = tmp_path / "a.pak"
    build(tree, pak, "--encrypt", part, "-a", KEY.hex())
    assert (facts(pak).encrypted_index, facts(pak).encrypted_files) == expected
    assert read_with_repak(pak) == FILES
    assert invoke("cat", pak, "Game/Content/blocks.bin", "-a", OTHER_KEY.hex()).code == 4


def test_what_does_not_shrink_is_stored_and_leaves_no_slack(tree, tmp_path):
    build(tree, tmp_path / "a.pak")
    with pakfs.open(tmp_path / "a.pak") as game:
        stored = {os.path.basename(file.path) for file in game.files() if not file.compression}
    assert stored == {"noise.bin", "large noise.bin", "empty", "top.txt"}
    noise = write_tree(tmp_path / "noise", {"a": NOISE})
    build(noise, tmp_path / "tried.pak")
    build(noise, tmp_path / "stored.pak", "--compression", "none")
    assert (tmp_path / "tried.pak").read_bytes() == (tmp_path / "stored.pak").read_bytes()


@pytest.mark.linux
def test_same_bytes_whatever_the_name_order_times_and_cores(tree, tmp_path):
    build(tree, tmp_path / "a.pak")
    other = write_tree(tmp_path / "other", dict(reversed(FILES.items())))
    one_core = {min(os.sched_getaffinity(0))}
    assert (
        run("build", other, tmp_path / "b.pak", preexec_fn=lambda: os.sched_setaffinity(0, one_core)).code
        == 0
    )
    assert (tmp_path / "a.pak").read_bytes() == (tmp_path / "b.pak").read_bytes()


@pytest.mark.parametrize("version", VERSIONS)
def test_an_empty_pak(tmp_path, version):
    result = build(write_tree(tmp_path / "in", {}), tmp_path / "a.pak", "--pak-version", version)
    assert "the pak is empty" in result.err
    assert contents(tmp_path / "a.pak") == {}


@pytest.mark.parametrize("version", ["6", "8A", "9", "10", "11", "12"])
def test_delete_records_hide_a_lower_paks_files(tmp_path, version):
    base = make_pak(tmp_path / "base.pak", {"Game/a": b"1", "Game/b": b"2", "Game/c/d": b"3"}, version)
    with pakfs.create(tmp_path / "mod_P.pak", version=version) as pak:
        pak.delete("Game/a")
        pak.add("Game/a/inner", b"4")
        pak.add("Game/c", b"5")
        pak.delete("Game/c/d")
    assert invoke("verify", tmp_path / "mod_P.pak").code == 0
    assert contents(base, tmp_path / "mod_P.pak") == {"Game/a/inner": b"4", "Game/b": b"2", "Game/c": b"5"}


def _hash_table(data):
    """Return the seed and the path hashes of an unencrypted pak of version 11 or 12."""
    [at] = struct.unpack_from("<q", data, len(data) - 204 + 8)
    [length] = struct.unpack_from("<i", data, at)
    count, seed, _, table = struct.unpack_from("<iQIq", data, at + 4 + length)
    return seed, {value for value, _ in struct.iter_unpack("<Qi", data[table + 4 : table + 4 + 12 * count])}


ENGINE_MADE = [
    a for a in PAKS if a["version"] in ("11", "12") and a["file"].startswith("ue") and not a["key"]
]


@pytest.mark.parametrize("archive", ENGINE_MADE, ids=label)
def test_path_hashes_are_the_engines(corpus, tmp_path, monkeypatch, archive):
    theirs = _hash_table((corpus / archive["file"]).read_bytes())
    monkeypatch.setattr(index, "_SEEDS", [theirs[0]])
    with pakfs.open(corpus / archive["file"], relative=True) as game, pakfs.create(tmp_path / "a.pak") as pak:
        for path in game.glob():
            pak.add(path, b"")
    assert _hash_table((tmp_path / "a.pak").read_bytes()) == theirs


def test_colliding_path_hashes_get_another_seed_or_are_refused(tree, tmp_path, monkeypatch):
    monkeypatch.setattr(
        index, "PathHasher", lambda seed, swapped: PathHasher(seed) if seed > 1 else lambda _: 7
    )
    build(tree, tmp_path / "a.pak")
    assert _hash_table((tmp_path / "a.pak").read_bytes())[0] == 2
    monkeypatch.setattr(index, "PathHasher", lambda seed, swapped: lambda _: 7)
    assert "same path hash" in refused(tree, tmp_path / "b.pak")


@pytest.mark.parametrize("version", [PakVersion.FROZEN_INDEX, PakVersion.FIXED_PATH_HASH])
@pytest.mark.parametrize("blocks", [65535, 65536, 65537])
def test_an_entry_of_4_gib_and_its_neighbours(tmp_path, version, blocks):
    """Ready-made blocks, as from a mount, keep this quick. 65,536 no longer fit an encoded entry."""
    block = zlib.compress(bytes(65535) + b"!")

    class Huge(Content):
        size = blocks * 65536

        def pieces(self):
            raise AssertionError("the blocks are there already")

        def compressed(self):
            return ([block] * min(4096, blocks - first) for first in range(0, blocks, 4096))

    target = Target(str(tmp_path / "a.pak"), False)
    pak = writer.PakWriter(target, "../../../", Settings(version))
    pak.add_files([("huge", Huge()), ("next", BytesContent(b"after"))])
    pak.finish()
    commit(target)
    with pakfs.open(tmp_path / "a.pak") as game, game.open("huge") as file:
        assert file.seek(-3, os.SEEK_END) == blocks * 65536 - 3
        assert file.read() == b"\0\0!"
        assert game.read_bytes("next") == b"after"
    assert repak.PakBuilder().reader(tmp_path / "a.pak").get("next") == b"after"


@pytest.mark.parametrize("version", ["4", "11"])
def test_offsets_past_4_gib(tmp_path, version):
    target = Target(str(tmp_path / "a.pak"), False)
    target.seek(5 << 30)  # a hole
    pak = writer.PakWriter(target, "../../../", Settings(parse_version(version)))
    pak.add_files([(path, BytesContent(data)) for path, data in FILES.items()])
    pak.finish()
    commit(target)
    assert contents(tmp_path / "a.pak") == read_with_repak(tmp_path / "a.pak") == FILES


def write(pak, files, settings):
    with Target(str(pak), True) as target:
        new = writer.PakWriter(target, "../../../", settings)
        new.add_files(list(files.items()))
        new.finish()
        commit(target)
    assert invoke("verify", pak, "-a", KEY.hex()).code == 0
    return pak


@pytest.mark.parametrize("version", ["4", "8B", "11"])
@pytest.mark.parametrize(
    ("block_size", "encrypt"), [(4096, None), (100_001, "data"), (256 << 10, None), (2 << 20, "data")]
)
def test_a_block_size(tmp_path, version, block_size, encrypt):
    settings = Settings(parse_version(version), "Zlib", None, encrypt, encrypt and Key(KEY), block_size)
    pak = write(tmp_path / "a.pak", {path: BytesContent(data) for path, data in FILES.items()}, settings)
    assert contents(pak) == read_with_repak(pak) == FILES
    blocks = -(-len(FILES["Game/Content/large.bin"]) // block_size)
    record = struct.pack("<qI", len(FILES["Game/Content/large.bin"]), 1)
    assert struct.unpack_from("<20xI", pak.read_bytes().partition(record)[2]) == (blocks,)


def test_blocks_of_another_size_are_not_copied(tmp_path):
    class Ready(BytesContent):
        def compressed(self):
            return iter([[zlib.compress(bytes(65536))]])

    pak = write(tmp_path / "a.pak", {"a": Ready(bytes(65536))}, Settings(block_size=4096))
    assert read_with_repak(pak) == {"a": bytes(65536)}
    with pytest.raises(UsageError, match="1K to 8M"):
        Settings(block_size=0)


@pytest.mark.parametrize("version", ["4", "11"])
def test_each_file_has_its_own_choice_of_compression_and_encryption(tmp_path, version):
    choices = {
        f"{size}-{compress}-{encrypt}": (size, compress, encrypt)
        for size in (5001, (1 << 20) + 1)
        for compress in (True, False)
        for encrypt in (True, False)
    }
    files = {
        name: ExemptContent(BytesContent(bytes(size)), may_compress=compress, may_encrypt=encrypt)
        for name, (size, compress, encrypt) in choices.items()
    }
    pak = write(tmp_path / "a.pak", files, Settings(parse_version(version), encrypt="all", key=Key(KEY)))
    assert read_with_repak(pak) == {name: bytes(size) for name, (size, _, _) in choices.items()}
    with pakfs.open(pak, KEY) as game:
        found = {one.path: (one.size, one.stored_size < one.size, one.encrypted) for one in game.files()}
    assert found == choices

"""A pak that will not open gets one line that says why, and the right exit code."""

import io
import json
import struct
import zipfile

import pytest

import pakfs
from tests.helpers.cli import invoke
from tests.helpers.makepak import KEY, Blocks, flip, make_pak, overwrite, repair_hashes
from tests.helpers.samples import FILES, merged_of, noise


def fails(path, code, words, *flags):
    result = invoke("list", path, *flags)
    assert (result.code, result.out) == (code, "")
    assert result.err.count("\n") == 1
    assert str(path) in result.err
    assert words in result.err


@pytest.fixture
def pak(tmp_path):
    return make_pak(tmp_path / "a.pak", FILES, method="Zlib")


def a_zip():
    with zipfile.ZipFile(data := io.BytesIO(), "w") as archive:
        archive.writestr("a.txt", "text")
    return data.getvalue()


@pytest.mark.parametrize(
    ("data", "words"),
    [
        (b"", "empty"),
        (a_zip(), "zip"),
        (struct.pack("<IIHH", 5, 1, 1, 0) + bytes(100), "Chromium"),
        (b"PACK" + bytes(100), "Quake"),
        (b"LSPK" + bytes(100), "Larian"),
        (noise(100) + b"LSPK", "Larian"),
        (b"version https://git-lfs.github.com/spec/v1\noid sha256:00\nsize 12\n", "Git LFS"),
        (noise(5000), "no pak footer"),
        (bytes(5000), "no pak footer"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_not_an_unreal_pak(tmp_path, data, words):
    (tmp_path / "a.pak").write_bytes(data)
    fails(tmp_path / "a.pak", 3, words)
    fails(tmp_path / "a.pak", 3, "not an Unreal pak")


@pytest.mark.parametrize("lost", [1, 100, 170, 203, 300, 50_000])
def test_cut_short(pak, lost):
    pak.path.write_bytes(pak.path.read_bytes()[:-lost])
    fails(pak, 5, "cut short")


def test_cut_at_the_front(pak):
    pak.path.write_bytes(pak.path.read_bytes()[1000:])
    fails(pak, 5, "outside the file")


def test_newer_version(pak):
    overwrite(pak, pak.magic + 4, struct.pack("<I", 16))
    fails(pak, 3, "version 16")


def test_changed_magic(pak):
    flip(pak, pak.magic)
    fails(pak, 3, "non-standard footer")


def test_longer_footer(pak):
    pak.path.write_bytes(pak.path.read_bytes() + bytes(7))
    fails(pak, 3, "non-standard footer")


def test_odd_version(pak):
    overwrite(pak, pak.magic + 4, struct.pack("<I", 0x1000B))
    fails(pak, 3, "non-standard footer")


def test_frozen_index(tmp_path):
    fails(make_pak(tmp_path / "a.pak", FILES, "9", frozen=True), 3, "frozen")


@pytest.mark.parametrize("region", ["index", "path_hashes", "directories"])
def test_damaged_index(pak, region):
    flip(pak, getattr(pak, region)[20])
    fails(pak, 5, "does not match its hash")


def test_damage_under_the_right_key_is_not_blamed_on_the_key(tmp_path):
    pak = make_pak(tmp_path / "a.pak", FILES, key=KEY, encrypt_index=True)
    flip(pak, pak.index[40])
    fails(pak, 5, "does not match its hash", "-a", KEY.hex())


@pytest.mark.parametrize(("version", "region", "skip"), [("11", "directories", 0), ("7", "index", 14)])
def test_an_index_that_is_not_understood_is_no_empty_tree(tmp_path, version, region, skip):
    pak = make_pak(tmp_path / "a.pak", FILES, version, path_hash_index=version != "11")
    overwrite(pak, getattr(pak, region)[skip], bytes(4))
    pak.path.write_bytes(repair_hashes(pak.path.read_bytes()))
    fails(pak, 3, "own layout")


def test_key_missing_or_wrong(tmp_path):
    guid = "0123456789ABCDEF0123456789ABCDEF"
    pak = make_pak(tmp_path / "a.pak", FILES, key=KEY, encrypt_index=True, guid=guid)
    fails(pak, 4, f"(key GUID {guid}); pass --aes-key")
    fails(pak, 4, "wrong, or the game has its own cipher", "-a", "22" * 32)
    result = invoke("info", "--json", pak)
    (info,) = json.loads(result.out)["archives"]
    assert (result.code, info["version"], info["key_guid"], info["files"]) == (4, "11", guid, None)


def test_unknown_codec_fails_its_files_only(tmp_path):
    pak = make_pak(tmp_path / "a.pak", {"odd": Blocks([b"abc"], 10), "plain": b"p"}, method={"odd": "Brotli"})
    assert invoke("list", pak).out == "odd\nplain\n"
    result = invoke("cat", pak, "odd", "plain")
    assert (result.code, result.out) == (3, "p")
    assert "odd: compressed with Brotli" in result.err


def test_a_codec_that_no_file_uses_is_no_obstacle(tmp_path):
    pak = make_pak(tmp_path / "a.pak", {"a": b"a" * 999}, method="Zlib")
    overwrite(pak, pak.footer.stop - 32, b"Brotli")
    with pakfs.open(pak) as game:
        assert merged_of(game).layers[0].archive.facts.methods == ("Zlib", "Brotli")
        assert merged_of(game).obstacles() == []


def test_missing_source(tmp_path):
    fails(tmp_path / "none.pak", 6, "No such file")
    fails(tmp_path, 6, "no Unreal .pak or .utoc")

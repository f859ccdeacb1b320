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
    assert "download" not in result.err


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


def test_newer_version(tmp_path):
    fails(make_pak(tmp_path / "a.pak", FILES, "15", number=16, header_extra=b"new!"), 3, "version 16")


@pytest.mark.parametrize("oddity", [{"magic": 1}, {"number": 0x1000B}])
def test_an_odd_footer_that_no_hash_confirms(tmp_path, oddity):
    pak = make_pak(tmp_path / "a.pak", FILES, **oddity)
    flip(pak, pak.index[20])
    fails(pak, 3, "non-standard footer")


@pytest.mark.parametrize("version", ["7", "8A", "8B", "9", "11", "12", "15"])
def test_every_cut_inside_the_footer(tmp_path, version):
    pak = make_pak(tmp_path / "a.pak", {"a": b"a" * 99, "b": b"b" * 99}, version, method="Zlib")
    data = pak.path.read_bytes()
    for lost in range(1, len(pak.footer)):
        with pytest.raises(pakfs.CorruptError, match="cut short"):
            pakfs.open(io.BytesIO(data[:-lost]))


@pytest.mark.parametrize("version", ["7", "11"])
@pytest.mark.parametrize("kept", [0, 2000])
def test_a_pak_inside_a_cut_pak_is_not_taken_for_it(tmp_path, version, kept):
    inner = make_pak(tmp_path / "inner", {"a": b"a"}, version).path.read_bytes()
    pak = make_pak(tmp_path / "a.pak", {"inner.pak": inner, "more": noise(2999)}, version)
    pak.path.write_bytes(pak.path.read_bytes()[: pak.entries["inner.pak"].payload.stop + kept])
    fails(pak, 5, "cut short" if kept else "does not match its hash")


@pytest.mark.parametrize("version", ["7", "11"])
@pytest.mark.parametrize("added", [3, 3000])
def test_bytes_in_the_middle_are_damage(tmp_path, version, added):
    pak = make_pak(tmp_path / "a.pak", FILES, version)
    data = pak.path.read_bytes()
    pak.path.write_bytes(data[:999] + noise(added) + data[999:])
    fails(pak, 5, "does not match its hash")


@pytest.mark.parametrize("version", ["4", "11"])
def test_lost_data_is_damage_and_no_other_layout(tmp_path, version):
    pak = make_pak(tmp_path / "a.pak", FILES, version, gap=9)
    overwrite(pak, 0, bytes(pak.index.start))
    assert (invoke("list", pak).code, invoke("verify", pak).code) == (0, 5)


@pytest.mark.parametrize("extra", [b"\0", bytes(4), b"\1\0\0\0", b"\xff" * 8, noise(20)], ids=len)
@pytest.mark.parametrize(
    ("version", "field"),
    [
        *((version, "index_extra") for version in ("2", "3", "4", "7", "8A", "8B", "9", "11")),
        *((version, "name_extra") for version in ("10", "11", "12")),
        *((version, field) for version in ("11", "15") for field in ("header_extra", "encoded_extra")),
        *((version, "local_extra") for version in ("3", "8B", "11")),
    ],
)
def test_a_good_hash_and_an_unknown_layout(tmp_path, version, field, extra):
    files = {f"Game/{folder}/{name}.ini": name.encode() * 99 for folder in "AB" for name in "cd"}
    pak = make_pak(tmp_path / "a.pak", files, version, non_encoded=field == "index_extra", **{field: extra})
    with pytest.raises(pakfs.UnsupportedError, match="the game has its own layout"):
        pakfs.open(pak)


@pytest.mark.parametrize("version", ["7", "11"])
def test_a_file_too_large_to_hash_does_not_vouch_for_the_layout(tmp_path, version):
    files = {"Game/a.bin": b"large" * 20_000, "Game/b.ini": b"small"}
    with pytest.raises(pakfs.UnsupportedError, match="4 bytes later"):
        pakfs.open(make_pak(tmp_path / "a.pak", files, version, local_extra=b"\1\2\3\4"))


@pytest.mark.parametrize("flags", [2, 3, 4, 8, 0x10, 0x20, 0x40, 0x103, 0x401])
def test_a_games_own_codec_under_an_old_flag(tmp_path, flags):
    pak = make_pak(tmp_path / "a.pak", {"a": b"a" * 999}, "7", method="LZ4", flags=flags)
    result = invoke("verify", pak)
    assert (result.code, f"method {flags}," in result.err, "damaged" in result.err) == (3, True, False)


@pytest.mark.parametrize(("method", "flags"), [("Zlib", 1), ("Zlib", 0x11), ("Zlib", 0x101), ("Gzip", 2)])
def test_damage_under_an_old_flag_is_no_unknown_codec(tmp_path, method, flags):
    pak = make_pak(tmp_path / "a.pak", {"a": b"a" * 999, "b": b"b" * 999}, "7", method=method, flags=flags)
    flip(pak, pak.entries["a"].payload.start)
    assert (invoke("verify", pak).code, invoke("cat", pak, "b").out) == (5, "b" * 999)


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
    fails(tmp_path / "none.pak", 6, "none.pak: ")
    fails(tmp_path, 6, "no Unreal .pak or .utoc")

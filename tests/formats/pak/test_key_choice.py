"""With a plain index, the data has to say which key is right."""

import pytest

import pakfs
from tests.helpers.cli import invoke
from tests.helpers.makepak import KEY, OTHER_KEY, flip, make_pak
from tests.helpers.samples import FILES, compressible, contents, noise


@pytest.mark.parametrize("method", [None, "Zlib", "LZ4"])
def test_the_right_key_is_found_among_several(tmp_path, method):
    pak = make_pak(tmp_path / "a.pak", FILES, method=method, key=KEY, encrypt=True)
    assert contents(pak, keys=[OTHER_KEY, KEY]) == FILES
    with pytest.raises(pakfs.DecryptionError, match="key is wrong"):
        contents(pak, keys=OTHER_KEY)


def test_plain_files_read_without_the_key(tmp_path):
    pak = make_pak(tmp_path / "a.pak", {"open": b"o", "secret": b"s"}, key=KEY, encrypt=["secret"])
    assert invoke("list", pak).out == "open\nsecret\n"
    result = invoke("cat", pak, "secret", "open")
    assert (result.code, result.out) == (4, "o")


def test_a_key_that_cannot_be_tested_gets_a_warning(tmp_path):
    data = noise(64)
    pak = make_pak(tmp_path / "a.pak", {"a.bin": data}, key=KEY, encrypt=True)
    result = invoke("cat", pak, "a.bin", "-a", KEY.hex())
    assert (result.code, result.raw) == (0, data)
    assert "cannot be tested" in result.err


def test_a_package_without_its_magic_does_not_condemn_the_key(tmp_path):
    files = {"A.uasset": b"just some text in a file"}
    pak = make_pak(tmp_path / "a.pak", files, key=KEY, encrypt=True)
    assert contents(pak, keys=[OTHER_KEY, KEY]) == files


def test_keys_come_from_the_environment_and_the_users_file(tmp_path, home, monkeypatch):
    make_pak(tmp_path / "a.pak", {"a": b"1"}, key=KEY, encrypt_index=True)
    make_pak(tmp_path / "b.pak", {"b": b"2"}, key=OTHER_KEY, encrypt_index=True)
    monkeypatch.setenv("PAKFS_AES_KEY", KEY.hex())
    (home / ".config/pakfs").mkdir(parents=True)
    (home / ".config/pakfs/keys").write_text(f"0x{OTHER_KEY.hex()}\n")
    assert invoke("cat", tmp_path, "a", "b").out == "12"


@pytest.mark.parametrize("guid", ["0" * 32, "1" * 32])
def test_an_untestable_pak_does_not_get_another_games_saved_key(tmp_path, home, guid):
    pak = make_pak(tmp_path / "a.pak", {"a.bin": noise(64)}, key=KEY, encrypt=True)
    (home / ".config/pakfs").mkdir(parents=True)
    (home / ".config/pakfs/keys").write_text(f"{guid} 0x{OTHER_KEY.hex()}\n")
    assert invoke("cat", pak, "a.bin", "-a", KEY.hex()).raw == noise(64)
    assert invoke("cat", pak, "a.bin").code == (4 if int(guid) else 0)
    assert "not checked: that the key is right" in invoke("verify", pak, "-a", KEY.hex()).out


def test_one_damaged_block_does_not_condemn_the_key(tmp_path):
    pak = make_pak(tmp_path / "a.pak", {"a": compressible(200_000)}, method="Zlib", key=KEY, encrypt=True)
    flip(pak, pak.entries["a"].payload[500])
    assert invoke("cat", pak, "a", "-a", KEY.hex()).code == 5

import base64
import json
import os
import pickle
import traceback

import pytest
from hypothesis import given
from hypothesis import strategies as st

from pakfs.keys import Key, load_keys, parse_key, parse_key_file
from pakfs.support.errors import UsageError


def b64(secret):
    return base64.b64encode(secret).decode()


A, B, RSA = bytes(range(100, 132)), b"\xff\xff" + bytes(range(220, 250)), b"R" * 32
HEX = A.hex()
GUID, ZERO = "0123456789ABCDEF0123456789ABCDEF", "0" * 32
DASHED = "01234567-89ab-cdef-0123-456789abcdef"
BOTH = [Key(A), Key(B, GUID)]

CRYPTO = {
    "EncryptionKey": {"Name": None, "Guid": None, "Key": b64(A)},
    "SigningKey": {"PublicKey": {"Exponent": "AQAB", "Modulus": b64(RSA)}, "Key": b64(RSA)},
    "SecondaryEncryptionKeys": [{"Name": "DLC", "Guid": GUID, "Key": b64(B)}, None, {"Key": None}],
}
FMODEL = {"mainKey": f"0x{HEX}", "dynamicKeys": [{"name": "a.pak", "guid": DASHED, "key": f"0x{B.hex()}"}]}
FILES = {
    "crypto": json.dumps(CRYPTO, indent=2),
    "fmodel": json.dumps(FMODEL),
    "fmodel-settings": json.dumps({"Up": {"Key": 65}, "PerDirectory": {"C:\\G": {"AesKeys": FMODEL}}}),
    "pasted-json": f'```json\n// mine\n{{"Game": "{HEX}",\n"{GUID}": "{b64(B)}",\n}}\n```',
    "ini": (
        f';\n[/Script/CryptoKeys.CryptoKeysSettings]\nencryptionkey = "{b64(A)}"\nbEncryptPakIndex=True\n'
        f"SigningModulus={b64(RSA)}\n!SecondaryEncryptionKeys=ClearArray\n"
        f'+SecondaryEncryptionKeys=(Guid={GUID},Name="DLC #1, (key=new)",Key="{b64(B)}")\n'
    ),
    "list": f"# mine\n\n  '0X{HEX.upper()}'  // main\n{GUID}:{b64(B)} ; more\n",
    "labels": f"Café games:\nGame One = {HEX} # {RSA.hex()}\n{{{DASHED}}},DLC,0x{B.hex()}",
    "setting-among-labels": f"EncryptionKey={HEX}\n{GUID}={b64(B)}",
}


@pytest.mark.parametrize(
    "text",
    [A, HEX, HEX.encode(), f"0X{HEX.upper()}", f' "0x{HEX}"\r\n', A.hex(" "), b64(A), b64(A)[:-1]],
)
def test_spellings(text):
    assert parse_key(text) == A


@pytest.mark.parametrize(
    "text", ["", HEX[:-1], HEX + "0", HEX[:43], HEX[:32], HEX[:-1] + "g", b64(A[:16]), A[:31]]
)
def test_malformed_key_is_not_echoed(text):
    with pytest.raises(UsageError, match="64 hex digits") as caught:
        parse_key(text)
    assert HEX[:8] not in str(caught.value)


@pytest.mark.parametrize("newline", ["\n", "\r\n", "\r"])
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "cp1252"])
@pytest.mark.parametrize("form", FILES)
def test_key_files(form, encoding, newline):
    assert parse_key_file(FILES[form].replace("\n", newline).encode(encoding), "f") == BOTH


@pytest.mark.parametrize("form", FILES)
def test_key_files_that_were_joined_with_copy(form):
    assert parse_key_file(f"\ufeff\n\ufeff{FILES[form]}\x1a".encode(), "f") == BOTH


def test_base64_that_starts_like_a_comment():
    assert b64(B).startswith("//")
    assert parse_key_file(f"{b64(B)}\n// {HEX}\n//{HEX}".encode(), "f") == [Key(B)]


def test_real_crypto_json(corpus):
    archives = json.loads((corpus / "manifest.json").read_text())["archives"]
    [secret] = {archive["key"] for archive in archives if archive["file"].startswith("ue4/")} - {None}
    assert load_keys(key_files=[corpus / "ue4/Crypto.json"]).given == (Key(bytes.fromhex(secret), ZERO),)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (f"{HEX}\n\nGame: {HEX[:-1]}", "line 3: not an AES"),
        (f"{HEX} {HEX[:-1]}", "line 1: not an AES"),
        ("a line of prose that has just forty three letters in it"[:53], "line 1: not an AES"),
        (f"[Core.Encryption]\nEncryptionKey={HEX[:20]}", "line 2: not an AES"),
        (f'+SecondaryEncryptionKeys=(Key="{HEX[:20]}")', "line 1: not an AES"),
        (f'{{\n"mainKey": "{HEX[:-2]}"}}', "line 2: not an AES"),
        (f'{{\n\n"mainKey": "{HEX}', "line 3: not valid JSON"),
        ("", "holds no AES key"),
        (json.dumps(CRYPTO | {"EncryptionKey": None, "SecondaryEncryptionKeys": None}), "holds no AES key"),
        (f"EncryptionKey=\nSigningModulus={b64(RSA)}", "holds no AES key"),
        ("[" * 100 + "]" * 100, "nested too deeply"),
        ("[" * 100_000, "JSON"),
        ("#" * (2 << 20), "too large"),
    ],
    ids=lambda value: value[:20],
)
def test_bad_files(text, cause):
    with pytest.raises(UsageError, match=f"^my.keys: .*{cause}") as caught:
        parse_key_file(text.encode(), "my.keys")
    assert HEX[:8] not in str(caught.value)


@given(st.sampled_from(list(FILES.values())), st.integers(0, 300), st.integers(0, 9), st.binary(max_size=9))
def test_damaged_files_give_keys_or_a_usage_error(text, start, length, noise):
    data = text.encode()
    try:
        keys = parse_key_file(data[:start] + noise + data[start + length :], "f")
    except UsageError:
        return
    assert {len(key.secret) for key in keys} == {32}


@pytest.mark.parametrize("name", [HEX, f"0x{HEX[:-1]}", b64(A), b64(A)[:-1], b64(B), f"no/such/{HEX}"])
def test_key_in_place_of_a_file_name(name):
    with pytest.raises(FileNotFoundError if name.startswith("no/") else UsageError) as caught:
        load_keys(key_files=[name])
    assert name[-20:] not in "".join(traceback.format_exception(caught.value))


def test_missing_file(tmp_path):
    with pytest.raises(FileNotFoundError) as caught:
        load_keys(key_files=[tmp_path / "keys"])
    assert caught.value.filename == str(tmp_path / "keys")


def save(folder, text):
    (folder / "pakfs").mkdir(parents=True)
    (folder / "pakfs/keys").write_text(text)


def test_order_of_candidates(tmp_path, monkeypatch):
    ring = load_keys(HEX)
    # Set afterwards, since they are read on first need.
    monkeypatch.setenv("PAKFS_AES_KEY", f"{b64(RSA)}, {HEX}\n{HEX}")
    monkeypatch.setenv("XDG_CONFIG_HOME", str(tmp_path))
    save(tmp_path, f"{GUID} {B.hex()}")
    assert ring.candidates(GUID.lower()) == [B, A, RSA]
    assert pickle.loads(pickle.dumps(ring)).candidates(ZERO) == [A, RSA, B]
    assert repr(ring.given) == "(Key(guid=None),)"


def test_bad_ambient_keys_only_warn(home, monkeypatch, caplog):
    monkeypatch.delenv("XDG_CONFIG_HOME")
    monkeypatch.setenv("PAKFS_AES_KEY", f"{HEX[:-1]} {HEX}")
    save(home / ".config", f"{HEX[:-1]}\n{B.hex()}")
    ring = load_keys()
    assert ring.candidates(ZERO) == ring.candidates(GUID) == [A, B]
    first, second = caplog.messages
    assert "PAKFS_AES_KEY: item 1" in first
    assert f"pakfs{os.sep}keys: line 1" in second
    assert HEX[:8] not in caplog.text


def test_no_keys_anywhere(caplog):
    assert load_keys().candidates(ZERO) == []
    assert not caplog.messages

import base64
import json
import traceback

import pytest

from pakfs.keys import Key, load_keys
from pakfs.support.errors import UsageError
from tests.helpers.signing import crypto_ini, crypto_json, opened, rsa_numbers, spelled

MESSAGE = bytes(range(40))
GUID = "0123456789ABCDEF0123456789ABCDEF"


def ring(tmp_path, *texts, encoding="utf-8"):
    paths = [tmp_path / f"keys{number}" for number in range(len(texts))]
    for path, text in zip(paths, texts, strict=True):
        path.write_bytes(text.encode(encoding))
    return load_keys(key_files=paths)


@pytest.mark.parametrize(
    ("text", "encoding"),
    [
        (crypto_json(), "utf-8"),
        (crypto_json(order="big"), "utf-8-sig"),
        (crypto_json().replace("\n", "\r\n").replace("SigningKey", "signingkey"), "utf-16"),
        ("// ours\n" + crypto_json().replace("/", "\\/").replace("\n}", ",\n}"), "utf-8"),
        (crypto_ini(), "utf-8-sig"),
        (crypto_ini().replace("\n", "\r\n"), "utf-16"),
    ],
    ids=range(6),
)
def test_a_file_with_only_a_signing_key_as_people_save_it(tmp_path, text, encoding):
    keys = ring(tmp_path, text, encoding=encoding)
    assert keys.given == ()
    signature = keys.signing.sign(MESSAGE)
    assert opened(signature) == MESSAGE
    assert keys.signing.has_signed(MESSAGE, signature)


def test_a_public_key_verifies_but_does_not_sign(tmp_path):
    signature = ring(tmp_path, crypto_json()).signing.sign(MESSAGE)
    key = ring(tmp_path, crypto_json(private=False)).signing
    assert key.has_signed(MESSAGE, signature)
    wrapped = (int.from_bytes(signature) + rsa_numbers()[0]).to_bytes(129)
    for other in (b"", signature[1:], b"\0" + signature, wrapped, b"\xff" * 128):
        assert not key.has_signed(MESSAGE, other)
    assert not key.has_signed(MESSAGE[1:], signature)
    assert not ring(tmp_path, crypto_json(1)).signing.has_signed(MESSAGE, signature)
    with pytest.raises(UsageError, match="only the public half"):
        key.sign(MESSAGE)


def test_whether_the_project_wants_signing(tmp_path):
    aes = {"EncryptionKey": {"Key": base64.b64encode(bytes(32)).decode()}}
    assert ring(tmp_path, crypto_ini()).wants_signing
    assert not ring(tmp_path, crypto_ini().replace("=True", "=False")).wants_signing
    assert not ring(tmp_path, crypto_json(bEnablePakSigning=False)).wants_signing
    keys = ring(tmp_path, json.dumps(aes | {"SigningKey": None, "bEnablePakSigning": True}))
    assert (keys.wants_signing, keys.signing) == (True, None)


def test_several_files(tmp_path):
    assert ring(tmp_path, crypto_json(private=False), crypto_ini()).signing.is_private
    with pytest.raises(UsageError, match="different signing keys"):
        _ = ring(tmp_path, crypto_json(), crypto_json(1)).signing


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        (spelled()[2], spelled(1)[2], "does not belong"),
        (spelled()[2], spelled()[2][:-8], "does not belong"),
        (spelled()[2], spelled()[2][:50] + "?" + spelled()[2][51:], "private exponent .* not base64"),
        (spelled()[0], spelled()[0][:40], "512 to 8192 bits"),
        (spelled()[0], "", "modulus is missing"),
    ],
    ids=range(5),
)
def test_a_bad_key_fails_when_used_and_is_never_shown(tmp_path, old, new, cause):
    text = crypto_json(EncryptionKey={"Key": "ab" * 32}).replace(old, new)
    keys = ring(tmp_path, text)
    assert keys.given == (Key(b"\xab" * 32),)
    with pytest.raises(UsageError, match=cause) as caught:
        keys.signing.sign(MESSAGE)
    shown = "".join(traceback.format_exception(caught.value)) + repr(vars(keys))
    assert spelled()[2][:12] not in shown and str(rsa_numbers()[2])[:12] not in shown
    assert caught.value.__context__ is None


def test_a_key_is_chosen_by_its_guid(tmp_path):
    secondary = [{"Guid": GUID, "Name": "DLC", "Key": "cd" * 32}]
    keys = ring(tmp_path, crypto_json(EncryptionKey={"Key": "ab" * 32}, SecondaryEncryptionKeys=secondary))
    assert keys.by_guid("{01234567-89ab-cdef-0123-456789abcdef}") == Key(b"\xcd" * 32, GUID)
    assert keys.by_guid("0" * 32).secret == b"\xab" * 32
    with pytest.raises(UsageError, match=f"no key has the GUID 1+; .*{GUID}"):
        keys.by_guid("1" * 32)
    with pytest.raises(UsageError, match="malformed") as caught:
        keys.by_guid("ef" * 32)
    assert "efef" not in str(caught.value)

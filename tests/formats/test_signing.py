"""Signed paks and containers: making them, and what `pakfs verify` says of them."""

import hashlib
import json
import shutil
import zlib
from contextlib import closing

import pytest

from pakfs.formats.content import BytesContent
from pakfs.formats.iostore.archive import Container
from pakfs.formats.iostore.signature import TocSignatures
from pakfs.formats.pak.archive import PakArchive
from pakfs.formats.pak.signature import sign_pak, signature_belongs
from pakfs.formats.pak.writing.settings import Settings
from pakfs.formats.pak.writing.writer import PakWriter
from pakfs.formats.writer import Totals
from pakfs.keys import load_keys
from pakfs.support.atomic import Target, commit
from pakfs.support.errors import UsageError
from pakfs.support.storage import FileStorage
from tests.helpers.cli import invoke
from tests.helpers.containers import container_settings, write_container
from tests.helpers.judges import container_problems, shared
from tests.helpers.makepak import flip, make_pak
from tests.helpers.samples import compressible
from tests.helpers.signing import crypto_json, opened

FILES = {"A.ubulk": compressible(150_001, 1), "B.ubulk": b"tiny"}
RSA_SIZE = 128


@pytest.fixture
def key_file(tmp_path):
    (tmp_path / "Crypto.json").write_text(crypto_json())
    return tmp_path / "Crypto.json"


def signing_key(path):
    return load_keys(key_files=path).signing


def signed_pak(path, key_file, files=FILES):
    with Target(str(path), True) as pak, Target(str(path.with_suffix(".sig")), True) as sig:
        writer = PakWriter(pak, "../../../", Settings(method=""))
        writer.add_files([(name, BytesContent(data)) for name, data in files.items()])
        sig.write(sign_pak(pak, writer.finish(), signing_key(key_file)))
        commit(sig, pak)
    return path


def signed_container(path, key_file):
    return write_container(
        path, FILES, {}, container_settings(method="Zlib", signing_key=signing_key(key_file))
    )


def verify(archive, key_file=None):
    """Return the exit code, the problems and what was not checked."""
    result = invoke("verify", "--json", archive, *(["--key-file", key_file] if key_file else []))
    (report,) = json.loads(result.out)["archives"]
    return result.code, " ".join(one["error"] for one in report["problems"]), " ".join(report["unchecked"])


def sha1(data):
    return hashlib.sha1(data).digest()


def test_a_sig_holds_what_the_engine_looks_for(tmp_path, key_file):
    data = signed_pak(tmp_path / "a.pak", key_file).read_bytes()
    sig = (tmp_path / "a.sig").read_bytes()
    table = b"".join(zlib.crc32(data[at : at + 65536]).to_bytes(4, "little") for at in (0, 65536, 131072))
    assert sig[:12] + sig[12 + RSA_SIZE :] == bytes.fromhex("aa2d8373 01000000 80000000 03000000") + table
    assert opened(sig[12 : 12 + RSA_SIZE]) == data[-180:-160] + sha1(table)


def test_a_signed_pak_verifies_with_the_public_key_alone(tmp_path, key_file):
    pak = signed_pak(tmp_path / "a.pak", key_file)
    assert "needs the game's public key" in verify(pak)[2]
    key_file.write_text(crypto_json(private=False))
    code, _, unchecked = verify(pak, key_file)
    assert (code, "CRC-32" in unchecked, "public key" in unchecked) == (0, True, False)
    key_file.write_text(crypto_json(1))
    code, problems, _ = verify(pak, key_file)
    assert (code, "another key" in problems) == (5, True)


@pytest.mark.parametrize("at", [0, 4, 8, 12, 139, 140, 144, 155])
def test_a_changed_byte_of_a_sig_fails(tmp_path, key_file, at):
    pak = signed_pak(tmp_path / "a.pak", key_file)
    flip(tmp_path / "a.sig", at)
    assert verify(pak, key_file)[0] == 5


def test_a_table_that_was_made_to_fit_another_pak_fails_only_with_the_key(tmp_path, key_file):
    block = signed_pak(tmp_path / "a.pak", key_file).with_suffix(".sig").read_bytes()[: 12 + RSA_SIZE]
    pak = signed_pak(tmp_path / "a.pak", key_file, FILES | {"B.ubulk": b"evil"})
    sig = pak.with_suffix(".sig")
    sig.write_bytes(block + sig.read_bytes()[len(block) :])
    assert (verify(pak)[0], verify(pak, key_file)[0]) == (0, 5)


def test_whether_a_sig_belongs(tmp_path, key_file):
    def belongs(path):
        with closing(PakArchive(FileStorage(str(path)))) as pak:
            return signature_belongs(pak)

    assert belongs(signed_pak(tmp_path / "a.pak", key_file))
    other = signed_pak(tmp_path / "b.pak", key_file, FILES | {"B.ubulk": b"else"})
    shutil.copy(tmp_path / "a.sig", tmp_path / "b.sig")
    assert not belongs(other)
    (tmp_path / "b.sig").write_bytes(b"")
    assert not belongs(other)
    (tmp_path / "b.sig").unlink()
    assert not belongs(other)


def test_a_signed_container(tmp_path, key_file):
    utoc = signed_container(tmp_path / "a.utoc", key_file)
    code, _, unchecked = verify(utoc)
    assert (code, "--key-file" in unchecked, unchecked.count("public key")) == (0, True, 1)
    code, _, unchecked = verify(utoc, key_file)
    assert (code, "do not cover" in unchecked, "public key" in unchecked) == (0, True, False)
    data = utoc.read_bytes()
    signatures = TocSignatures.parse(data[data.index(b"Zlib") + 32 :], 5)
    assert opened(signatures.of_header) == sha1(data[:144])
    assert opened(signatures.of_block_hashes) == sha1(signatures.block_hashes)
    assert container_problems(utoc) == []


@pytest.mark.parametrize(
    ("part", "needs_key"),
    [
        ("header", True),
        ("first", True),
        ("second", True),
        ("table", False),
        ("data", False),
        ("filler", False),
    ],
)
def test_a_changed_byte_of_a_container_fails(tmp_path, key_file, part, needs_key):
    utoc = signed_container(tmp_path / "a.utoc", key_file)
    ucas, start = utoc.with_suffix(".ucas"), utoc.read_bytes().index(b"Zlib") + 36
    places = {
        "header": (utoc, 140),
        "first": (utoc, start),
        "second": (utoc, start + RSA_SIZE + 5),
        "table": (utoc, start + 2 * RSA_SIZE + 25),
        "data": (ucas, 30),
        "filler": (ucas, ucas.read_bytes().index(b"tinytiny") + 9),
    }
    flip(*places[part])
    assert (verify(utoc)[0], verify(utoc, key_file)[0]) == (0 if needs_key else 5, 5)


def test_with_a_key_an_unsigned_archive_is_pointed_out(tmp_path, key_file):
    for archive in make_pak(tmp_path / "a.pak", FILES), write_container(tmp_path / "b.utoc", FILES):
        code, _, unchecked = verify(archive, key_file)
        assert (code, "who made it" in unchecked) == (0, True)


def test_a_public_key_is_refused_before_the_work(key_file):
    key_file.write_text(crypto_json(private=False))
    with pytest.raises(UsageError, match="public half"):
        container_settings(signing_key=signing_key(key_file))


def test_the_signed_samples(tmp_path):
    folder = shared("assets/containers/signing")
    key_file = folder / "test-only-Crypto.json"
    for name in "Signed.pak", "SignedToc.utoc":
        code, _, unchecked = verify(folder / name, key_file)
        assert (code, "--key-file" in unchecked) == (0, False)
    key, data = signing_key(key_file), (folder / "Signed.pak").read_bytes()
    with Target(str(tmp_path / "a.pak"), False) as pak:
        pak.write(data)
        with closing(PakArchive(FileStorage(str(folder / "Signed.pak")))) as original:
            totals = Totals(index_sha1=original.facts.index_sha1)
        assert sign_pak(pak, totals, key) == (folder / "Signed.sig").read_bytes()
    toc = (folder / "SignedToc.utoc").read_bytes()
    with closing(Container(FileStorage(str(folder / "SignedToc.utoc")))) as container:
        before_index, blocks = toc[: container.toc.index_at], container.toc.blocks
    assert before_index.endswith(TocSignatures.make(toc[:144], before_index[-20 * blocks :], key).pack())

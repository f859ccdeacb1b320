import hashlib
import json
import struct

import pylocres
import pytest

import pakfs
from pakfs.assets import locres as module
from pakfs.assets.locres import HEAD_BYTES, is_locres, read_locres, write_locres
from pakfs.assets.po import compile_po, parse_po, render_po, texts
from pakfs.support.errors import CorruptError, UnsupportedError
from tests.helpers.makelocres import VERSIONS, locres

TEXTS = {("", "a"): "Same", ("Menu", "b"): "Same", ("Menu", "é"): "Grüße 🙂\r\n", ("Menu", "c"): ""}


@pytest.fixture(scope="module")
def real_files(corpus):
    """(bytes, answer) of every real translation."""
    media = corpus.parent / "assets" / "media"
    found = []
    for answer in json.loads((media / "answers.json").read_bytes())["assets"]:
        if answer["kind"] == "locres" and answer["member"]:
            with pakfs.open(corpus / answer["paths"][0]) as game, game.open(answer["member"]) as file:
                found.append((file.read(), answer))
        elif answer["kind"] == "locres":
            found.append(((media / answer["paths"][0]).read_bytes(), answer))
    assert {answer["version"] for _, answer in found} == set(VERSIONS)
    return found


def judged(data):
    file = pylocres.LocresFile()
    file.read(data)
    return [[space.name, entry.key, entry.hash, entry.translation] for space in file for entry in space]


def test_real_files_read_right_and_come_back_byte_for_byte(real_files):
    for data, answer in real_files:
        found = read_locres(data)
        entries = [
            [space.name.text, entry.key.text, entry.source_hash, entry.translation.text]
            for space in found.namespaces
            for entry in space.entries
        ]
        digest = hashlib.sha256(json.dumps(entries, separators=(",", ":")).encode()).hexdigest()
        assert (found.version, digest) == (answer["version"], answer["reference"]["entries_sha256"])
        assert is_locres(data[:HEAD_BYTES], len(data))
        assert write_locres(found) == data
        assert parse_po(render_po(data)) == texts(data)


def test_another_reader_sees_only_the_edit_in_a_real_file(real_files):
    for data, _ in real_files:
        if expected := judged(data):
            expected[0][3] = "Neu: Größe\r\n剣"
            assert judged(compile_po(data, {next(iter(texts(data))): expected[0][3]})) == expected


@pytest.mark.parametrize("version", VERSIONS)
def test_an_edit_leaves_the_entry_that_shared_its_text(version):
    data = locres(TEXTS, version)
    assert write_locres(read_locres(data)) == data
    edited = compile_po(data, {",a": "Größe"})
    assert edited == locres(TEXTS | {("", "a"): "Größe"}, version)
    assert [entry[3] for entry in judged(edited)[:2]] == ["Größe", "Same"]


@pytest.mark.parametrize("version", VERSIONS)
def test_a_file_of_another_length_is_refused(version):
    data = locres(TEXTS, version)
    for wrong in [*(data[:length] for length in range(len(data))), data + b"\0"]:
        with pytest.raises(CorruptError):
            read_locres(wrong)


def test_the_header_tells_what_gets_no_view():
    good = locres(TEXTS)
    newer = good[:16] + b"\4" + good[17:]
    for data in (b"", good[:20], good[:40], newer, b"version https://git-lfs", bytes(100)):
        assert not is_locres(data[:HEAD_BYTES], len(data))
    for data in [locres(entries, version) for version in VERSIONS for entries in (TEXTS, {})]:
        assert is_locres(data[:HEAD_BYTES], len(data))
    with pytest.raises(UnsupportedError, match="version 4"):
        read_locres(newer)


def test_a_file_with_no_table_is_empty():
    data = module.MAGIC + struct.pack("<BqI", 1, -1, 0)
    assert texts(data) == {}
    assert compile_po(data, {}) == data


def test_a_small_file_cannot_spell_out_gigabytes():
    text = "x" * 100_000
    with pytest.raises(CorruptError, match="more text than the limit"):
        render_po(locres({("", str(key)): text for key in range(2000)}))

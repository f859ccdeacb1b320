import hashlib
import json
import struct

import pytest

import pakfs
from pakfs.assets.translations import locres as module
from pakfs.assets.translations.locres import HEAD_BYTES, check_head, read_locres, write_locres
from pakfs.support.errors import CorruptError, PakError, UnsupportedError
from tests.helpers.makelocres import VERSIONS, locres
from tests.helpers.translating import compile_po, judged, parse_po, render_po, texts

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


def test_real_files_read_right_and_come_back_byte_for_byte(real_files):
    for data, answer in real_files:
        found = read_locres(data)
        entries = [
            [space.name, entry.key, entry.source_hash, entry.text]
            for space in found.namespaces
            for entry in space.entries
        ]
        digest = hashlib.sha256(json.dumps(entries, separators=(",", ":")).encode()).hexdigest()
        assert (found.version, digest) == (answer["version"], answer["reference"]["entries_sha256"])
        assert write_locres(found) == data
        assert parse_po(render_po(data)) == texts(data)


def test_the_hashes_of_real_files_are_ours(real_files):
    functions = set()
    for data, answer in real_files:
        file = read_locres(data)
        if file.version >= 2 and any(file.entries()):
            functions.add(hasher := module.name_hash_of(file))
            assert all(hasher(space.name) == space.name_hash for space in file.namespaces), answer["paths"]
            assert all(hasher(entry.key) == entry.key_hash for entry in file.entries())
    assert [hasher("CityGreeting") for hasher in sorted(functions, key=lambda hasher: hasher.__name__)] == [
        0x3ED5C9F9,
        0xCCBD1D1E,
        0x8D8D37B2,
    ]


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
        with pytest.raises(PakError):
            check_head(data[:HEAD_BYTES], len(data))
    for data in [locres(entries, version) for version in VERSIONS for entries in (TEXTS, {})]:
        check_head(data[:HEAD_BYTES], len(data))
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

import contextlib
import gzip
import hashlib
import io
import os

import pytest
from hypothesis import given
from hypothesis import strategies as st

from pakfs import CorruptError, PakError, UnsupportedError
from pakfs.tools.snapshot import Snapshot
from tests.helpers.cli import invoke
from tests.helpers.makepak import KEY, make_pak
from tests.helpers.trees import write_tree

FIRST_LINE = b"pakfs snapshot 1\n"
HEADER = b'{"format_version": 1, "mount_point": "../../../", "relative": false, "version": "11"}\n'
VERSION_1 = HEADER + (
    b'["G/a.txt",3,"ba7816bf8f01cfea414140de5dae2223b00361a396177a9cb410ff61f20015ad","a9993e364706816aba3e",true]\n'
    b"abc"
    b'["G/b.bin",1,"6e340b9cffb37a989ca544e6bb780a2c78901d3fb33738768511a30617afa01d","5ba93c9db0cff93f52b5",false]\n'
)
FILES = {"G/a.txt": b"abc", "G/b.bin": b"\0"}


def packed(body):
    return FIRST_LINE + gzip.compress(body)


def parse(data):
    return Snapshot(io.BytesIO(data), "x")


@pytest.mark.linux
def test_an_overlay_may_have_a_name_that_is_not_utf8(tmp_path):
    pak, saved = make_pak(tmp_path / "a.pak", FILES), tmp_path / "saved"
    overlay = write_tree(tmp_path / "overlay", {"G/\udcff.txt": b"x"})
    assert invoke("snapshot", pak, saved, "--overlay", overlay).code == 0
    assert invoke("diff", saved, pak, "--overlay", overlay).code == 0
    assert invoke("diff", saved, pak).raw == b"removed G/\xff.txt\n"


def test_version_1_stays_readable(tmp_path):
    (tmp_path / "saved").write_bytes(packed(VERSION_1))
    result = invoke(
        "diff", tmp_path / "saved", write_tree(tmp_path / "new", FILES | {"G/a.txt": b"abd"}), "--text"
    )
    assert result.out.startswith("changed G/a.txt\n--- a/G/a.txt\n+++ b/G/a.txt\n@@ -1 +1 @@\n-abc\n")
    assert "b.bin" not in result.out


def test_what_is_written(tmp_path):
    assert invoke("snapshot", make_pak(tmp_path / "a.pak", FILES), tmp_path / "saved", "--text").code == 0
    data = (tmp_path / "saved").read_bytes()
    assert data.startswith(FIRST_LINE)
    assert gzip.decompress(data.removeprefix(FIRST_LINE)) == VERSION_1.replace(b"}", b', "deleted": []}')


@pytest.mark.parametrize("flags", [[], ["--relative"]])
def test_delete_records_are_compared(tmp_path, flags):
    def mod(name, deleted):
        return make_pak(tmp_path / name, FILES | dict.fromkeys(deleted), mount_point="../../../P/")

    many = [f"G/{'long' * 20}{number}" for number in range(1000)]
    old, saved = mod("old.pak", ["G/x", *many]), tmp_path / "saved"
    assert invoke("snapshot", old, saved, *flags).code == 0
    assert invoke("diff", saved, old).code == 0
    assert invoke("diff", saved, mod("new.pak", ["G/y", *many])).out == "restored P/G/x\ndeleted P/G/y\n"
    assert invoke("snapshot", mod("none.pak", []), saved, *flags).code == 0
    assert invoke("diff", saved, mod("one.pak", ["G/y"])).out == "deleted P/G/y\n"


def test_a_snapshot_that_does_not_list_delete_records_says_nothing_of_them(tmp_path):
    (tmp_path / "saved").write_bytes(packed(VERSION_1))
    assert invoke("diff", tmp_path / "saved", make_pak(tmp_path / "a.pak", FILES | {"G/x": None})).code == 0


def test_texts_read_in_any_order(tmp_path):
    files = {f"{n:03}": b"text %d" % n for n in range(600)}
    invoke("snapshot", make_pak(tmp_path / "a.pak", files), tmp_path / "saved", "--text")
    snapshot = parse((tmp_path / "saved").read_bytes())
    assert [record.sha256 for record in snapshot.records] == [
        hashlib.sha256(one).digest() for one in files.values()
    ]
    assert [snapshot.text(snapshot.records[n]) for n in (599, 0, 300)] == [
        b"text 599",
        b"text 0",
        b"text 300",
    ]


def test_only_a_snapshot_is_replaced(tmp_path):
    pak, saved = make_pak(tmp_path / "a.pak", FILES), tmp_path / "saved"
    before = pak.path.read_bytes()
    for target in (pak, tmp_path, tmp_path / "no/folder"):
        assert invoke("snapshot", pak, target).code == 7
    assert pak.path.read_bytes() == before
    saved.write_bytes(packed(HEADER))
    assert invoke("snapshot", pak, saved).code == 0
    assert [record.text_at for record in parse(saved.read_bytes()).records] == [None, None]
    assert sorted(os.listdir(tmp_path)) == ["a.pak", "saved"]


def test_an_unreadable_file(tmp_path):
    pak = make_pak(tmp_path / "a.pak", FILES, key=KEY, encrypt={"G/a.txt"})
    good, partial = tmp_path / "good", tmp_path / "partial"
    assert invoke("snapshot", pak, good, "-a", KEY.hex()).code == 0
    before = good.read_bytes()
    assert KEY.hex().encode() not in gzip.decompress(before.removeprefix(FIRST_LINE))
    assert invoke("snapshot", pak, good).code == invoke("snapshot", pak, partial).code == 4
    assert good.read_bytes() == before
    result = invoke("diff", partial, good)
    assert (result.code, result.out) == (5, "")
    assert "G/a.txt: it could not be read when" in result.err
    assert sorted(os.listdir(tmp_path)) == ["a.pak", "good", "partial"]


def test_an_archive_that_will_not_open_stops_it(tmp_path):
    make_pak(tmp_path / "a.pak", FILES)
    make_pak(tmp_path / "b.pak", FILES, key=KEY, encrypt_index=True)
    assert invoke("snapshot", tmp_path, tmp_path / "saved").code == 4
    assert not (tmp_path / "saved").exists()


def test_a_newer_version_is_refused():
    with pytest.raises(UnsupportedError, match="x: a newer pakfs"):
        parse(b"pakfs snapshot 2\nanything")


def test_cut_at_every_length():
    data = packed(VERSION_1)
    for length in range(len(data)):
        with pytest.raises(CorruptError, match=r"^x: "):
            parse(data[:length])


@pytest.mark.parametrize(
    "records",
    [
        lambda: b"x" * (1 << 20),
        lambda: b'["a",0,"","",false]\n' * 9999,
        lambda: b'["a",99999999999,"","",true]\n',
        lambda: b"".join(b'["%05d%s",0,"","",false]\n' % (n, b"a" * 60_000) for n in range(900)),
    ],
    ids=["line", "repeats", "text", "paths"],
)
def test_bombs_are_refused(records):
    with pytest.raises(CorruptError):
        parse(packed(HEADER + records()))


@given(st.integers(0, len(VERSION_1)), st.integers(0, 9), st.binary(max_size=4), st.booleans())
def test_any_damage_gives_a_snapshot_or_our_error(position, length, filler, inside):
    def damage(data):
        return data[:position] + filler + data[position + length :]

    with contextlib.suppress(PakError):
        snapshot = parse(packed(damage(VERSION_1)) if inside else damage(packed(VERSION_1)))
        assert all(len(snapshot.text(record) or b"") in (0, record.size) for record in snapshot.records)

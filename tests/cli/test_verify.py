import json

import pytest

from tests.helpers.cli import invoke, run
from tests.helpers.makepak import KEY, flip, make_pak, make_sig, repair_hashes
from tests.helpers.samples import FILES, compressible

BIG = "Game/Content/Maps/Big.umap"


def report(pak, *flags):
    result = invoke("verify", "--json", pak, *flags)
    (archive,) = json.loads(result.out)["archives"]
    assert archive["ok"] == (result.code == 0)
    return (
        result.code,
        [problem["path"] or problem["error"] for problem in archive["problems"]],
        archive["unchecked"],
    )


@pytest.mark.parametrize("version", ["4", "11"])
def test_every_bad_entry_is_named(tmp_path, version):
    files = {f"f{number:02}": compressible(200_000, number) for number in range(30)}
    pak = make_pak(tmp_path / "a.pak", files, version, method="Zlib")
    flip(pak, pak.entries["f03"].payload[50])
    flip(pak, pak.entries["f17"].record[10])
    flip(pak, pak.entries["f29"].record[60])
    result = run("verify", pak)
    assert result.code == 5
    assert [name for name in files if f"a.pak: {name}: " in result.err] == ["f03", "f17", "f29"]


def test_cat_delivers_the_bytes_of_a_bad_hash(tmp_path):
    pak = make_pak(tmp_path / "a.pak", {"a": b"\0bc"})
    flip(pak, pak.entries["a"].payload[0])
    result = invoke("cat", pak, "a")
    assert (result.code, result.raw) == (5, b"\xffbc")
    assert "a.pak: a: " in result.err
    assert invoke("cat", "--no-verify", pak, "a").code == 0


def test_indexes_that_disagree(tmp_path):
    pak = make_pak(tmp_path / "a.pak", {"only.txt": b"x"})
    flip(pak, pak.path_hashes[5])
    pak.path.write_bytes(repair_hashes(pak.path.read_bytes()))
    code, (problem,), _ = report(pak)
    assert code == 5
    assert "only.txt" in problem


@pytest.mark.parametrize("form", ["crc", "sha1", "old"])
def test_signature_table(tmp_path, form):
    pak = make_pak(tmp_path / "a.pak", FILES, gap=100, sig=form)
    code, problems, (unchecked,) = report(pak)
    assert (code, problems) == (0, [])
    assert "RSA" in unchecked
    flip(pak, pak.entries[BIG].payload.stop + 1)
    assert report(pak)[:2] == (5, ["a.sig: 1 of the pak's 6 chunks of 64 KiB do not match it: 3"])


def test_a_signature_of_another_pak_is_reported_but_the_files_read(tmp_path):
    make_sig(make_pak(tmp_path / "a.pak", {}))
    pak = make_pak(tmp_path / "a.pak", FILES)
    assert "another pak" in report(pak)[1][0]
    assert invoke("cat", pak, "root.txt").code == 0


def test_it_says_what_it_could_not_check(tmp_path):
    assert report(make_pak(tmp_path / "a.pak", FILES, entry_hash="zero"))[2] == [
        "the hash of 5 entries, which have none"
    ]
    pak = make_pak(tmp_path / "a.pak", FILES, method="Zlib", key=KEY, encrypt=[BIG])
    assert report(pak)[::2] == (4, ["that 1 entries decode"])
    flip(pak, pak.entries[BIG].payload[9])
    assert BIG in report(pak)[1]


def test_relative_leaves_the_mount_point_out(tmp_path):
    pak = make_pak(tmp_path / "a.pak", {"a": b"abc"}, mount_point="../../../Game/")
    flip(pak, pak.entries["a"].payload[0])
    assert report(pak)[1] == ["Game/a"]
    assert report(pak, "--relative")[1] == ["a"]


@pytest.mark.parametrize(("entry_hash", "bad"), [("stored", ["a"]), ("original", [])])
def test_without_the_key_an_entry_is_bad_only_if_others_match(tmp_path, entry_hash, bad):
    files = {"a": b"a" * 99, "b": b"b" * 99}
    pak = make_pak(tmp_path / "a.pak", files, key=KEY, encrypt=True, entry_hash=entry_hash)
    flip(pak, pak.entries["a"].payload[0])
    assert [problem for problem in report(pak)[1] if problem in files] == bad

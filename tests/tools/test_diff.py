import json
import os
import shutil

import pytest

from tests.helpers.cli import invoke
from tests.helpers.corpus import ARCHIVES, MERGED, expected_hashes, key_flags, label
from tests.helpers.makepak import KEY, flip, make_pak
from tests.helpers.maketoc import make_container
from tests.helpers.trees import write_tree

OLD = {"G/same": b"same" * 99, "G/edited": b"aaaa", "G/grown": b"1", "G/gone": b"", "G/case": b"c"}
NEW = {"G/same": b"same" * 99, "G/edited": b"aaab", "G/grown": b"12", "G/new": b"", "G/CASE": b"c"}
CHANGES = {"added": ["G/new"], "removed": ["G/gone"], "changed": ["G/edited", "G/grown"]}
NONE = {"added": [], "removed": [], "changed": []}


def snapshot(path, files):
    assert invoke("snapshot", make_pak(path.with_suffix(".pak"), files), path, "--text").code == 0
    return path


KINDS = {
    "pak": lambda path, files: make_pak(path.with_suffix(".pak"), files),
    "encrypted": lambda path, files: make_pak(
        path.with_suffix(".pak"), files, method="Zlib", key=KEY, encrypt=True
    ),
    "container": lambda path, files: make_container(path.with_suffix(".utoc"), files),
    "game": lambda path, files: make_pak(path / "Content/Paks/a.pak", files, entry_hash="zero") and path,
    "loose": write_tree,
    "snapshot": snapshot,
}


def diff(*arguments):
    result = invoke("diff", "--json", *arguments)
    changes = json.loads(result.out)
    assert result.code == (changes != NONE), result.err
    return changes


@pytest.mark.parametrize("new", KINDS)
@pytest.mark.parametrize("old", KINDS)
def test_any_two_kinds(tmp_path, old, new):
    assert (
        diff(KINDS[old](tmp_path / "old", OLD), KINDS[new](tmp_path / "new", NEW), "-a", KEY.hex()) == CHANGES
    )


def test_plain_output_and_filters(tmp_path):
    old, new = write_tree(tmp_path / "old", OLD), write_tree(tmp_path / "new", NEW)
    assert (
        invoke("diff", old, new).out == "changed G/edited\nremoved G/gone\nchanged G/grown\nadded   G/new\n"
    )
    assert diff(old, new, "--filter", "e*") == NONE | {"changed": ["G/edited"]}
    assert "no file matches" in invoke("diff", old, new, "--filter", "z").err


def test_many_files(tmp_path):
    files = {f"d/{n:03}": b"%03d" % n for n in range(900)}
    old = make_pak(tmp_path / "old.pak", files, entry_hash="zero")
    new = make_pak(tmp_path / "new.pak", files | {"d/007": b"bad", "d/888": b"bad"})
    assert diff(old, new) == NONE | {"changed": ["d/007", "d/888"]}


@pytest.mark.parametrize("kind", ["pak", "snapshot"])
def test_stored_hashes_are_trusted_unless_deep(tmp_path, kind):
    old, new = KINDS[kind](tmp_path / "old", OLD), make_pak(tmp_path / "new.pak", OLD)
    flip(new, new.entries["G/same"].payload.start)
    assert diff(old, new) == NONE
    result = invoke("diff", old, new, "--deep")
    assert (result.code, result.out) == (5, "")
    assert "new.pak: G/same" in result.err


def test_an_entry_without_its_key_is_an_error(tmp_path):
    new = make_pak(tmp_path / "new.pak", NEW, key=KEY, encrypt={"G/same"})
    result = invoke("diff", write_tree(tmp_path / "old", OLD), new, "--json")
    assert (result.code, json.loads(result.out)) == (4, CHANGES)


@pytest.mark.linux
def test_the_key_file_may_be_a_pipe(tmp_path):
    pak = make_pak(tmp_path / "a.pak", {"a": b"a"}, key=KEY, encrypt_index=True)
    reading, writing = os.pipe()
    os.write(writing, KEY.hex().encode())
    os.close(writing)
    result = invoke("diff", pak, pak, "--key-file", f"/dev/fd/{reading}")
    os.close(reading)
    assert (result.code, result.err) == (0, "")


def test_an_archive_that_will_not_open_stops_it(tmp_path):
    good = make_pak(tmp_path / "game/a.pak", OLD)
    make_pak(tmp_path / "game/b.pak", NEW, key=KEY, encrypt_index=True)
    for sides in ((good, tmp_path / "game"), (tmp_path / "game", good)):
        result = invoke("diff", *sides)
        assert (result.code, result.out) == (4, "")
    assert invoke("diff", good, tmp_path / "missing").code == 6


@pytest.mark.parametrize("extracted_as", [[], ["--relative"]])
@pytest.mark.parametrize("compared_as", [[], ["--relative"]])
def test_paths_are_brought_to_one_form(tmp_path, extracted_as, compared_as):
    pak = make_pak(tmp_path / "a.pak", OLD | {"inner.pak": b"data"}, mount_point="../../../Game/Content/")
    invoke("extract", pak, tmp_path / "out", *extracted_as)
    invoke("snapshot", pak, tmp_path / "saved", *extracted_as)
    assert diff(pak, tmp_path / "out", *compared_as) == NONE
    assert diff(tmp_path / "saved", pak, *compared_as) == NONE


def test_a_mount_is_a_loose_folder(tmp_path, mount):
    pak = make_pak(tmp_path / "a.pak", OLD | {"inner.pak": b"data"}, mount_point="../../../Game/")
    assert diff(pak, mount(pak, "--relative")) == NONE


def test_the_overlay_lies_over_new(tmp_path):
    pak, overlay = make_pak(tmp_path / "a.pak", OLD), write_tree(tmp_path / "mod", {"G/edited": b"mine"})
    assert diff(pak, pak, "--overlay", overlay) == NONE | {"changed": ["G/edited"]}


@pytest.mark.linux
def test_oddities_in_a_loose_folder(tmp_path):
    new = write_tree(tmp_path / "new", OLD | {"G/SAME": b"twin"})
    (new / "G/loop").symlink_to(new)
    (new / "G/dangling").symlink_to("nowhere")
    result = invoke("diff", make_pak(tmp_path / "a.pak", OLD), new)
    assert (result.code, result.out) == (7, "")
    assert all(word in result.err for word in ("G/SAME", "loop", "dangling"))


@pytest.mark.parametrize("kind", ["pak", "snapshot"])
def test_unified_diffs(tmp_path, kind):
    huge = b"line\n" * 1_700_000
    old = {"a": "x\né\n".encode("utf-16"), "b": b"\0one", "c": b"gone", "d": b"text\n", "e": huge}
    new = {"a": "x\nü\n".encode("utf-16"), "b": b"\0two", "d": "text\n".encode("utf-16"), "e": huge + b"x"}
    sides = KINDS[kind](tmp_path / "old", old), write_tree(tmp_path / "new", new)
    edit = "--- a/a\n+++ b/a\n@@ -1,2 +1,2 @@\n x\n-é\n+ü\n"
    removal = "--- a/c\n+++ /dev/null\n@@ -1 +0,0 @@\n-gone\n\\ No newline at end of file\n"
    assert invoke("diff", *sides, "--text").out == (
        f"changed a\n{edit}changed b\n(binary)\nremoved c\n{removal}"
        "changed d\n(the same text in another encoding)\nchanged e\n(larger than 8 MiB)\n"
    )
    assert diff(*sides, "--text")["diffs"] == {"a": edit, "c": removal}


@pytest.mark.parametrize("merged", MERGED, ids=label)
def test_a_real_base_against_base_and_patch(corpus, tmp_path, merged):
    inside = [one for one in ARCHIVES if one["file"].startswith(merged["folder"] + "/")]
    bases = [one for one in inside if "_P." not in one["file"]]
    shutil.copytree(corpus / merged["folder"], tmp_path / "base", ignore=shutil.ignore_patterns("*_P.*"))
    before = {path: digest for one in bases for path, digest in expected_hashes(one).items()}
    after = expected_hashes(merged)
    keys = [flag for one in inside for flag in key_flags(one)]
    assert diff(tmp_path / "base", corpus / merged["folder"], *keys) == {
        "added": sorted(after.keys() - before.keys()),
        "removed": sorted(before.keys() - after.keys()),
        "changed": sorted(path for path in before.keys() & after.keys() if before[path] != after[path]),
    }


def test_the_notes_of_packing_tools_are_no_change(tmp_path):
    notes = {".unrealpak.json": b'{"mountPoint": "../../../G/"}', ".pakfs/sources": b""}
    folder = write_tree(tmp_path / "loose", {"a": b"a", **notes})
    assert diff(folder, make_pak(tmp_path / "a.pak", {"G/a": b"a"})) == NONE

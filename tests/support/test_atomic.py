import json
import os

import pytest

from pakfs.support import journal
from pakfs.support.atomic import Target, commit


def filled(folder, names, force):
    targets = [Target(str(folder / name), force) for name in names]
    for target in targets:
        target.write(b"new")
    return targets


def listing(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir() if path.is_file()}


@pytest.mark.parametrize("final", ["a\0", "\ud800"])
def test_a_journal_with_an_impossible_name_is_passed_over(tmp_path, final):
    output = str(tmp_path / "a.utoc")
    with open(journal.journal_of(output), "w") as file:
        json.dump({"format_version": 1, "renames": [[final, ".pakfs-0.part", ".pakfs-1.part", 0, 0]]}, file)
    journal.warn_if_halfway(output)
    journal.mend(output)
    assert not listing(tmp_path)


def test_outputs_appear_together(tmp_path):
    (tmp_path / "a").write_bytes(b"old")
    targets = filled(tmp_path, "abc", force=True)
    assert listing(tmp_path)["a"] == b"old"
    commit(*targets)
    assert listing(tmp_path) == dict.fromkeys("abc", b"new")


@pytest.mark.parametrize("force", [False, True])
def test_if_the_last_cannot_appear_none_does(tmp_path, force):
    before = {"a": b"old"} if force else {}
    for name, data in before.items():
        (tmp_path / name).write_bytes(data)
    targets = filled(tmp_path, "abc", force)
    os.mkdir(tmp_path / "c")
    with pytest.raises(OSError, match=r"exists|directory|denied"):
        commit(*targets)
    for target in targets:
        target.discard()
    assert listing(tmp_path) == before

"""A container's chunk overrides the game's chunk of the same id, whatever its path."""

import json
import os
from contextlib import closing

import pytest

from pakfs.formats.iostore.archive import Container
from pakfs.sources.session import OpenOptions, open_archives
from tests.helpers.built import contents
from tests.helpers.chunkids import id_of, make_mod
from tests.helpers.cli import invoke
from tests.helpers.makepak import make_pak

A, BULK, B = "Game/Content/A.uasset", "Game/Content/A.ubulk", "Game/Content/Other/B.uasset"
BASE = {A: b"base a", BULK: b"base bulk", B: b"base b"}
ELSEWHERE = "Wrong/Copy.uasset"


@pytest.fixture
def paks(tmp_path):
    folder = tmp_path / "Game/Content/Paks"
    make_mod(folder / "pakchunk0.utoc", BASE)
    return folder


def clashes(*arguments):
    groups = json.loads(invoke("conflicts", "--json", *arguments).out)["conflicts"]
    return [
        (os.path.basename(group["winner"]), os.path.basename(group["loser"]), file["path"])
        for group in groups
        for file in group["files"]
    ]


@pytest.mark.parametrize("name", ["~mods/X_P", "X_P", "~mods/X", "zX"])
def test_a_chunk_without_a_path_shows_under_the_games(paks, name):
    make_mod(paks / f"{name}.utoc", pathless={A: b"the mod's a", "Game/Content/New.uasset": b"new"})
    assert contents(paks) == BASE | {A: b"the mod's a"}
    assert f"{os.path.basename(name)}.utoc: wins" in invoke("which", paks, A).out
    assert "by its chunk id" in invoke("which", paks, A).out


def test_a_chunk_with_another_path_shows_under_both(paks):
    make_mod(paks / "X_P.utoc", {ELSEWHERE: b"x"}, ids={ELSEWHERE: A})
    assert contents(paks) == BASE | {A: b"x", ELSEWHERE: b"x"}


def test_the_id_beats_the_path_within_one_mod(paks):
    make_mod(paks / "X_P.utoc", {A: b"for b", B: b"for a"}, ids={A: B, B: A})
    assert (contents(paks)[A], contents(paks)[B]) == (b"for a", b"for b")


def test_ranks_and_delete_records_hold(paks):
    make_mod(paks / "~mods/X_P.utoc", pathless={A: b"x", B: b"x", BULK: b"x"})
    make_mod(paks / "pakchunk0_1_P.utoc", {A: b"patched"})
    make_pak(paks / "gone_1_P.pak", {B: None})
    make_pak(paks / "early_P.pak", {BULK: None})
    assert contents(paks) == {A: b"patched", BULK: b"x"}


def test_each_claim_has_an_inode_of_its_own_that_stays(paks):
    make_mod(paks / "X_P.utoc", {ELSEWHERE: b"x"}, {B: b"x"}, ids={ELSEWHERE: A})
    make_mod(paks / "Y_P.utoc", pathless={A: b"y"})
    with closing(open_archives([paks], OpenOptions())) as merged:
        inodes = [node.inode for node in (*merged.folders, *merged.entries())]
        assert len(set(inodes)) == len(inodes)
        assert merged.lookup(A).inode == merged.claims(A)[-1].inode


def test_opening_reads_no_name_and_tables_no_id_of_the_game(paks, monkeypatch):
    make_mod(paks / "X_P.utoc", pathless={A: b"x"})
    asked = []
    for method in ("columns", "chunk_ids"):

        def spy(self, *arguments, method=method, real=getattr(Container, method)):  # noqa: B008
            asked.append((method, os.path.basename(self.path)))
            return real(self, *arguments)

        monkeypatch.setattr(Container, method, spy)
    with closing(open_archives([paks], OpenOptions())) as merged:
        assert asked == []
        assert merged.lookup(A).read(0, 9) == b"x"
    assert asked == [("columns", "pakchunk0.utoc"), ("chunk_ids", "X_P.utoc")]


@pytest.mark.parametrize(
    "form", [{"pathless": {A: b"x"}}, {"files": {A: b"x"}}, {"files": {"A": b"x"}, "ids": {"A": A}}]
)
def test_mods_clash_once_under_the_games_path(paks, form):
    make_mod(paks / "~mods/X_P.utoc", **form)
    assert clashes(paks) == []
    assert clashes(paks, "--all") == [("X_P.utoc", "pakchunk0.utoc", A)]
    make_mod(paks / "~mods/Y_P.utoc", pathless={A: b"y", "shader": b"y"})
    make_mod(paks / "~mods/Z_P.utoc", pathless={"shader": b"z"})
    assert clashes(paks) == [("Y_P.utoc", "X_P.utoc", A)]
    assert "pakfs merge" in invoke("conflicts", paks).err


def test_mods_clash_on_a_chunk_that_has_no_path_anywhere(tmp_path):
    for name in "XY":
        make_mod(tmp_path / f"{name}_P.utoc", pathless={A: name.encode()})
    assert clashes(tmp_path) == [("Y_P.utoc", "X_P.utoc", f"chunk {id_of(A).hex()}")]


def test_an_asset_is_split_by_chunk_ids(paks):
    make_mod(paks / "X_P.utoc", pathless={A: b"x"})
    make_mod(paks / "Y_P.utoc", pathless={BULK: b"y"})
    assert f"  {A} from X_P.utoc\n  {BULK} from Y_P.utoc\n" in invoke("conflicts", paks).out


def test_such_a_mod_alone_says_why_it_shows_nothing(paks):
    result = invoke("list", make_mod(paks / "X_P.utoc", pathless={A: b"x"}))
    assert (result.code, result.out, result.err.count("no directory index")) == (0, "", 1)
    assert invoke("list", paks).err == ""


def test_a_mount_shows_the_mods_chunk(paks, mount):
    make_mod(paks / "X_P.utoc", pathless={A: b"the mod's a"})
    root = mount(paks)
    assert ((root / A).read_bytes(), (root / B).read_bytes()) == (b"the mod's a", BASE[B])

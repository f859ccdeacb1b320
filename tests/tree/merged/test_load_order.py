"""Which archive wins, against the engine's rules and against a naive model of them."""

import json
import os
import tempfile
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import pakfs
from tests.helpers.cli import invoke
from tests.helpers.makepak import make_pak
from tests.helpers.maketoc import make_container
from tests.helpers.samples import contents

RANKS = {
    "Game/Content/Paks/Game-Windows.pak": 4,
    "Game/Content/Paks/pakchunk0.pak": 3,
    "Game/Content/Paks/~mods/Mod.pak": 3,
    "Game/Content/Paks/~mods/Mod_p.PAK": 103,
    "Game/Content/Paks/Game-Windows_0_P.pak": 104,
    "Game/Content/Paks/a_1_P.pak": 203,
    "Game/Content/Paks/a_9_P.pak": 1003,
    "Game/Content/Paks/a_1.5_P.pak": 203,
    "Game/Content/Paks/a_-2_P.pak": 103,
    "Game/Content/Paks/a_v2_P.pak": 103,
    "Engine/Content/Paks/e.pak": 2,
    "Game/Saved/Paks/s.pak": 1,
    "Game/Content/Paks/a_20240101120000_P.pak": 2024010112000103,
    "Engine/Programs/CrashReportClient/Content/Paks/CrashReportClient.pak": 0,
    "Game/Other/o.pak": 0,
    "Other/o_P.pak": 100,
}


def test_ranks_in_a_game(tmp_path):
    for path in RANKS:
        make_pak(tmp_path / path, {"f": b"x"})
    assert {
        Path(one.path).relative_to(tmp_path).as_posix(): one.rank for one in pakfs.open(tmp_path).archives
    } == RANKS


@pytest.mark.linux
def test_a_link_to_the_paks_folder_keeps_the_ranks(tmp_path):
    for name in ("Game-Windows.pak", "~mods/Mod.pak"):
        make_pak(tmp_path / "Game/Content/Paks" / name, {"f": name.encode()})
    (tmp_path / "link").symlink_to("Game/Content/Paks")
    assert contents(tmp_path / "link") == {"f": b"Game-Windows.pak"}


def test_ties_go_to_the_path_that_sorts_last_without_regard_to_case(tmp_path):
    names = ["a.pak", "B.pak", "pakchunk10.pak", "pakchunk9.pak", "~mods/a.pak"]
    paks = [make_pak(tmp_path / name, {"f": name.encode()}) for name in names]
    for sources in (tmp_path, paks, paks[::-1], [tmp_path, *paks]):
        archives = pakfs.open(sources).archives
        assert [(Path(one.path).relative_to(tmp_path).as_posix(), one.rank) for one in archives] == [
            (n, 3) for n in names
        ]


def test_folders_merge_on_full_paths_and_keep_the_base_spelling(tmp_path):
    make_pak(
        tmp_path / "base.pak", {"Content/A.txt": b"old", "Content/B.txt": b"b"}, mount_point="../../../Game/"
    )
    make_container(tmp_path / "mod_P.utoc", {"a.TXT": b"new"}, mount_point="../../../game/content/")
    assert contents(tmp_path) == {"Game/Content/a.TXT": b"new", "Game/Content/B.txt": b"b"}


def test_a_folder_keeps_the_name_that_a_file_also_has(tmp_path):
    make_pak(tmp_path / "a.pak", {"x/inner": b"1", "x~file": b"2"})
    make_pak(tmp_path / "b_P.pak", {"X": b"3"})
    assert contents(tmp_path) == {"x/inner": b"1", "x~file": b"2", "X~file2": b"3"}
    assert "a folder has the same name" in invoke("list", tmp_path).err


def test_a_deleted_folder_makes_way_for_a_file(tmp_path):
    make_pak(tmp_path / "a.pak", {"x/y/inner": b"1"})
    make_pak(tmp_path / "b_P.pak", {"x/y/inner": None, "x": b"2"})
    assert contents(tmp_path) == {"x": b"2"}


SUFFIXES = {"": 3, "_P": 103, "_0_P": 103, "_1_P": 203}
paths = st.builds(
    "{}{}".format, st.sampled_from(["", "a/", "A/", "a/b/", "c/"]), st.sampled_from(["f", "F", "g"])
)
entries = st.lists(st.tuples(paths, st.booleans()), max_size=5, unique_by=lambda entry: entry[0].lower())
names = st.tuples(st.sampled_from("mnop"), st.sampled_from(list(SUFFIXES)))
stacks = st.dictionaries(
    names, st.tuples(st.sampled_from(["7", "11", "15"]), entries), min_size=1, max_size=6
)


def naive_winner(stack, path):
    claims = [
        (SUFFIXES[suffix], f"{stem}{suffix}.pak".lower(), f"{stem}{suffix}.pak", deletes)
        for (stem, suffix), (_, listed) in stack.items()
        for name, deletes in listed
        if name.lower() == path
    ]
    floor = max((rank for rank, _, _, deletes in claims if deletes), default=0)
    files = [claim for claim in claims if not claim[3] and claim[0] >= floor]
    return (max(files)[2] if files else None), len(claims)


@settings(max_examples=120)
@given(stacks)
def test_lookup_listing_and_which_agree_with_a_naive_model(stack):
    with tempfile.TemporaryDirectory() as folder:
        for (stem, suffix), (version, listed) in stack.items():
            name = f"{stem}{suffix}.pak"
            make_pak(
                Path(folder, name), {path: None if gone else name.encode() for path, gone in listed}, version
            )
        claimed = sorted({path.lower() for _, listed in stack.values() for path, _ in listed})
        model = {path: naive_winner(stack, path) for path in claimed}
        shown = {path: winner for path, (winner, _) in model.items() if winner}

        assert {path.lower(): data.decode() for path, data in contents(folder).items()} == shown
        with pakfs.open(folder) as game:
            assert [game.exists(path.upper()) for path in claimed] == [path in shown for path in claimed]
            folders = {parent.as_posix() for path in shown for parent in Path(path).parents} - {"."}
            assert {path.lower() for path, _, _ in game.walk()} == {"", *folders}
        verdicts = json.loads(invoke("which", "--json", folder, *claimed).out)["paths"] if claimed else []
        for path, verdict in zip(claimed, verdicts, strict=True):
            assert (
                verdict["winner"] and os.path.basename(verdict["winner"]),
                len(verdict["archives"]),
            ) == model[path]

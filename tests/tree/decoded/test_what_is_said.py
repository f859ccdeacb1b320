"""What the commands say of views that are missing, partial, or older than their facts."""

import json

import pytest

import pakfs
from pakfs.assets.views.json import JsonView
from pakfs.assets.views.kinds import KINDS
from pakfs.tools.diff.sides import kinds_in_snapshots
from tests.helpers.cli import invoke
from tests.helpers.games import TABLE, TEXTURE, game_files, make_game, table_files
from tests.helpers.judges import shared
from tests.helpers.maketexture import cooked, files, picture, png_of, texture


@pytest.fixture
def game(tmp_path):
    return make_game(tmp_path / "X")


@pytest.mark.parametrize(("name", "kind", "ending"), [("texture", "png", ".png"), ("sound", "audio", ".wav")])
def test_the_reported_assets_are_not_skipped_without_a_word(tmp_path, name, kind, ending):
    folder = shared(f"asset-cases/{name}-skipped-without-a-word")
    case = json.loads((folder / "case.json").read_text())
    assert case["word"] in invoke("cat", folder / "game", case["path"] + ending).err.lower()
    assert case["path"] in invoke("extract", folder / "game", tmp_path / "out", "--view", kind).err


def without_side_file():
    parts = texture(TEXTURE, picture(), bulk=[".ubulk"], mips=1)
    return {suffix: data for suffix, data in parts.items() if suffix != ".ubulk"}


@pytest.mark.parametrize(
    ("make", "reason"),
    [
        (lambda: cooked(TEXTURE, [(4, 4, bytes(16))], "PF_XGXR8"), "PF_XGXR8"),
        (lambda: cooked(TEXTURE, [(4, 4, bytes(8))], "PF_DXT1", slices=1 << 30), "console"),
        (without_side_file, ".ubulk is missing"),
    ],
)
def test_a_texture_with_no_view_is_named_with_the_reason(tmp_path, make, reason):
    game = make_game(tmp_path / "X", files(TEXTURE, make()))
    result = invoke("cat", game, f"{TEXTURE}.png")
    assert (result.code, result.err.count(reason)) == (6, 1)
    result = invoke("extract", game, tmp_path / "out", "--view", "png")
    assert result.code == 0 and TEXTURE in result.err and reason in result.err


def test_a_long_listing_tells_views_from_the_overlay(game, tmp_path):
    (tmp_path / "mod").mkdir()
    (tmp_path / "mod/a.txt").write_text("a")
    lines = invoke("list", "-l", "--decode", game, "--overlay", tmp_path / "mod").out.splitlines()
    homes = {line.split()[-1]: line.split()[-2] for line in lines}
    assert (homes[f"{TEXTURE}.png"], homes["a.txt"]) == ("(view)", "(overlay)")


@pytest.mark.parametrize("part", [".uexp", ".ubulk"])
def test_a_diff_of_json_names_a_package_whose_pixels_changed(game, tmp_path, part):
    path = TEXTURE.replace(".uasset", part)
    new = make_game(tmp_path / "Y", game_files() | {path: game_files(seed=1)[path]})
    result = invoke("diff", game, new, "--view", "json")
    assert (result.code, result.out) == (0, "") and f"{TEXTURE}: " in result.err and TABLE not in result.err
    assert json.loads(invoke("diff", game, new, "--view", "json", "--json").out)["unshown"] == [TEXTURE]
    assert invoke("diff", game, game, "--view", "json", "--deep").err == ""


def test_a_changed_picture_is_named_once_and_also_against_a_snapshot(game, tmp_path):
    assert invoke("snapshot", game, tmp_path / "s", "--view", "json").code == 0
    new = make_game(tmp_path / "Y", seed=1)
    result = invoke("diff", game, new, "--view", "json,png")
    assert (result.out, result.err) == (f"changed {TEXTURE}.png\n", "")
    assert f"{TEXTURE}: " in invoke("diff", tmp_path / "s", new, "--view", "json").err


def test_all_is_every_kind_but_legacy_and_is_stored_spelled_out(game, tmp_path):
    every = sorted({"raw", *KINDS} - {"legacy"})
    assert invoke("list", game, "--view", "ALL").out == invoke("list", game, "--view", ",".join(every)).out
    assert invoke("snapshot", game, tmp_path / "s", "--view", "all").code == 0
    assert sorted(kinds_in_snapshots([str(tmp_path / "s")])) == every
    assert invoke("list", game, "--view", "all,legacy").code == 0


def test_against_a_snapshot_all_means_its_kinds(game, tmp_path):
    assert invoke("snapshot", game, tmp_path / "s", "--view", "png").code == 0
    result = invoke("diff", tmp_path / "s", make_game(tmp_path / "Y", seed=1), "--view", "all")
    assert (result.code, result.out) == (1, f"changed {TEXTURE}.png\n")
    assert invoke("diff", tmp_path / "s", game, "--decode").code == 2


def test_views_that_are_read_by_turns_stay_made(tmp_path, monkeypatch):
    paths, made, make = [f"Game/Content/DT_{number}.uasset" for number in range(4)], [], JsonView.make
    content = {name: data for path in paths for name, data in table_files(path=path).items()}
    monkeypatch.setattr(JsonView, "make", lambda view: made.append(view) or make(view))
    with pakfs.open(make_game(tmp_path / "X", content), views="json", cache_size=4096) as opened:
        nodes = [opened._session.tree.lookup(f"{path}.json") for path in paths]
        for offset in range(0, 200, 10):
            assert all(node.read(offset, 10) for node in nodes)
    assert len(made) <= 2 * len(paths)


@pytest.fixture
def released(monkeypatch):
    """Run a command as the release would that showed no facts."""

    def run(*arguments):
        with monkeypatch.context() as patch:
            patch.setattr("pakfs.assets.document.facts.FACTS", [])
            assert invoke(*arguments).code == 0

    return run


def test_a_textures_json_has_its_format_size_and_mips(game):
    [export] = json.loads(invoke("cat", game, f"{TEXTURE}.json").out)
    facts = {key: value for key, value in export.items() if key.startswith("$")}
    assert facts == {"$pixel_format": "PF_DXT1", "$width": 128, "$height": 128, "$mips": 8}


def test_snapshots_and_folders_that_lack_the_facts_show_no_change(game, tmp_path, released):
    released("snapshot", game, tmp_path / "s", "--view", "json")
    released("snapshot", game, tmp_path / "t", "--view", "json", "--text")
    released("extract", game, tmp_path / "out", "--view", "json")
    assert b"$width" not in (tmp_path / "out" / f"{TEXTURE}.json").read_bytes()
    for old in "s", "t", "out":
        result = invoke("diff", tmp_path / old, game, "--view", "json", "--deep")
        assert (result.code, result.out, result.err) == (0, "", "")
    bigger = make_game(tmp_path / "Y", game_files() | files(TEXTURE, texture(TEXTURE, picture(256, 256))))
    hunks = invoke("diff", tmp_path / "t", bigger, "--view", "json", "--text").out
    assert '"X": 256' in hunks and "$" not in hunks


@pytest.mark.parametrize("has_facts", [True, False])
def test_facts_yield_to_a_new_picture(game, tmp_path, released, has_facts):
    (invoke if has_facts else released)("extract", game, tmp_path / "mod", "--view", "json")
    view = tmp_path / "mod" / f"{TEXTURE}.json"
    view.write_text(view.read_text().replace('"X": 128', '"X": 64'))
    view.with_suffix(".png").write_bytes(png_of(picture(256, 64, alpha=True)))
    result = invoke("build", tmp_path / "mod", tmp_path / "M_P.pak", "--game", game, "--patch")
    assert (result.code, result.err.count("warning")) == (0, 1) and "BC3" in result.err
    [export] = json.loads(invoke("cat", tmp_path / "M_P.pak", f"{TEXTURE}.json").out)
    assert (export["$width"], export["Properties"]["ImportedSize"]["X"]) == (256, 64)


def test_an_edited_fact_is_not_passed_over_in_silence(game, tmp_path):
    invoke("extract", game, tmp_path / "mod", "--view", "json")
    view = tmp_path / "mod" / f"{TEXTURE}.json"
    view.write_text(view.read_text().replace('"$width": 128', '"$width": 64').replace('"X": 128', '"X": 64'))
    result = invoke("build", tmp_path / "mod", tmp_path / "M_P.pak", "--game", game, "--patch")
    assert result.code == 0 and "T_Sword.$width: it only describes" in result.err

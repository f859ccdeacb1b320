"""Edits, game updates and installed mods: nothing is lost or set back without a word."""

import json
import os
import re
import shutil

import pytest

from pakfs.formats.iostore.store import StoreEntry
from pakfs.sources.sidecar import SIDECAR_NAME
from tests.helpers import makecode
from tests.helpers.built import build
from tests.helpers.cli import invoke
from tests.helpers.containers import container_settings, write_container
from tests.helpers.games import (
    INI,
    PAKS,
    ROWS,
    TABLE,
    TEXTS,
    TEXTURE,
    TRANSLATION,
    changed,
    game_files,
    make_container_game,
    make_game,
    make_global,
    rows_of,
    table_files,
)
from tests.helpers.makeasset import package_id, script_objects
from tests.helpers.makelocres import locres
from tests.helpers.makepak import make_pak
from tests.helpers.makeprops import PropertyMaker, Types
from tests.helpers.modders import VIEW, Modder, tick, with_values
from tests.helpers.overlays import write
from tests.helpers.samples import contents
from tests.helpers.trees import write_tree

pytestmark = pytest.mark.linux
UPDATED = changed(Shield_MaxHealth=350)
BOTH = changed(UPDATED, Sword_Damage=99.5)
DATA = TABLE.replace(".uasset", ".uexp")


@pytest.fixture
def modder(tmp_path):
    return Modder(tmp_path)


def test_a_build_says_where_its_result_differs_from_the_edit(tmp_path):
    modder = Modder(tmp_path, {f"R{n}": {"A": 1, "B": 1} for n in range(6)})
    modder.edit(**{f"R{n}_A": 2 for n in range(5)})
    assert "place" not in modder.build()
    modder.update({f"R{n}": {"A": 3, "B": 3} for n in range(6)})
    said = modder.build()
    assert "not this file's, in 7 places (Rows.R0.B, Rows.R1.B, Rows.R2.B, ...; -v lists all)" in said
    assert (
        "in 5 places (Rows.R0.A, Rows.R1.A, Rows.R2.A, ...; -v lists all): the game has changed this too"
        in said
    )
    assert all(place in modder.build("-v") for place in ("Rows.R5.B", "Rows.R4.A"))
    assert "in 7 places" in invoke("status", modder.overlay).err


@pytest.mark.parametrize("folder", ["", "~mods"])
@pytest.mark.parametrize("builds_first", [True, False])
def test_an_edit_on_top_of_a_mod_keeps_what_it_shows_once_that_is_gone(modder, folder, builds_first):
    first = make_pak(modder.paks / folder / "My_v1_P.pak", table_files(changed(Sword_Title="v1"))).path
    modder.edit(Sword_Damage=99.5)
    if builds_first:
        modder.build()
        shutil.copy(modder.mod, first.with_name("My_v2_P.pak"))
    first.unlink()
    assert "made from My_v1_P.pak" in modder.build()
    assert modder.built_rows() == changed(Sword_Title="v1", Sword_Damage=99.5)
    modder.update(UPDATED)
    modder.build()
    assert modder.built_rows() == changed(BOTH, Sword_Title="v1")


def test_an_extracted_edit_on_top_of_a_mod_does_too(tmp_path):
    game, work, mod = make_game(tmp_path / "X", table_files()), tmp_path / "work", tmp_path / "My_v2_P.pak"
    first = make_pak(game / PAKS / "My_v1_P.pak", table_files(changed(Sword_Title="v1"))).path
    invoke("extract", game, work, "--view", "json")
    (work / VIEW).write_bytes(with_values((work / VIEW).read_bytes(), Sword_Damage=99.5))
    build(work, mod, "--patch", "--game", game)
    first.unlink()
    shutil.copy(mod, game / PAKS)
    make_game(game, table_files(UPDATED))
    build(work, mod, "--patch", "--game", game, "--force")
    assert rows_of(mod) == changed(BOTH, Sword_Title="v1")


def test_an_extracted_folder_knows_which_views_showed_a_mod(tmp_path):
    game, work, mod = make_game(tmp_path / "X"), tmp_path / "work", tmp_path / "My_v2_P.pak"
    texts = {TRANSLATION: locres(TEXTS | {("UI", "Greeting"): "Servus"})}
    first = make_pak(game / PAKS / "My_v1_P.pak", table_files(changed(Sword_Title="v1")) | texts).path
    invoke("extract", game, work, "--view", "json,po")
    (work / VIEW).write_bytes(with_values((work / VIEW).read_bytes(), Sword_Damage=99.5))
    first.unlink()
    assert f"{TRANSLATION}.po: it shows My_v1_P.pak" in build(work, mod, "--patch", "--game", game).err
    assert rows_of(mod) == changed(Sword_Title="v1", Sword_Damage=99.5)


def test_an_edit_on_top_of_a_mods_pixels_says_once_that_they_are_gone(modder):
    make_game(modder.game)
    painted = {path: data for path, data in game_files(seed=5).items() if "T_Sword" in path}
    first = make_pak(modder.paks / "My_v1_P.pak", painted).path
    with modder.mounted() as tree:
        text = b"".join(tree.lookup(f"{TEXTURE}.json").stream())
        write(tree, f"{TEXTURE}.json", text.replace(b'"X": 128', b'"X": 256'))
    assert "is gone" not in modder.build()
    first.unlink()
    assert "made from My_v1_P.pak, which is gone" in modder.build()
    assert "warning" not in modder.build()


def test_a_build_says_where_an_update_changed_a_function_that_was_edited(modder):
    files = makecode.door().files()
    view = next(path for path in files if path.endswith(".uasset")) + ".cpp"
    make_game(modder.game, files)
    with modder.mounted(["code"]) as tree:
        write(tree, view, b"".join(tree.lookup(view).stream()).replace(b"5.0", b"7.0"))
    make_game(modder.game, {path: data.replace(b"The door", b"The gate") for path, data in files.items()})
    assert "not this file's, in 1 place (Use.constant 1)" in modder.build()


def test_a_game_of_one_patch_is_not_said_to_have_changed(tmp_path):
    game, work = make_pak(tmp_path / "Paks/Content_P.pak", game_files()).path.parent, tmp_path / "work"
    invoke("extract", game, work, "--view", "json")
    assert "now differs" not in build(work, tmp_path / "Mod_P.pak", "--patch", "--game", game).err


def test_a_soft_path_for_a_5_1_game_whose_only_container_is_a_patch(tmp_path):
    paks, work, view = tmp_path / "X" / PAKS, tmp_path / "work", "Game/Content/I.uasset.json"
    maker = PropertyMaker(Types({"Item": {"Icon": "SoftObject"}}), "/Game/I", engine="5.1")
    maker.export("I", "/Script/Game.Item", {"Icon": "/Game/I.I"})
    make_pak(paks / "Content_P.pak", {INI: b"x"})
    chunks = {"I.uasset": maker.package.zen("5.1")[".uasset"]}
    entries = {package_id("/Game/I"): StoreEntry(export_count=1, export_bundle_count=1)}
    write_container(
        paks / "Content_P.utoc", chunks, entries, container_settings(5, 2), "../../../Game/Content/"
    )
    make_global(paks, script_objects(["/Script/Game.Item", "/Script/Game.Default__Item"])[0])
    invoke("extract", paks, work, "--view", "json")
    replace_in(work / view, b'I.I"', b'I.Other"')
    build(work, paks / "Mod_9_P.pak", "--patch", "--game", paks)
    assert json.loads(invoke("cat", paks, view).out)[0]["Properties"] == {"Icon": "/Game/I.Other"}


def test_a_mod_that_an_edit_builds_on_hides_no_update_silently(modder):
    make_pak(modder.paks / "~mods/Theirs_P.pak", table_files(changed(Sword_Title="theirs")))
    modder.edit(Sword_Damage=99.5)
    modder.build()
    modder.update(UPDATED)
    assert "sets back what the game has changed in 1 place (Rows.Shield.MaxHealth)" in modder.build()


def test_an_update_in_doubt_that_has_the_edit_is_not_set_back_silently(modder):
    modder.edit(Sword_Damage=99.5)
    make_pak(modder.paks / "Fix_P.pak", table_files(BOTH))
    assert "Rows.Shield.MaxHealth" in modder.build()


@pytest.mark.parametrize("comes_back", ["renamed", "copied", "by hand"])
@pytest.mark.parametrize("goes_on", [False, True])
def test_an_edit_that_comes_back_has_its_original(modder, comes_back, goes_on):
    modder.edit(Sword_Damage=99.5)
    text = modder.file.read_bytes()
    modder.update(UPDATED)
    with modder.mounted() as tree:
        tree.rename(VIEW, "away.off") if comes_back == "renamed" else tree.unlink(VIEW)
    with modder.mounted() as tree:
        if comes_back == "renamed":
            tree.rename("away.off", VIEW)
        elif comes_back == "copied":
            write(tree, VIEW, text)
        else:
            modder.file.write_bytes(text)
    if goes_on:
        modder.edit(Sword_Title="more")
    assert "warning" not in modder.build()
    assert modder.built_rows() == (changed(BOTH, Sword_Title="more") if goes_on else BOTH)


def test_an_old_text_that_is_not_recognised_sets_nothing_back_silently(modder):
    modder.edit(Sword_Damage=99.5)
    text = modder.file.read_bytes()
    modder.file.unlink()
    modder.update(UPDATED)
    with modder.mounted() as tree:
        write(tree, VIEW, text + b"\n")
    assert "sets back what the game has changed in 1 place (Rows.Shield.MaxHealth)" in modder.build()


@pytest.mark.parametrize(
    ("seen_by", "values"),
    [("mount", {"Sword_Damage": 99.5}), ("mount", {}), ("build", {"Sword_Damage": 99.5})],
)
def test_an_edit_that_git_puts_back_is_no_new_one_however_near_the_update_is(modder, seen_by, values):
    modder.edit(**values if seen_by == "mount" else {})
    if seen_by == "build":
        modder.edit_by_hand(**values)
        modder.build()
    text = modder.file.read_bytes()
    modder.update(changed(UPDATED, **values))
    modder.file.write_bytes(text)
    assert "sets back" not in modder.build()
    assert modder.built_rows() == changed(UPDATED, **values)


def test_an_edit_that_git_puts_back_over_a_later_one_has_its_original(modder):
    modder.edit(Sword_Damage=99.5)
    text = modder.file.read_bytes()
    modder.file.unlink()
    modder.update(UPDATED)
    modder.edit(Sword_Title="later")
    modder.file.write_bytes(text)
    modder.build()
    assert modder.built_rows() == BOTH


def test_going_on_by_hand_still_names_a_value_that_the_game_changed_too(modder):
    modder.edit(Sword_Damage=99.5)
    modder.update(changed(Sword_Damage=20.0))
    modder.edit_by_hand(Sword_Damage=50.0)
    assert "Rows.Sword.Damage: the game has changed this too" in modder.build()


def test_a_new_edit_by_hand_that_is_taken_for_the_old_one_has_a_cure(modder):
    modder.edit(Sword_Damage=99.5)
    modder.file.unlink()
    modder.update(UPDATED)
    modder.edit_by_hand(Shield_MaxHealth=300, Sword_Title="x")
    (modder.overlay / re.search(r"present view, remove (\S+)", modder.build())[1]).unlink()
    for _ in range(2):
        modder.build()
        assert modder.built_rows() == changed(Sword_Title="x")


def test_an_edit_that_is_put_back_after_a_new_extraction_is_said_to_undo_the_update(work, tmp_path):
    game, mod = tmp_path / "X", tmp_path / "Mod_P.pak"
    (work / VIEW).write_bytes(text := with_values((work / VIEW).read_bytes(), Sword_Damage=99.5))
    build(work, mod, "--patch", "--game", game)
    invoke("extract", make_game(game, rows=UPDATED), work, "--view", "json,po", "--force")
    (work / VIEW).write_bytes(text)
    said = build(work, mod, "--patch", "--game", game, "--force").err
    assert "sets back what the game has changed in 1 place (Rows.Shield.MaxHealth)" in said


@pytest.mark.parametrize("taken", ["extracted", "copied with its view"])
def test_a_raw_file_from_before_an_update_is_said_to_undo_it(tmp_path, taken):
    game, work = make_game(tmp_path / "X", table_files()), tmp_path / "work"

    def said():
        return build(work, tmp_path / "Mod_P.pak", "--patch", "--game", game, "--force").err

    def take(*flags):
        tick()
        invoke("extract", game, work, "--force", *flags)
        replace_in(work / DATA, b"A sword", b"A spear")
        if flags:
            (work / SIDECAR_NAME).unlink()
        tick()

    flags = [] if taken == "extracted" else ["--view", "raw,json"]
    take(*flags)
    assert f"{DATA}: it was taken" not in said()
    make_game(game, table_files(UPDATED))
    assert f"{DATA}: it was taken from the game before its present archive came" in said()
    take(*flags)
    assert f"{DATA}: it was taken" not in said()


@pytest.mark.parametrize("edit", [Modder.edit, Modder.edit_by_hand])
@pytest.mark.parametrize("update", [UPDATED, changed(UPDATED, Shield_Title="new")])
def test_a_new_edit_may_restore_an_old_value(modder, edit, update):
    modder.edit(Sword_Damage=99.5)
    modder.file.unlink()
    modder.update(update)
    edit(modder, Shield_MaxHealth=300)
    for _ in range(2):
        assert "sets back what the game has changed in 1 place (Rows.Shield.MaxHealth)" in modder.build()
        assert modder.built_rows() == changed(update, Shield_MaxHealth=300)


@pytest.mark.parametrize(
    ("edit", "values"), [(Modder.edit, {"Sword_Damage": 12.5}), (Modder.edit_by_hand, {"Sword_Title": "x"})]
)
def test_going_on_with_an_edit_after_an_update_keeps_the_update(modder, edit, values):
    modder.edit(Sword_Damage=99.5)
    modder.update(UPDATED)
    edit(modder, **values)
    modder.build()
    assert modder.built_rows() == changed(BOTH, **values)


def test_an_extraction_that_is_run_again_notes_what_the_first_wrote(tmp_path):
    game, work, mod = make_game(tmp_path / "X"), tmp_path / "work", tmp_path / "Mod_P.pak"
    invoke("extract", game, work, "--view", "json,png")
    whole = json.loads((work / SIDECAR_NAME).read_text())
    (work / SIDECAR_NAME).write_text(json.dumps(whole | {"digests": {}, "texts": {}}))  # as a kill leaves it
    invoke("extract", game, work, "--view", "json,png")
    assert json.loads((work / SIDECAR_NAME).read_text()) == whole
    make_game(game, rows=UPDATED, seed=3)
    build(work, mod, "--patch", "--game", game)
    assert contents(mod) == {}


@pytest.mark.parametrize("evidence", ["an earlier build", "the older archive", None])
def test_an_unedited_copy_of_a_view_does_not_undo_an_update_silently(modder, evidence):
    write_tree(modder.overlay, {VIEW: modder.present_view(), "Game/Content/new.txt": b"x"})
    if evidence == "an earlier build":
        modder.build()
    modder.update(UPDATED, as_patch=evidence == "the older archive")
    said = modder.build()
    assert modder.built_rows() == (UPDATED if evidence else ROWS)
    assert evidence or ("may set back an update" in said and "Rows.Shield.MaxHealth" in said)


def test_a_view_that_once_was_unedited_can_be_restored(modder):
    write_tree(modder.overlay, {VIEW: modder.present_view(), "Game/Content/new.txt": b"x"})
    modder.build()
    text = modder.file.read_bytes()
    modder.file.unlink()
    modder.update(UPDATED)
    with modder.mounted() as tree:
        write(tree, VIEW, text)
    modder.build()
    assert modder.built_rows() == ROWS


def test_a_missing_original_is_named_until_the_edit_is_saved_again(modder):
    modder.edit(Sword_Damage=99.5)
    shutil.rmtree(modder.overlay / ".pakfs/bases")
    modder.update(UPDATED)
    for _ in range(2):
        assert "warning" in (said := modder.build()) and "Rows.Shield.MaxHealth" in said
    tick()
    modder.edit_by_hand()
    assert "warning" not in modder.build()


@pytest.mark.parametrize("left", [0, 30, -5])
def test_an_original_that_is_cut_short_is_an_error(modder, left):
    modder.edit(Sword_Damage=99.5)
    [original] = (modder.overlay / ".pakfs/bases").iterdir()
    original.write_bytes(original.read_bytes()[:left])
    modder.update(UPDATED)
    assert "cut short" in modder.build(code=5)


@pytest.mark.parametrize("files", [[DATA], [TABLE, DATA]])
def test_an_edited_raw_file_is_said_to_undo_an_update(modder, files):
    with modder.mounted() as tree:
        for path in files:
            write(tree, path, table_files(changed(Sword_Damage=99.5))[path])
    assert "warning" not in modder.build()
    modder.update(UPDATED)
    assert f"{DATA}: the game has changed it since it was edited" in modder.build()


@pytest.mark.parametrize("is_mounted", [True, False])
def test_so_is_an_edited_legacy_pair(modder, is_mounted):
    make_container_game(modder.game)
    if is_mounted:
        with modder.mounted(["legacy"]) as tree:
            write(tree, DATA, b"".join(tree.lookup(DATA).stream()).replace(b"A sword", b"A spear"))
    else:
        invoke("extract", modder.game, modder.overlay, "--view", "legacy")
        (modder.overlay / DATA).write_bytes(
            (modder.overlay / DATA).read_bytes().replace(b"A sword", b"A spear")
        )
    assert "sets back" not in modder.build()
    make_container_game(modder.game, rows=UPDATED)
    assert "the game has changed it since it was edited" in modder.build()


@pytest.fixture
def work(tmp_path):
    assert invoke("extract", make_game(tmp_path / "X"), tmp_path / "work", "--view", "json,po").code == 0
    return tmp_path / "work"


def replace_in(file, old, new):
    file.write_bytes(file.read_bytes().replace(old, new))


def test_status_of_an_extracted_folder_tries_its_edits(work, tmp_path):
    replace_in(work / VIEW, b"12.5", b'"high"')
    wanted = f"will not compile: {VIEW}: Rows.Sword.Damage: expected a number"
    assert wanted in invoke("status", work).out
    (tmp_path / "X").rename(tmp_path / "Y")
    assert "not compared" in invoke("status", work).err
    assert wanted in invoke("status", work, "--game", tmp_path / "Y").out


def test_a_translation_that_is_packed_is_not_called_left_out(work, tmp_path):
    replace_in(work / f"{TRANSLATION}.po", b"Guten Tag", b"Servus")
    make_game(tmp_path / "X", texts=TEXTS | {("UI", "Farewell"): "Ade"})
    said = build(work, tmp_path / "Mod_P.pak", "--patch", "--game", tmp_path / "X").err
    assert not [line for line in said.splitlines() if "left out" in line and TRANSLATION in line]
    assert contents(tmp_path / "Mod_P.pak").keys() == {TRANSLATION}


def test_an_edit_past_the_limit_is_not_read(work, tmp_path, monkeypatch):
    os.truncate(work / VIEW, 5 << 30)
    read = os.read

    def read_small_files(descriptor, size):
        assert os.fstat(descriptor).st_size < 1 << 30
        return read(descriptor, size)

    monkeypatch.setattr(os, "read", read_small_files)
    result = invoke("build", "--patch", work, tmp_path / "Mod_P.pak", "--game", tmp_path / "X")
    assert (result.code, "past the limit" in result.err) == (5, True)
    assert "past the limit" in invoke("status", work).out


def test_status_shows_edits_as_hunks_however_they_were_saved(work):
    document = json.loads(with_values((work / VIEW).read_bytes(), Sword_Damage=99.5))
    (work / VIEW).write_bytes(json.dumps(document, sort_keys=True).encode("utf-16"))
    replace_in(work / "Game/Config/DefaultGame.ini", b"100", b"999")
    lines = invoke("status", work, "--text").out.splitlines()
    assert [line.replace(" ", "") for line in lines if line[0] in "+-" and line[1] not in "+-"] == [
        "-MaxHealth=100",
        "+MaxHealth=999",
        '-"Damage":12.5,',
        '+"Damage":99.5,',
    ]
    assert "@@ Rows.Sword\n" in json.loads(invoke("status", work, "--text", "--json").out)["diffs"][VIEW]

"""New references, objects and constants through merges, game updates and `decompile`."""

import json
import shutil

import pytest

import pakfs
from pakfs.assets.values import merging
from pakfs.formats.iostore.store import StoreEntry
from tests.helpers import makecode, maketexture
from tests.helpers.built import build
from tests.helpers.cli import invoke
from tests.helpers.containers import container_settings, write_container
from tests.helpers.games import (
    INI,
    PAKS,
    TABLE,
    TEXTS,
    TEXTURE,
    TRANSLATION,
    changed,
    game_files,
    make_container_game,
    make_game,
    rows_of,
    table_files,
)
from tests.helpers.makeasset import package_id, script_objects
from tests.helpers.makelocres import locres
from tests.helpers.makepak import make_pak
from tests.helpers.makeprops import PropertyMaker, Types
from tests.helpers.maketoc import make_container
from tests.helpers.modding import VERSIONS
from tests.helpers.samples import contents

TYPES = Types(
    {
        "Weapon": {"Icon": "Object", "Skin": "Object", "Upgrades": ("Array", "Object"), "Ammo": "Int"},
        "Upgrade": {"Cost": "Int"},
        "Texture2D": {},
    }
)
GUN, OBJECT = "Game/Content/Gun.uasset", "/Game/Gun.Gun"
OLD, RED, BLUE = (f"/Game/{name}.{name}" for name in ("T_Old", "T_Red", "T_Blue"))


def gun(ammo=6, upgrades=("Scope",), icon=OLD, hidden=False, **form):
    maker = PropertyMaker(TYPES, "/Game/Gun", **form)
    ref = maker.package.ref(icon, "/Script/Engine.Texture2D")
    values = {"Icon": icon, "Skin": icon, "Upgrades": [2 + n for n in range(len(upgrades))], "Ammo": ammo}
    after = b""
    if hidden:
        values, after = {"Ammo": ammo}, ref.to_bytes(4, "little", signed=True)
    maker.export("Gun", "/Script/Game.Weapon", values, after)
    for name in upgrades:
        maker.export(name, "/Script/Game.Upgrade", {"Cost": 1}, b"\5\0", outer=1, flags=8)
    return maker


def icons(**form):
    for path in (OLD, RED, BLUE):
        maker = PropertyMaker(TYPES, path.partition(".")[0], **form)
        maker.export(path.partition(".")[2], "/Script/Engine.Texture2D", {})
        yield maker


def files_of(*makers):
    return {path: data for maker in makers for path, data in maker.package.files(maker.parts()).items()}


def gun_files(**options):
    return files_of(gun(**options))


def armoury(**options):
    return files_of(gun(**options), *icons())


def container_armoury(folder, engine):
    makers = gun(engine=engine, zen=True), *icons(engine=engine, zen=True)
    paks = make_game(folder, {INI: b""}) / PAKS
    chunks = {path.removeprefix("Game/Content/"): data for path, data in files_of(*makers).items()}
    entries = {
        package_id(package.package_name): StoreEntry(
            tuple(map(package_id, package.imported_packages())),
            export_count=len(package.exports),
            export_bundle_count=1,
        )
        for package in (maker.package for maker in makers)
    }
    settings = container_settings(*VERSIONS[engine])
    write_container(paks / "pakchunk0-Windows.utoc", chunks, entries, settings, "../../../Game/Content/")
    scripts = [path for maker in makers for path in maker.package.imports if path.startswith("/Script/")]
    table = make_container(paks / "global.utoc", {}, 5, pathless=[script_objects(scripts)[0]], indexed=False)
    with table.path.open("r+b") as toc:
        toc.seek(table.sections["ids"].start)
        toc.write(bytes(11) + b"\5")  # the id of the script objects
    return folder


def objects_of(*sources, path=GUN):
    with pakfs.open(sources) as opened:
        return {each["Name"]: each["Properties"] for each in opened.load(path)}


def edited(game, name, view, change):
    """Extract a view, change it and build it. Return the folder and the mod."""
    work, mod = game.parent / name, game.parent / f"{name}_P.pak"
    invoke("extract", game, work, "--view", "json,code", "--filter", view)
    (work / view).write_text(change((work / view).read_text()))
    build(work, mod, "--patch", "--game", game)
    return work, mod


def with_upgrade(name, **values):
    def change(text):
        document = json.loads(text)
        document[0]["Properties"] |= values
        document[0]["Properties"]["Upgrades"].append(f"{OBJECT}:{name}")
        return json.dumps(
            [{"Type": "Upgrade", "Name": name, "Outer": OBJECT, "Properties": {"Cost": 7}}, *document]
        )

    return change


def merged(game, *mods):
    result = invoke("merge", *mods, output := game.parent / "All_P.pak", "--game", game, "--json", "--force")
    return output, [conflict["where"] for conflict in json.loads(result.out)["conflicts"]]


def decompiled(game, mod, *flags):
    result = invoke("decompile", mod, game.parent / "port", "--game", game, "--json", *flags)
    assert result.code == 0, result.err
    report = json.loads(result.out)
    return game.parent / "port", report["edits"], {file["path"]: file["reason"] for file in report["kept"]}


@pytest.fixture
def game(tmp_path):
    return make_game(tmp_path / "X", armoury())


@pytest.mark.parametrize("engine", [None, "5.1", "5.3"])
def test_two_mods_add_objects_and_references(game, engine):
    if engine:
        container_armoury(game, engine)
    _, low = edited(game, "A", GUN + ".json", with_upgrade("Grip", Icon=RED))
    _, high = edited(game, "B", GUN + ".json", with_upgrade("Stock", Skin=BLUE))
    output, conflicts = merged(game, low, high)
    upgrades = [f"{OBJECT}:{name}" for name in ("Scope", "Grip", "Stock")]
    assert (conflicts, objects_of(game, output)) == (
        [],
        {
            "Gun": {"Icon": RED, "Skin": BLUE, "Upgrades": upgrades, "Ammo": 6},
            "Scope": {"Cost": 1},
            "Grip": {"Cost": 7},
            "Stock": {"Cost": 7},
        },
    )


def test_a_removed_object_and_a_changed_value_merge(game, tmp_path):
    low = make_pak(tmp_path / "A_P.pak", gun_files(upgrades=())).path
    output, conflicts = merged(game, low, make_pak(tmp_path / "B_P.pak", gun_files(ammo=9)).path)
    assert (conflicts, objects_of(game, output)) == (
        [],
        {"Gun": {"Icon": OLD, "Skin": OLD, "Upgrades": [], "Ammo": 9}},
    )


def test_an_update_keeps_new_objects_and_references(game):
    work, mod = edited(game, "A", GUN + ".json", with_upgrade("Grip", Icon=RED))
    make_game(game, armoury(ammo=8, upgrades=("Barrel", "Scope")))
    assert "warning" not in build(work, mod, "--patch", "--game", game, "--force").err
    objects, upgrades = objects_of(mod), [f"{OBJECT}:{name}" for name in ("Barrel", "Scope", "Grip")]
    assert objects["Gun"] == {"Icon": RED, "Skin": OLD, "Upgrades": upgrades, "Ammo": 8}
    assert objects.keys() == {"Gun", "Barrel", "Scope", "Grip"}


def test_an_import_that_only_hidden_data_uses_is_not_lost(game, tmp_path):
    make_game(game, armoury(hidden=True))
    swap = make_pak(tmp_path / "A_P.pak", gun_files(icon=RED, hidden=True)).path
    output, conflicts = merged(
        game, swap, make_pak(tmp_path / "B_P.pak", gun_files(ammo=9, hidden=True)).path
    )
    assert (conflicts, objects_of(output)["Gun"], b"T_Red" in contents(output)[GUN]) == (
        [],
        {"Ammo": 9},
        True,
    )
    assert decompiled(game, make_pak(swap, gun_files(ammo=9, icon=RED, hidden=True)).path)[1] == []


def test_constants_merge_and_decompile(tmp_path):
    game = make_game(tmp_path / "X", files := makecode.door().files())
    view = next(path for path in files if path.endswith(".uasset")) + ".cpp"
    _, low = edited(game, "A", view, lambda text: text.replace("The door is locked", "The gate is locked"))
    _, high = edited(game, "B", view, lambda text: text.replace("5.0", "2.5"))
    output, conflicts = merged(game, low, high)
    text = invoke("cat", output, view).out
    assert (conflicts, "The gate is locked" in text, "2.5" in text) == ([], True, True)
    assert decompiled(game, output)[1:] == ([view], {})


def test_an_earlier_merge_among_the_games_archives_is_no_original(tmp_path):
    game = make_game(tmp_path / "X")
    new = "Game/Content/DT_New.uasset"
    mods = [
        make_pak(tmp_path / f"{name}_P.pak", table_files(rows) | table_files({name: {"A": 1}}, new)).path
        for name, rows in {"A": changed(Sword_Damage=20.0), "B": changed(Shield_MaxHealth=5)}.items()
    ]
    merged(game, *mods)[0].rename(game / PAKS / "Both_P.pak")
    output, conflicts = merged(game, *mods)
    assert (conflicts, rows_of(output)) == ([], changed(Sword_Damage=20.0, Shield_MaxHealth=5))
    assert rows_of(output, path=new).keys() == {"A", "B"}


@pytest.mark.parametrize("name", ["pakchunk0-Windows_9_P.pak", "zBoth.pak"])
def test_an_earlier_merge_that_passes_for_the_games_is_not_set_back_silently(tmp_path, name):
    game, texts = make_game(tmp_path / "X"), TEXTS | {("UI", "Greeting"): "Servus"}
    files = {
        "A": table_files(changed(Sword_Damage=20.0)) | {TRANSLATION: locres(texts)},
        "B": table_files(changed(Shield_MaxHealth=5)) | {TRANSLATION: locres(TEXTS | {("UI", "New"): "Neu"})},
    }
    mods = [make_pak(tmp_path / f"{mod}_P.pak", files[mod]).path for mod in files]
    merged(game, *mods)[0].rename(game / PAKS / name)
    said = invoke("merge", *mods, tmp_path / "New_P.pak", "--game", game).err
    assert f"sets back what {name} has changed in 2 places (Rows.Shield.MaxHealth, Rows.Sword.Damage)" in said
    assert "UI,Greeting" in said


def test_a_numbered_bulk_file_is_merged_like_any_other(tmp_path):
    bulk = TABLE.replace(".uasset", ".001.ubulk")
    game = make_game(tmp_path / "X", table_files() | {bulk: b"old"})
    low = make_pak(tmp_path / "A_P.pak", table_files() | {bulk: b"new"}).path
    output, conflicts = merged(
        game, low, make_pak(tmp_path / "B_P.pak", table_files(changed(Sword_Damage=2.0))).path
    )
    assert (conflicts, contents(output)[bulk], rows_of(output)) == ([], b"new", changed(Sword_Damage=2.0))


def test_a_merge_reports_a_change_that_it_lost(monkeypatch):
    monkeypatch.setattr(merging._ModMerger, "run", lambda merger: {"a": 2, "b": [1], "c": 3})
    mods = [("low", {"a": 1, "b": [1, 2], "c": 2}), ("high", {"a": 2, "b": [1], "c": 3})]
    assert merging.merge_mods({"a": 1, "b": [1], "c": 1}, mods).conflicts == [
        ("b[added]", "high", ("low",)),
        ("c", "high", ("low",)),
    ]


def test_a_mod_becomes_edits_and_files_and_builds_back(tmp_path):
    game, film = make_game(tmp_path / "X", game_files() | {"Game/Intro.mp4": b"film"}), "Game/Intro.mp4"
    painted = maketexture.files(TEXTURE, maketexture.texture(TEXTURE, maketexture.picture(128, 128, 9)))
    kept = {INI: b"MaxHealth=999\n", "Game/Content/new.txt": b"new"} | painted
    files = table_files(changed(Sword_Damage=99.5)) | {
        TRANSLATION: locres(TEXTS | {("UI", "Greeting"): "Servus"})
    }
    mod = make_pak(game / PAKS / "Theirs_P.pak", files | kept | {film: None}).path
    port, edits, reasons = decompiled(game, mod)
    assert (edits, reasons.keys()) == ([TABLE + ".json", TRANSLATION + ".po"], kept.keys())
    assert reasons["Game/Content/new.txt"] == "the game has no such file"
    status = invoke("status", port, "--text")
    assert status.err == "" and all(
        line in status.out for line in ("+MaxHealth=999", "99.5", f"deleted  {film}")
    )
    assert build(port, tmp_path / "Again_P.pak", "--patch").err.count("warning") == 0
    assert contents(tmp_path / "Again_P.pak") == contents(mod)
    assert invoke("decompile", mod, port, "--game", game).code == 7
    assert decompiled(game, mod, "--force")[1] == edits


def test_new_objects_decompile(game):
    _, mod = edited(game, "A", GUN + ".json", with_upgrade("Grip", Icon=RED))
    port, *report = decompiled(game, mod)
    build(port, game.parent / "Again_P.pak", "--patch")
    assert (report, objects_of(game.parent / "Again_P.pak")) == ([[GUN + ".json"], {}], objects_of(mod))


def test_a_kept_package_before_5_3_keeps_its_imports(game):
    container_armoury(game, "5.1")
    work, mod = edited(game, "A", GUN + ".json", with_upgrade("Grip", Icon=RED))
    assert decompiled(game, mod)[1:] == ([GUN + ".json"], {})
    shutil.rmtree(game.parent / "port")
    copy = GUN.replace("Gun", "Rifle")
    (work / copy).write_bytes(invoke("cat", game, GUN).raw)
    build(work, mod, "--patch", "--game", game, "--force")
    port, _, kept = decompiled(game, mod)
    build(port, again := game.parent / "Again_P.pak", "--patch")
    assert copy in kept and objects_of(game, again, path=copy)["Rifle"]["Icon"] == OLD


def test_a_reference_to_the_mods_own_package_decompiles_before_5_3(game):
    container_armoury(game, "5.1")
    mod, new = game.parent / "A_P.utoc", "/Game/T_2.T_2"
    with pakfs.open(game) as opened, opened.mod(mod) as made:
        made.copy("/Game/T_Red", "/Game/T_2")
        made.edit(GUN)[0]["Properties"]["Icon"] = new
    port, edits, _ = decompiled(game, mod)
    build(port, again := game.parent / "Again_P.pak", "--patch")
    assert (edits, objects_of(game, again)["Gun"]["Icon"]) == ([GUN + ".json"], new)


def test_a_mod_for_paks_is_ported_to_containers(tmp_path):
    mod = make_pak(tmp_path / "Old_P.pak", table_files(changed(Sword_Damage=99.5))).path
    port, *_ = decompiled(make_game(tmp_path / "X"), mod)
    newer = make_container_game(tmp_path / "Z", rows=changed(Shield_MaxHealth=350))
    build(port, tmp_path / "New_P.pak", "--patch", "--game", newer)
    assert rows_of(newer, tmp_path / "New_P.utoc") == changed(Sword_Damage=99.5, Shield_MaxHealth=350)


def test_the_manuals_recipe_ports_a_mod(follow, home):
    make_game(home / "Games/X-1.0")
    make_game(home / "Games/X", rows=changed(Shield_MaxHealth=350))
    make_pak(home / "Swords_P.pak", table_files(changed(Sword_Damage=99.5)))
    follow("docs/guide.md", "Port a mod to a newer game")
    assert rows_of(home / "Swords2_P.pak") == changed(Sword_Damage=99.5, Shield_MaxHealth=350)

import json

import pytest

import pakfs
from pakfs.formats.content import BytesContent
from pakfs.formats.iostore.header import read_container_header
from pakfs.formats.iostore.store import StoreEntry
from pakfs.formats.iostore.writing.writer import NewChunk
from pakfs.keys import KeyRing
from pakfs.sources.install import open_install
from pakfs.unreal.hashes import name_id
from tests.helpers import makeprops, maketexture
from tests.helpers.built import assert_sound
from tests.helpers.cli import invoke
from tests.helpers.containers import chunk, container_settings, write_container
from tests.helpers.games import (
    INI,
    ROWS,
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
from tests.helpers.json_cases import table_maker
from tests.helpers.makelocres import locres
from tests.helpers.makepak import make_pak
from tests.helpers.samples import contents

SETTINGS = "Game/Content/Data/settings.json"


@pytest.fixture
def game(tmp_path):
    return make_game(tmp_path / "X", game_files() | {SETTINGS: b'{"speed": 1, "players": 4, "maps": ["a"]}'})


@pytest.fixture
def merge(tmp_path, game):
    """Merge mods that are given as their files, lowest rank first. Return the exit code and the report."""

    def run(*mods, flags=()):
        paths = [tmp_path / f"{name}_P.pak" for name in "ABC"[: len(mods)]]
        for path, files in zip(paths, mods, strict=True):
            with pakfs.create(path) as pak:
                for name, data in files.items():
                    pak.delete(name) if data is None else pak.add(name, data)
        result = invoke("merge", *reversed(paths), run.output, "--game", game, "--json", *flags)
        assert result.code in (0, 1), result.err
        report = json.loads(result.out)
        conflicts = [
            (one["path"], one["where"], one["winner"][-7], "".join(loser[-7] for loser in one["losers"]))
            for one in report["conflicts"]
        ]
        assert result.code == bool(conflicts)
        return report["merged"], conflicts

    run.output = tmp_path / "All_P.pak"
    return run


def texture_files(seed):
    return maketexture.files(TEXTURE, maketexture.texture(TEXTURE, maketexture.picture(128, 128, seed)))


def test_two_mods_of_one_table_merge(merge):
    axe = {"Axe": {"Damage": 7.0, "MaxHealth": 1, "Title": "An axe"}}
    one, other = changed(Sword_Damage=20.0), changed(Shield_Title="A buckler") | axe
    assert merge(table_files(one), table_files(other) | {"Game/Content/new.txt": b"x"}) == ([TABLE], [])
    assert rows_of(merge.output) == changed(other, Sword_Damage=20.0)
    assert contents(merge.output).keys() == {*table_files(), "Game/Content/new.txt"}


@pytest.mark.parametrize("is_sound", [True, False])
def test_a_view_that_a_mod_packed_by_mistake_is_not_compiled_over_the_merge(merge, game, is_sound):
    view = invoke("cat", game, TABLE + ".json").raw.replace(b"12.5", b"77.0") if is_sound else b"{}"
    one = table_files(changed(Sword_Damage=20.0)) | {TABLE + ".json": view}
    assert merge(one, table_files(changed(Shield_MaxHealth=5))) == ([TABLE], [])
    files = contents(merge.output)
    assert files.pop(TABLE + ".json") == view
    without_view = make_pak(merge.output.with_name("Rest_P.pak"), files)
    assert rows_of(without_view) == changed(Sword_Damage=20.0, Shield_MaxHealth=5)


@pytest.mark.parametrize("order", [1, -1])
def test_a_mod_may_spell_its_properties_in_another_case(merge, order):
    lower = {
        name: {key.lower(): value for key, value in row.items()}
        for name, row in changed(Sword_Title="x").items()
    }
    assert merge(*[table_files(lower), table_files(changed(Sword_Damage=20.0))][::order]) == ([TABLE], [])
    assert list(rows_of(merge.output)["Sword"].values()) == [20.0, 100, "x"]


def test_the_higher_rank_wins_a_value_and_the_report_says_where(merge):
    mods = [
        changed(Sword_Damage=1.0, Shield_MaxHealth=5),
        changed(Sword_Damage=2.0),
        changed(Sword_Title="x"),
    ]
    assert merge(*map(table_files, mods)) == ([TABLE], [(TABLE, "Rows.Sword.Damage", "B", "A")])
    assert rows_of(merge.output) == changed(Sword_Damage=2.0, Shield_MaxHealth=5, Sword_Title="x")


def test_translations_and_json_files_merge(merge):
    one = {
        TRANSLATION: locres(TEXTS | {("UI", "Greeting"): "Servus"}),
        SETTINGS: b'{"speed": 2, "players": 4, "maps": ["a", "b"]}',
    }
    other = {
        TRANSLATION: locres(TEXTS | {("UI", "Farewell"): "Ade"}),
        SETTINGS: '{"speed": 1, "players": 8, "maps": ["a", "c"]}'.encode("utf-16"),
    }
    assert merge(one, other) == ([SETTINGS, TRANSLATION], [])
    assert json.loads(contents(merge.output)[SETTINGS]) == {"speed": 2, "players": 8, "maps": ["a", "b", "c"]}
    assert all(text in invoke("cat", merge.output, TRANSLATION + ".po").out for text in ("Servus", "Ade"))


def test_what_cannot_be_merged_comes_whole_from_the_winner(merge):
    _, conflicts = merge(
        {INI: b"a", SETTINGS: b"{"} | texture_files(1), {INI: b"b", SETTINGS: b"{}"} | texture_files(2)
    )
    assert [(path, winner, losers) for path, _, winner, losers in conflicts] == [
        (path, "B", "A") for path in (INI, SETTINGS, TEXTURE)
    ]
    assert contents(merge.output) == {INI: b"b", SETTINGS: b"{}"} | texture_files(2)


def test_an_assets_parts_never_come_from_different_mods(merge):
    bulk = TEXTURE.replace(".uasset", ".ubulk")
    _, conflicts = merge(texture_files(1), {bulk: texture_files(2)[bulk]})
    assert len(conflicts) == 1
    assert contents(merge.output) == texture_files(0) | {bulk: texture_files(2)[bulk]}


def test_a_copy_of_the_games_file_or_of_another_mods_is_no_conflict(merge):
    assert merge({INI: b"a"} | texture_files(1), {INI: b"a"} | texture_files(0)) == ([], [])
    assert contents(merge.output) == {INI: b"a"} | texture_files(1)


def test_delete_records_carry_over(merge, game):
    assert merge({INI: None, SETTINGS: b"{}"}, {SETTINGS: None}) == ([], [(SETTINGS, "", "B", "A")])
    assert contents([game, merge.output]).keys() == game_files().keys() - {INI}


def test_installed_mods_are_no_part_of_the_game(game, tmp_path):
    mods = game / "Game/Content/Paks/~mods"
    make_pak(mods / "A_P.pak", table_files(changed(Sword_Damage=20.0)))
    make_pak(mods / "B_P.pak", table_files(changed(Shield_MaxHealth=5)))
    result = invoke("merge", mods, tmp_path / "All_P.pak", "--game", game)
    assert (result.code, result.out.split()) == (0, ["merged", TABLE])
    assert rows_of(tmp_path / "All_P.pak") == changed(Sword_Damage=20.0, Shield_MaxHealth=5)
    assert invoke("merge", mods, mods / "A_P.pak", "--game", game, "--force").code == 7
    assert "pakfs merge" in invoke("extract", mods, tmp_path / "out").err


@pytest.mark.parametrize("with_mappings", [True, False])
def test_unversioned_tables_merge_only_with_mappings(merge, game, tmp_path, with_mappings):
    make_game(game, table_files(unversioned=True))
    (usmap := tmp_path / "X.usmap").write_bytes(makeprops.table_mappings(ROWS))
    mods = [
        table_files(rows, unversioned=True)
        for rows in (changed(Sword_Damage=20.0), changed(Shield_MaxHealth=5))
    ]
    found = merge(*mods, flags=["--mappings", usmap] * with_mappings)
    assert found == (([TABLE], []) if with_mappings else ([], [(TABLE, "", "B", "A")]))
    expected = changed(Shield_MaxHealth=5, Sword_Damage=20.0 if with_mappings else 12.5)
    assert rows_of(merge.output, mappings=usmap) == expected


def test_a_folder_of_loose_files_is_refused_as_a_mod(game, tmp_path):
    make_pak(tmp_path / "A_P.pak", {INI: b"a"})
    (tmp_path / "unpacked").mkdir()
    result = invoke(
        "merge", tmp_path / "unpacked", tmp_path / "A_P.pak", tmp_path / "All_P.pak", "--game", game
    )
    assert (result.code > 1, "unpacked" in result.err, (tmp_path / "All_P.pak").exists()) == (
        True,
        True,
        False,
    )


def shader_id(number):
    return bytes([number]) * 11 + b"\x09"


def container_mod(utoc, rows, shaders, shader_maps=()):
    chunks = [NewChunk(None, BytesContent(code), shader_id(number)) for number, code in shaders.items()]
    entries = {}
    if rows:
        chunks.append(chunk("Items/DT_Items.uasset", table_files(rows, engine="5.3", zen=True)[TABLE]))
        entries[name_id("/Game/Items/DT_Items")] = StoreEntry(shader_map_hashes=shader_maps)
    return write_container(utoc, chunks, entries, container_settings(5, 3), "../../../Game/Content/")


@pytest.mark.parametrize("with_tables", [True, False])
def test_shader_code_is_carried_into_a_merged_container(tmp_path, with_tables):
    game, output = make_container_game(tmp_path / "Z"), tmp_path / "All_P.pak"
    tables = [changed(Sword_Damage=20.0), changed(Shield_MaxHealth=5)] if with_tables else [None, None]
    low = container_mod(tmp_path / "A_P.utoc", tables[0], {1: b"a", 2: b"same", 3: b"low"})
    high = container_mod(tmp_path / "B_P.utoc", tables[1], {2: b"same", 3: b"high"}, (bytes(range(20)),))
    result = invoke("merge", high, low, output, "--game", game, "--json")
    assert result.code == 1, result.err
    assert json.loads(result.out)["conflicts"] == [
        {"path": f"chunk {shader_id(3).hex()}", "where": "", "winner": str(high), "losers": [str(low)]}
    ]
    assert_sound(output.with_suffix(".utoc"))
    [merged] = open_install([str(output)], KeyRing()).containers
    assert [merged.read_chunk(shader_id(number)) for number in (1, 2, 3)] == [b"a", b"same", b"high"]
    if with_tables:
        assert rows_of(game, output) == changed(Sword_Damage=20.0, Shield_MaxHealth=5)
        [entry] = read_container_header(merged).entries.values()
        assert entry.shader_map_hashes == (bytes(range(20)),)


def test_a_tagged_mods_bare_enum_is_no_change_to_an_unversioned_game(merge, game, tmp_path):
    row = {"Kind": ("Enum", "EKind"), "Damage": "Float"}
    types = makeprops.Types(
        {"DataTable": {"RowStruct": "Object"}, "ItemRow": row}, {"EKind": {"A": 1, "B": 2}}
    )

    def files(kind, damage, unversioned):
        rows = {"Sword": {"Kind": kind, "Damage": damage}}
        return maketexture.files(TABLE, table_maker(rows, types, unversioned=unversioned).parts())

    (usmap := tmp_path / "X.usmap").write_bytes(types.usmap())
    make_game(game, files("EKind::A", 1.0, True))
    mods = files("EKind::B", 1.0, True), files("A", 2.0, False)
    assert merge(*mods, flags=["--mappings", usmap]) == ([TABLE], [])
    assert rows_of(merge.output) == {"Sword": {"Kind": "B", "Damage": 2.0}}

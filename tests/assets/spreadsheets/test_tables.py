"""The CSV view of tables: what it shows, and what an edited one compiles to."""

import csv
import io
import json
import shutil
from pathlib import Path

import pytest

from pakfs.assets.source import EditError
from pakfs.assets.views.decoder import Decoder
from pakfs.assets.views.kinds import KINDS
from pakfs.assets.views.view import Edit
from tests.helpers import json_cases, makeprops, maketexture, real_assets
from tests.helpers.cli import invoke
from tests.helpers.games import (
    PAKS,
    ROWS,
    TABLE,
    changed,
    make_container_game,
    make_game,
    rows_of,
    table_files,
)
from tests.helpers.tables import AWKWARD, AWKWARD_TYPES, CURVES, STRINGS, curve_table, string_table
from tests.helpers.translating import build

SAVED = sorted((Path(__file__).parent / "saved").glob("*.csv"))  # by LibreOffice 7.4
HEADER = "Name,Damage,MaxHealth,Title\n"


class Table:
    def __init__(self, files, path=TABLE, mappings=None):
        resolver = real_assets.FilesResolver(files, mappings=mappings and ("a.usmap", mappings))
        self.decoder, self.asset = Decoder(resolver), resolver.asset(path)
        self.viewer = self.decoder.viewer(KINDS["csv"])
        (view,) = self.viewer.find(self.asset)
        self.view = view.original()

    def compiled(self, data, original=None):
        data = data.encode() if isinstance(data, str) else data
        return self.viewer.compile(self.asset, Edit(data, original or self.view, self.asset))

    def edited(self, data, original=None):
        """Return the first object after an edit, and the warnings."""
        compiled = self.compiled(data, original)
        return self.decoder.json.document(self.asset.with_parts(compiled.parts))[0], list(compiled.warnings)

    def with_cells(self, name, cells, delimiter=","):
        """Return the view with other cells in one row. A new name copies the first row."""
        rows = list(csv.DictReader(io.StringIO(self.view.decode("utf-8-sig"), newline="")))
        if name not in [row["Name"] for row in rows]:
            rows.append(rows[0] | {"Name": name})
        text = io.StringIO()
        writer = csv.DictWriter(text, list(rows[0] | cells), delimiter=delimiter)
        writer.writeheader()
        writer.writerows(row | cells if row["Name"] == name else row for row in rows)
        return text.getvalue()


@pytest.fixture(scope="module")
def items():
    return Table(table_files())


@pytest.fixture(scope="module")
def awkward():
    return Table(table_files(AWKWARD, types=AWKWARD_TYPES))


@pytest.fixture(scope="module", params=[{"engine": "5.5"}, {"engine": "5.4", "unversioned": True}], ids=str)
def rich(request):
    maker = json_cases.table_maker(**request.param)
    return Table(maketexture.files(TABLE, maker.parts()), mappings=json_cases.TYPES.usmap())


def test_the_form(rich, items):
    assert items.view.decode() == f"\ufeff{HEADER}Sword,12.5,100,A sword\nShield,1.0,300,A shield\n"
    sword, other = csv.DictReader(io.StringIO(rich.view.decode("utf-8-sig")))
    expected = {"Name": "Sword", "Offset.Y": "1.5", "Title": "Sword", "Sharp": "true", "Stats.Power": "5"}
    assert sword.items() >= expected.items()
    assert json.loads(sword["Prices"]) == [{"Key": "Gold", "Value": 30}]
    assert (other["Icon"], other["Stats.Power"], other["Upgrades"]) == ("", "", "[]")


@pytest.mark.parametrize(
    ("name", "title", "cell", "value"),
    [
        ("Sword", "Damage", "1,5", 1.5),
        ("Sword", "Damage", "1 234,5", 1234.5),
        ("Sword", "Damage", "1,234.5", 1234.5),
        ("Sword", "Damage", "12.31", 12.31),
        ("Sword", "Damage", "12", 12.0),
        ("Sword", "Weight", "0.1000001", 0.1000001),
        ("Sword", "Id", "1234605616436508553", 1234605616436508553),
        ("Sword", "Id", "1,000", 1000),
        ("Sword", "Sharp", "FALSCH", False),
        ("Sword", "Label", "'=1", "=1"),
        ("Sword", "Label", "-1", "-1"),
        ("Sword", "Label", "'tis", "'tis"),
        ("Sword", "Label", "", ""),
        ("Sword", "Kind", "EKind::Magic", "EKind::Magic"),
        ("Sword", "Title", "Axe", {"Namespace": "", "Key": "A1", "SourceString": "Axe"}),
        ("Sword", "Icon", "", None),
        ("Sword", "Class", "", None),
        ("Sword", "Limit", "", None),
        ("Sword", "Tags", '["Wood"]', ["Wood"]),
        ("Sword", "Tags", "", []),
        ("Row_7", "Title", "New", {"Namespace": "", "Key": "Row_7_Title", "SourceString": "New"}),
        ("Row_7", "Limit", "3", 3),
        ("Row_7", "Level", "3", 3),
        ("Row_7", "Icon", "/Game/A.A", "/Game/A.A"),
        ("Row_7", "Unused", '[{"X": 1, "Y": 2, "Z": 3}]', [{"X": 1.0, "Y": 2.0, "Z": 3.0}]),
    ],
)
def test_a_cell_compiles_as_the_json_would(rich, name, title, cell, value):
    document = rich.decoder.json.document(rich.asset)
    document[0]["Rows"][name][title] = value
    assert (
        rich.compiled(rich.with_cells(name, {title: cell})).parts
        == rich.decoder.json.compile(rich.asset, document).parts
        != {}
    )


def test_a_copied_row_gets_its_own_text(rich):
    rows = rich.edited(rich.with_cells("Axe", {"Offset.Z": "9"}))[0]["Rows"]
    title = {"Namespace": "", "Key": "Axe_Title", "SourceString": "Sword"}
    assert rows["Axe"] == rows["Sword"] | {"Offset": {"X": 0.0, "Y": 1.5, "Z": 9.0}, "Title": title}


def test_a_renamed_row_keeps_what_the_file_leaves_out(items):
    assert items.edited("Name,Damage\nBlade,12.5\nShield,1\n")[0]["Rows"] == {
        "Shield": ROWS["Shield"],
        "Blade": ROWS["Sword"],
    }


@pytest.mark.parametrize(
    "saved",
    [
        f"{HEADER}Shield,1,300,A shield\nSword,9.5,100,A sword".encode(),
        b"sep=;\r\nName;Damage;MaxHealth\r\n;;\r\nSword;9,5;100\r\n\r\nShield;1;300,00\r\n",
        "Name\tDamage\nSword\t9,50\nShield\t1\n".encode("utf-16"),
        b'My items,,\r\r"damage ", NAME ,\r9.5,Sword,\r1.0E+00,Shield\r',
        b"Name, Damage, Title\nSword, 9.5, A sword\nShield, 1, A shield\n",
        b"---,Damage\nSword,9.5\nShield,1\n",
    ],
)
def test_however_it_is_saved(items, saved):
    table, warnings = items.edited(saved)
    assert (list(table["Rows"].items()), warnings) == (list(changed(Sword_Damage=9.5).items()), [])


@pytest.mark.parametrize("file", SAVED, ids=lambda file: file.stem)
def test_as_libreoffice_saved_it(awkward, file):
    compiled = awkward.compiled(file.read_bytes())
    assert compiled.parts == {}
    assert any('Name, "01" to "1"' in warning for warning in compiled.warnings)
    assert not any(title in warning for warning in compiled.warnings for title in ("Damage", "Weight", "Id"))


@pytest.mark.parametrize(
    ("name", "title", "cell", "damage"),
    [
        ("01", "Id", "1.23461E+18", None),
        ("01", "Id", "1234605616436500000", None),
        ("01", "Weight", "0.142857143", None),
        ("1-2", "Id", "1,23457E+11", None),
        ("Row12", "Label", "a\nb", None),
        ("TRUE", "Label", "=1+1", None),
        ("TRUE", "Label", "#NAME?", "a formula's error"),
        ("1", "Label", "02-Jan", "a date"),
        ("1", "Label", "1/2/2025", "a date"),
        ("1-2", "Label", "01. Mrz", "a date"),
        ("01", "Damage", "12. Mai", "a date"),
        ("Row6", "Damage", "Jan 25", "a date"),
        ("01", "Weight", "14.285.714.285.714.285", "without its decimal point"),
        ("Row17", "Label", "02.01.2024", "a date"),
        ("Row17", "Label", "45293", "a number"),
        ("Row16", "Label", "?p?e ?", "other letters"),
        ("1-2", "Name", "02-Jan", "a date"),
        ("TRUE", "Name", "WAHR", "a truth value"),
    ],
)
def test_what_excel_does_is_no_edit(awkward, name, title, cell, damage):
    parts, warnings, _ = awkward.compiled(awkward.with_cells(name, {title: cell}))
    assert (parts, len(warnings)) == ({}, bool(damage))
    assert all(damage in warning and title in warning and cell in warning for warning in warnings)


@pytest.mark.parametrize(
    ("name", "cell"),
    [("1", "1-3"), ("Row17", "2024-01-03"), ("Row18", "1.2.4"), ("01", "07"), ("Row15", "1.2340")],
)
def test_an_edit_that_looks_like_damage_counts(awkward, name, cell):
    assert awkward.edited(awkward.with_cells(name, {"Label": cell}))[0]["Rows"][name]["Label"] == cell


@pytest.mark.parametrize(
    ("saved", "problem"),
    [
        ("Name,Damage\nSword,1,5\n", "line 2: the row has more cells"),
        ('Name,Damage\nSword,"1,234"\n', "line 2, Sword, Damage: 1,234 could be 1234 or 1.234"),
        ("Name,Damage\nSword,\n", "line 2, Sword, Damage: the cell is empty"),
        ("Name,Damage\nSword,much\n", 'Rows.Sword.Damage: expected a number, got "much"'),
        ("Name,Damge\nSword,5\n", "Damage"),
        ("Name,Damage,damage\n", "two columns are headed damage"),
        ("Name,Damage\nSword,12.5\nSword,2\n", "line 3: another row is named Sword too"),
        ("Name,Damage\n,2\n", "line 2: the row has no name"),
        ('Name,Title\nSword,"open\n', "line 2: a quote is not closed"),
        ("Sword,1\n", "no column is headed"),
        (
            "Name,Title\nSword,Épée\n".encode("cp1252"),
            'line 2: the text is not UTF-8; save the file as "CSV UTF-8"',
        ),
        ("\n", "the file is empty"),
    ],
)
def test_refusals(items, saved, problem):
    with pytest.raises(EditError) as caught:
        items.compiled(saved)
    assert problem in str(caught.value)


def test_rows_that_may_be_accidents_are_named(items, awkward):
    table, (warning,) = items.edited(items.view + b"Total,13.5,400,\n")
    assert table["Rows"]["Total"] == {"Damage": 13.5, "MaxHealth": 400}
    assert warning.startswith("line 4, Total: the new row has empty cells")
    assert awkward.compiled("Name\nRow5\n").warnings == [
        "it removes 19 of 20 rows; was it saved with a filter?"
    ]


def test_it_merges_with_an_update(items):
    rows = changed(Sword_MaxHealth=7, Shield_Damage=2.0) | {"Bow": ROWS["Sword"]}
    updated = Table(table_files({name: row | {"Weight": 1} for name, row in rows.items()}))
    edit = f"{HEADER}Sword,9,100,A sword\nShield,3,300,A shield\nAxe,1,2,An axe\n"
    table, warnings = updated.edited(edit, items.view)
    expected = {
        name: row | {"Weight": 1} for name, row in changed(rows, Sword_Damage=9, Shield_Damage=3).items()
    }
    assert table["Rows"] == expected | {"Axe": {"Damage": 1, "MaxHealth": 2, "Title": "An axe"}}
    assert warnings == ["Rows.Shield.Damage: the game has changed this too; your value is kept"]
    table, warnings = updated.edited(f"{HEADER}Sword,12.5,100,A sword\n", items.view)
    assert (list(table["Rows"]), warnings) == (
        ["Sword", "Bow"],
        ["Rows.Shield: the game has changed this too; it stays removed"],
    )
    with pytest.raises(EditError, match=r"Rows\.Shield: you edited this, but the game no longer has it"):
        Table(table_files({"Sword": ROWS["Sword"]})).compiled(edit, items.view)


def test_an_array_merges_by_element():
    old, new = (Table(table_files({"A": {"Levels": levels}})) for levels in ([1, 2, 3], [1, 2, 3, 4]))
    assert new.edited('Name,Levels\nA,"[9, 2, 3]"', old.view)[0]["Rows"] == {"A": {"Levels": [9, 2, 3, 4]}}


def test_a_member_called_name():
    table = Table(table_files({"A": {"Name": "x"}}))
    assert table.view.decode("utf-8-sig") == "Name,.Name\nA,x\n"
    assert table.edited("Name,Name\nA,y\n")[0]["Rows"] == {"A": {"Name": "y"}}


def test_string_tables():
    table = Table(string_table({"Play": "Play", "play": "+1", "Old": "x"}), STRINGS)
    assert table.view.decode() == "\ufeffName,Text\nPlay,Play\nplay,'+1\nOld,x\n"
    edited = table.edited("Name,Text\nplay,'+1\nPlay,12\nNew,y\nBlank,\n")[0]["StringTable"]
    assert edited["KeysToEntries"] == {"Play": "12", "play": "+1", "New": "y", "Blank": ""}


def test_a_text_with_half_a_character_can_be_edited():
    table = Table(string_table({"Play": "Cut \ud83d"}), STRINGS)
    assert table.edited("Name,Text\nPlay,Whole\n")[0]["StringTable"]["KeysToEntries"] == {"Play": "Whole"}


def test_a_text_that_is_nearly_a_date_can_be_edited():
    table = Table(string_table({"Play": "Sept " * 60 + "!"}), STRINGS)
    assert table.edited("Name,Text\nPlay,Oct\n")[0]["StringTable"]["KeysToEntries"] == {"Play": "Oct"}


def test_curve_tables():
    table = Table(curve_table({"Up": {"Keys": [{"Time": 1.0, "Value": 2.0}]}}), CURVES)
    assert table.edited(table.view.replace(b"2.0", b"2.5"))[0]["Rows"] == {
        "Up": {"Keys": [{"Time": 1.0, "Value": 2.5}]}
    }


def test_with_no_mappings_the_view_says_so():
    files = maketexture.files(TABLE, makeprops.data_table(TABLE, ROWS, "5.3", unversioned=True))
    table = Table(files)
    assert b"--mappings" in table.view
    assert table.compiled(table.view).parts == {}
    with pytest.raises(EditError, match="--mappings"):
        table.compiled("Name,Damage\nSword,1\n")


def test_the_json_and_the_csv_both_count_unless_they_clash(tmp_path):
    game = make_game(tmp_path / "game")
    json_view, csv_view = (invoke("cat", game, TABLE + suffix).raw for suffix in (".json", ".csv"))
    build(
        game,
        {f"{TABLE}.json": json_view.replace(b"100", b"101"), f"{TABLE}.csv": csv_view.replace(b"12.5", b"7")},
    )
    assert rows_of(tmp_path / "Mod_P.pak") == changed(Sword_MaxHealth=101, Sword_Damage=7)
    result, mod = build(game, {f"{TABLE}.csv": csv_view.replace(b"100", b"102")})
    assert not mod
    assert "Rows.Sword.MaxHealth: the JSON and the CSV change it in different ways" in result.err


def test_an_extracted_table_of_a_container_game_survives_an_update(tmp_path):
    game = make_container_game(tmp_path / "game")
    assert invoke("extract", game, tmp_path / "mod", "--view", "csv").code == 0
    sheet = tmp_path / "mod" / f"{TABLE}.csv"
    sheet.write_bytes(sheet.read_text("utf-8-sig").replace(",", ";").replace("12.5", "9,5").encode("utf-16"))
    shutil.rmtree(game)
    make_container_game(game, rows=changed(Sword_MaxHealth=7))
    assert invoke("build", "--patch", tmp_path / "mod", game / PAKS / "Mod_P.pak", "--game", game).code == 0
    assert rows_of(game) == changed(Sword_Damage=9.5, Sword_MaxHealth=7)


def test_real_tables_survive_being_saved_and_edited(corpus):
    seen = set()
    for entry in real_assets.PACKAGES:
        name, kind = entry["exports"][0] if entry["exports"] else ("", "")
        if not (kind or "").endswith("Table") or (name, entry["form"]) in seen:
            continue
        seen.add((name, entry["form"]))
        resolver, asset = real_assets.open_package(entry)
        viewer = Decoder(resolver).viewer(KINDS["csv"])
        view = viewer.find(asset)[0].original()
        header, *rows = csv.reader(io.StringIO(view.decode("utf-8-sig"), newline=""))

        def compiled(rows, header=header, viewer=viewer, asset=asset):
            csv.writer(text := io.StringIO(), delimiter=";").writerows([header, *rows])
            return viewer.compile(asset, Edit(text.getvalue().encode("utf-16"), None, asset)).parts

        assert compiled(rows[::-1]) == {}
        more = [*rows, ["Twin", *rows[0][1:]]]
        after = viewer.find(asset.with_parts(compiled(more)))[0].original()
        assert list(csv.reader(io.StringIO(after.decode("utf-8-sig"), newline=""))) == [header, *more], name
    assert len(seen) > 10


def test_a_column_of_notes_is_refused_with_its_cure(items):
    with pytest.raises(EditError, match=r"Sword\.Notes: .* clear its title"):
        items.compiled(items.with_cells("Sword", {"Notes": "too strong"}))


def test_a_formulas_error_in_a_new_row_warns(items):
    _, (warning,) = items.edited(items.with_cells("Axe", {"Title": "#NAME?"}))
    assert warning.startswith("line 4, Axe, Title, #NAME?: it seems to be a formula's error")

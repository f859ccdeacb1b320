"""A large table is edited through an excerpt, which must give what editing all of it gives."""

import copy
import json

import pytest

from pakfs.assets.document import excerpts, large_tables
from pakfs.assets.source import EditError
from pakfs.assets.views.decoder import Decoder
from pakfs.assets.views.kinds import KINDS
from pakfs.assets.views.view import Edit
from tests.helpers import makeprops, real_assets
from tests.helpers.games import TABLE, table_files

ROWS = {f"Row{n}": {"Count": n, "Note": "é\n"} for n in range(1000)}
ROWS["Row900"] |= {"Rare": True}  # a property that no row of the excerpt has
FORMS = [{}, {"engine": "5.4", "zen": True}, {"engine": "5.3", "unversioned": True}]
EDITS = {
    "a value": lambda rows: rows["Row500"].update(Note="a longer note"),
    "the last row": lambda rows: rows["Row999"].update(Count=1),
    "new and removed rows": lambda rows: rows.update(New=rows.pop("Row0"), Newer=rows.pop("Row999")),
    "a property of a far row": lambda rows: rows["Row500"].update(Rare=False),
    "nothing": lambda rows: None,
}


def opened(rows=ROWS, **form):
    resolver = real_assets.FilesResolver(
        table_files(rows, **form), mappings=("a", makeprops.table_mappings(ROWS))
    )
    return Decoder(resolver), resolver.asset(TABLE)


def compiled(decoder, asset, data, original=None):
    return decoder.viewer(KINDS["json"]).compile(asset, Edit(data, original, asset))


def printed(document):
    return json.dumps(document, indent=2, ensure_ascii=False).encode() + b"\n"


@pytest.fixture
def joins(monkeypatch):
    """The results that were put together from an excerpt."""
    results, whole = [], excerpts.Excerpt.whole
    monkeypatch.setattr(excerpts.Excerpt, "whole", lambda *args: results.append(whole(*args)) or results[-1])
    return results


@pytest.mark.parametrize(
    ("form", "edit"),
    [*((FORMS[0], edit) for edit in EDITS), *((form, "new and removed rows") for form in FORMS[1:])],
    ids=str,
)
def test_an_excerpt_gives_the_same_bytes(form, edit, joins, monkeypatch):
    decoder, asset = opened(**form)
    document = decoder.json.document(asset)
    assert decoder.json.render(asset).data == printed(document)
    EDITS[edit](document[0]["Rows"])
    results = [compiled(decoder, asset, text) for text in (printed(document), json.dumps(document).encode())]
    assert len(joins) == 2 or "Rare" in document[0]["Rows"]["Row500"]
    monkeypatch.setattr(large_tables, "is_few", lambda *args: False)
    assert [result.parts for result in results] == [decoder.json.compile(asset, document).parts] * 2
    assert bool(results[0].parts) == (edit != "nothing")


@pytest.mark.parametrize(
    "layout", [{"separators": (",", ":")}, {"indent": 4}, {"indent": "\t", "sort_keys": True}], ids=str
)
def test_another_layout_is_not_parsed_whole(layout, monkeypatch):
    decoder, asset = opened()
    document = decoder.json.document(asset)
    document[0]["Rows"]["Row500"]["Note"] = '"Rows": {🗡'
    monkeypatch.setattr(large_tables.LargeTables, "_compared", None)
    result = compiled(decoder, asset, json.dumps(document, **layout).encode("utf-16"))
    assert decoder.json.document(asset.with_parts(result.parts)) == document


def test_a_csv_edit_goes_through_an_excerpt(joins):
    decoder, asset = opened()
    viewer = decoder.viewer(KINDS["csv"])
    view = viewer.find(asset)[0].original()
    data = view.replace(b"Row500,500,", b"Row500,5,").replace(b"Row999,999,", b"New,1,")
    result = viewer.compile(asset, Edit(data, view, asset))
    rows = copy.deepcopy(ROWS)
    rows["Row500"]["Count"], rows["New"] = 5, rows.pop("Row999") | {"Count": 1}
    assert (decoder.json.document(asset.with_parts(result.parts))[0]["Rows"], len(joins)) == (rows, 1)


def test_an_excerpt_merges_with_an_update(joins):
    decoder, asset = opened()
    original = decoder.json.render(asset).data
    assert decoder.json.large_tables.shows(asset, original)
    rows = copy.deepcopy(ROWS) | {"Added": {"Count": 1}}
    rows["Row500"]["Count"] = rows["Row600"]["Count"] = -1
    decoder, asset = opened(rows)
    assert not decoder.json.large_tables.shows(asset, original)
    result = compiled(decoder, asset, original.replace(b": 500,", b": 5,").replace(b"\n", b"\r\n"), original)
    rows["Row500"]["Count"] = 5
    assert decoder.json.document(asset.with_parts(result.parts))[0]["Rows"] == rows
    assert (len(joins), result.warnings) == (
        1,
        ["Rows.Row500.Count: the game has changed this too; your value is kept"],
    )


@pytest.mark.parametrize(
    ("old", "new", "problem"),
    [
        (b'"Row700"', b'"Row701"', 'the key "Row701" is already on line 2809'),
        (b'"Row700"', b'"ROW701"', "ROW701"),
        (b": 700,", b": 700", "line 2811"),
        (b": 700,", b': "x",', "Rows.Row700.Count: expected a number"),
    ],
)
def test_problems_are_those_of_the_whole(old, new, problem):
    decoder, asset = opened()
    with pytest.raises(EditError) as caught:
        compiled(decoder, asset, decoder.json.render(asset).data.replace(old, new))
    assert problem in str(caught.value)


@pytest.mark.parametrize(
    ("old", "new", "problem"),
    [
        ('"Row700"', '"Row701"', 'the key "Row701" is already'),
        (": 700,", ': 700, "Count": 1,', 'the key "Count" is already'),
        (', "Row700"', ' {"Row700"', "not valid JSON"),
    ],
)
def test_problems_in_another_layout(old, new, problem):
    decoder, asset = opened()
    with pytest.raises(EditError, match=problem):
        compiled(decoder, asset, json.dumps(decoder.json.document(asset)).replace(old, new).encode())

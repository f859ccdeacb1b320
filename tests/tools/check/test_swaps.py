"""`pakfs check` on a `.uexp` of the right size."""

import json

import pytest

from tests.helpers import makeprops
from tests.helpers.cli import invoke
from tests.helpers.games import ROWS, TABLE, changed, make_game, table_files
from tests.helpers.makepak import make_pak

UEXP = TABLE.replace(".uasset", ".uexp")


def kinds(tmp_path, files, *flags):
    result = invoke("check", make_pak(tmp_path / "M_P.pak", files), tmp_path / "X", "--json", *flags)
    return [problem["kind"] for problem in json.loads(result.out)["problems"]]


def foreign(files):
    """Return another asset's data, cut to this one's size and with its closing tag."""
    other = table_files({f"Row{number}": row for number in range(40) for row in ROWS.values()})[UEXP]
    return {UEXP: other[200:][: len(files[UEXP]) - 4] + files[UEXP][-4:]}


@pytest.mark.parametrize("with_header", [False, True])
def test_the_data_of_another_asset(tmp_path, with_header):
    make_game(tmp_path / "X", files := table_files())
    header = files if with_header else {}
    assert kinds(tmp_path, header | foreign(files)) == ["asset"]
    assert kinds(tmp_path, header | {UEXP: table_files(changed(Sword_Damage=99.5))[UEXP]}) == []


def test_unversioned_data_takes_mappings(tmp_path):
    make_game(tmp_path / "X", files := table_files(unversioned=True))
    (usmap := tmp_path / "X.usmap").write_bytes(makeprops.table_mappings(ROWS))
    assert kinds(tmp_path, foreign(files)) == []
    assert kinds(tmp_path, foreign(files), "--mappings", usmap) == ["asset"]
    usmap.rename(tmp_path / "X/X.usmap")
    assert kinds(tmp_path, foreign(files)) == ["asset"]
    assert kinds(tmp_path, table_files(changed(Sword_Damage=99.5), unversioned=True)) == []


def test_a_package_that_does_not_decode_in_the_game_proves_nothing(tmp_path):
    files = table_files()
    make_game(tmp_path / "X", files | foreign(files))
    assert kinds(tmp_path, {UEXP: b"\xff" * (len(files[UEXP]) - 4) + files[UEXP][-4:]}) == []


@pytest.mark.parametrize(
    ("data", "code"), [(None, 6), (b"text", 3), (makeprops.table_mappings(ROWS)[:40], 5)]
)
def test_bad_mappings_are_refused(tmp_path, data, code):
    game, mod = make_game(tmp_path / "X", table_files()), make_pak(tmp_path / "M_P.pak", {"Game/a.txt": b""})
    if data:
        (tmp_path / "X.usmap").write_bytes(data)
    result = invoke("check", mod, game, "--mappings", tmp_path / "X.usmap")
    assert (result.code, result.out, "X.usmap" in result.err) == (code, "", True)

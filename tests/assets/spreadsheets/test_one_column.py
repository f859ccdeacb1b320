"""An Excel that expects semicolons shows each line in one cell, and saves it so."""

import csv
import io

import pytest

from pakfs.assets.source import EditError
from pakfs.assets.spreadsheets.files import Sheet


def rows(text):
    saved = io.StringIO()
    csv.writer(saved, delimiter=";").writerows([line] for line in text.splitlines())
    return [cells for _, cells in Sheet(saved.getvalue().encode(), ["name"]).rows()]


def test_each_row_is_split_again():
    assert rows('Name,Text,N\nA,"Hi, ""you""",1\nB,plain,2') == [["A", 'Hi, "you"', "1"], ["B", "plain", "2"]]


def test_a_row_that_a_line_break_has_torn_is_refused():
    with pytest.raises(EditError, match="line 2: the row is all in one cell"):
        rows('Name,Text\nA,"two\nlines"')

"""Excel's plain CSV has a question mark for each letter that the system's code page lacks."""

import pytest

from pakfs.assets.translations.sheets import parse_csv


@pytest.mark.parametrize(("encoding", "count"), [("cp1252", 1), ("utf-8-sig", 0)])
def test_a_translation_that_lost_its_letters_gets_a_warning(encoding, count):
    data, warnings = "key,source,target\nUI/A,Go,Іди\nUI/B,Who??,Wer??\n".encode(encoding, "replace"), []
    assert len(list(parse_csv(data, {}, warnings))) == 2
    assert [warning.startswith("line 2: a spreadsheet seems") for warning in warnings] == [True] * count

"""`pakfs info` on many archives, and on odd ones."""

import json
import os
import re

from tests.helpers.cli import invoke
from tests.helpers.makepak import KEY, make_pak


def test_many_archives_make_a_table_in_load_order(tmp_path):
    for name in ("a_P.pak", "one/b.pak", "two/b.pak"):
        make_pak(tmp_path / name, {"f": b"x" * 999}, method="Zlib")
    make_pak(tmp_path / "c.pak", {"f": b""}, "9")
    assert "likely engine" in invoke("info", tmp_path).out
    make_pak(tmp_path / "locked.pak", {"f": b""}, key=KEY, encrypt_index=True)
    result = invoke("info", tmp_path)
    rows = [re.split(" {2,}", line.strip()) for line in result.out.replace(os.sep, "/").splitlines()]
    assert [row[:4] + row[5:] for row in rows] == [
        ["rank", "archive", "format", "files", "compression", "encryption", "mount point"],
        ["3", "c.pak", "pak 9", "1", "none", "none", "../../../"],
        ["3", "locked.pak", "pak 11", "?", "?", "index", "?"],
        ["3", "one/b.pak", "pak 11", "1", "Zlib", "none", "../../../"],
        ["3", "two/b.pak", "pak 11", "1", "Zlib", "none", "../../../"],
        ["103", "a_P.pak", "pak 11", "1", "Zlib", "none", "../../../"],
    ]
    assert result.code == 4
    assert invoke("info", tmp_path, "-v").out.count("likely engine") == 5


def test_quirks_show_in_every_form(tmp_path):
    with open(make_pak(tmp_path / "odd.pak", {"f": b"x"}), "ab") as pak:
        pak.write(b"trailing bytes")
    ((quirk,),) = (one["quirks"] for one in json.loads(invoke("info", tmp_path, "--json").out)["archives"])
    assert quirk in invoke("info", tmp_path).out
    for name in "abcd":
        make_pak(tmp_path / f"{name}.pak", {"f": b"x"})
    assert invoke("info", tmp_path).out.endswith(f"\nodd.pak: {quirk}\n")

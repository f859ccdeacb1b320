"""docs/library.md is the whole reference, and its examples run."""

import re
from pathlib import Path

import pytest

import pakfs

PAGE = (Path(__file__).parents[2] / "docs/library.md").read_text(encoding="utf-8")


def test_the_examples_run(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    examples = re.findall(r"^```python\n(.*?)^```", PAGE, re.DOTALL | re.MULTILINE)
    assert len(examples) >= 4
    exec("\n".join(examples), {})


@pytest.mark.parametrize("name", pakfs.__all__)
def test_every_public_name_is_described(name):
    assert name in PAGE
    members = [member for member in vars(getattr(pakfs, name)) if not member.startswith("_")]
    assert [member for member in members if not re.search(rf"`{member}[`(]", PAGE)] == []

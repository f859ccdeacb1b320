"""A small cooked game, and builds of it that report as a pipeline reads them."""

import json
import os
from pathlib import Path

from tests.helpers.built import assert_sound
from tests.helpers.cli import invoke
from tests.helpers.modding import INI

MAP = "Game/Content/Maps/Arena"
FILES = {
    INI: b"a=1\n" * 99,
    f"{MAP}.umap": b"header",
    f"{MAP}.uexp": b"data",
    "Game/Content/Voice/a.bnk": b"a",
}
RULES = ["--chunk", "1=*.umap", "--chunk", "2=Game/Content/Voice"]


def built(source, output, *flags):
    """Build with --json, and return the report."""
    Path(output).parent.mkdir(exist_ok=True)
    result = invoke("build", source, output, "--json", *flags)
    assert result.code == 0, result.err
    report = json.loads(result.out)
    for one in report["outputs"]:
        if "--dry-run" not in flags:
            assert os.path.getsize(one["path"]) == one["size"]
            if one["path"].endswith(".utoc"):
                assert_sound(Path(one["path"]))
    return report


def counts(report):
    return {Path(one["path"]).name: (one["files"], one["deleted"]) for one in report["outputs"]}

"""One edit of each of many tables: with the library, and with `extract` and `pakfs-build`."""

import json
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import pakfs
from benchmark import assets, mounts
from benchmark.data import Dataset, Store
from benchmark.processes import PAKFS, PAKFS_BUILD, program, run
from benchmark.table import Figures, Line, Row
from benchmark.work import check
from tests.helpers import maketexture
from tests.helpers.trees import write_tree

_COUNT = 1234  # as the program sets it
_MOST_ROWS = 40


def library_rows(store: Store) -> Iterator[Row]:
    count = store.scaled(1000)

    def fill(tree: Path) -> None:
        for number in range(count):
            path = f"Game/Content/Tables/DT_Table{number}.uasset"
            write_tree(tree, maketexture.files(path, assets.table(path, 1 + number % _MOST_ROWS)))

    tables = Dataset(store, f"edited-tables-{count}", fill)
    line = Line("`Mod.edit` of each of 1,000 tables", "`extract --view json` and `pakfs-build`", 1.2)
    yield Row("library", [line], partial(_with_library, tables), partial(_with_commands, tables))


def _with_library(tables: Dataset) -> Figures:
    mounts.warm(tables.pak())
    with tables.store.scratch() as scratch:
        done = run(program("edit_tables", tables.pak(), scratch / "Mod_P.pak"))
        _check(scratch / "Mod_P.pak", tables)
    return {"time": done.seconds}


def _with_commands(tables: Dataset) -> Figures:
    """The editing between the two commands is not timed."""
    mounts.warm(tables.pak())
    with tables.store.scratch() as scratch:
        extracted = run([PAKFS, "extract", tables.pak(), scratch / "work", "--view", "json"])
        for view in (scratch / "work").rglob("*.uasset.json"):
            table = json.loads(view.read_bytes())
            table[0]["Rows"]["Item0"]["Count"] = _COUNT
            view.write_text(json.dumps(table, indent=2))
        built = run([PAKFS_BUILD, "--patch", scratch / "work", scratch / "Mod_P.pak", "--game", tables.pak()])
        _check(scratch / "Mod_P.pak", tables)
    return {"time": extracted.seconds + built.seconds}


def _check(output: Path, tables: Dataset) -> None:
    with pakfs.open(output) as mod:
        counts = [mod.load(path)[0]["Rows"]["Item0"]["Count"] for path in mod.glob("*.uasset")]
    check(counts, [_COUNT] * len(list(tables.tree().rglob("*.uasset"))), "the mod")

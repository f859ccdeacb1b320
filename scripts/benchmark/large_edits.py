"""One edit in a very large translation or table, against the release that the targets were set by."""

import io
import os
import random
import shutil
import tarfile
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from benchmark.assets import TABLE, table
from benchmark.data import Store
from benchmark.processes import PAKFS, PAKFS_BUILD, run, run_with_memory, using
from benchmark.table import Figures, Line, Row, mebibytes
from benchmark.work import check
from tests.helpers import maketexture
from tests.helpers.makelocres import locres
from tests.helpers.makepak import make_pak

RELEASE = "bdc1eb0"
LOCRES = "Game/Content/Localization/Game/de/Game.locres"
_ROOT = Path(__file__).parents[2]
_WORDS = "the old sword of a king lies under that stone and waits for you".split()  # noqa: SIM905


def _translation(count: int) -> dict[str, bytes]:
    chance = random.Random(count)
    texts = {
        (f"Quest{number // 500}", f"{chance.getrandbits(128):032X}"): " ".join(
            [*chance.sample(_WORDS, 7), f"({number})"]
        )
        for number in range(count)
    }
    return {LOCRES: locres(texts)}


def _table(count: int) -> dict[str, bytes]:
    files: dict[str, bytes] = maketexture.files(TABLE, table(TABLE, count))
    return files


def _game(store: Store, kind: str) -> Path:
    count = store.scaled(500_000 if kind == "po" else 100_000)
    make = _translation if kind == "po" else _table
    name = f"{make.__name__[1:]}-{count}"
    return store.cached(name, lambda folder: make_pak(folder / "pakchunk0.pak", make(count), method="Zlib"))


def one_edit(store: Store, kind: str) -> Figures:
    """Extract a view, change one value in it, and time the build."""
    game, view = _game(store, kind), f"{LOCRES if kind == 'po' else TABLE}.{kind}"
    old, new = {"po": (b"(7)", b"(seven)"), "json": (b'"Item"', b'"Axe"'), "csv": (b",Item,", b",Axe,")}[kind]
    with store.scratch() as scratch:
        folder, mod = scratch / "mod", scratch / "Mod_P.pak"
        run([PAKFS, "extract", game, folder, "--view", kind])
        edited = (folder / view).read_bytes().replace(old, new, 1)
        (folder / view).write_bytes(edited)
        before = os.times()
        done = run_with_memory([PAKFS_BUILD, "--patch", folder, mod, "--game", game])
        after = os.times()
        check(run([PAKFS, "cat", mod, view]).output, edited, "the patch")
    seconds = after.children_user + after.children_system - before.children_user - before.children_system
    return {"time": seconds, "memory": done.peak_bytes}


def _by_release(store: Store, kind: str) -> Figures:
    def unpack(folder: Path) -> None:
        archive = run([shutil.which("git") or "git", "archive", RELEASE, "pakfs"], _ROOT).output
        with tarfile.open(fileobj=io.BytesIO(archive)) as files:
            files.extractall(folder)

    with using(store.cached(f"pakfs-{RELEASE}", unpack)):
        return one_edit(store, kind)


def large_edit_rows(store: Store) -> Iterator[Row]:
    for kind, old_kind, what in [
        ("po", "po", "a `.locres` of 500,000 entries"),
        ("json", "json", "a table of 100,000 rows, as JSON"),
        ("csv", "json", "that table, as CSV"),
    ]:
        against = f"release 0.2.0, as {old_kind.upper()}"
        lines = [
            Line(f"processor time for one edit in {what}", against, 0.33),
            Line("its peak memory", against, 0.33, "memory", "peer.memory", mebibytes),
        ]
        yield Row(
            f"edit-{kind}", lines, partial(one_edit, store, kind), partial(_by_release, store, old_kind)
        )

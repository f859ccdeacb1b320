"""What it costs to replace one very large texture."""

import shutil
from functools import partial
from pathlib import Path

from PIL import Image

from benchmark import mounts
from benchmark.data import Store
from benchmark.processes import PAKFS, PAKFS_BUILD, peak_bytes, run, run_with_memory
from benchmark.table import Figures, Line, Row, mebibytes
from benchmark.work import check
from tests.helpers import games, maketexture

_VIEW = f"{games.TEXTURE}.png"


def _inputs(store: Store) -> Path:
    """A folder with a game that has a blank BC3 texture, and a picture for it."""
    side = 1 << store.scaled(8192).bit_length() - 1

    def make(folder: Path) -> None:
        sides = [side >> level for level in range(side.bit_length())]
        mips = [(each, each, bytes(max(4, each) ** 2)) for each in sides]
        parts = maketexture.cooked(games.TEXTURE, mips, "PF_DXT5", "5.3", places=[".ubulk"] * (len(mips) - 7))
        games.make_game(folder / "game", maketexture.files(games.TEXTURE, parts))
        picture = maketexture.picture(1024, 1024, alpha=True).resize((side, side), Image.Resampling.BILINEAR)
        picture.save(folder / "new.png", compress_level=1)

    return store.cached(f"texture-{side}", make)


def _replace(store: Store) -> Figures:
    inputs = _inputs(store)
    with store.scratch() as scratch:
        overlay, mod = scratch / "overlay", scratch / "Mod_P.pak"
        with mounts.pakfs_on(inputs / "game" / games.PAKS, flags=("--decode", "--overlay", overlay)) as mount:
            shutil.copyfile(inputs / "new.png", mount.path / _VIEW)
            daemon = peak_bytes(mount.pid)
        done = run_with_memory([PAKFS_BUILD, "--patch", overlay, mod])
        check(len(run([PAKFS, "list", mod]).output.splitlines()), 3, "the patch")
    return {"time": done.seconds, "memory": done.peak_bytes, "daemon": daemon}


def texture_row(store: Store) -> Row:
    lines = [
        Line("building an edited 8192-pixel BC3 texture", theirs=None),
        Line("its peak memory", ours="memory", theirs=None, unit=mebibytes),
        Line(
            "the daemon's, as the picture is copied over the view", ours="daemon", theirs=None, unit=mebibytes
        ),
    ]
    return Row("texture-edit", lines, partial(_replace, store))

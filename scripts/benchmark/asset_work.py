"""The timed jobs on views and mods. Each checks its output, outside the timing."""

import functools
import json
import os
import shutil
from pathlib import Path

from PIL import Image

from benchmark import assets, mounts
from benchmark.assets import TABLE, TEXTURE_SIDE, WORD
from benchmark.data import Dataset, Store
from benchmark.processes import PAKFS, PAKFS_BUILD, Command, program, run
from benchmark.table import Figures
from benchmark.work import Job, check, tree_digests

JSON_VIEW = ("--view", "json")
GREP = Job(["grep", "-rl", WORD, "Game"])
_EDITED_DAMAGE = 1234.5


def _files(tree: Path, pattern: str) -> list[str]:
    return sorted(str(path.relative_to(tree)) for path in tree.rglob(pattern))


@functools.cache
def _views(dataset: Dataset) -> Path:
    """The JSON views as plain files. They are made anew, as they change with pakfs."""
    name = f"{dataset.name}-json"
    shutil.rmtree(dataset.store.folder / name, ignore_errors=True)
    return dataset.store.cached(
        name, lambda folder: run([PAKFS, "extract", dataset.pak(), folder, *JSON_VIEW])
    )


def _view_names(dataset: Dataset) -> list[str]:
    return sorted(f"{path}.json" for kind in ("*.uasset", "*.umap") for path in _files(dataset.tree(), kind))


@functools.cache
def _tables(dataset: Dataset) -> list[bytes]:
    """The views that hold WORD."""
    return sorted(run(GREP.command, _views(dataset)).output.splitlines())


def extract_json(dataset: Dataset) -> Figures:
    """A view that did not decode would end the command with an error."""
    mounts.warm(dataset.pak())
    with dataset.store.scratch() as scratch:
        os.sync()
        done = run([PAKFS, "extract", dataset.pak(), scratch / "out", *JSON_VIEW])
        check(_files(scratch / "out", "*.u*"), _view_names(dataset), "pakfs extract")
    return {"time": done.seconds}


def extract_code(dataset: Dataset) -> Figures:
    """A function that did not decode would end the command with an error."""
    mounts.warm(dataset.pak())
    with dataset.store.scratch() as scratch:
        os.sync()
        done = run([PAKFS, "extract", dataset.pak(), scratch / "out", "--view", "code"])
        check(bool(_files(scratch / "out", "*.cpp")), True, "pakfs extract")
    return {"time": done.seconds}


def reprint_json(dataset: Dataset) -> Figures:
    return {"time": run(program("reprint_json", _views(dataset)), discard=True).seconds}


def grep_json_mount(dataset: Dataset) -> Figures:
    expected = _tables(dataset)
    with mounts.pakfs_on(dataset.pak(), flags=JSON_VIEW) as mount:
        seconds, found = GREP.measure(mount.path)
    check(found, expected, "grep")
    return {"time": seconds}


def pakfs_grep_json(dataset: Dataset) -> Figures:
    mounts.warm(dataset.pak())
    done = run([PAKFS, "grep", "-l", WORD, dataset.pak(), *JSON_VIEW])
    check(sorted(done.output.splitlines()), _tables(dataset), "pakfs grep")
    return {"time": done.seconds}


def cat_pngs(dataset: Dataset, block_format: int) -> Figures:
    """`block_format` is the n of BCn."""
    views = [f"{path}.png" for path in _files(dataset.tree(), "*.uasset")]
    with mounts.pakfs_on(dataset.pak(), flags=("--decode",)) as mount:
        done = run(["cat", *views], mount.path, discard=True)
        blocks = (dataset.tree() / views[-1].replace(".uasset.png", ".ubulk")).read_bytes()
        expected = Image.frombytes("RGBA", (TEXTURE_SIDE, TEXTURE_SIDE), blocks, "bcn", block_format)
        with Image.open(mount.path / views[-1]) as image:
            check(image.convert("RGBA").tobytes(), expected.tobytes(), "cat")
    return {"time": done.seconds}


def pillow_pngs(dataset: Dataset, block_format: int) -> Figures:
    mips = sorted(dataset.tree().rglob("*.ubulk"))
    mounts.warm(mips[0])
    command = program("pillow_png", str(block_format), str(TEXTURE_SIDE), *mips)
    return {"time": run(command, discard=True).seconds}


def ls_decoded(dataset: Dataset) -> Figures:
    with mounts.pakfs_on(dataset.pak(), flags=("--decode",)) as mount:
        done = run(["ls", "-R", "Game"], mount.path)
    check(done.output.count(b".json\n"), len(_view_names(dataset)), "ls")
    return {"time": done.seconds}


def read_plain(dataset: Dataset) -> Figures:
    with mounts.pakfs(dataset) as mount:
        done = run(["find", "Game", "-type", "f", "-exec", "cat", "{}", "+"], mount.path, discard=True)
    return {"time": done.seconds}


def patch_table(store: Store) -> Figures:
    game, view = assets.million_game(store), f"{TABLE}.json"
    with store.scratch() as scratch:
        overlay, mod = scratch / "overlay", scratch / "Mod_P.pak"
        with mounts.pakfs_on(game, flags=(*JSON_VIEW, "--overlay", overlay)) as mount:
            table = json.loads((mount.path / view).read_bytes())
            table[0]["Rows"]["Item7"]["Damage"] = _EDITED_DAMAGE
            (mount.path / view).write_text(json.dumps(table, indent=2))
        done = run([PAKFS_BUILD, "--patch", overlay, mod])
        check(json.loads(run([PAKFS, "cat", mod, view]).output)[0]["Rows"], table[0]["Rows"], "the patch")
    return {"time": done.seconds}


def mount_game(store: Store) -> Figures:
    with mounts.pakfs_on(assets.million_game(store)) as mount:
        return {"time": mount.launch.seconds + run(["ls", mount.path]).seconds}


def build_zen(dataset: Dataset, output: str) -> Figures:
    expected = tree_digests(dataset.tree())  # Not cached: reading the input warms it.
    # With an engine that has containers, a `.pak` would get one too.
    engine = ["--engine", assets.ZEN_ENGINE] if output.endswith(".utoc") else []
    flags: Command = [*engine, "--compression", "zlib"]
    with dataset.store.scratch() as scratch:
        os.sync()
        done = run([PAKFS_BUILD, dataset.tree(), scratch / output, *flags])
        run([PAKFS, "extract", scratch / output, scratch / "out"])
        check(tree_digests(scratch / "out"), expected, "pakfs-build")
    return {"time": done.seconds}

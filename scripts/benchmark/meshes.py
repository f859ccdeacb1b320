"""The row for meshes: its data, and the timed job."""

import os
from functools import partial
from pathlib import Path

import numpy as np

from benchmark import mounts, work
from benchmark.data import Dataset, Store
from benchmark.processes import PAKFS, run
from benchmark.table import Figures, Line, Row
from tests.helpers import makemesh, maketexture
from tests.helpers.trees import write_tree

_SIDE = 224  # 100,352 vertices


def _meshes(store: Store, count: int) -> Dataset:
    """Static and skeletal ones in turn, with no textures."""
    count = store.scaled(count)

    def fill(tree: Path) -> None:
        chance = np.random.default_rng(0)

        def roughen(surface: makemesh.Surface) -> None:
            """A smooth grid would compress far better than a real mesh."""
            for values, spread in [(surface.positions, 0.1), (surface.normals, 0.03), (surface.uvs, 0.001)]:
                values += chance.normal(0, spread, values.shape)

        for number in range(count):
            make = makemesh.skeletal_mesh if number % 2 else makemesh.static_mesh
            parts = make(f"/Game/Mesh{number}", side=_SIDE, uv_sets=2, change=roughen)
            write_tree(tree, maketexture.files(f"Game/Content/Mesh{number}.uasset", parts))

    return Dataset(store, f"meshes-{count}", fill)


def _extract_glb(dataset: Dataset) -> Figures:
    mounts.warm(dataset.pak())
    with dataset.store.scratch() as scratch:
        os.sync()
        done = run([PAKFS, "extract", dataset.pak(), scratch / "out", "--view", "glb"])
        views = sorted(path.stem for path in (scratch / "out").rglob("*.glb"))
        work.check(views, sorted(path.name for path in dataset.tree().rglob("*.uasset")), "pakfs extract")
    return {"time": done.seconds}


def mesh_row(store: Store) -> Row:
    meshes = _meshes(store, 40)
    line = Line("`extract --view glb`, 40 meshes of 100,000 vertices", "`extract` of their raw files", 3.0)
    raw = partial(work.extract, work.pakfs_extract, meshes)
    return Row("glb-extract", [line], partial(_extract_glb, meshes), raw)

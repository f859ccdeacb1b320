"""The benchmark's packages and textures: those of real mods where ../shared has them, or else our own."""

import functools
import itertools
import os
import random
from pathlib import Path

from PIL import Image

import pakfs
from benchmark import content
from benchmark.data import Dataset, Store
from pakfs.unreal.packages import is_package
from tests.helpers import makeprops, maketexture, real_assets
from tests.helpers.makeasset import PackageMaker
from tests.helpers.makepak import make_pak
from tests.helpers.trees import write_tree

Parts = dict[str, bytes]  # a package's files by suffix

MOD_PACKAGES = 149  # in the real mods; as many of our own stand in for them
WORD = "RowStruct"  # in the view of every data table
TABLE = "Game/Content/Items/DT_Items.uasset"
TEXTURE_SIDE = 2048
ZEN_ENGINE = "5.3"


def table(path: str, row_count: int, row_name: str = "Item") -> Parts:
    chance = random.Random(path)
    rows = {
        f"{row_name}{number}": {
            "Damage": chance.randrange(800) / 8,
            "Count": chance.randrange(99),
            "Title": {"Namespace": "Items", "Key": f"{chance.getrandbits(128):032X}", "SourceString": "Item"},
            "Offset": {axis: chance.uniform(-99, 99) for axis in "XYZ"},
            "Tags": chance.sample(["sharp", "heavy", "rare", "cursed"], 2),
        }
        for number in range(row_count)
    }
    parts: Parts = makeprops.data_table(path, rows)
    return parts


def _own_packages(mean_rows: int) -> dict[str, Parts]:
    names = (f"Tables/DT_Table{number}.uasset" for number in range(MOD_PACKAGES))
    chance = random.Random(mean_rows)
    return {name: table(f"Game/Content/{name}", 1 + chance.randrange(2 * mean_rows)) for name in names}


def _mods_packages() -> dict[str, Parts]:
    packages = {}
    for archive in sorted((real_assets.ASSETS / "packages/mods").rglob("*.pak")):
        with pakfs.open(archive) as mod:
            for path in filter(is_package, mod.glob()):
                stem, kind = os.path.splitext(path)
                suffixes = (suffix for suffix in (kind, ".uexp", ".ubulk") if mod.exists(stem + suffix))
                packages[path.partition("/Content/")[2]] = {s: mod.read_bytes(stem + s) for s in suffixes}
    return packages


def _write_copies(tree: Path, packages: dict[str, Parts], count: int) -> None:
    """The first copy keeps its paths, so that every import is found."""
    folders = itertools.chain([""], (f"Copy{number}/" for number in itertools.count(1)))
    copies = ((folder + name, parts) for folder in folders for name, parts in packages.items())
    for name, parts in itertools.islice(copies, count):
        write_tree(tree, maketexture.files(f"Game/Content/{name}", parts))


def packages(store: Store, count: int) -> Dataset:
    count = store.scaled(count)
    kind, make = ("mods", _mods_packages) if real_assets.PRESENT else ("own", lambda: _own_packages(60))
    return Dataset(store, f"{kind}-{count}", lambda tree: _write_copies(tree, make(), count))


def small_tables(store: Store, count: int) -> Dataset:
    count = store.scaled(count)
    return Dataset(store, f"tables-{count}", lambda tree: _write_copies(tree, _own_packages(3), count))


def zen_packages(store: Store, count: int) -> Dataset:
    """Each holds one of `content.small_files`."""
    count = store.scaled(count)

    def fill(tree: Path) -> None:
        for path, data in content.small_files(count):
            maker = PackageMaker("/Game/" + os.path.splitext(path)[0].removeprefix("Game/Content/"))
            maker.export(Path(path).stem, "/Script/Engine.StaticMesh", data)
            write_tree(tree, maker.files(maker.zen(ZEN_ENGINE)))

    return Dataset(store, f"zen-{count}", fill)


@functools.cache
def _grainy_picture(seed: int) -> Image.Image:
    """Smooth colours with grain, since the time to compress a PNG depends on its detail."""
    size = (TEXTURE_SIDE, TEXTURE_SIDE)
    grain = Image.frombytes("L", size, random.Random(seed).randbytes(TEXTURE_SIDE**2)).convert("RGBA")
    return Image.blend(maketexture.picture(*size, seed), grain, 0.1)


def textures(store: Store, pixel_format: str, count: int) -> Dataset:
    """Each has one mip, which is all of its `.ubulk`."""
    count = store.scaled(count)

    def fill(tree: Path) -> None:
        for number in range(count):
            path = f"Game/Content/T_Wall{number}.uasset"
            parts = maketexture.texture(path, _grainy_picture(number), pixel_format, mips=1)
            write_tree(tree, maketexture.files(path, parts))

    return Dataset(store, f"{pixel_format}-{count}", fill)


def million_game(store: Store) -> Path:
    """A folder with the pak of a million files, and one that holds TABLE."""

    def make(folder: Path) -> None:
        os.link(store.million_pak(), folder / "pakchunk0.pak")
        make_pak(folder / "pakchunk1.pak", maketexture.files(TABLE, table(TABLE, 200)), method="Zlib")

    return store.cached(f"game-{store.million}", make)

"""The rows on a whole game of tables, blueprints, sounds and large textures, mounted as modders do."""

import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path

from benchmark import asset_work, assets, data, mounts, work
from benchmark.data import Dataset, Store, UnavailableError
from benchmark.processes import PAKFS, run
from benchmark.table import Figures, Line, Row
from benchmark.work import Job, check
from tests.helpers import makelocres, makesound, maketexture
from tests.helpers.makeasset import PackageMaker
from tests.helpers.trees import write_tree

_RARE_TABLE, _RARE_WORD = "Game/Content/Items/DT_Rare.uasset", "Zweihander"
_SEARCH = ["-l", _RARE_WORD, "Game"]
_GREP = Job(["grep", "-r", *_SEARCH])
_TEXT_VIEWS = ("--view", "json,po")


def mixed_game(store: Store) -> Dataset:
    """About 2,150 packages and 550 MB: those of mods, 400 tables, 160 textures and 100 sounds."""

    def fill(tree: Path) -> None:
        shutil.copytree(assets.packages(store, 10 * assets.MOD_PACKAGES).tree(), tree, dirs_exist_ok=True)
        for number in range(store.scaled(400)):
            path = f"Game/Content/Tables/Set{number // 20}/DT_Table{number}.uasset"
            write_tree(tree, maketexture.files(path, assets.table(path, 20)))
        write_tree(tree, maketexture.files(_RARE_TABLE, assets.table(_RARE_TABLE, 1, _RARE_WORD)))
        user = PackageMaker("/Game/Items/DA_User")
        user.ref("/Game/UI/T_Icon.T_Icon")
        write_tree(tree, user.files(user.legacy()))
        for pixel_format in ("PF_DXT1", "PF_BC7"):
            model = assets.textures(store, pixel_format, 4).tree() / "Game/Content"
            for number in range(store.scaled(80)):
                folder = tree / f"Game/Content/Textures/{pixel_format}/Set{number}"
                folder.mkdir(parents=True)
                for file in model.glob("T_Wall0.*"):
                    os.link(file, folder / file.name)
        for number in range(store.scaled(100)):
            parts = makesound.sound(f"/Game/Audio/S_Hit{number}", makesound.wav(24_000))
            write_tree(tree, maketexture.files(f"Game/Content/Audio/S_Hit{number}.uasset", parts))
        texts = {("UI", f"Key{number}"): f"Text {number}" for number in range(2000)}
        write_tree(tree, {"Game/Content/Localization/Game/en/Game.locres": makelocres.locres(texts)})

    return Dataset(store, f"mixed-{store.scaled(2150)}", fill)


def _search(game: Dataset, job: Job, flags: tuple[str, ...] = ()) -> Figures:
    """Time a search, and the same again. With no flags, the mount is the README's."""
    with (
        game.store.scratch() as overlay,
        mounts.pakfs_on(game.pak(), flags=flags or ("--decode", "--overlay", overlay)) as mount,
    ):
        (first, matches), (second, _) = job.measure(mount.path), job.measure(mount.path)
    check(isinstance(matches, list) and f"{_RARE_TABLE}.json".encode() in matches, True, job.command[0])
    return {"time": first, "again": second}


def _pakfs_grep(game: Dataset) -> Figures:
    mounts.warm(game.pak())
    done = run([PAKFS, "grep", "-l", _RARE_WORD, game.pak(), *asset_work.JSON_VIEW])
    check(done.output, f"{_RARE_TABLE}.json\n".encode(), "pakfs grep")
    return {"time": done.seconds}


def _refs(game: Dataset) -> Figures:
    mounts.warm(game.pak())
    done = run([PAKFS, "refs", game.pak(), "/Game/UI/T_Icon"])
    check(done.output, b"/Game/Items/DA_User\n", "pakfs refs")
    return {"time": done.seconds}


@contextmanager
def _overlayfs(dataset: Dataset) -> Iterator[mounts.Mount]:
    if not shutil.which("fuse-overlayfs"):
        raise UnavailableError("fuse-overlayfs is not installed")
    with (
        dataset.store.scratch() as upper,
        dataset.store.scratch() as spare,
        mounts.squashfuse(dataset) as lower,
    ):
        options = f"lowerdir={lower.path},upperdir={upper},workdir={spare}"
        with mounts.mounted(["fuse-overlayfs", "-o", options]) as mount:
            yield mount


def game_rows(store: Store) -> Iterator[Row]:
    game, small = mixed_game(store), data.small_files(store, 20_000)
    text_only, extract = partial(_search, game, _GREP, _TEXT_VIEWS), partial(asset_work.extract_json, game)
    for name, label, command in [
        ("grep-text", "`grep -rI`", ["grep", "-rI", *_SEARCH]),
        ("rg", "`rg`", ["rg", "--no-config", "--no-ignore", "-l", _RARE_WORD, "Game"]),
    ]:
        line = Line(f"{label} with `--decode --overlay`", "`grep -r` with `--view json,po`", 2.0)
        yield Row(f"game-{name}", [line], partial(_search, game, Job([*command])), text_only)
    line = Line("a second `grep -r` there", "the first", 0.2, "again", "time")
    yield Row("game-again", [line], partial(_search, game, _GREP))
    # Some kernels drop pages that went unread for seconds, which is less than the whole search takes.
    line = Line("the same in a part with 20 of the textures", "the first", 0.2, "again", "time")
    part = Job(["grep", "-r", "--exclude-dir=Set??", *_SEARCH])
    yield Row("game-again-part", [line], partial(_search, game, part))
    with_overlay = partial(work.on_mount, mounts.pakfs_overlay, small, work.GREP)
    label = "first `grep -r` of 20,000 raw files with an overlay"
    plain, stacked = (partial(work.on_mount, peer, small, work.GREP) for peer in (mounts.pakfs, _overlayfs))
    yield Row("overlay-grep", [Line(label, "without one", 1.9)], with_overlay, plain)
    yield Row("overlay-peer", [Line(label, "fuse-overlayfs on squashfuse_ll", 0.25)], with_overlay, stacked)
    for name, label, side, target in [
        (
            "json",
            "first `grep -r` through `--view json`",
            partial(_search, game, _GREP, ("--view=json",)),
            1.15,
        ),
        ("pakfs-grep", "`pakfs grep` in views, for a rare word", partial(_pakfs_grep, game), 0.25),
        ("refs", "`pakfs refs`", partial(_refs, game), 0.3),
    ]:
        yield Row(f"game-{name}", [Line(label, "`extract --view json`", target)], side, extract)

"""Every row of the benchmark, with its peer and its target."""

from collections.abc import Callable, Iterator
from functools import partial

from benchmark import asset_work, assets, daemon, data, game, mounts, work
from benchmark.content import LARGE_FILE
from benchmark.data import Dataset, Store
from benchmark.large_edits import large_edit_rows
from benchmark.library_work import library_rows
from benchmark.meshes import mesh_row
from benchmark.processes import Command
from benchmark.table import Figures, Line, Row, mebibytes
from benchmark.textures import texture_row
from benchmark.work import on_mount
from tests.helpers import real_assets


def _usual(store: Store) -> tuple[Dataset, Dataset]:
    return data.small_files(store, 20_000), data.large_file(store, 512)


def _mods(store: Store, times: int) -> Dataset:
    return assets.packages(store, times * assets.MOD_PACKAGES)


def asset_rows(store: Store) -> Iterator[Row]:
    mods, reprint = _mods(store, 10), "`json` parsing and printing the views"
    extract, baseline = partial(asset_work.extract_json, mods), partial(asset_work.reprint_json, mods)
    yield Row(
        "json-extract", [Line("`extract --view json`, 1,490 packages", reprint, 3.0)], extract, baseline
    )
    line = Line("first `grep -r` of those through `--view json`", reprint, 5.0)
    yield Row("json-grep", [line], partial(asset_work.grep_json_mount, mods), baseline)
    line = Line("`pakfs grep` for a plain word in those views", "`extract --view json`", 1.0)
    yield Row("json-pakfs-grep", [line], partial(asset_work.pakfs_grep_json, mods), extract)
    if real_assets.PRESENT:  # our own packages have no code
        line = Line("`extract --view code` of three mods, 149 packages", "`extract --view json`", 1.5)
        sides = (
            partial(side, _mods(store, 1)) for side in (asset_work.extract_code, asset_work.extract_json)
        )
        yield Row("code-extract", [line], *sides)
    for number, pixel_format in [(1, "PF_DXT1"), (7, "PF_BC7")]:
        textures = assets.textures(store, pixel_format, 4)
        yield Row(
            f"png-bc{number}",
            [Line(f"`cat` of four 2048-pixel BC{number} views", "Pillow decoding them to PNG, level 1", 0.3)],
            partial(asset_work.cat_pngs, textures, number),
            partial(asset_work.pillow_pngs, textures, number),
        )
    yield texture_row(store)
    yield mesh_row(store)
    listed = assets.packages(store, 2000)
    line = Line("`ls` of 2,000 packages with `--decode`", "reading them through a plain mount", 1.0)
    yield Row(
        "ls-decode", [line], partial(asset_work.ls_decoded, listed), partial(asset_work.read_plain, listed)
    )
    line = Line("a patch of one edited table, for a game of a million files", "mounting that game", 2.0)
    yield Row("patch", [line], partial(asset_work.patch_table, store), partial(asset_work.mount_game, store))
    build = partial(asset_work.build_zen, assets.zen_packages(store, 10_000))
    line = Line("building a container of 10,000 packages, with Zlib", "building a pak of them", 1.2)
    yield Row("container", [line], partial(build, "Mod_P.utoc"), partial(build, "Mod_P.pak"))
    yield from library_rows(store)


def _build_row(name: str, label: str, dataset: Dataset) -> Row:
    lines = [
        Line(f"`pakfs-build` with Zlib, {label}", "repak", 0.5),
        Line("the size of that pak", "repak", 1.02, "size", "peer.size", mebibytes),
    ]
    ours, peer = (partial(work.build, tool, dataset) for tool in (work.pakfs_build, work.repak_pack))
    return Row(name, lines, ours, peer)


def archives(store: Store) -> Iterator[Row]:
    small, large = _usual(store)
    for name, label, dataset, job, target in [
        ("grep", "first `grep -r`, 20,000 Zlib files", small, work.GREP, 0.55),
        ("grep-again", "second `grep -r`", small, work.SECOND_GREP, 0.5),
        ("find", "first `find` with sizes", small, work.FIND, 0.75),
        ("rg", "`rg` with 2 threads", small, work.RG, 0.6),
        ("cat", "`cat` of one 512 MiB Zlib file", large, work.CAT, 0.39),
        ("random", "5,000 random 4 KiB reads in that file", large, work.RANDOM_READS, 0.41),
    ]:
        yield Row(
            name,
            [Line(label, "squashfuse_ll", target)],
            partial(on_mount, mounts.pakfs, dataset, job),
            partial(on_mount, mounts.squashfuse, dataset, job),
        )
    sizes = [("small", "20,000 files", small, 0.7), ("large", "the 512 MiB file", large, 0.4)]
    for size, label, dataset, target in sizes:
        yield Row(
            f"extract-{size}",
            [Line(f"`pakfs extract`, {label}", "repak", target)],
            partial(work.extract, work.pakfs_extract, dataset),
            partial(work.extract, work.repak_unpack, dataset),
        )
    yield _build_row("build-small", "20,000 files", small)
    yield Row(
        "million",
        [
            Line("1,000,000 entries: until the mount answers", "repak opening the pak", 0.7),
            Line("peak memory until then", "repak", 0.4, "memory", "peer.memory", mebibytes),
        ],
        partial(work.mount_million, store),
        partial(work.repak_million, store),
    )
    yield Row(
        "list",
        [
            Line("`pakfs list` of those entries", "repak", 1.5),
            Line("its peak memory", "repak", 0.4, "memory", "peer.memory", mebibytes),
        ],
        partial(work.list_million, work.pakfs_list, store),
        partial(work.list_million, work.repak_list, store),
    )


def variants(store: Store) -> Iterator[Row]:
    small, large = _usual(store)
    yield Row(
        "pakfs-grep",
        [Line("`pakfs grep`, 20,000 files", "`grep -r` on squashfuse_ll", 0.3)],
        partial(work.pakfs_grep, small),
        partial(on_mount, mounts.squashfuse, small, work.GREP),
    )
    yield _build_row("build-large", "the 512 MiB file", large)
    yield Row(
        "oodle",
        [Line("`cat` of a 512 MiB Oodle file", "a plain `ooz` loop", 1.5)],
        partial(on_mount, mounts.pakfs_oodle, data.oodle_file(store), work.CAT),
        partial(work.ooz_loop, store),
    )
    jobs = [
        ("grep", "first `grep -r`", small, work.GREP),
        ("find", "first `find` with sizes", small, work.FIND),
        ("cat", "`cat` of 512 MiB", large, work.CAT),
    ]
    pairs: list[tuple[str, str, mounts.Mounter, str, mounts.Mounter]] = [
        ("aes", ", AES", mounts.pakfs_aes, "the plain mount", mounts.pakfs),
        ("iostore", ", IoStore", mounts.pakfs_iostore, "the plain mount", mounts.pakfs),
        ("overlay", ", with an overlay", mounts.pakfs_overlay, "the plain mount", mounts.pakfs),
        ("libfuse2", ", libfuse 2", mounts.pakfs_libfuse2, "the plain mount", mounts.pakfs),
        ("ratarmount", "", mounts.pakfs, "ratarmount on a zip", mounts.ratarmount),
    ]
    for variant, suffix, ours, against, peer in pairs:
        for name, label, dataset, job in jobs:
            if (variant, name) == ("overlay", "grep"):  # among the game's rows
                continue
            yield Row(
                f"{variant}-{name}",
                [Line(label + suffix, against)],
                partial(on_mount, ours, dataset, job),
                partial(on_mount, peer, dataset, job),
            )
    for name, label, dataset, job in jobs:
        if job is not work.FIND:
            yield Row(
                f"limit-{name}",
                [Line(label, "two cores that only inflate")],
                partial(on_mount, mounts.pakfs, dataset, job),
                partial(work.inflate_only, dataset),
            )


def scale(store: Store) -> Iterator[Row]:
    small, large = _usual(store)
    many, huge = data.small_files(store, 200_000), data.large_file(store, 5120)
    few = data.small_files(store, 2000)
    mounted = partial(on_mount, mounts.pakfs)
    cases: list[tuple[str, str, Callable[[Dataset], Figures], Dataset, Dataset]] = [
        ("grep", "first `grep -r`, 200,000 files", partial(mounted, job=work.GREP), many, small),
        ("find", "first `find` with sizes, 200,000 files", partial(mounted, job=work.FIND), many, small),
        ("cat", "`cat` of a 5 GiB file", partial(mounted, job=work.CAT), huge, large),
        ("extract", "`pakfs extract`, 200,000 files", partial(work.extract, work.pakfs_extract), many, small),
        ("build", "`pakfs-build`, 200,000 files", partial(work.build, work.pakfs_build), many, small),
        ("archives", "mount and `grep -r`, 1,000 archives", work.mount_and_grep_chunks, small, few),
    ]
    for name, label, side, tenfold, usual in cases:
        line = Line(label, "a tenth as much; ratio per unit", 1.5, scale=10)
        yield Row(f"scale-{name}", [line], partial(side, tenfold), partial(side, usual))
    allowance = "its size once mounted + cache + 64 MiB"
    line = Line("the daemon's peak memory, streaming 5 GiB", allowance, 1.0, "memory", "allowed", mebibytes)
    yield Row("scale-memory", [line], partial(daemon.streaming_memory, huge))


def view_scale(store: Store) -> Iterator[Row]:
    for name, label, side in [
        ("extract", "`extract --view json`", asset_work.extract_json),
        ("grep", "first `grep -r` through `--view json`", asset_work.grep_json_mount),
    ]:
        line = Line(f"{label}, 14,900 packages", "a tenth as many; ratio per package", 1.5, scale=10)
        yield Row(
            f"scale-json-{name}", [line], partial(side, _mods(store, 100)), partial(side, _mods(store, 10))
        )
    label = f"the daemon's peak memory, `grep -r` of 100,000 views, {daemon.VIEWS_CACHE_MIB} MiB of cache"
    line = Line(label, "its peak halfway", 1.1, "memory", "halfway", mebibytes)
    yield Row("json-memory", [line], partial(daemon.views_memory, assets.small_tables(store, 100_000)))


def latency(store: Store) -> Iterator[Row]:
    small, large = _usual(store)
    loads: list[tuple[str, str, Command, tuple[str, ...]]] = [
        ("ls-cat", "during `cat` of 512 MiB", work.CAT.command, ()),
        ("ls-verify", "while `--verify` hashes 512 MiB", ["head", "-c1", LARGE_FILE], ("--verify",)),
    ]
    for name, label, command, flags in loads:
        lines = [
            Line(f"`ls -l` {label}, {figure}", "an idle mount", ours=figure, theirs=f"idle {figure}")
            for figure in ("median", "worst")
        ]
        yield Row(name, lines, partial(daemon.ls_during, command, flags, small, large))
    line = Line(f"the daemon's CPU time in {daemon.IDLE_SECONDS} idle seconds", theirs=None)
    yield Row("idle", [line], partial(daemon.idle_cpu, small))
    line = Line("bytes read for 5,000 random reads", "one block each", 1.0, "read", "needed", mebibytes)
    yield Row("random-bytes", [line], partial(daemon.random_reader_bytes, large))


GROUPS = {
    "game": game.game_rows,
    "assets": asset_rows,
    "large-edits": large_edit_rows,
    "archives": archives,
    "variants": variants,
    "scale": scale,
    "view-scale": view_scale,
    "latency": latency,
}
MAIN_GROUPS = ["game", "assets", "archives"]

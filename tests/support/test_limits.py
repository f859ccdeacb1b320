"""Hostile archives, each given to the command line under a cap on memory and processor time.

The caps are far above what these need. They only turn a hang or runaway memory into a failure.
"""

import json
import os
import random
import struct

import pytest

import pakfs
from pakfs.support import limits
from tests.helpers import cli, wire
from tests.helpers.damage import overwrite, repair_hashes
from tests.helpers.makepak import KEY, OFFLINE_METHODS, Blocks, Repeated, make_pak
from tests.helpers.maketoc import make_container
from tests.helpers.samples import contents
from tests.helpers.wire import counted, fstring

_MEMORY = 768 << 20
_SECONDS = 30
_NONE = 0xFFFFFFFF
_LONG_FOLDER = "/".join(["d" * 250] * 15)


def capped(*args, memory=_MEMORY):
    import resource

    def cap():
        # Threads and their heaps reserve address space, so there must be as few on any machine.
        os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[:2])
        resource.setrlimit(resource.RLIMIT_AS, (memory, memory))
        resource.setrlimit(resource.RLIMIT_CPU, (_SECONDS, _SECONDS))

    result = cli.run(*args, preexec_fn=cap, env={"MALLOC_ARENA_MAX": "2"}, timeout=110)
    assert result.code >= 0, "it ran into the cap"
    return result


def refused(cause, *args, **options):
    result = capped(*args, **options)
    assert result.code == 5
    assert cause in result.out + result.err


def facts(archive, *args):
    result = capped("info", "--json", archive, *args)
    assert result.code == 0, result.err
    return json.loads(result.out)["archives"][0]


def damage_index(pak, position, data):
    overwrite(pak, position, data)
    pak.path.write_bytes(repair_hashes(pak.path.read_bytes()))


def share_first_entry(pak, location):
    """Point every name at one entry. All must be in the root, and `name` and six digits."""
    data = bytearray(pak.path.read_bytes())
    first = data.index(b"name000000", pak.directories.start) + len("name000000\0")
    for at in range(first, pak.directories.stop, len(fstring("name000000")) + 4):
        struct.pack_into("<i", data, at, location)
    pak.path.write_bytes(repair_hashes(data))


def numbered(count, folder=""):
    return {f"{folder}name{number:06}": None for number in range(count)}


def with_directory_index(path, folders, files, names, mount_point="../../../"):
    """A container of one chunk, with these rows and names as its directory index."""
    toc = make_container(path, {"a": b"x"})
    index = fstring(mount_point) + counted([struct.pack("<4I", *row) for row in folders])
    index += counted([struct.pack("<3I", *row) for row in files]) + counted(list(map(fstring, names)))
    data, old = bytearray(path.read_bytes()), toc.sections["index"]
    data[old.start : old.stop] = index
    struct.pack_into("<I", data, 48, len(index))
    path.write_bytes(data)
    return toc


def file_chain(names):
    """The rows of files that have these name numbers and follow each other."""
    return [(name, row if row < len(names) else _NONE, 0) for row, name in enumerate(names, 1)]


def sparse_index(path, size):
    pak = make_pak(path, {}, "7")
    footer = bytearray(path.read_bytes()[pak.footer.start :])
    struct.pack_into("<qq", footer, pak.magic + 8 - pak.footer.start, 0, size)
    overwrite(path, size, footer)
    return pak


@pytest.mark.parametrize(
    ("version", "region", "offset"),
    [("7", "index", 14), ("11", "index", 14), ("11", "path_hashes", 0), ("11", "directories", 0)],
)
@pytest.mark.parametrize("count", [limits.MAX_FOLDERS, 2**31 - 1])
@pytest.mark.linux
def test_a_count_is_checked_before_it_is_used(tmp_path, version, region, offset, count):
    pak = make_pak(tmp_path / "a.pak", {"a": b"x"}, version)
    damage_index(pak, getattr(pak, region).start + offset, struct.pack("<i", count))
    refused(str(count), "verify", pak)


@pytest.mark.parametrize("position", [24, 28, 44, 48], ids=["chunks", "blocks", "block size", "index size"])
@pytest.mark.linux
def test_a_containers_count_is_checked_before_it_is_used(tmp_path, position):
    toc = make_container(tmp_path / "a.utoc", {"a": b"x"})
    overwrite(toc, position, b"\xff" * 4)
    refused("a.utoc", "list", toc)


@pytest.mark.linux
def test_an_index_past_the_limit_is_not_read(tmp_path):
    refused("past the limit", "list", sparse_index(tmp_path / "a.pak", limits.MAX_INDEX_BYTES + 1))
    toc = make_container(tmp_path / "b.utoc", {"a": b"x"})
    os.truncate(toc, limits.MAX_INDEX_BYTES + 1)
    refused("larger than the limit", "list", toc)


@pytest.mark.linux
def test_an_index_that_does_not_fit_in_memory_costs_only_its_archive(tmp_path):
    sparse_index(tmp_path / "a.pak", limits.MAX_INDEX_BYTES)
    make_pak(tmp_path / "b.pak", {"fine": b"x"})
    result = capped("list", tmp_path)
    assert result.out == "fine\n"
    assert "a.pak: its index does not fit in the memory" in result.err


@pytest.mark.linux
def test_a_huge_signature_table_is_not_unpacked(tmp_path):
    pak = make_pak(tmp_path / "a.pak", {"a": b"x"})
    (tmp_path / "a.sig").write_bytes(bytes(64) + struct.pack("<i", 16_000_000))
    os.truncate(tmp_path / "a.sig", 68 + 64_000_000)
    result = capped("verify", pak)
    assert "belongs to another pak" in result.out + result.err


@pytest.mark.parametrize("non_encoded", [False, True])
@pytest.mark.linux
def test_many_names_for_one_entry_with_a_huge_block_table(tmp_path, non_encoded):
    files = numbered(30_000) | {"name000000": Repeated(b"x" * 16, 0xFFFF)}
    options = {"method": "Zlib", "block_size": 16, "key": KEY, "encrypt": True, "path_hash_index": False}
    pak = make_pak(tmp_path / "a.pak", files, non_encoded=non_encoded, **options)
    share_first_entry(pak, -1 if non_encoded else 0)
    assert facts(pak)["size"] == 30_000 * 16 * 0xFFFF

    # With no entry fit to test the key on, the search for one has to give up.
    overwrite(pak, 8, b"\xff")
    refused("local record differs", "grep", "x", pak, "--aes-key", KEY.hex(), "--filter", "name000000")


@pytest.mark.linux
def test_an_empty_file_may_not_have_a_huge_block_table(tmp_path):
    files = numbered(20_000) | {"name000000": Blocks([b"x"] * 0xFFFF, 0)}
    pak = make_pak(tmp_path / "a.pak", files, method="Zlib", path_hash_index=False)
    share_first_entry(pak, 0)
    result = capped("verify", pak)
    assert "65535 blocks for 0 bytes" in result.out + result.err


@pytest.mark.linux
def test_many_chunks_over_one_long_run_of_blocks(tmp_path):
    chunks, blocks = 10_000, 50_000
    files = {"big": bytes(blocks)} | dict.fromkeys(numbered(chunks - 1), b"")
    toc = make_container(tmp_path / "a.utoc", files, block_size=1, align=1)
    spans = [(number, blocks - 2 * number) for number in range(chunks)]
    overwrite(toc, toc.sections["offsets"].start, b"".join(a.to_bytes(5) + b.to_bytes(5) for a, b in spans))
    assert facts(toc)["stored_size"] == sum(size for _, size in spans)


def test_a_long_chunks_method_and_stored_size_take_in_all_its_blocks(tmp_path):
    noise = random.Random(0).randbytes(64 * 300)
    files = {"a": noise[: 64 * 37], "b": noise + bytes(64) + noise}
    toc = make_container(tmp_path / "a.utoc", files, method="Zlib", block_size=64)
    with pakfs.open(toc) as game:
        found = [(file.compression, file.stored_size) for file in game.files()]
    assert found == [(None, 64 * 37), ("Zlib", 2 * len(noise) + len(wire.compress("Zlib", bytes(64))))]


@pytest.mark.linux
def test_opening_does_not_decode_a_terabyte_to_try_a_hash(tmp_path):
    size, count = 8 << 20, 100_000
    content = Blocks([wire.compress("Zlib", bytes(size))] + [b""] * (count - 1), size * count)
    toc = make_container(
        tmp_path / "a.utoc", {"a": content}, 9, method="Zlib", block_size=size, source_hashes=1
    )
    table = toc.sections["blocks"].start
    overwrite(toc, table, toc.path.read_bytes()[table : table + 12] * count)
    assert facts(toc)["size"] == size * count


@pytest.mark.parametrize("letter", ["n", "\0", "\ud800"], ids=["plain", "NUL", "surrogate"])
@pytest.mark.linux
def test_many_files_that_share_one_long_name(tmp_path, letter):
    root = [(_NONE, _NONE, _NONE, 0)]
    toc = with_directory_index(tmp_path / "a.utoc", root, file_chain([0] * 80_000), [letter * 16_000])
    [name] = capped("list", toc).out.splitlines()
    assert len(name) == limits.MAX_NAME_BYTES


@pytest.mark.parametrize("in_mount_point", [False, True])
@pytest.mark.linux
def test_many_folders_that_share_one_long_path(tmp_path, in_mount_point):
    count, long = 60_000, "/".join(["d" * 14] * 250)
    folders = [(_NONE, 1, _NONE, _NONE), (0, 2, _NONE, _NONE)]
    folders += [(1 + row, _NONE, row + 3 if row + 1 < count else _NONE, row) for row in range(count)]
    names = ["a" if in_mount_point else long, *map(str, range(count))]
    files = [(1, _NONE, 0)] * count
    toc = with_directory_index(tmp_path / "a.utoc", folders, files, names, long if in_mount_point else "/")
    refused("its paths together are longer than the limit", "list", toc)


@pytest.mark.linux
def test_many_files_that_share_one_long_path(tmp_path):
    root, count = [(_NONE, _NONE, _NONE, 0)], 100_000
    files = file_chain([0] * count)
    toc = with_directory_index(tmp_path / "a.utoc", root, files, ["a"], _LONG_FOLDER)
    refused("its paths together are longer than the limit", "list", toc)


@pytest.mark.linux
def test_paths_that_each_imply_hundreds_of_folders(tmp_path):
    files = {f"{number}/{'a/' * 130}x": b"" for number in range(3000)}
    pak = make_pak(tmp_path / "a.pak", files, "7", mount_point=_LONG_FOLDER)
    refused("its paths together are longer than the limit", "list", pak)


@pytest.mark.linux
def test_the_path_hashes_of_a_long_folder_are_checked(tmp_path):
    pak = make_pak(tmp_path / "a.pak", numbered(4000, "É" * 120 + "/"), "10")
    data = pak.path.read_bytes()
    assert capped("verify", pak).code == 0
    damage_index(pak, pak.index.start + 18, bytes([data[pak.index.start + 18] ^ 1]))  # the seed
    result = capped("verify", pak)
    assert "does not lead to this entry" in result.out + result.err


@pytest.mark.parametrize(
    ("folders", "files", "cause"),
    [
        ([(_NONE, 1, _NONE, 0), (0, 1, _NONE, _NONE)], [(0, _NONE, 0)], "folder link that loops"),
        ([(_NONE, 1, _NONE, 0), (0, _NONE, 1, _NONE)], [(0, _NONE, 0)], "folder link that loops"),
        ([(_NONE, _NONE, _NONE, 0)], [(0, 1, 0), (0, 0, 0)], "file link that loops"),
        ([(0, row + 1, _NONE, _NONE) for row in range(50_000)], [], "longer than the limit"),
    ],
    ids=["child", "sibling", "file", "chain"],
)
@pytest.mark.linux
def test_a_containers_links_cannot_go_on_for_ever(tmp_path, folders, files, cause):
    refused(cause, "list", with_directory_index(tmp_path / "a.utoc", folders, files, ["a"]))


@pytest.mark.parametrize(
    ("folder", "cause"),
    [
        ("a/" * (limits.MAX_PATH_LEVELS + 1), "deeper than the limit"),
        (("é" * 120 + "/") * 18, "longer than the limit"),
        ("a" * 1_000_000 + "/", "longer than the limit"),
    ],
    ids=["levels", "bytes", "huge"],
)
@pytest.mark.linux
def test_a_folder_past_the_limits_is_refused(tmp_path, folder, cause):
    refused(cause, "list", make_pak(tmp_path / "a.pak", {folder + "x": b"x"}, "7"))


@pytest.mark.parametrize("form", ["7", "11", "15", "utoc"])
def test_a_path_at_the_limits_is_read(tmp_path, form):
    files = {("d" * 15 + "/") * limits.MAX_PATH_LEVELS + "x": b"x"}
    if form == "utoc":
        assert contents(make_container(tmp_path / "a.utoc", files)) == files
    else:
        assert contents(make_pak(tmp_path / "a.pak", files, form)) == files


@pytest.mark.parametrize("method", OFFLINE_METHODS)
@pytest.mark.linux
def test_a_bomb_stops_at_the_size_that_it_claims(tmp_path, method):
    block = wire.compress(method, bytes(16 << 20))
    if method in ("Gzip", "Zstd"):  # their frames can follow each other, here to 1 GiB
        block *= 64
    pak = make_pak(tmp_path / "a.pak", {"a": Blocks([block], len(block))}, method=method)
    refused("does not decode", "cat", pak, "a")


@pytest.mark.parametrize("method", [*OFFLINE_METHODS, "Oodle"])
@pytest.mark.linux
def test_a_block_past_the_limit_gets_no_memory(tmp_path, method):
    pak = make_pak(tmp_path / "a.pak", {"a": Blocks([b"\x8c\x06block"], 1 << 40)}, method=method)
    refused("past the limit", "cat", pak, "a")


@pytest.mark.linux
def test_a_file_larger_than_memory_is_read_a_few_blocks_at_a_time(tmp_path):
    size = limits.MAX_BLOCK_BYTES
    pak = make_pak(tmp_path / "a.pak", {"a": Repeated(bytes(size), 13)}, method="Zstd", block_size=size)
    assert capped("verify", pak).code == 0


@pytest.mark.parametrize("form", ["12", "15", "utoc"])
def test_a_bad_name_does_not_hide_its_folder(tmp_path, form):
    names = ["fine", "a\0b", "..", "", "a\\b", "\ud800", "n" * 300, "twice", "TWICE"]
    files = [(f"d/{name}", b"%d" % number) for number, name in enumerate(names)]
    archive = (
        make_container(tmp_path / "a.utoc", files)
        if form == "utoc"
        else make_pak(tmp_path / "a.pak", files, form)
    )
    found = contents(archive)
    assert {"d/fine", "d/a%00b", "d/%2E%2E", "d/%", "d/a%5Cb"} <= found.keys()
    assert len(found) == len(names) - 1


def test_a_displaced_file_finds_a_free_name_however_long(tmp_path):
    name = "n" * 255
    make_pak(tmp_path / "a.pak", {f"{name}/inner": b"1", name: b"2"})
    [displaced] = contents(tmp_path).keys() - {f"{name}/inner"}
    make_pak(tmp_path / "b.pak", {displaced: b"3"})
    assert sorted(contents(tmp_path).values()) == [b"1", b"2", b"3"]


@pytest.mark.parametrize(("archive", "suffix"), [("a.pak", ".sig"), ("a.utoc", ".ucas")])
@pytest.mark.linux
def test_a_pipe_beside_an_archive_is_named_and_not_waited_for(tmp_path, archive, suffix):
    (make_pak if archive == "a.pak" else make_container)(tmp_path / archive, {"a": b""} | {"b": b"x"})
    (tmp_path / f"a{suffix}").unlink(missing_ok=True)
    os.mkfifo(tmp_path / f"a{suffix}")
    result = capped("verify", tmp_path)
    assert f"its {suffix} is not a regular file" in result.out + result.err

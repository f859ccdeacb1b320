import hashlib
import random
import struct
import zlib
from contextlib import closing

import cramjam
import pytest

from pakfs.formats.content import BytesContent, ExemptContent, FileContent
from pakfs.formats.iostore.archive import Container
from pakfs.formats.iostore.header import has_ue4_types, header_chunk_id, read_container_header
from pakfs.formats.iostore.store import StoreEntry
from pakfs.formats.iostore.writing.directory import pack_directory_index
from pakfs.formats.iostore.writing.perfect_hash import hash_chunk_id, make_perfect_hash
from pakfs.formats.iostore.writing.settings import versions_for
from pakfs.formats.iostore.writing.writer import ContainerWriter, NewChunk
from pakfs.keys import KeyRing, load_keys
from pakfs.support.atomic import Target, commit
from pakfs.support.errors import UsageError
from pakfs.support.storage import FileStorage
from pakfs.unreal.engine import Engine, parse_engine
from pakfs.unreal.hashes import name_id
from tests.helpers.built import contents
from tests.helpers.cli import invoke
from tests.helpers.containers import MOUNT_POINT, chunk, container_settings, real_packages, write_container
from tests.helpers.corpus import CONTAINERS, PRESENT, label
from tests.helpers.judges import container_problems, judge, shared, store_entries
from tests.helpers.modding import zen
from tests.helpers.samples import compressible

NOISE = random.Random(1).randbytes(70_001)
FILES = {
    "A.ubulk": compressible(200_001, 1),
    "Deep/Er/B.ubulk": NOISE,
    "Deep/Er/B.uptnl": b"",
    "Deep/B.m.ubulk": bytes(5000),
    "Deep/Café.ubulk": b"abc",
    "Er/Mixed.ubulk": NOISE + bytes(1 << 20) + NOISE,
}
DECODERS = {
    "Zlib": lambda data, size: zlib.decompress(data),
    "Zstd": lambda data, size: bytes(cramjam.zstd.decompress(data)),
    "LZ4": lambda data, size: bytes(cramjam.lz4.decompress_block(data, output_len=size)),
}
VERSIONS = [(2, 0), (3, 0), (3, -1), (4, 1), (5, 1), (5, 2), (5, 3), (6, 3), (7, 4), (8, 4), (9, 5), (10, 5)]


def in_game(files):
    return {"Project/Content/" + path: data for path, data in files.items()}


def opened(utoc, keys=None):
    container = Container(FileStorage(str(utoc)))
    container.load(keys or KeyRing())
    return closing(container)


def both_files(utoc):
    return utoc.read_bytes(), utoc.with_suffix(".ucas").read_bytes()


@pytest.mark.parametrize("method", ["", "Zlib"])
@pytest.mark.parametrize(("toc", "header"), VERSIONS)
def test_every_version(tmp_path, toc, header, method):
    utoc = write_container(tmp_path / "a.utoc", FILES, {}, container_settings(toc, header, method=method))
    assert contents(utoc) == in_game(FILES)
    with opened(utoc) as container:
        assert (container.toc_version, has_ue4_types(container)) == (toc, toc < 5)
        assert read_container_header(container).container_id == container.container_id
        assert (container.disk_size < 400_000) == bool(method)
    assert container_problems(utoc) == []


@pytest.mark.parametrize(("method", "block_size"), [("Zlib", 1024), ("Zstd", 8 << 20), ("LZ4", 1 << 18)])
def test_codecs_and_block_sizes(tmp_path, monkeypatch, method, block_size):
    if PRESENT:
        monkeypatch.setitem(judge("check_container").DECODERS, method.lower(), DECODERS[method])
    settings = container_settings(method=method, block_size=block_size)
    utoc = write_container(tmp_path / "a.utoc", FILES, {}, settings)
    assert contents(utoc) == in_game(FILES)
    with opened(utoc) as container:
        assert (container.toc.block_size, container.toc.methods) == (block_size, (method,))


@pytest.mark.parametrize("engine", ["4.27", "5.4", "5.5", "5.6", "5.8", "6.0"])
def test_real_packages(tmp_path, engine):
    files, entries = real_packages(engine)
    toc, header = versions_for(parse_engine(engine))
    utoc = write_container(
        tmp_path / "a.utoc", files, entries, container_settings(toc, header, method="Zlib")
    )
    assert container_problems(utoc) == []
    assert len(store_entries(utoc)) == len(files) > 0
    assert invoke("verify", utoc).code == 0


@pytest.mark.parametrize("engine", ["5.8", "6.0"])
def test_the_engines_patch_byte_for_byte(corpus, tmp_path, engine):
    original = corpus / f"ue{engine}/patch-iostore/CUE4ParseFixtures-PatchBase_0_P.utoc"
    data = shared(f"assets/containers/twins/ue{engine}/DA_PatchTarget-patched.zen").read_bytes()
    package = chunk("PatchFixtures/DA_PatchTarget.uasset", data)._replace(path="DA_PatchTarget.uasset")
    toc, header = versions_for(parse_engine(engine))
    utoc = write_container(
        tmp_path / "a.utoc",
        [package],
        {name_id("/Game/PatchFixtures/DA_PatchTarget"): StoreEntry()},
        container_settings(toc, header, container_id=name_id(original.stem)),
        "../../../CUE4ParseFixtures/Content/PatchFixtures/",
    )
    assert both_files(utoc) == both_files(original)


@pytest.mark.parametrize("archive", CONTAINERS, ids=label)
def test_the_header_of_each_real_container_is_written_back(corpus, archive):
    with opened(corpus / archive["file"], load_keys(archive.get("key") or ())) as container:
        header = read_container_header(container)
        if archive["file"].endswith("global.utoc"):
            assert header is None
        else:
            assert header.pack() == container.read_chunk(header_chunk_id(container))


@pytest.mark.parametrize("engine", ["5.8", "6.0"])
def test_the_engines_directory_index_byte_for_byte(corpus, engine):
    utoc = corpus / f"ue{engine}/iostore/CUE4ParseFixtures-Minimal-Zlib-Windows.utoc"
    toc = judge("check_container").Toc(utoc)
    with opened(utoc) as container:
        mount_point = container.mount_point
    paths = {number: path.removeprefix(mount_point) for number, path in toc.paths().items()}
    assert any("/" in path for path in paths.values())
    assert pack_directory_index(mount_point, map(paths.get, range(len(toc.ids)))) == toc.index


def test_the_id_follows_the_name_and_the_contents(tmp_path):
    def build(name, data):
        return both_files(write_container(tmp_path / name, {"A.ubulk": data}))

    first, again = build("a.utoc", b"1"), build("a.utoc", b"1")
    assert first == again
    assert len({toc[56:64] for toc, _ in (first, build("a.utoc", b"2"), build("b.utoc", b"1"))}) == 3


def test_many_small_files_and_the_same_bytes_on_one_core(tmp_path, monkeypatch):
    files = {f"D{number % 7}/F{number}.ubulk": compressible(number * 9, number) for number in range(511)}
    settings = container_settings(method="Zlib")
    utoc = write_container(tmp_path / "a.utoc", files, {}, settings)
    assert contents(utoc) == in_game(files)
    parallel = both_files(utoc)
    monkeypatch.setattr("pakfs.support.threads.usable_cores", lambda: 1)
    assert both_files(write_container(utoc, files, {}, settings)) == parallel
    assert container_problems(utoc) == []


def test_an_empty_container_and_a_chunk_with_no_path(tmp_path):
    empty = write_container(tmp_path / "a.utoc", [])
    shader = NewChunk(None, BytesContent(b"code"), b"\1" * 11 + b"\x09")
    utoc = write_container(tmp_path / "b.utoc", [shader])
    with opened(utoc) as container:
        assert (container.listings, container.read_chunk(shader.id)) == ([], b"code")
    assert container_problems(empty) == container_problems(utoc) == []


def test_what_stays_uncompressed(tmp_path):
    exempt = ExemptContent(BytesContent(bytes(999)), may_compress=False, may_encrypt=True)
    chunks = [chunk("A.ubulk", bytes(999)), chunk("B.ubulk", exempt), chunk("C.m.ubulk", bytes(999))]
    with opened(
        write_container(tmp_path / "a.utoc", chunks, {}, container_settings(method="Zlib"))
    ) as container:
        blocks = [container.layout(container.find_chunk(one.id)).blocks(0, 1)[0] for one in chunks]
    assert [block.method for block in blocks] == ["Zlib", "", ""]
    assert blocks[2].position == 16384


def test_localized_packages_and_the_size_of_a_ue4_entry(tmp_path):
    name = "/Game/L10N/de/A"
    [data] = zen(name, "4.27").values()
    entry = StoreEntry(size=1, load_order=7, export_count=1, export_bundle_count=1)
    files, entries = {"L10N/de/A.uasset": data}, {name_id(name): entry}
    with opened(
        write_container(tmp_path / "a.utoc", files, entries, container_settings(3, 0), names=[name])
    ) as one:
        header = read_container_header(one)
    assert dict(header.entries) == {name_id(name): entry._replace(size=len(data))}
    assert header.cultures == [("de", [(name_id("/Game/A"), name_id(name), 0, 0)])]


def test_what_a_game_could_not_load_is_refused(tmp_path):
    with pytest.raises(UsageError, match=r"A\.uasset and a\.umap have the same chunk id"):
        write_container(tmp_path / "a.utoc", {"A.uasset": b"1", "a.umap": b"2"})
    with pytest.raises(UsageError, match=r"A\.uasset: .* store entry"):
        write_container(tmp_path / "a.utoc", {"A.uasset": b"1"})
    assert list(tmp_path.iterdir()) == []


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"block_size": 100_000}, "power of two"),
        ({"block_size": 16 << 20}, "1K to 8M"),
        ({"method": "Oodle"}, "cannot write Oodle"),
        ({"level": 3}, "nothing is compressed"),
        ({"container_id": 0}, "cannot be a container's id"),
        ({"toc": 3}, "no engine has"),
        ({"header": 0}, "no engine has"),
    ],
)
def test_settings_that_cannot_be_honoured(options, cause):
    with pytest.raises(UsageError, match=cause):
        container_settings(**options)


def test_a_chunk_that_fails_leaves_no_trace(tmp_path):
    (tmp_path / "short").write_bytes(bytes(9 << 20))
    (tmp_path / "other").mkdir()
    files = {"A.ubulk": b"first", "B.ubulk": b"second"}
    with Target(str(tmp_path / "a.utoc"), False) as toc, Target(str(tmp_path / "a.ucas"), False) as data:
        writer = ContainerWriter(toc, data, MOUNT_POINT, container_settings())
        writer.add_chunks([chunk("A.ubulk", b"first")])
        with pytest.raises(OSError, match="size changed"):
            writer.add_chunks([chunk("B.ubulk", FileContent(str(tmp_path / "short"), 10 << 20))])
        with pytest.raises(UsageError, match="same chunk id"):
            writer.add_chunks([chunk("a.ubulk", b"again")])
        writer.add_chunks([chunk("B.ubulk", b"second")])
        totals = writer.finish({})
        commit(data, toc)
    written = both_files(tmp_path / "a.utoc")
    assert written == both_files(write_container(tmp_path / "other/a.utoc", files))
    assert (totals.files, totals.size, totals.archive_size) == (2, 11, sum(map(len, written)))


def test_the_versions_of_each_release():
    table = {"4.25": (2, 0), "4.27": (3, 0), "5.0": (5, 1), "5.2": (5, 2)}
    table |= {"5.3": (5, 3), "5.4": (6, 3), "5.5": (8, 4), "5.7": (8, 5)}
    for release, expected in table.items():
        assert versions_for(parse_engine(release)) == expected
    with pytest.raises(UsageError, match="no containers"):
        versions_for(Engine(4, 24))


def test_the_seeds_lead_to_every_chunk():
    target = bytes.fromhex("7a2fca9ef6ca6dea00000001")
    assert (hash_chunk_id(target, 0), hash_chunk_id(target, 2)) == (0x43E53B5B26A53204, 0x464E89A0146FE0AF)
    toc, overflowed = object.__new__(judge("check_container").Toc), 0
    for count in (*range(1, 20), 32, 64, 1024, 1025, 2048):
        ids = [hashlib.sha1(struct.pack("<2I", count, number)).digest()[:12] for number in range(count)]
        order, toc.seeds, toc.overflow = make_perfect_hash(ids)
        toc.ids = [ids[position] for position in order]
        assert sorted(order) == list(range(count))
        assert list(map(toc.look_up, toc.ids)) == list(range(count))
        overflowed += bool(toc.overflow)
    assert overflowed

"""A zip's members read like files, in place, and a hostile zip is refused before it costs anything."""

import io
import os
import random
import struct
import zipfile
from concurrent.futures import ThreadPoolExecutor

import pytest

from pakfs.formats import blocks
from pakfs.formats.iostore.archive import Container
from pakfs.keys import KeyRing
from pakfs.support import inflating, zips
from pakfs.support.errors import CorruptError, NotAnArchiveError, PakError, UnsupportedError
from pakfs.support.storage import MemoryStorage
from pakfs.support.zips import Zip
from tests.helpers.maketoc import make_container
from tests.helpers.samples import FILES, compressible, noise

STORED, DEFLATED = zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED
each_method = pytest.mark.parametrize("method", [STORED, DEFLATED], ids=["stored", "deflated"])
DATA = compressible(2 << 20) + bytes(1 << 20) + noise(1_000_001)


class Counting(MemoryStorage):
    bytes_read = 0

    def read(self, position, size):
        self.bytes_read += size
        return super().read(position, size)


def zipped(files, method=DEFLATED):
    with zipfile.ZipFile(data := io.BytesIO(), "w", method, compresslevel=1) as archive:
        for name, content in files.items():
            archive.writestr(name, content)
    return data.getvalue()


def opened(data):
    return Zip(Counting(bytes(data), path="dl/mod.zip"))


def whole(member):
    return member.read(0, member.size)


def with_field(data, offset, form, value):
    """Change a field of the last entry of the directory."""
    struct.pack_into(form, data := bytearray(data), data.rindex(b"PK\1\2") + offset, value)
    return data


@pytest.fixture(scope="module")
def big():
    return zipped({"a.pak": DATA})


@pytest.fixture
def no_cache(monkeypatch):
    monkeypatch.setattr(inflating._shared, "pages", inflating.Cache(0))


@each_method
@pytest.mark.parametrize("size", [0, 1, 65535, 65536, 65537, 1 << 20])
def test_a_member_reads_whole_and_no_further(method, size):
    member = opened(zipped({"Paks/": b"", "Paks/a.pak": DATA[:size], "b": b"b"}, method)).open("Paks/a.pak")
    assert (member.path, whole(member)) == ("dl/mod.zip/Paks/a.pak", DATA[:size])
    with pytest.raises(CorruptError, match=r"past the end of a\.pak"):
        member.read(size, 1)


def test_a_stored_member_is_read_in_place():
    archive = opened(zipped({"a.pak": DATA}, STORED))
    assert archive.open("a.pak").read(3_500_000, 10) == DATA[3_500_000:][:10]
    assert archive.storage.bytes_read < 1000


def test_reading_backwards_starts_from_checkpoints(big, no_cache):
    member = opened(big).open("a.pak")
    member.read(0, 1)
    for position in range(len(DATA) - 9, 0, -500_000):
        member.zip.storage.bytes_read = 0
        assert member.read(position, 9) == DATA[position:][:9]
        assert member.zip.storage.bytes_read <= 5 << 18


def test_checkpoints_are_bounded_and_reading_forwards_goes_on(big, no_cache, monkeypatch):
    monkeypatch.setattr(inflating, "MOST_CHECKPOINTS", 2)
    monkeypatch.setattr(inflating, "_INPUT", 4096)
    member = opened(big).open("a.pak")
    pieces = [member.read(at, min(65536, len(DATA) - at)) for at in range(0, len(DATA), 65536)]
    assert b"".join(pieces) == DATA
    assert len(member._content._checkpoints) == 2
    assert member.zip.storage.bytes_read < 2.5 * len(big)


def test_threads_share_a_member(big, no_cache):
    member, chance = opened(big).open("a.pak"), random.Random(0)
    spans = [(chance.randrange(len(DATA) - 200_000), chance.randrange(200_000)) for _ in range(40)]
    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(lambda span: member.read(*span), spans)) == [DATA[a : a + n] for a, n in spans]


@pytest.mark.linux
@pytest.mark.filterwarnings("ignore::DeprecationWarning")
def test_a_child_reads_though_another_thread_held_the_lock_at_the_fork(big):
    member, lock = opened(big).open("a.pak"), inflating._shared.first_pass
    with ThreadPoolExecutor(1) as other:
        other.submit(lock.acquire).result()
        if not (child := os.fork()):
            free = inflating._shared.first_pass.acquire(blocking=False)
            os._exit(0 if free and whole(member) == DATA else 1)
        other.submit(lock.release).result()
    assert os.waitpid(child, 0)[1] == 0


@each_method
def test_a_container_finds_its_data_in_any_case(tmp_path, method):
    toc = make_container(tmp_path / "a.utoc", FILES, method="Zlib")
    files = {"Mod\\a.utoc": toc.path.read_bytes(), "MOD\\A.UCAS": toc.partitions[0].read_bytes()}
    archive = opened(zipped({"a.ucas": b"another folder's", **files}, method))
    container = Container(archive.open("Mod/a.utoc"))
    container.load(KeyRing())
    assert [blocks.whole(container.layout(ref)) for ref in range(len(FILES))] == list(FILES.values())
    with pytest.raises(FileNotFoundError, match=r"dl/mod\.zip/Mod/a\.sig"):
        container.storage.sibling(".sig")


def test_a_deflated_ucas_is_indexed_before_workers_fork(tmp_path, monkeypatch):
    toc = make_container(tmp_path / "a.utoc", FILES)
    archive = opened(zipped({"a.utoc": toc.path.read_bytes(), "a.ucas": toc.partitions[0].read_bytes()}))
    container = Container(archive.open("a.utoc"))
    container.load(KeyRing())
    container.prepare_reads()
    monkeypatch.delattr(inflating.InflatingStorage, "_first_pass")
    assert [blocks.whole(container.layout(ref)) for ref in range(len(FILES))] == list(FILES.values())


def test_names_stay_inside_the_zip():
    names = ["../../a.pak", "/b.pak", "x/./y//c.pak", "folder\\", "d.pak", "D.pak"]
    archive = opened(zipped({name: name for name in names}))
    assert archive.names == ["a.pak", "b.pak", "x/y/c.pak", "d.pak", "D.pak"]
    assert (whole(archive.open("d.pak")), whole(archive.open("D.pak"))) == (b"d.pak", b"D.pak")


@each_method
def test_an_obb_inside_an_apk(method):
    apk = opened(zipped({"assets/main.obb.png": zipped({"Paks/a.pak": DATA[:300_000]}, method)}, method))
    member = Zip(apk.open("assets/main.obb.png")).open("Paks/a.pak")
    assert (member.path, whole(member)) == ("dl/mod.zip/assets/main.obb.png/Paks/a.pak", DATA[:300_000])


@each_method
def test_zip64(method, monkeypatch):
    monkeypatch.setattr(zipfile, "ZIP64_LIMIT", 10)
    data = zipped({"a": b"a" * 99, "b": b"b" * 99}, method)
    monkeypatch.undo()
    assert b"PK\6\6" in data
    assert whole(opened(data).open("b")) == b"b" * 99


@pytest.mark.parametrize(("offset", "value"), [(16, 1), (24, 998), (24, 1000), (20, 3)], ids=str)
def test_a_false_checksum_or_size_fails_every_read(offset, value):
    member = opened(with_field(zipped({"a.pak": b"a" * 999}), offset, "<I", value)).open("a.pak")
    for _ in range(2):
        with pytest.raises(CorruptError, match=r"a\.pak does not inflate"):
            member.read(0, 1)


@pytest.mark.parametrize(("offset", "value", "words"), [(8, 1, "password"), (10, 14, "LZMA"), (10, 77, "77")])
def test_only_the_member_that_cannot_be_read_is_refused(offset, value, words):
    archive = opened(with_field(zipped({"a": b"a", "b": b"b"}), offset, "<H", value))
    assert whole(archive.open("a")) == b"a"
    with pytest.raises(UnsupportedError, match=words):
        archive.open("b")


def test_bombs(monkeypatch):
    data = zipped({"a": bytes(1 << 20), "b": bytes(1 << 20)})
    with pytest.raises(CorruptError, match="bomb"):
        opened(with_field(data, 24, "<I", 0xFFFF_FFF0)).open("b")
    with pytest.raises(CorruptError, match="overlap"):
        opened(with_field(data, 42, "<I", 0))
    monkeypatch.setattr(zips, "FREE_BYTES", 3 << 19)
    inner = Zip(opened(zipped({"inner.zip": data})).open("inner.zip"))
    assert inner.open("a").size == inner.open("a").size == 1 << 20
    with pytest.raises(CorruptError, match="bomb"):
        inner.open("b")
    monkeypatch.setattr(zips, "MAX_MEMBERS", 1)
    with pytest.raises(CorruptError, match="limit of 1 members"):
        opened(data)


def test_zips_in_zips_end():
    archive = opened(zipped({"z": zipped({"z": zipped({"z": zipped({})})})}))
    third = Zip(Zip(archive.open("z")).open("z"))
    with pytest.raises(UnsupportedError, match="inside 3 others"):
        Zip(third.open("z"))


def test_no_zip_and_half_a_zip():
    for data in (b"", b"PK", noise(999)):
        with pytest.raises(NotAnArchiveError):
            opened(data)
    with pytest.raises(CorruptError, match="cut short"):
        opened(zipped({"a": noise(999)})[:500])


@each_method
def test_any_damaged_byte_is_read_or_refused_by_name(method):
    data, outcomes = zipped({"é": b"a" * 99, "b": b"b" * 99}, method), set()
    for position in range(len(data)):
        for value in (0, 0x7F, 0xFF):
            try:
                archive = opened(data[:position] + bytes([value]) + data[position + 1 :])
                outcomes.add(all(len(whole(one)) == one.size for one in map(archive.open, archive.names)))
            except PakError:
                outcomes.add(None)
    assert outcomes == {True, None}


@pytest.mark.parametrize("encoding", ["utf-8", "cp437"])
def test_a_name_with_no_flag_is_utf8_if_it_can_be(encoding):
    stored = "Épée.pak".encode(encoding)
    with zipfile.ZipFile(buffer := io.BytesIO(), "w") as archive:
        archive.writestr("x" * len(stored), b"data")
    assert Zip(MemoryStorage(buffer.getvalue().replace(b"x" * len(stored), stored))).names == ["Épée.pak"]

"""Archives that are not as the engine writes them open if that can be proven right, and say how."""

import io
import zipfile

import cramjam
import pytest

import pakfs
from pakfs.formats.iostore.archive import Container
from pakfs.formats.pak import search
from pakfs.formats.pak.archive import PakArchive
from pakfs.keys import load_keys
from pakfs.support.storage import FileStorage, MemoryStorage
from tests.helpers.built import read_with_repak
from tests.helpers.cli import invoke
from tests.helpers.makepak import KEY, OTHER_KEY, VERSIONS, Blocks, flip, make_pak, overwrite
from tests.helpers.maketoc import make_container
from tests.helpers.samples import compressible, contents, noise

FILES = {"Game/A.uasset": b"\xc1\x83\x2a\x9e" + compressible(3000), "Game/É/b.txt": b"b" * 99, "c": b"c" * 99}
KEYS = [OTHER_KEY, KEY]
ENCRYPTED = {"key": KEY, "encrypt_index": True, "encrypt": True}
FORMS = [
    *({"version": version} for version in VERSIONS),
    *({"version": version, **ENCRYPTED} for version in ("4", "7", "9", "11", "15")),
    {"version": "15", "cipher": "ctr", **ENCRYPTED},
    {"version": "15", "cipher": "ctr", "key": KEY, "encrypt": True},
    {"version": "11", "path_hash_index": False},
]
# These layouts under these numbers are, byte for byte, a pak of that number that lost its end.
LIKE_A_CUT_PAK = {"7": (8, 9), "13": (14, 15), "14": (15,)}
each_form = pytest.mark.parametrize(
    "form", FORMS, ids=lambda form: "-".join([form["version"], *sorted(form.keys() - {"version", "key"})])
)


def a_pak(tmp_path, form, **options):
    method = None if form["version"] in ("1", "2") else "Zlib"
    return make_pak(tmp_path / "a.pak", FILES, **{"method": method, "block_size": 2048, **form, **options})


def loaded(path):
    archive = (Container if str(path).endswith(".utoc") else PakArchive)(FileStorage(str(path)))
    archive.load(load_keys(KEYS))
    return archive


def surround(pak, before=b"", after=b""):
    pak.path.write_bytes(before + pak.path.read_bytes() + after)


def assert_sound(path, *quirks):
    assert contents(path, keys=KEYS) == FILES
    archive = loaded(path)
    assert not [finding for finding in archive.check() if isinstance(finding, pakfs.PakError)]
    assert len(archive.quirks) == len(quirks), archive.quirks
    assert all(words in quirk for words, quirk in zip(quirks, archive.quirks, strict=True)), archive.quirks


@each_form
def test_a_stock_pak_has_no_quirk(tmp_path, form):
    assert_sound(a_pak(tmp_path, form))


@each_form
def test_any_layout_under_any_number(tmp_path, form):
    pak = a_pak(tmp_path, form)
    for number in (*range(17), 0x1000B):
        overwrite(pak, pak.magic + 4, number.to_bytes(4, "little"))
        if number in LIKE_A_CUT_PAK.get(form["version"], ()):
            with pytest.raises(pakfs.CorruptError, match="cut short inside its footer"):
                loaded(pak)
        else:
            assert contents(pak, keys=KEYS) == FILES, number


@pytest.mark.parametrize(
    ("version", "number"),
    [("11", 12), ("11", 14), ("11", 8), ("12", 11), ("13", 11), ("8B", 11), ("4", 5), ("6", 4), ("7", 99)],
)
def test_the_layout_is_named(tmp_path, version, number):
    pak = a_pak(tmp_path, {"version": version}, number=number)
    assert_sound(pak, f"says version {number}, but has the layout of version {version}.")
    assert loaded(pak).facts.version == loaded(pak).pak_version.label == version


@each_form
def test_another_magic(tmp_path, form):
    assert_sound(a_pak(tmp_path, form, magic=0x1B6A32F1), "0x1B6A32F1")


@pytest.mark.parametrize("version", ["4", "8B", "11"])
def test_a_plain_index_that_is_marked_as_encrypted(tmp_path, version):
    pak = a_pak(tmp_path, {"version": version})
    overwrite(pak, pak.magic - 1, b"\1")
    assert_sound(pak, "index is plain")


@each_form
def test_bytes_after(tmp_path, form):
    for after in (bytes(4), bytes(32), bytes(160), noise(7), b"\xe1\x12\x6f\x5a" + noise(4092)):
        surround(pak := a_pak(tmp_path, form), after=after)
        assert_sound(pak, f"{len(after)} extra bytes after")


@each_form
def test_bytes_before(tmp_path, form):
    for before in (bytes(2), bytes(8), bytes(512), noise(17), b"MZ" + noise(4001)):
        surround(pak := a_pak(tmp_path, form), before)
        assert_sound(pak, f"{len(before)} extra bytes before")


@pytest.mark.parametrize("number", [None, 77])
@pytest.mark.parametrize("version", ["7", "11"])
def test_bytes_before_that_look_like_a_zip(tmp_path, version, number):
    with zipfile.ZipFile(whole := io.BytesIO(), "w") as archive:
        archive.writestr("readme.txt", "hello")
    for before in (b"PK\3\4" + noise(99), whole.getvalue()):
        surround(pak := a_pak(tmp_path, {"version": version}, number=number), before)
        assert_sound(pak, *["says version"] * bool(number), f"{len(before)} extra bytes before")


@each_form
def test_another_magic_and_bytes_after(tmp_path, form):
    surround(pak := a_pak(tmp_path, form, magic=0x1B6A32F1), after=noise(100))
    assert_sound(pak, "0x1B6A32F1", "100 extra bytes after")


@pytest.mark.parametrize("version", ["4", "11"])
def test_offsets_that_count_from_the_start_of_the_file(tmp_path, version):
    pak = a_pak(tmp_path, {"version": version}, lead=999)
    overwrite(pak, 0, noise(999))
    surround(pak, after=b"!")
    assert_sound(pak, "1 extra byte after")


@pytest.mark.parametrize("form", [{"version": "7"}, {"version": "11", **ENCRYPTED}], ids=["7", "11"])
def test_all_at_once_and_far_away(tmp_path, form):
    surround(pak := a_pak(tmp_path, form, number=77), noise((2 << 20) - 5), noise((1 << 20) - 202))
    assert_sound(pak, "says version 77", "before", "after")


def test_the_search_stops_at_its_limits(tmp_path, monkeypatch):
    monkeypatch.setattr(search, "MOST_BYTES_BEFORE", 2000)
    monkeypatch.setattr(search, "MOST_BYTES_AFTER", 2000)
    for place in ("before", "after"):
        surround(pak := make_pak(tmp_path / "a.pak", FILES), **{place: noise(2000)})
        assert_sound(pak, place)
        surround(pak, **{place: noise(100, 1)})
        assert invoke("list", pak).code == 5


@pytest.mark.parametrize(("head", "most"), [(b"\5\0\0\0", 2000), (b"PK\3\4", 2000), (b"junk", 17 << 20)])
def test_little_of_a_foreign_file_is_read(head, most):
    class Huge(MemoryStorage):
        bytes_read = 0

        def read(self, position, size):
            self.bytes_read += size
            return (b"" if position else head).ljust(size, b"\xee")

    storage = Huge(b"", 1 << 40)
    with pytest.raises(pakfs.UnsupportedError, match="not an Unreal pak"):
        PakArchive(storage)
    assert storage.bytes_read < most


def test_an_odd_pak_still_asks_for_its_key_and_shows_damage(tmp_path):
    pak = a_pak(tmp_path, {"version": "11", **ENCRYPTED}, number=14, magic=7)
    assert invoke("list", pak).code == invoke("list", pak, "-a", OTHER_KEY.hex()).code == 4
    flip(pak, pak.entries["c"].payload.start)
    assert invoke("verify", pak, "-a", KEY.hex()).code == 5


@pytest.mark.parametrize("key", [None, KEY])
def test_lz4_frames(tmp_path, key):
    files = {name: Blocks([bytes(cramjam.lz4.compress(data))], len(data)) for name, data in FILES.items()}
    assert_sound(make_pak(tmp_path / "a.pak", files, method="LZ4", key=key, encrypt=bool(key)), "frames")
    assert_sound(make_container(tmp_path / "b.utoc", files, method="Lz4", key=key), "frames")
    assert_sound(make_container(tmp_path / "c.utoc", FILES, method="LZ4", key=key))


def test_a_build_does_not_pass_lz4_frames_on(tmp_path):
    data = compressible(3000)
    frames = {"a": Blocks([bytes(cramjam.lz4.compress(data))], len(data))}
    old, new = make_pak(tmp_path / "a.pak", frames, method="LZ4"), tmp_path / "b.pak"
    assert invoke("build", old, new, "--compression", "lz4").code == 0
    assert (read_with_repak(new), loaded(new).quirks) == ({"a": data}, [])


@pytest.mark.parametrize("size", [999, 1001])
def test_an_lz4_frame_of_another_size_is_damage(tmp_path, size):
    frame = Blocks([bytes(cramjam.lz4.compress(bytes(1000)))], size)
    data = make_pak(tmp_path / "a.pak", {"a": frame}, method="LZ4").path.read_bytes()
    with pakfs.open(io.BytesIO(data)) as game, pytest.raises(pakfs.CorruptError):
        game.read_bytes("a")


@pytest.mark.parametrize("options", [{"version": 3}, {"version": 8}, {"version": 10, "cipher": "ctr"}])
@pytest.mark.parametrize(("method", "chunk_hash"), [(None, None), ("Zlib", None), ("Zlib", "zero")])
def test_a_plain_index_in_an_encrypted_container(tmp_path, options, method, chunk_hash):
    options = {**options, "method": method, "chunk_hash": chunk_hash}
    toc = make_container(tmp_path / "a.utoc", FILES, key=KEY, plain_index=True, **options)
    assert_sound(toc, "index is plain")
    assert not loaded(toc).facts.encrypted_index
    assert invoke("list", toc).out.splitlines() == sorted(FILES)
    assert invoke("cat", toc, "c").code == invoke("cat", toc, "c", "-a", OTHER_KEY.hex()).code == 4


def test_a_key_that_nothing_can_test_is_used_with_a_warning(tmp_path):
    toc = make_container(tmp_path / "a.utoc", FILES, key=KEY, plain_index=True, chunk_hash="zero")
    result = invoke("cat", toc, "c", "-a", KEY.hex())
    assert (result.raw, "cannot be tested" in result.err) == (FILES["c"], True)


@pytest.mark.parametrize(
    "options", [{"version": 3}, {"signed": True}, {"key": KEY}, {"version": 10, "key": KEY, "cipher": "ctr"}]
)
def test_an_index_whose_flag_is_clear(tmp_path, options):
    toc = make_container(tmp_path / "a.utoc", FILES, indexed_flag=False, **options)
    assert_sound(toc, "has a directory index")


def test_an_index_size_with_no_flag_and_no_index(tmp_path):
    toc = make_container(tmp_path / "global.utoc", {}, pathless=[b"x" * 99], indexed=False)
    overwrite(toc, 48, b"\x10")
    assert (invoke("verify", toc).code, loaded(toc).quirks) == (0, [])

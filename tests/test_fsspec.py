import errno
import gc
import pickle
import random
import shutil
import threading
from concurrent.futures import ThreadPoolExecutor
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import fsspec
import pytest

import pakfs
from tests.helpers.makelocres import locres
from tests.helpers.makepak import KEY, make_pak
from tests.helpers.maketoc import make_container
from tests.helpers.samples import noise

FILES = {"Game/a.ini": b"one\ntwo\n", "Game/Data/b.bin": bytes(range(256)) * 999, "top": b""}
ZEN = {f"Game/{number}": noise(30_000, number) for number in range(4)}


@pytest.fixture
def pak(tmp_path):
    return make_pak(tmp_path / "a.pak", FILES, method="Zlib")


@pytest.fixture
def server(tmp_path, monkeypatch):
    """Serves `tmp_path` on the loopback address, and counts the bytes that it sends."""

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            file = tmp_path / self.path.lstrip("/")
            if not file.is_file():
                self.send_error(404)
                return
            data = whole = file.read_bytes()
            span = self.headers["Range"] if httpd.serves_ranges else None
            self.send_response(206 if span else 200)
            if span:
                first, last = map(int, span.removeprefix("bytes=").split("-"))
                data = whole[first : last + 1]
                self.send_header("Content-Range", f"bytes {first}-{last}/{len(whole)}")
            self.send_header("Content-Length", str(len(data)))
            self.end_headers()
            if self.command == "GET":
                httpd.sent += len(data)
                self.wfile.write(data)

        do_HEAD = do_GET

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as httpd:
        httpd.sent, httpd.serves_ranges, httpd.url = 0, True, f"http://127.0.0.1:{httpd.server_port}"
        threading.Thread(target=httpd.serve_forever, args=[0.01], daemon=True).start()
        yield httpd
        httpd.shutdown()


def read(url, **options):
    with fsspec.open(url, **options) as file:
        return file.read()


def test_chained_urls(pak, tmp_path):
    assert read(f"pak://Game/a.ini::{pak}", mode="rt") == "one\ntwo\n"
    assert read(f"pak://game/A.INI::file://{tmp_path}") == FILES["Game/a.ini"]
    assert [one.path for one in fsspec.open_files(f"pak://Game/**/*.bin::{pak}")] == ["Game/Data/b.bin"]
    outer = make_pak(tmp_path / "outer.pak", {"inner.pak": pak.path.read_bytes()})
    assert read(f"pak://Game/a.ini::pak://inner.pak::{outer}") == FILES["Game/a.ini"]


def test_listing(pak):
    fs = fsspec.filesystem("pak", fo=pak.path)
    assert fs.ls("/", detail=False) == ["Game", "top"]
    assert [(one["name"], one["type"]) for one in fs.ls("Game/")] == [
        ("Game/Data", "directory"),
        ("Game/a.ini", "file"),
    ]
    assert fs.ls("top", detail=False) == ["top"]
    assert fs.find("") == sorted(FILES)
    assert fs.glob("Game/*.ini") == ["Game/a.ini"]
    assert fs.du("") == sum(map(len, FILES.values()))
    assert fs.info("pak://Game/Data/b.bin")["compression"] == "Zlib"
    assert fs.modified("top").timestamp() == pytest.approx(pak.path.stat().st_mtime)
    assert (fs.exists("top"), fs.exists("no"), fs.isdir("Game")) == (True, False, True)
    with pytest.raises(FileNotFoundError):
        fs.cat_file("no")


@pytest.mark.parametrize(
    ("start", "end"), [(None, None), (65_000, 70_000), (-5, None), (None, -5), (9, 3), (9, 10**9)]
)
def test_ranges(pak, start, end):
    fs = fsspec.filesystem("pak", fo=str(pak))
    assert fs.cat_file("Game/Data/b.bin", start, end) == FILES["Game/Data/b.bin"][start:end]


def test_copying_out(pak, tmp_path):
    fsspec.filesystem("pak", fo=str(pak)).get("Game", str(tmp_path / "out"), recursive=True)
    assert (tmp_path / "out/Data/b.bin").read_bytes() == FILES["Game/Data/b.bin"]


def test_it_is_read_only(pak):
    fs = fsspec.filesystem("pak", fo=str(pak))
    for change in (
        fs.rm,
        fs.mkdir,
        fs.touch,
        lambda path: fs.open(path, "w"),
        lambda path: fs.pipe(path, b""),
    ):
        with pytest.raises(OSError, match="read-only") as caught:
            change("top")
        assert caught.value.errno == errno.EROFS


def test_keys(tmp_path):
    pak = make_pak(tmp_path / "a.pak", FILES, key=KEY, encrypt=True, encrypt_index=True)
    assert read(f"pak://Game/a.ini::{pak}", pak={"keys": [KEY.hex()]}) == FILES["Game/a.ini"]
    assert KEY.hex() not in repr(fsspec.filesystem("pak", fo=str(pak), keys=KEY.hex()))
    fs = fsspec.filesystem("pak", fo=str(pak))
    for look in (fs.exists, fs.find, fs.glob, fs.ls, fs.isfile, fs.isdir):
        with pytest.raises(pakfs.DecryptionError):
            look("Game")


def test_a_missing_archive_is_not_an_empty_one(tmp_path):
    with pytest.raises(FileNotFoundError):
        fsspec.filesystem("pak", fo=str(tmp_path / "no.pak")).find("")


def test_a_replaced_archive_is_opened_afresh(pak):
    file = fsspec.open(f"pak://top::{pak}")
    assert file.fs.cat("top") == b""
    pickled = pickle.dumps(file)
    make_pak(pak, {"top": b"new"})
    with pickle.loads(pickled) as copy:
        assert copy.read() == read(f"pak://top::{pak}") == b"new"
    file.fs.close()
    assert file.fs.cat("top") == b"new"


def test_a_remote_folder_is_merged(pak, tmp_path):
    patch = make_pak(tmp_path / "a_P.pak", {"top": b"patched"})
    memory = fsspec.filesystem("memory")
    memory.pipe({"/game/a.pak": pak.path.read_bytes(), "/game/mods/a_P.pak": patch.path.read_bytes()})
    try:
        assert read("pak://top::memory://game") == b"patched"
    finally:
        memory.rm("/game", recursive=True)


@pytest.mark.parametrize("name", ["big.pak", "big.utoc"])
def test_only_the_needed_ranges_are_fetched(server, tmp_path, name):
    files = FILES | {"Game/big": random.Random(1).randbytes(6 << 20)}
    (make_pak if name == "big.pak" else make_container)(tmp_path / name, files)
    fs, _ = fsspec.core.url_to_fs(f"pak://::{server.url}/{name}")
    assert fs.find("") == sorted(files)
    assert read(f"pak://Game/a.ini::{server.url}/{name}") == FILES["Game/a.ini"]
    assert server.sent < 20_000
    assert fs.cat_file("Game/big", 3 << 20, (3 << 20) + 9) == files["Game/big"][3 << 20 :][:9]
    assert server.sent < 100_000


def test_a_remote_pak_brings_its_container(server, pak, tmp_path):
    make_container(tmp_path / "a.utoc", {"Game/zen": b"zen"})
    assert read(f"pak://Game/zen::{server.url}/a.pak") == b"zen"


def test_a_server_without_ranges(server, tmp_path):
    make_pak(tmp_path / "a.pak", FILES)
    server.serves_ranges = False
    with pytest.raises(OSError, match="download it first"):
        read(f"pak://top::{server.url}/a.pak")


@pytest.mark.linux
def test_dask_workers_read_entries(tmp_path):
    from dask import bag, config
    from distributed import Client, LocalCluster

    files = {f"Game/{n}.txt": b"line %d\n" % n for n in range(6)}
    pak = make_pak(tmp_path / "a.pak", files, method="Zlib", key=KEY, encrypt=True)
    texts = bag.read_text(f"pak://Game/*.txt::{pak}", storage_options={"pak": {"keys": KEY.hex()}})
    loopback = {
        "host": "127.0.0.1",
        "dashboard_address": None,
        "scheduler_kwargs": {"dashboard_address": "127.0.0.1:0"},
    }
    with (
        config.set(temporary_directory=str(tmp_path)),
        LocalCluster(n_workers=2, threads_per_worker=1, **loopback) as cluster,
        Client(cluster),
    ):
        assert texts.compute() == [text.decode() for text in files.values()]


@pytest.mark.parametrize("kind", ["zip", "tar"])
def test_a_pak_inside_another_archive(pak, tmp_path, kind):
    outer = shutil.make_archive(tmp_path / "outer", kind, tmp_path, "a.pak")
    with fsspec.open(f"pak://Game/a.ini::{kind}://a.pak::{outer}") as file:
        gc.collect()
        assert file.read() == FILES["Game/a.ini"]


@pytest.fixture
def game(tmp_path):
    """By their names alone does the patch win; the container has two partitions."""
    make_pak(tmp_path / "game/z.pak", {"top": b"base"})
    make_pak(tmp_path / "game/a_P.pak", {"top": b"patched"})
    make_container(tmp_path / "game/z.utoc", ZEN, block_size=4096, partition_size=1 << 16)
    return tmp_path / "game"


@pytest.mark.parametrize("cache", ["simplecache", "filecache", "blockcache"])
def test_names_and_data_files_through_a_cache(server, game, tmp_path, cache):
    options = {"target_protocol": "http", "cache_storage": str(tmp_path / "cache")}
    for names in (["z.pak", "a_P.pak"], ["a_P.pak", "z.pak"]):  # the second time, from the cache
        urls = [f"{server.url}/game/{name}" for name in names]
        fs = fsspec.filesystem("pak", fo=urls, target_protocol=cache, target_options=options, strict=True)
        assert (fs.cat("top"), fs.info("top")["archive"]) == (b"patched", f"{server.url}/game/a_P.pak")
        assert fs.cat(list(ZEN)) == ZEN
        fs.close()
    storage = {cache: {"cache_storage": str(tmp_path / "other")}}
    assert read(f"pak://Game/0::{cache}::{server.url}/game/z.utoc", **storage) == ZEN["Game/0"]


@pytest.mark.parametrize("cache", ["simplecache", "filecache"])
def test_a_folder_through_a_cache(game, cache):
    assert read(f"pak://top::{cache}::file://{game}") == b"patched"
    assert read(f"pak://Game/0::{cache}::file://{game}") == ZEN["Game/0"]


@pytest.mark.parametrize("cache", ["simplecache", "filecache", "blockcache"])
def test_a_cache_in_front(pak, tmp_path, cache):
    for _ in range(2):
        url = f"{cache}::pak://Game/Data/b.bin::{pak}"
        with fsspec.open(url, **{cache: {"cache_storage": str(tmp_path / "cache")}}) as file:
            file.seek(70_000)
            assert file.read(9) == FILES["Game/Data/b.bin"][70_000:][:9]


@pytest.mark.parametrize("kind", ["zip", "tar"])
@pytest.mark.parametrize("inner", ["game/z.utoc", "game/z.ucas", "game/z.pak", "game", ""])
def test_a_container_inside_another_archive(game, tmp_path, kind, inner):
    (game / "z_s1.ucas").rename(game / "z_S1.UCAS")
    outer = shutil.make_archive(tmp_path / "outer", kind, tmp_path, "game")
    shutil.rmtree(game)
    fs, _ = fsspec.core.url_to_fs(f"pak://::{kind}://{inner}::{outer}", pak={"cache_size": 0, "strict": True})
    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(fs.cat_file, [*ZEN] * 5)) == [*ZEN.values()] * 5


@pytest.mark.parametrize("kind", ["zip", "tar"])
@pytest.mark.parametrize("cache", ["simplecache", "filecache", "blockcache"])
def test_a_cache_over_another_archive(game, tmp_path, kind, cache):
    outer = shutil.make_archive(tmp_path / "outer", kind, tmp_path, "game")
    assert read(f"pak://Game/0::{cache}::{kind}://game/z.utoc::{outer}") == ZEN["Game/0"]


def test_a_remote_zip_is_a_source(server, game, tmp_path):
    shutil.make_archive(tmp_path / "mod", "zip", game)
    assert read(f"pak://top::{server.url}/mod.zip") == b"patched"
    assert read(f"pak://Game/3::{server.url}/mod.zip") == ZEN["Game/3"]


def test_another_letter_case_gives_the_listed_spelling(pak, tmp_path):
    fs = fsspec.filesystem("pak", fo=str(pak))
    everything = ["Game", "Game/Data", "Game/Data/b.bin", "Game/a.ini"]
    assert fs.find("GAME", withdirs=True) == fs.expand_path("gAME", recursive=True) == everything
    assert fs.find("game/A.INI") == fs.glob("game/A.INI") == fs.glob("game/*.ini") == ["Game/a.ini"]
    assert [folder for folder, _, _ in fs.walk("game")] == ["Game", "Game/Data"]
    assert fs.cat("game/A.INI") == FILES["Game/a.ini"]
    (out := tmp_path / "out").mkdir()
    fs.get("game/data", str(out), recursive=True)
    fs.get("game/DATA/", str(out), recursive=True)
    fs.get("game/A.INI", str(out))
    written = sorted(path.relative_to(out).as_posix() for path in out.rglob("*"))
    assert written == ["Data", "Data/b.bin", "a.ini", "b.bin"]


def test_names_of_views_cost_no_decoding(tmp_path, monkeypatch):
    pak = make_pak(tmp_path / "a.pak", {"Game/Game.locres": locres({("Menu", "Hello"): "Hallo"})})
    fs, view = fsspec.filesystem("pak", fo=str(pak), views=["po"], engine="5.3"), "Game/Game.locres.po"
    with monkeypatch.context() as patch:
        patch.setattr(type(fs._find(view)[1]), "size", property(lambda _: pytest.fail("decoded")))
        assert fs.ls("Game", detail=False) == fs.find("") == ["Game/Game.locres", view]
        assert fs.glob("**/*.po") == [view]
        assert (fs.exists(view), fs.isfile(view), fs.isdir(view)) == (True, True, False)
    assert b'msgid "Hallo"' in fs.cat(view)
    assert fs.size(view) == fs.find("", detail=True)[view]["size"] == len(fs.cat(view))
    with pytest.raises(FileNotFoundError, match="usmap"):
        fsspec.filesystem("pak", fo=str(pak), mappings=tmp_path / "no.usmap").ls("")

"""A zip that is named as a source gives the archives in it, ranked as they would be once unpacked."""

import io
import json
import os
import zipfile

import pytest

import pakfs
from pakfs.sources import zipped as search
from pakfs.sources.discovery import file_on_disk
from pakfs.support import zips
from tests.helpers.cli import invoke
from tests.helpers.makepak import make_pak
from tests.helpers.maketoc import make_container
from tests.helpers.samples import contents, noise
from tests.helpers.trees import write_tree

PAKS = "Game/Content/Paks"
ZEN = {f"Game/{number}": noise(30_000, number) for number in range(4)}


def zipped(files, method=zipfile.ZIP_DEFLATED):
    with zipfile.ZipFile(data := io.BytesIO(), "w", method) as archive:
        for name, content in files.items():
            archive.writestr(name, content)
    return data.getvalue()


@pytest.fixture(autouse=True)
def _in_tmp_path(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def pak(tmp_path_factory):
    """Return the bytes of a pak whose one file holds a text."""
    path = tmp_path_factory.mktemp("made") / "a.pak"
    return lambda text: make_pak(path, {"Game/a.ini": text.encode()}).path.read_bytes()


@pytest.fixture
def save(tmp_path):
    def write(name, data):
        write_tree(tmp_path, {name: data})
        return name

    return write


def winner(*sources):
    with pakfs.open(sources, strict=True) as game:
        return game.read_bytes("Game/a.ini").decode()


@pytest.mark.parametrize("method", [zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED])
@pytest.mark.parametrize("name", ["m.zip", "m.SMOD", "main.1.x.obb", "m.Apk", "m.pak", "download", None])
def test_paks_and_containers_at_any_depth(tmp_path, pak, save, name, method):
    make_container(tmp_path / "made/z.utoc", ZEN, block_size=4096, partition_size=1 << 16)
    files = {f"My Mod/x/{file.name.upper()}": file.read_bytes() for file in (tmp_path / "made").iterdir()}
    files |= {"a.pak": pak("mod"), "readme.txt": b"", "__MACOSX/._a_P.pak": b"fork", "._b_P.pak": b"fork"}
    data = zipped(files, method)
    source = save(name, data) if name else io.BytesIO(data)
    assert contents(source, strict=True) == ZEN | {"Game/a.ini": b"mod"}


@pytest.mark.parametrize("folder", ["a", "z"])  # the zip's own path must not decide
@pytest.mark.parametrize(
    ("rival", "member", "wins"),
    [
        ("pakchunk0.pak", "Mod.pak", "mod"),
        ("pakchunk0_0_P.pak", "Mod_P.pak", "mod"),
        ("pakchunk0_0_P.pak", "v1/Game/Content/Paks/~mods/Mod_P.pak", "mod"),
        ("pakchunk0.pak", "Content/Paks/LinuxServer/Hats.pak", "mod"),
        ("pakchunk0_0_P.pak", "game/Content/Paks/Mod_P.pak", "game"),
        ("pakchunk0_0_P.pak", "Mod.pak", "game"),
        ("pakchunk0.pak", "Game/Saved/Paks/Mod.pak", "game"),
        ("~mods/B_P.pak", "A_P.pak", "game"),
        ("~mods/B_P.pak", "Mod/~mods/C_P.pak", "mod"),
        ("~mods/B_P.pak", "B_P.pak", "mod"),
    ],
)
def test_a_mod_ranks_as_installed_in_the_game(pak, save, folder, rival, member, wins):
    game = {f"{PAKS}/base.pak": pak("base"), f"{PAKS}/{rival}": pak("game")}
    for name, data in game.items():
        save(f"m/{name}", data)
    mod = save(f"{folder}/mod.zip", zipped({member: pak("mod")}))
    assert winner("m", mod) == winner(mod, "m") == winner(save("n/main.obb", zipped(game)), mod) == wins


def test_ranks_without_a_games_layout(pak, save):
    save("game/z.pak", pak("game"))
    assert winner("game", save("a.zip", zipped({f"{PAKS}/~mods/Mod.pak": pak("mod")}))) == "mod"
    first, second = save("z.zip", zipped({"A_P.pak": pak("A")})), save("b.zip", zipped({"B_P.pak": pak("B")}))
    assert winner(first, second) == "B"


def test_a_zipped_game_ranks_as_its_folder_does(pak, save):
    names = [f"{PAKS}/Game-Android.pak", f"{PAKS}/z.pak", f"{PAKS}/a_2_P.pak", "Engine/Content/Paks/e.pak"]
    files = {name: pak(name) for name in [*names, "Game/Saved/Paks/s.pak", "stray.pak"]}
    files["Engine/Binaries/CEF/resources.pak"] = b"\5\0\0\0" + bytes(400)
    for name, data in files.items():
        save(f"game/{name}", data)

    def order(source):
        archives = pakfs.open(source, strict=True).archives
        return [(one.path.removeprefix(source).replace(os.sep, "/"), one.rank) for one in archives]

    assert order(save("game.zip", zipped(files))) == order("game")


@pytest.mark.parametrize("inner", ["assets/main.obb.png", "Android/obb/main.1.x.obb"])
def test_inner_zips_are_followed_to_a_depth(pak, save, inner):
    obb = zipped({f"{PAKS}/a.pak": pak("deep")}, zipfile.ZIP_STORED)
    apk = zipped({"assets/a.zip": zipped({"a.txt": b""}), "assets/b.obb": b"no zip", inner: obb})
    outer = zipped({"game.apk": apk})
    assert winner(save("game.apk", apk)) == winner(save("game.zip", outer)) == "deep"
    result = invoke("list", save("more.zip", zipped({"game.zip": outer})))
    assert (result.code, "unzip the outer one" in result.err) == (3, True)


def test_a_search_only_names_zips(pak, save):
    save("dl/x/main.OBB", zipped({"a.pak": pak("")}))
    with pytest.raises(FileNotFoundError, match=r"only if you name it: dl.x.main\.OBB"):
        pakfs.open("dl")
    save("dl/b.pak", pak("loose"))
    assert [os.path.basename(one.path) for one in pakfs.open("dl").archives] == ["b.pak"]


def test_a_pak_with_a_zips_name_is_a_pak(tmp_path):
    make_pak(tmp_path / "a.obb", files := {"Game/inner.zip": zipped({"a.txt": b""})})
    assert contents("a.obb") == files


def with_password(data):
    at = data.rindex(b"PK\1\2") + 8
    return data[:at] + b"\1" + data[at + 1 :]


@pytest.mark.parametrize(
    ("make", "code", "cause"),
    [
        (lambda pak: zipped({}), 3, "no .pak or .utoc in it"),
        (lambda pak: zipped({"a.uasset": b"", "__MACOSX/._a.pak": b""}), 3, "no .pak or .utoc in it"),
        (lambda pak: zipped({"a.7z": b""}), 3, "unpack a.7z"),
        (lambda pak: zipped({"a.ucas": b""}), 3, "not the .utoc"),
        (lambda pak: zipped({"en.pak": b"\5\0\0\0" + bytes(400)}), 3, "not Unreal's"),
        (lambda pak: b"Rar!\x1a\x07" + bytes(400), 3, "RAR"),
        (lambda pak: with_password(zipped({"a.pak": pak})), 3, "password"),
        (lambda pak: zipped({"a.pak": pak}, zipfile.ZIP_BZIP2), 3, "bzip2"),
        (lambda pak: zipped({"a.pak": pak})[:-30], 5, "cut short"),
        (lambda pak: zipped({"a.pak": bytes(1 << 20)}), 5, "zip bomb"),
        (lambda pak: zipped({f"{number}.pak": b"" for number in range(9)}), 5, "limit of 8 archives"),
    ],
)
def test_refusals(pak, save, monkeypatch, make, code, cause):
    monkeypatch.setattr(zips, "FREE_BYTES", 0)
    monkeypatch.setattr(search, "MAX_ARCHIVES", 8)
    result = invoke("list", save("mod.zip", make(pak(""))))
    assert (result.code, result.err.count("\n")) == (code, 1)
    assert "mod.zip" in result.err
    assert cause in result.err


def test_a_split_zip_is_named_as_one(save):
    save("mod.z01", b"PK\7\x08")
    with pytest.raises(pakfs.UnsupportedError, match="split"):
        pakfs.open(save("mod.zip", noise(400)))


def test_a_bad_zip_is_skipped_like_a_bad_pak(pak, save):
    result = invoke("list", save("a.pak", pak("base")), save("b.zip", b"PK\3\4" + bytes(99)))
    assert (result.code, result.out) == (5, "Game/a.ini\n")


def test_commands(pak, save, tmp_path):
    save(f"game/{PAKS}/base.pak", pak("base"))
    mod = save("mod.zip", zipped({"Mod/Mod_P.pak": pak("mod")}))
    assert "mod.zip/Mod/Mod_P.pak" in invoke("info", "--json", mod).out
    assert "Mod_P.pak" in invoke("which", mod, "Game/a.ini").out
    assert invoke("verify", mod).code == invoke("check", mod, "game").code == 0
    assert invoke("extract", mod, "out").code == invoke("build", mod, "New_P.pak", "--game", mod).code == 0
    assert (tmp_path / "out/Game/a.ini").read_text() == winner("New_P.pak") == "mod"


def test_a_mount_with_an_overlay(pak, save, mount, tmp_path):
    big = {"Game/big": noise(3 << 20), "Game/a.ini": b"base"}
    save("game.obb", zipped({f"{PAKS}/a.pak": make_pak("a.pak", big, method="Zlib").path.read_bytes()}))
    folder = mount(tmp_path / "game.obb", "--overlay", tmp_path / "ov")
    assert (folder / "Game/big").read_bytes() == big["Game/big"]
    (folder / "Game/a.ini").write_text("edited")
    mount.unmount(folder)
    assert invoke("build", "ov", "Mod_P.pak", "--patch").code == 0
    assert contents("Mod_P.pak") == {"Game/a.ini": b"edited"}


@pytest.mark.linux
def test_closing_lets_go_of_the_zip(pak, save, tmp_path):
    inner = zipped({"a.pak": pak(""), "x/en.pak": b"\5\0\0\0" + bytes(400)})
    game = pakfs.open(save("a.zip", zipped({"a.obb": inner, "b.zip": zipped({}), "b.pak": pak("")})))

    def is_held():
        return any(
            os.path.realpath(entry) == str(tmp_path / "a.zip") for entry in os.scandir("/proc/self/fd")
        )

    assert is_held()
    game.close()
    assert not is_held()


def test_the_file_on_disk(save):
    save("dl/a.zip", b"")
    assert file_on_disk("dl/a.zip/b.obb/c.pak") == file_on_disk("dl/a.zip") == "dl/a.zip"
    assert [file_on_disk(path) for path in ("dl/no.pak", "<file object>")] == ["dl/no.pak", "<file object>"]


def test_nothing_is_written_over_a_zip_that_is_read(save, tmp_path):
    data = zipped({"a.pak": make_pak("a.pak", {"mod.pak": b"other"}).path.read_bytes()})
    mod = save("dl/mod.pak", data)
    assert invoke("extract", mod, "dl", "--force").code
    assert invoke("build", mod, mod, "--force").code
    assert invoke("build", "a.pak", mod, "--force", "--game", mod).code
    assert (tmp_path / mod).read_bytes() == data


def test_zipped_mods_with_no_patch_suffix_conflict(pak, save):
    save(f"game/{PAKS}/base.pak", pak("base"))
    mods = [save(f"{name}.zip", zipped({f"{name}.pak": pak(name)})) for name in "AB"]
    assert "Game/a.ini" in invoke("conflicts", "game", *mods).out


@pytest.mark.parametrize(
    ("named", "expected"),
    [
        (["m.zip/A/x_P.pak"], ["A/x_P.pak"]),
        (["./m.zip/a/X_P.PAK", "m.zip/B/"], ["A/x_P.pak", "B/x_P.pak"]),
        (["m.zip/in.obb/C"], ["in.obb/C/c.pak"]),
        (["m.zip/A", "m.zip"], ["A/x_P.pak", "AB/x_P.pak", "B/x_P.pak", "in.obb/C/c.pak"]),
    ],
)
def test_a_path_into_a_zip_names_a_part_of_it(pak, save, named, expected):
    options = {f"{name}/x_P.pak": pak(name) for name in ("A", "AB", "B")}
    save("m.zip", zipped(options | {"in.obb": zipped({"C/c.pak": pak("c")})}))
    archives = json.loads(invoke("info", *named, "--json").out)["archives"]
    assert sorted(one["path"].partition("m.zip/")[2] for one in archives) == expected


def test_a_pak_that_is_named_in_a_zip_brings_its_container(pak, save, tmp_path):
    make_container(tmp_path / "x.utoc", ZEN)
    files = {f"x{suffix}": (tmp_path / f"x{suffix}").read_bytes() for suffix in (".utoc", ".ucas")}
    save("m.zip", zipped(files | {"x.pak": pak("x"), "y_P.pak": pak("y")}))
    with pakfs.open("m.zip/x.pak") as game:
        assert (game.read_text("Game/a.ini"), game.read_bytes("Game/1")) == ("x", ZEN["Game/1"])


def test_a_path_into_a_zip_that_leads_nowhere(pak, save):
    save("m.zip", data := zipped({"x.pak": pak("x")}))
    result = invoke("list", "m.zip/y.pak")
    assert (result.code, "pakfs info m.zip" in result.err) == (6, True)
    save("m.zip", data[:-30])
    assert invoke("list", "m.zip/x.pak").code == 5


def test_a_build_takes_a_path_into_a_zip(pak, save):
    save("m.zip", zipped({"A/x.pak": pak("a"), "B/x.pak": pak("b")}))
    assert invoke("build", "m.zip/A", "out.pak", "--like", "m.zip/B/x.pak").code == 0
    assert invoke("cat", "out.pak", "Game/a.ini").out == "a"

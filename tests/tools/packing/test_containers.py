"""Mods for games that keep their packages in containers."""

import json
import os
import shutil

import pytest

import pakfs
from tests.helpers.built import assert_sound, build, contents, facts, refused
from tests.helpers.cli import invoke
from tests.helpers.containers import chunk, container_settings, write_container
from tests.helpers.judges import container_problems, shared, store_entries
from tests.helpers.makeasset import package_id
from tests.helpers.makepak import KEY, make_pak
from tests.helpers.maketoc import make_container
from tests.helpers.modding import INI, SHADER, VERSIONS, container_game, legacy, zen
from tests.helpers.trees import read_tree, write_tree

A, BULK = "Game/Content/A.uasset", "Game/Content/A.ubulk"
USES = ["/Game/B"]


@pytest.fixture
def paks(tmp_path):
    return tmp_path / "X/Game/Content/Paks"


@pytest.fixture
def mod(tmp_path):
    return write_tree(tmp_path / "mod", {})


@pytest.fixture
def pak(tmp_path):
    return write_tree(tmp_path / "out", {}) / "Mod_P.pak"


@pytest.fixture
def utoc(pak):
    return pak.with_suffix(".utoc")


def in_pak(pak):
    with pak.open("rb") as file:
        return list(contents(file))


@pytest.mark.parametrize("form", [zen, legacy])
@pytest.mark.parametrize("engine", VERSIONS)
def test_a_patch_takes_the_games_form(paks, mod, pak, utoc, engine, form):
    container_game(paks, engine)
    write_tree(
        mod, form("/Game/A", engine, b"new, longer data", USES) | zen("/Game/B", engine) | {INI: b"speed=9"}
    )
    result = build(mod, pak, "--patch", "--game", paks)
    assert result.err == "left out: Game/Content/B.uasset (unchanged)\n"
    assert sorted(os.listdir(pak.parent)) == ["Mod_P.pak", "Mod_P.ucas", "Mod_P.utoc"]
    packed = contents(utoc)
    assert (in_pak(pak), list(packed), packed[BULK]) == ([INI], [A, BULK], b"mips")
    assert b"new, longer data" in packed[A]
    assert not packed[A].startswith(b"\xc1\x83\x2a\x9e")
    assert (facts(utoc).version, facts(utoc).compression) == (str(VERSIONS[engine][0]), ())
    [entry] = store_entries(utoc).values()
    assert list(entry["imported_packages"]) == [package_id("/Game/B")]
    assert (SHADER in utoc.with_suffix(".ucas").read_bytes()) == (engine != "4.27")


def test_a_mod_without_packages_is_a_pak_unless_a_container_is_named(paks, mod, pak, utoc):
    container_game(paks, "5.3")
    write_tree(mod, {INI: b"speed=9"})
    build(mod, pak, "--game", paks)
    assert os.listdir(pak.parent) == [pak.name]
    assert "--force" in refused(mod, utoc, "--game", paks, code=7)
    build(mod, utoc, "--game", paks, "--force")
    assert (in_pak(pak), contents(utoc)) == ([INI], {})
    assert "Mod_P.ucas, " in build(mod, pak, "--force").err


@pytest.mark.parametrize("source", ["--engine", "--like"])
def test_versions_with_no_game(paks, mod, pak, utoc, source):
    files = zen("/Game/New", "5.4", b"z" * 999) | {"Game/Content/New.uptnl": b"x"}
    write_tree(mod, files)
    assert "--engine" in refused(mod, utoc)
    assert "pass --game or --engine" in build(mod, pak).err
    flags = [source, "5.4" if source == "--engine" else container_game(paks, "5.4"), "--force"]
    assert build(mod, pak, *flags).err == ""
    first = read_tree(pak.parent)
    build(mod, utoc, *flags)
    assert read_tree(pak.parent) == first
    build(mod, utoc, *flags, "--compression", "zlib", "--block-size", "4K")
    assert (facts(utoc).version, facts(utoc).compression, contents(pak)) == ("6", ("Zlib",), files)


@pytest.mark.parametrize(
    ("engine", "files", "code", "cause"),
    [
        ("5.3", lambda: zen("/Game/A", "4.27"), 5, "but the game is of 5.3"),
        ("5.3", lambda: {A: zen("/Game/A", "5.3")[A][:-9]}, 5, "A.uasset"),
        ("5.3", lambda: {A: b"\x89PNG" * 99, "Game/Content/B.uasset": b""}, 5, "B.uasset"),
        ("5.3", lambda: {"Game/Content/C.uexp": b"x"}, 5, "needs the .uasset"),
        ("5.3", lambda: zen("/Game/A", "5.3", b"x") | {"Game/Content/A.uexp": b"x"}, 5, "not its own"),
        ("5.3", lambda: {"Game/Content/A.001.ubulk": b"x"}, 2, "is not known"),
        ("5.3", lambda: {"Game/Content/.wh.B.uasset": b""}, 2, "no delete records"),
        ("5.1", lambda: zen("/Game/A", "5.1", uses=["/Game/Z"]), 5, "only a container knows"),
    ],
)  # fmt: skip
def test_what_would_not_load_is_refused(paks, mod, pak, engine, files, code, cause):
    write_tree(mod, files())
    assert cause in refused(mod, pak, "--patch", "--game", container_game(paks, engine), code=code)


def test_options_that_do_not_fit_the_game(paks, mod, pak, utoc, tmp_path):
    write_tree(mod, zen("/Game/A", "5.3", b"x"))
    assert "cannot encrypt" in refused(mod, utoc, "--engine", "5.3", "--encrypt", "all", "-a", KEY.hex())
    assert "no containers" in refused(mod, utoc, "--engine", "4.22")
    assert "this game has none" in refused(mod, pak, "--game", make_pak(paks / "old.pak", {INI: b"x"}))
    assert "missing" in refused(mod, pak, "--game", tmp_path / "missing", code=6)


@pytest.mark.parametrize("patch", [False, True])
def test_bulk_data_alone(paks, mod, pak, utoc, patch):
    container_game(paks, "5.3")
    write_tree(mod, {BULK: b"MIPS"})
    assert build(mod, pak, "--game", paks, *["--patch"] * patch).err == ""
    assert list(contents(utoc)) == ([A, BULK] if patch else [BULK])
    assert contents(paks, pak) == contents(paks) | {BULK: b"MIPS"}


@pytest.mark.parametrize("engine", ["4.27", "5.1", "5.6"])
def test_half_of_a_legacy_pair(paks, pak, utoc, tmp_path, engine):
    container_game(paks, engine)
    folder = tmp_path / "work"
    assert invoke("extract", paks, folder, "--view", "legacy").code == 0
    assert "the pak is empty" in build(folder, pak, "--patch", "--game", paks).err
    data = folder / "Game/Content/A.uexp"
    data.write_bytes(data.read_bytes().replace(b"old data", b"new data"))
    for _ in ("both halves", "one"):
        build(folder, pak, "--patch", "--game", paks, "--force")
        assert contents(utoc) == {A: contents(paks)[A].replace(b"old data", b"new data"), BULK: b"mips"}
        (folder / A).unlink(missing_ok=True)


def test_the_daily_loop_under_the_legacy_view(mount, paks, mod, pak):
    container_game(paks, "5.3")
    game, installed = contents(paks), paks / pak.name
    edited = game | {A: game[A].replace(b"old data", b"new data")}
    for _ in range(2):
        mounted = mount(paks, "--overlay", mod, "--view", "legacy,json")
        data = mounted / "Game/Content/A.uexp"
        data.write_bytes(data.read_bytes().replace(b"old data", b"new data"))
        assert build(mounted, installed, "--patch", "--force").err == ""
        assert contents(paks) == edited
        build(mounted, pak, "--force")
        assert contents(pak) == edited
        mount.unmount(mounted)
    (mod / "Game/Content/A.uexp").unlink()
    assert "Mod_P.utoc: removed" in build(mod, installed, "--force").err
    assert contents(paks) == game


def test_an_archive_is_converted(paks, pak, utoc, tmp_path):
    container_game(paks, "5.3")
    files = legacy("/Game/A", "5.3", b"mine", USES) | legacy("/Game/New", "5.3", uses=["/Game/A"])
    old = make_pak(tmp_path / "Old_P.pak", files | {INI: b"x", "Game/Gone.txt": None})
    shutil.make_archive(tmp_path / "Old", "zip", tmp_path, old.path.name)
    build(old, utoc, "--game", paks)
    assert (list(contents(utoc)), in_pak(pak), facts(pak).deleted) == (
        [A, "Game/Content/New.uasset"],
        [INI],
        1,
    )
    first = read_tree(pak.parent)
    build(tmp_path / "Old.zip", pak, "--game", paks, "--force")
    assert read_tree(pak.parent) == first
    assert "reads this archive" in refused(pak, utoc, "--force", code=7)


def test_like_alone_makes_no_container_and_says_so(paks, mod, pak):
    write_tree(mod, legacy("/Game/A", "5.3"))
    assert "name a .utoc as OUTPUT" in build(mod, pak, "--like", container_game(paks, "5.3")).err


def test_a_block_size_serves_a_stored_container_under_any_name(paks, mod, pak):
    flags = ["--compression", "none", "--block-size", "4K"]
    write_tree(mod, legacy("/Game/New", "5.3"))
    assert "nothing is compressed" in refused(mod, pak, *flags)
    assert ".utoc and .ucas" in build(mod, pak, *flags, "--game", container_game(paks, "5.3")).out


def test_a_container_keeps_its_entries_and_nameless_chunks(paks, pak, utoc, tmp_path):
    container_game(paks, "5.1")
    build(paks / "pakchunk0.pak", pak)
    assert (contents(pak), store_entries(utoc)) == (contents(paks), store_entries(paks / "pakchunk0.utoc"))
    shaders = chunk("S.ubulk", b"shader code")._replace(path=None, id=bytes(range(11)) + b"\x09")
    write_container(tmp_path / "Shaders_P.utoc", [shaders], settings=container_settings(5, 2))
    build(tmp_path / "Shaders_P.utoc", pak, "--force")
    assert b"shader code" in utoc.with_suffix(".ucas").read_bytes()


def test_a_lone_nameless_package_with_no_header_takes_the_games_entry(paks, pak, utoc, tmp_path):
    container_game(paks, "5.3")
    edited = zen("/Game/A", "5.3", b"new", USES)[A]
    old = make_container(tmp_path / "Old_P.utoc", {}, 5, pathless=[edited], indexed=False).path
    data = old.read_bytes()
    old.write_bytes(data[:144] + chunk("A.uasset", b"").id + data[156:])
    build(old, pak, "--game", paks)
    assert contents(pak) == {A: edited}
    assert list(store_entries(utoc)[package_id("/Game/A")]["imported_packages"]) == [package_id("/Game/B")]


def test_the_library_writes_what_the_command_does(mod, pak, utoc, tmp_path):
    files = legacy("/Game/A", "5.3", b"z" * 999) | zen("/Game/B", "5.3") | {BULK: bytes(3 << 20), INI: b"x"}
    build(write_tree(mod, files), utoc, "--engine", "5.3")
    folder = write_tree(tmp_path / "library", {})
    with pakfs.create(folder / utoc.name, engine="5.3") as new:
        for path, data in files.items():
            new.add(path, data)
        with pytest.raises(ValueError, match="no delete records"):
            new.delete("Game/Content/C.uasset")
        assert os.listdir(folder) == [] or not hasattr(os, "O_TMPFILE")
    assert read_tree(folder) == read_tree(pak.parent)
    with pakfs.create(utoc, "../../../Game/Content", engine="5.3", compression="zlib", force=True) as new:
        new.add("A.ubulk", bytes(999))
    assert (facts(utoc).compression, contents(pak)) == (("Zlib",), {BULK: bytes(999)})
    assert_sound(utoc)


def test_the_library_refuses_and_leaves_nothing(utoc):
    with pytest.raises(ValueError, match="engine"):
        pakfs.create(utoc)
    with pytest.raises(ValueError, match="cannot encrypt"):
        pakfs.create(utoc, engine="5.3", key=KEY, encrypt="all")
    with pytest.raises(pakfs.CorruptError, match=r"A\.uasset"), pakfs.create(utoc, engine="5.3") as new:
        new.add(A, b"no package")
    assert os.listdir(utoc.parent) == []


@pytest.mark.parametrize("engine", ["5.8", "6.0"])
def test_real_packages_go_to_legacy_and_back(corpus, pak, utoc, tmp_path, engine):
    game = corpus / f"ue{engine}/iostore/CUE4ParseFixtures-Minimal-Zlib-Windows.utoc"
    assert invoke("extract", game, tmp_path / "work", "--view", "legacy").code == 0
    build(tmp_path / "work", pak, "--game", game)
    assert (facts(utoc).version, store_entries(utoc)) == (facts(game).version, store_entries(game))
    assert contents(utoc) == contents(game)


@pytest.mark.parametrize("engine", ["5.8", "6.0"])
def test_a_real_legacy_mod_becomes_the_engines_patch(corpus, mod, pak, utoc, engine):
    folder = corpus / f"ue{engine}/patch-iostore"
    game, patch = (folder / f"CUE4ParseFixtures-PatchBase{ending}.utoc" for ending in ("", "_0_P"))
    twin = shared(f"assets/containers/twins/ue{engine}/DA_PatchTarget-patched.uasset")
    path = next(path for path in contents(patch) if "DA_PatchTarget" in path)
    write_tree(mod, {path: twin.read_bytes(), path[:-6] + "uexp": twin.with_suffix(".uexp").read_bytes()})
    outputs = json.loads(invoke("build", mod, utoc, "--game", game, "--json").out)["outputs"]
    assert [(one["path"][-4:], one["files"]) for one in outputs] == [(".pak", 0), ("utoc", 1), ("ucas", 0)]
    assert_sound(utoc)
    ours, theirs = contents(utoc)[path], contents(patch)[path]
    assert ours[:20] + ours[24:] == theirs[:20] + theirs[24:]  # all but the size of the legacy header


@pytest.mark.parametrize("engine", ["5.3", "5.4"])
@pytest.mark.parametrize("name", ["A", "New"])
def test_a_uexp_that_grew_without_its_header_is_refused(paks, mod, pak, engine, name):
    files, data = legacy(f"/Game/{name}", engine), f"Game/Content/{name}.uexp"
    write_tree(mod, files | {data: files[data].replace(b"old data", b"much longer data")})
    assert "its header says" in refused(mod, pak, "--game", container_game(paks, engine), code=5)


@pytest.mark.parametrize("engine", VERSIONS)
def test_a_zen_package_that_grew_without_its_header_is_refused(paks, mod, pak, engine):
    write_tree(mod, {A: zen("/Game/A", engine, uses=USES)[A].replace(b"old data", b"much older data")})
    assert "7 bytes longer" in refused(mod, pak, "--game", container_game(paks, engine), code=5)


def test_one_cause_is_given_once(mod, utoc):
    write_tree(mod, legacy("/Game/A", "4.27") | legacy("/Game/B", "4.27"))
    line = refused(mod, utoc, "--engine", "5.3", code=5)
    assert (f"{A}, Game/Content/B.uasset: " in line, line.count("but the game is of")) == (True, 1)


def test_deleting_half_of_a_legacy_pair_is_a_deletion(paks, mod, pak):
    write_tree(mod, {"Game/Content/A.uexp": b"x", "Game/Content/.wh.A.uasset": b""})
    assert "no delete records" in refused(mod, pak, "--patch", "--game", container_game(paks, "5.3"))


def test_an_engine_that_the_games_containers_contradict(paks, mod, pak):
    write_tree(mod, zen("/Game/New", "5.4"))
    flags = ["--game", container_game(paks, "5.1"), "--engine", "5.4"]
    assert "--engine 5.4: the game's containers" in invoke("build", mod, pak, *flags).err
    assert container_problems(pak.with_suffix(".utoc")) != []  # which is why there is a warning


def test_the_library_names_what_an_earlier_build_left(pak, utoc, caplog):
    pakfs.create(utoc, engine="5.3").close()
    assert caplog.text == ""
    pakfs.create(pak, force=True).close()
    assert "Mod_P.utoc: not written" in caplog.text


@pytest.mark.parametrize("engine", ["4.27", "5.0", "5.1"])
def test_new_packages_and_imports_before_5_3(paks, mod, pak, utoc, engine):
    container_game(paks, engine)
    files = legacy("/Game/A", engine, uses=[*USES, "/Game/Z"]) | legacy("/Game/Z", engine, uses=USES)
    write_tree(mod, files | legacy("/Game/New", engine, uses=["/Game/A", "/Game/Z"]))
    assert build(mod, pak, "--patch", "--game", paks).err == ""
    entries = store_entries(utoc)
    for name, uses in {"A": "BZ", "Z": "B", "New": "AZ"}.items():
        ids = sorted(package_id(f"/Game/{used}") for used in uses)
        assert sorted(entries[package_id(f"/Game/{name}")]["imported_packages"]) == ids
    if engine == "4.27":
        assert [entries[package_id(f"/Game/{name}")]["load_order"] for name in ("A", "Z", "New")] == [7, 1, 8]
    assert invoke("extract", utoc, mod.with_name("again")).code == 0
    build(mod.with_name("again"), pak, "--game", paks, "--force")
    assert {key: entry["imported_packages"] for key, entry in store_entries(utoc).items()} == {
        key: entry["imported_packages"] for key, entry in entries.items()
    }


def test_a_new_circle_of_imports_before_5_3_is_warned_of(paks, mod, pak):
    write_tree(mod, legacy("/Game/B", "5.1", uses=["/Game/A"]))
    result = build(mod, pak, "--patch", "--game", container_game(paks, "5.1"))
    assert "B.uasset: it now imports a package that imports it" in result.err


def test_a_game_whose_packages_are_all_in_a_patch(paks, mod, pak, utoc):
    container_game(paks, "5.1")
    for file in list(paks.iterdir()):
        file.rename(file.with_stem("Content_P"))
    make_container(paks / "global.utoc", {}, 5, pathless=[b"script objects"], indexed=False)
    write_tree(mod, legacy("/Game/A", "5.1", b"new data", USES))
    assert build(mod, pak, "--patch", "--game", paks).err == ""
    assert bytes.fromhex("6e436f4902000000") in utoc.with_suffix(".ucas").read_bytes()  # the header of 5.1


def test_a_header_whose_sizes_are_left_at_zero_verifies():
    assert invoke("verify", shared("asset-cases/header-sizes-left-at-zero/M_P.utoc")).code == 0


def test_a_path_with_a_typo_gives_way_to_the_packages_id(pak, utoc):
    case = shared("asset-cases/container-path-with-a-typo")
    path = json.loads((case / "case.json").read_bytes())["path"]
    assert f"packed as {path}" in build(case / "Old_P.utoc", utoc, "--game", case / "game").err
    assert contents(utoc) == {path: next(iter(contents(case / "Old_P.utoc").values()))}


def test_an_export_shrinks_beside_anothers_inline_bulk_data(corpus, mod, pak):
    game = corpus / "ue5.8/iostore/CUE4ParseFixtures-Minimal-Zlib-Windows.utoc"
    view = "CUE4ParseFixtures/Content/Fixtures/Meshes/SM_Fixture.uasset.json"
    document = json.loads(invoke("cat", game, view).out)
    del next(export for export in document if export["Type"] == "StaticMesh")["Properties"]["ExtendedBounds"]
    build(write_tree(mod, {view: json.dumps(document).encode()}), pak, "--game", game)
    with pakfs.open([game, pak], views="json") as modded:
        assert json.loads(modded.read_bytes(view)) == document

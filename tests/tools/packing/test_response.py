"""UnrealPak's response files as input."""

import pytest

import pakfs
from tests.helpers.built import build, contents, facts, refused
from tests.helpers.makepak import KEY
from tests.helpers.modding import legacy
from tests.helpers.trees import write_tree

TEXT = b"text " * 99
LINES = [
    '"src\\a b.ini" "..\\..\\..\\Game\\Config\\Ä.ini" -Compress',
    "",
    '  "src/Maps/*.*"\t"../../../Game/Content/Maps/*.*"  ',
    "src/Maps/one ../../../Game//Content/ -compress",
    '"" "../../../Game/Content/Gone" -delete',
]
FILES = dict.fromkeys(
    ["Game/Config/Ä.ini", "Game/Content/Maps/one", "Game/Content/Maps/Deep/two.bin", "Game/Content/one"], TEXT
)


@pytest.fixture
def listing(tmp_path):
    write_tree(tmp_path / "src", dict.fromkeys(["a b.ini", "Maps/one", "Maps/Deep/two.bin"], TEXT))

    def write(*lines, encoding="utf-8", end="\n"):
        (tmp_path / "list.txt").write_bytes(end.join(lines).encode(encoding))
        return tmp_path / "list.txt"

    return write


@pytest.fixture
def pak(tmp_path):
    return tmp_path / "out.pak"


def packing(pak):
    with pakfs.open(pak, KEY) as game:
        return {
            path: (game.stat(path).stored_size < len(TEXT), game.stat(path).encrypted) for path in game.glob()
        }


@pytest.mark.parametrize(
    ("encoding", "end"), [("utf-8", "\n"), ("utf-8-sig", "\r\n"), ("utf-16", "\r\n"), ("utf-16-be", "\r")]
)
def test_a_list_as_people_save_it(listing, pak, encoding, end):
    assert build(listing(*LINES, encoding=encoding, end=end), pak).err == ""
    assert (contents(pak), facts(pak).mount_point, facts(pak).deleted) == (FILES, "../../../Game/", 1)
    assert packing(pak) == {path: ("Maps" not in path, False) for path in FILES}


def test_switches_and_options(listing, pak):
    path = listing(LINES[0], LINES[3] + " -encrypt")
    assert "a line with -encrypt needs a key" in refused(path, pak)
    build(path, pak, "-a", KEY.hex())
    assert list(packing(pak).values()) == [(True, False), (True, True)]
    build(listing(LINES[2]), pak, "-a", KEY.hex(), "--encrypt", "all", "--compression", "zlib", "--force")
    assert set(packing(pak).values()) == {(True, True)}


def test_a_pattern_and_an_empty_list(listing, pak):
    build(listing('"src/*.BIN" "../../../Game/Content/*.bin"'), pak)
    assert list(contents(pak)) == ["Game/Content/Maps/Deep/two.bin"]
    assert "the pak is empty" in build(listing(""), pak, "--force").err


@pytest.mark.parametrize("glob", ["Game/Content", "../../../Game/Content/**", "Content"])
def test_exclude_takes_paths_in_the_game(listing, pak, glob):
    build(listing(*LINES), pak, "--exclude", glob)
    assert (list(contents(pak)), facts(pak).deleted) == (["Game/Config/Ä.ini"], 0)


def test_comments(listing, pak):
    build(listing("# it's \"odd", LINES[0], f"  ;{LINES[3]}"), pak)
    assert list(contents(pak)) == ["Game/Config/Ä.ini"]


def test_a_list_for_a_container(listing, pak, tmp_path):
    write_tree(tmp_path / "cooked", legacy("/Game/A", "5.3", TEXT))
    utoc = pak.with_suffix(".utoc")
    for switch, methods in (("", ()), ("-compress", ("Zlib",))):
        build(listing(f'"cooked\\*" "..\\..\\..\\*" {switch}'), utoc, "--engine", "5.3", "--force")
        assert (list(contents(utoc)), facts(utoc).compression) == (["Game/Content/A.uasset"], methods)


@pytest.mark.parametrize(
    ("line", "code", "cause"),
    [
        (LINES[0] + " -rehydrate", 2, "unknown switch -rehydrate"),
        ('"src/Maps/one" "../../../Game/a', 2, "quote"),
        ("\u201csrc/Maps/one\u201d \u201c../../../Game/a\u201d", 2, "curly"),
        ("src/a b.ini ../../../Game/a", 2, "a source and a destination"),
        ('"src/Maps/one"', 2, "a source and a destination"),
        ('"C:\\Cooked\\a" "../../../Game/a"', 6, "C:/Cooked/a"),
        ('"src/a b.ini" "../../../Game/Content/one"', 2, "another source in line 1"),
        ('"../../../Game/*.*" -delete', 2, "one file"),
        ("\1\2", 2, "not text"),
    ],
)
def test_a_fault_names_its_line(listing, pak, line, code, cause):
    message = refused(listing(LINES[3], "", line), pak, code=code)
    assert "list.txt: line 3: " in message
    assert cause in message


def test_a_code_page_is_named(listing, pak):
    assert "line 2: it is not UTF-8" in refused(listing("", LINES[0], encoding="cp1252"), pak)


def test_a_pattern_that_matches_nothing_and_a_path_that_is_both_packed_and_deleted(listing, pak):
    assert "line 2: src/*.no matches no file" in build(listing(LINES[0], "src/*.no ../../../Game/"), pak).err
    both = listing(LINES[3], "../../../game/Content/one -delete")
    assert "line 2: it deletes ../../../game/Content/one, which line 1 packs" in refused(both, pak, "--force")

import os
import random
import re
import subprocess

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from pakfs.tools.grep import lines
from pakfs.tools.grep.excerpts import Showing
from pakfs.tools.grep.pattern import Pattern
from tests.helpers.cli import invoke, run
from tests.helpers.makepak import flip, make_pak
from tests.helpers.needs import need_program
from tests.helpers.trees import write_tree

TEXTS = {
    "G/a.ini": b"[Server]\nMaxPlayers=16\n\nname=first line\nlast",
    "G/crlf.ini": b"MaxPlayers=4\r\nfoo\r\nbar\r\n",
    "G/empty": b"",
    "G/sub/words.txt": b"foo\nbar baz\nabababababab\n",
}


def utf16(text):
    return text.encode("utf-16-le")


@pytest.fixture
def grep(tmp_path):
    return lambda files, *arguments: invoke(
        "grep", *arguments, make_pak(tmp_path / "a.pak", files, method="Zlib")
    )


def matching_lines(pattern, data, **options):
    hits = lines.search_file(Pattern(pattern, **options), [data], len(data), Showing(numbered=True))
    return [(hit.number, hit.text) for hit in hits or ()]


@pytest.mark.parametrize("flags", ["-l", "-c", "-n", "-i", "-il"])
@pytest.mark.linux
def test_it_agrees_with_grep(tmp_path, flags):
    pak, tree = make_pak(tmp_path / "a.pak", TEXTS), write_tree(tmp_path / "tree", TEXTS)
    patterns = [
        "MaxPlayers",
        "^bar",
        "foo$",
        "^$",
        "",
        r"foo\sbar",
        "o[^x]*z",
        r"^\w{6}$",
        "(last|BAZ)$",
        "扡",
    ]
    for pattern in patterns:
        command = [need_program("grep"), "-E", flags, pattern, *sorted(TEXTS)]
        theirs = subprocess.run(command, cwd=tree, capture_output=True)
        ours = invoke("grep", flags, pattern, pak)
        assert (ours.code, ours.raw) == (theirs.returncode, theirs.stdout), pattern


@pytest.mark.parametrize("pattern", ["MaxPlayers", "ba[rz]", "Straddles", "Localised", "absent"])
def test_it_agrees_with_grep_over_a_mount_and_also_finds_utf16(tmp_path, mount, pattern):
    files = {
        **TEXTS,
        "G/blocks.txt": b"x" * 65_530 + b"Straddles two blocks\n",
        "G/binary.uasset": b"\0\1MaxPlayers\0",
        "G/Game.locres": b"\0\1\2" + utf16("Localised"),
    }
    pak = make_pak(tmp_path / "a.pak", files, method="Zlib")
    only_ours = ["G/Game.locres"] if pattern == "Localised" else []
    theirs = found_by_grep(pattern, mount(pak))
    assert bool(theirs) == (pattern not in ("Localised", "absent"))
    assert invoke("grep", "-l", pattern, pak).out.splitlines() == theirs + only_ours


def test_it_agrees_with_grep_over_a_mounted_real_game(corpus, mount):
    pytest.importorskip("ooz")
    game = corpus / "ue5.8/patch-pak"
    theirs = found_by_grep("/Script/", mount(game))
    assert theirs
    assert invoke("grep", "-l", "/Script/", game).out.splitlines() == theirs


def found_by_grep(pattern, folder):
    done = subprocess.run([need_program("grep"), "-rlE", pattern], cwd=folder, capture_output=True, text=True)
    assert done.stderr == ""
    return sorted(done.stdout.splitlines())


def test_fixed_strings_and_filters(grep):
    assert grep(TEXTS, "-F", "[Server]").out == "G/a.ini:[Server]\n"
    assert grep(TEXTS, "foo", "-l", "--filter", "*.txt").out == "G/sub/words.txt\n"
    result = grep(TEXTS, "foo", "--filter", "*.no")
    assert (result.code, "no file matches" in result.err) == (1, True)


@pytest.mark.parametrize("pattern", ["(", "a{99999999999999}", "[[:digit:]]"])
def test_a_bad_pattern(grep, pattern):
    result = grep(TEXTS, pattern)
    assert (result.code, result.err.count("\n")) == (2, 1)


@pytest.mark.parametrize("offset", [0, 1, 65_531, 65_532, (1 << 20) - 7, (1 << 20) - 6])
def test_strings_at_any_offset(grep, offset):
    noise = random.Random(1).randbytes(offset)
    files = {
        "narrow": noise + b"Level 42 done\0",
        "wide": noise + utf16("Level 42 Привет 😀\0"),
        "none": noise,
    }
    assert grep(files, r"Level \d+").out == "Binary file narrow matches\nBinary file wide matches\n"
    assert grep(files, "-il", "пРИВЕТ .").out == "wide\n"


def test_utf16_without_a_zero_byte(grep):
    assert grep({"ru": b"x" + utf16("Привет"), "ja": utf16("日本語")}, "-l", "Привет|日本").out == "ja\nru\n"


@pytest.mark.parametrize(
    ("mark", "codec"),
    [("\ufeff", "utf-16-le"), ("", "utf-16-le"), ("\ufeff", "utf-16-be"), ("\ufeff", "utf-8")],
)
def test_text_files_print_their_lines_decoded(grep, mark, codec):
    files = {"a": f"{mark}Größe=1\nother\nGRÖßE=2".encode(codec)}
    assert grep(files, "-in", "^größe").out == "a:1:Größe=1\na:3:GRÖßE=2\n"


def test_other_bytes_print_as_they_are(grep):
    assert grep({"a": b"caf\xe9 au lait\n"}, "lait").raw == b"a:caf\xe9 au lait\n"
    assert grep({"a": b"\0\nx\0y\n"}, "--text", "^x").raw.startswith(b"a:x\0y\n")


def test_many_files_and_many_lines_keep_their_order(grep):
    files = {f"{n:04}": b"hit %d\nmiss\n" % n for n in range(900)} | {"0500x": b"hit\n" * 300_000}
    expected = [f"{path}:{line}" for path in sorted(files) for line in files[path].decode().splitlines()]
    assert grep(files, "hit").out.splitlines() == [line for line in expected if "hit" in line]


def test_a_huge_line_gives_an_excerpt(grep):
    files = {"a": b"first\n" + b"x" * (5 << 20) + b"needle" + b"x" * (7 << 20) + b"needle\nneedle\n"}
    first, second = grep(files, "-n", "needle").out.splitlines()
    assert re.fullmatch(r"a:2:\[\.\.\.\]x{256}needlex{256}\[\.\.\.\]", first)
    assert second == "a:3:needle"
    assert grep(files, "^xx?needle|xx$").code == 1


def test_an_unreadable_file_is_named_and_the_rest_searched(tmp_path):
    pak = make_pak(tmp_path / "a.pak", {"a": b"hit" * 99, "b": b"hit" * 99}, method="Zlib")
    flip(pak, pak.entries["a"].payload.start)
    result = invoke("grep", "-c", "hit", pak)
    assert (result.code, result.out) == (5, "b:1\n")
    assert "a.pak: a: " in result.err


@pytest.mark.parametrize("no_colour", ["", "1"])
@pytest.mark.linux
def test_a_terminal_gets_no_raw_controls(tmp_path, no_colour):
    pak = make_pak(tmp_path / "a.pak", {"a\x1b[2J": b"\thit\x1b]0;title\x07\x9b\r\n"})
    ours, theirs = os.openpty()
    run("grep", "hit", pak, stdout=theirs, env={"NO_COLOR": no_colour, "TERM": "xterm"})
    shown = os.read(ours, 1000)
    os.close(ours)
    os.close(theirs)
    assert (b"\x1b[31m\x1b[1mhit" in shown) == (not no_colour)
    assert re.sub(rb"\x1b\[[0-9;]*m", b"", shown) == b"a\\x1b[2J:\thit\\x1b]0;title\\x07\\udc9b\r\n"


ATOMS = st.sampled_from(
    ["a", "ab", "K", "s", "İ", "é", "я", ".", r"\w", "[ab]", "^", "$", r"\b", "(?!a)", "(?<=b)"]
)
PATTERNS = st.recursive(
    ATOMS,
    lambda inner: (
        st.builds("{}{}".format, inner, inner)
        | st.builds("(?:{}|{})".format, inner, inner)
        | st.builds("({}){}".format, inner, st.sampled_from(["?", "*", "+", "{2}"]))
        | st.builds("(?i:{})".format, inner)
    ),
    max_leaves=4,
)


@settings(max_examples=150)
@given(
    PATTERNS,
    st.text("abABkK\u212asſiİéÉяЯ \n", max_size=30),
    st.booleans(),
    st.sampled_from(["utf-8", "utf-16"]),
)
def test_the_prefilter_loses_no_match(pattern, text, ignore_case, codec):
    regex = re.compile(pattern, re.IGNORECASE if ignore_case else 0)
    expected = [(number, line) for number, line in enumerate(text.split("\n"), 1) if regex.search(line)]
    assert matching_lines(pattern, f"{text}\n".encode(codec), ignore_case=ignore_case) == expected


@pytest.mark.parametrize("codec", ["utf-8", "utf-16"])
def test_every_place_in_a_long_line(monkeypatch, codec):
    sizes = {"PIECE_BYTES": 50, "LONGEST_LINE": 120, "LONGEST_MATCH": 20, "_CONTEXT": 4, "_CONTEXT_BYTES": 32}
    for name, size in sizes.items():
        monkeypatch.setattr(lines, name, size)
    for place in range(1, 400):
        data = f"one\nĊ{'é' * place}needle{'x' * (400 - place)}\nneedle\n".encode(codec)
        assert [number for number, _ in matching_lines("ne+dle", data)] == [2, 3]
        assert [number for number, _ in matching_lines("^needle|needle$|^x|é$", data)] == [3]


def test_data_that_only_starts_like_utf16_text(grep):
    files = {
        "appended.ini": utf16("\ufeff[S]\r\nA=1\r\n") + b"Secret=12\n",
        "odd.bin": utf16("Hello world " * 200) + b"\1" + utf16("Secret") + bytes(2),
        "table.bin": utf16("".join(map(chr, range(32, 255))) * 10) + b"\0\0\0\0Secret\0",
        "text.ini": utf16("\ufeffSecret\n"),
    }
    assert grep(files, "Secret").out.splitlines() == [
        *(f"Binary file {name} matches" for name in list(files)[:3]),
        "text.ini:Secret",
    ]
    assert grep(files, "-c", "S").out.splitlines()[-1] == "text.ini:1"

"""-o, -w, -e and context, against GNU grep; and UTF-16 strings under --text."""

import random
import struct
import subprocess

import pytest

from pakfs.tools.grep import lines
from tests.helpers.cli import invoke
from tests.helpers.makepak import make_pak
from tests.helpers.needs import need_program
from tests.helpers.trees import write_tree

WORDS = ["foo", "foobar", "bar_foo", "Foo-bar", "aa", "é", "éfoo", "x", "y", "z", "", "-n", "a.b"]


def text(seed, count):
    choose = random.Random(seed).choices
    return "\n".join(" ".join(choose(WORDS, [1] * 7 + [9] * 6, k=2)) for _ in range(count)).encode()


TEXTS = {"a": text(1, 90) + b"\n", "b": text(2, 40), "c": b"", "d": b"foo\r\nx\r\n", "e": b"x\ny\n"}
PATTERNS = [
    ["foo"],
    ["^aa"],
    ["o*"],
    ["absent"],
    ["-i", "FOO"],
    ["-e", "foo", "-e", "foobar", "-e", "-n"],
    ["-e", r"(a)\1", "-e", r"(o)\1"],
    ["-F", "-e", "foo", "-e", "foobar\na.b"],
]


@pytest.mark.parametrize("chunk", [lines.PIECE_BYTES, 16])
@pytest.mark.parametrize(
    "flags",
    [
        "-n",
        "-o",
        "-on",
        "-oc",
        "-w",
        "-wo",
        "-wc",
        "-C1",
        "-nC2",
        "-C0",
        "-nA3",
        "-B2",
        "-A1 -C4",
        "-onC1",
        "-cC1",
    ],
)
@pytest.mark.linux
def test_it_agrees_with_grep(tmp_path, monkeypatch, flags, chunk):
    monkeypatch.setattr(lines, "PIECE_BYTES", chunk)
    monkeypatch.setenv("LC_ALL", "C.UTF-8")
    pak, tree = make_pak(tmp_path / "a.pak", TEXTS), write_tree(tmp_path / "tree", TEXTS)
    for pattern in PATTERNS:
        if "w" in flags and pattern == ["o*"]:  # GNU grep's own engines disagree on empty words
            continue
        syntax = [] if "-F" in pattern else ["-E"]
        command = [need_program("grep"), *syntax, *flags.split(), *pattern, *TEXTS]
        theirs = subprocess.run(command, cwd=tree, capture_output=True)
        ours = invoke("grep", *flags.split(), *pattern, pak)
        assert (ours.code, ours.out) == (theirs.returncode, theirs.stdout.decode()), pattern


@pytest.fixture
def grep(tmp_path):
    return lambda data, *flags: invoke("grep", *flags, make_pak(tmp_path / "a.pak", {"f": data})).out


def test_each_pattern_keeps_its_own_flags(grep):
    assert grep(b"Foo\nBar\nbar\nFood\n", "-w", "-e", "(?i)foo", "-e", "(?x) b a r # why") == "f:Foo\nf:bar\n"


def test_e_still_needs_a_source():
    result = invoke("grep", "-e", "foo")
    assert (result.code, "'SOURCE...'" in result.err) == (2, True)


def test_context_in_utf16_text_and_none_in_binary_data(grep):
    assert grep("a\nb\nhit\nc\nd\n".encode("utf-16"), "-nC1", "hit") == "f-2-b\nf:3:hit\nf-4-c\n"
    assert grep(b"\0\nb\nhit\nc\n", "-C1", "hit") == "Binary file f matches\n"


@pytest.mark.parametrize("codec", ["utf-8", "utf-16"])
def test_o_gives_each_match_of_a_huge_line_once(grep, monkeypatch, codec):
    sizes = {"PIECE_BYTES": 50, "LONGEST_LINE": 120, "LONGEST_MATCH": 20, "_CONTEXT": 4, "_CONTEXT_BYTES": 32}
    for name, size in sizes.items():
        monkeypatch.setattr(lines, name, size)
    line = "".join(f"n{number}{'é' * (300 if number % 50 == 0 else number % 7)}" for number in range(400))
    assert grep(line.encode(codec), "-o", r"n\d+").split() == [f"f:n{number}" for number in range(400)]
    assert grep(f"{line}\nhit\n".encode(codec), "-nB1", "hit") == "f-1-[...]\nf:2:hit\n"


def fstring(string):
    data = f"{string}\0".encode("utf-16-le")
    return struct.pack("<i", -len(data) // 2) + data


@pytest.mark.parametrize("offset", [0, 1])
def test_text_prints_a_utf16_match_as_its_string(grep, offset):
    noise = b"\0\7" + bytes(offset) + b"SomeKey_1234\x93\x71\x3f\x80"
    strings = ["Press any key, any key", "按 any key 继续", "Нажмите any key 😀"]
    data = b"".join(noise + fstring(string) for string in strings) + noise
    assert sorted(grep(data, "--text", "any key").splitlines()) == sorted(f"f:{one}" for one in strings)
    assert grep(data, "--text", "继续") == f"f:{strings[1]}\n"
    assert grep(data, "--text", "-ow", "any") == "f:any\n" * 4
    bare = noise + "Привет, any key".encode("utf-16-le") + b"NextName\0"
    assert grep(bare, "--text", "any") == "f:Привет, any key\n"

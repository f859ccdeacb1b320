import subprocess

import pytest
from hypothesis import given
from hypothesis import strategies as st

from pakfs.assets.source import EditError
from tests.helpers.makelocres import locres
from tests.helpers.needs import need_program
from tests.helpers.translating import compile_po, parse_po, render_po, texts

LONG = 'Grüße aus "Frankfurt",\r\n\tund ein langer Satz. ' * 6
GAME = locres({("Menu", "Start"): "New game", ("Menu", "Long"): LONG, ("", "Empty"): ""})
PO = render_po(GAME).decode()
AWKWARD = [
    *(f"a{chr(code)}1" for code in [*range(33), 0x7F, 0x85, 0xA0, 0x2028, 0xD800, 0xDFFF, 0xFEFF, 0xFFFF]),
    *("", "\0", "\n", "\nfirst", "last\n", "\\", '"', "\\n", "%s %1$d {0}", "🙂", "x" * 20_000),
    *('"\nmsgstr "x"\n\nmsgid "', "#~ msgid", "<U+0000>", "<U+003C>U+0000>", "<<U+0041>", "charset=KOI8-R"),
]


def gettext(program, data, *flags):
    done = subprocess.run([need_program(program), *flags, "-o", "-", "-"], input=data, capture_output=True)
    assert done.returncode == 0, done.stderr
    return done.stdout


def problems(data):
    with pytest.raises(EditError) as caught:
        compile_po(GAME, data if isinstance(data, bytes) else data.encode())
    return caught.value.problems


def test_the_form():
    data = locres([(("a,b", "k"), 'x\t"y"\\\r\n'), (("a,b", "k"), "é\0")])
    assert render_po(data).decode().split("\n\n")[1:] == [
        'msgctxt "a\\\\,b,k"\nmsgid "x\\t\\"y\\"\\\\\\r\\n"\nmsgstr ""',
        'msgctxt "a\\\\,b,k,2"\nmsgid "é<U+0000>"\nmsgstr ""\n',
    ]


def test_names_that_would_give_one_context_stay_apart():
    data = locres(
        [(("a\\", "b,c"), "1"), (("a,b\\", "c"), "2"), (("n", "k\\"), "3"), (("n", "k,2"), "4")] * 2
    )
    assert sorted(texts(data).values()) == list("11223344")


@pytest.mark.linux
def test_any_text_passes_through_gettext():
    data = locres({(text[:30], f"{n}{text[:30]}"): text for n, text in enumerate(AWKWARD)})
    po = render_po(data)
    assert gettext("msgfmt", po)
    for saved in (po, gettext("msgcat", po, "--width=20"), gettext("msgen", po)):
        assert list(parse_po(saved).values()) == AWKWARD
        assert compile_po(data, saved) == data


@given(st.lists(st.sampled_from([*'<>"\\n\n\r\0 é#', "U+0000>", "U+003C>", "\ud800"])).map("".join))
def test_any_text_reads_back(text):
    edited = compile_po(GAME, {"Menu,Start": text})
    assert parse_po(render_po(edited)) == texts(GAME) | {"Menu,Start": text}


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32"])
@pytest.mark.parametrize("newline", ["\n", "\r\n", "\r", " \t\n\n  "])
def test_as_editors_save_it(encoding, newline):
    assert parse_po(PO.replace("\n", newline).rstrip().encode(encoding)) == texts(GAME)


@pytest.mark.parametrize("flag", ["--escape", "--indent", "--sort-output", "--width=20"])
@pytest.mark.parametrize(("charset", "text"), [("UTF-8", "é🙂"), ("CP1252", "é€"), ("SHIFT_JIS", "ソ表")])
@pytest.mark.linux
def test_as_gettext_saves_it(flag, charset, text):
    data = locres({("b", "k"): f"{text} " * 20, ("a", "k"): text})
    assert parse_po(gettext("msgconv", render_po(data), flag, f"--to-code={charset}")) == texts(data)


def test_as_translators_tools_save_it():
    po = r"""# A translator
#, fuzzy
msgid ""
msgstr "Content-Type: text/plain; charset=CHARSET\n"

#. note
#: place:1
#, fuzzy, c-format
#| msgid "Old game"
msgctxt ""
"Menu,"
"Start"
msgid "New game"
msgstr ""
"Neues "
"Spiel\x21\041"

#~ msgctxt "Menu,Gone"
#~ msgid "Gone"
#~ msgstr "Weg"
"""
    assert texts(compile_po(GAME, po.encode())) == texts(GAME) | {"Menu,Start": "Neues Spiel!!"}


@pytest.mark.parametrize(
    ("old", "new", "expected"),
    [
        ('game"', "game", "line 8: the text needs a quote"),
        ('"New', "New", "line 8: the text needs a quote"),
        ("game", "game\\", "line 8: the text needs a quote"),
        ("New game", "New\ngame", "line 8: the text needs a quote"),
        ("game", '"game"', "line 8: something follows"),
        ("game", '"#1"', "line 8: something follows"),
        ("game", '"#1" now', "line 8: something follows"),
        ("game", "#-#-#-#-#  a.po  #-#-#-#-#", "line 7: the text has msgcat's"),
        ('game"\nmsgstr ""', 'game"\nmsgstr', "line 7: the entry has no msgstr"),
        ("game", "C:\\Users", "line 8: unknown escape before 'U'"),
        ("game", "\\777", "line 8: the escape"),
        ("game", "\\351", "line 8: the numeric escapes"),
        ('msgid "New game"\n', "", "line 7: the entry has no msgid"),
        ('game"\nmsgstr ""', 'game"', "line 7: the entry has no msgstr"),
        ('msgctxt "Menu,Start"\n', "", "line 7: the entry has no msgctxt"),
        ('msgid "New', 'msgxx "New', "line 8: expected msgctxt"),
        ('game"', 'game"\nmsgid_plural "games"', "line 9: a .locres has no plural"),
        ("Menu,Long", "Menu,Start", 'line 11: "Menu,Start" has another text on line 7'),
        ("Menu,Start", "Begin", 'line 7: the game has no text with the context "Begin"'),
        ("UTF-8", "ISO-8859-1", "line 1: the header says ISO-8859-1, but the file is UTF-8"),
        ("UTF-8", "klingon", "line 1: the file cannot be read as klingon"),
        ("UTF-8", "unicode_escape", "line 1: the header says unicode_escape, but the file is UTF-8"),
        (PO, "\n", "line 1: the file has no entries"),
    ],
    ids=lambda text: text[:20],
)
def test_a_broken_file_is_refused_with_its_line(old, new, expected):
    assert problems(PO.replace(old, new))[0].startswith(expected)


@pytest.mark.linux
@pytest.mark.parametrize(
    "entry",
    [
        'msgid "New game"\nmsgstr "Neues " "Spiel"',
        'msgid "New game"\nmsgstr "Neues ""Spiel"  # checked by "Ann"',
        'msgid "New game" msgstr "Neues Spiel"#ok',
        'msgid\n"New game"\nmsgstr\n\n"Neues "\n"Sp" "iel"',
    ],
)
def test_what_msgfmt_takes_is_taken(entry):
    po = PO.replace('msgid "New game"\nmsgstr ""', entry).encode()
    assert b"Neues Spiel" in gettext("msgfmt", po)
    assert texts(compile_po(GAME, po)) == texts(GAME) | {"Menu,Start": "Neues Spiel"}


def test_a_file_in_another_encoding_than_it_declares_is_refused():
    assert problems(PO.encode("cp1252")) == ("line 12: the text is not valid UTF-8; save the file as UTF-8",)


@pytest.mark.parametrize("comment", ["# Keep each msgctxt.", '# It was "charset=KOI8-R" once.'])
@pytest.mark.parametrize("charset", ["UTF-8", "CP1252"])
def test_a_comment_has_no_say_in_the_charset(comment, charset):
    assert parse_po(f"{comment}\n{PO}".replace("UTF-8", charset).encode(charset)) == texts(GAME)


def test_a_large_file_is_counted_through(monkeypatch):
    monkeypatch.setattr("pakfs.assets.translations.po._PIECE_BYTES", 20)
    assert parse_po(PO.replace("\n", "\r\n").encode()) == texts(GAME)
    assert problems(PO.encode("cp1252"))[0].startswith("line 12: ")
    assert problems(PO.replace(",Empty", "Full"))[0].startswith("line 15: ")


def test_all_problems_come_at_once():
    assert [problem.split(":")[0] for problem in problems(PO.replace("Menu,", "M"))] == ["line 7", "line 11"]
    assert len(problems(PO.replace('msgstr ""', 'msgstr "'))) == 4
    assert problems("no PO\n" * 1000)[100:] == ("line 101: too many problems to go on",)


def test_a_text_that_would_read_back_otherwise_is_refused():
    assert "would not read back" in problems(PO.replace("game", "<U+D83D><U+DE42>"))[0]

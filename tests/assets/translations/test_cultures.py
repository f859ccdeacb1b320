"""New keys, new cultures and the warnings of a translation, through the build."""

import json
import shutil

import pylocres
import pytest

from pakfs.assets.translations.locmeta import Locmeta
from tests.helpers.cli import invoke
from tests.helpers.games import PAKS, TABLE, make_game, table_files
from tests.helpers.makelocres import VERSIONS, engine_locres, locmeta, source_hash
from tests.helpers.makepak import make_pak
from tests.helpers.translating import (
    GERMAN,
    SOURCES,
    TARGET,
    build,
    judged,
    path_of,
    po_file,
    target_files,
    texts,
    version_of,
)

DE, UK, META = path_of("de"), path_of("uk"), f"{TARGET}/Game.locmeta"
GO = ("UI,Go", "Go", "Почати")


@pytest.fixture
def game(tmp_path):
    return make_game(tmp_path / "game", target_files(de=GERMAN))


@pytest.mark.parametrize(("version", "ue6"), [*((version, False) for version in VERSIONS), (3, True)])
def test_a_new_culture_is_the_file_that_the_engine_would_write(tmp_path, version, ue6):
    game = make_game(tmp_path / "game", target_files(version=version, ue6=ue6, de=GERMAN))
    edit = po_file(("Items,Axe", "Axe", "Сокира"), ("a/b/Quit", "Quit", "Вийти"), (",Stop", "Stop", ""), GO)
    result, mod = build(game, {f"{UK}.po": edit})
    expected = {("UI", "Go"): "Почати", ("a/b", "Quit"): "Вийти", ("Items", "Axe"): "Сокира"}
    sources = SOURCES | {("Items", "Axe"): "Axe"}
    assert judged(mod[UK]) == [[*key, source_hash(sources[key]), text] for key, text in expected.items()]
    assert version_of(mod[UK]) == version
    if version >= 2:  # before, the engine stored ASCII as UTF-16, and reads both
        assert mod[UK] == engine_locres(expected, sources, version, ue6)
    assert mod[META] == locmeta("en", ["de", "en", "uk"])
    assert "-culture=uk" in result.err
    assert '"Items,Axe": no .locres' in result.err


@pytest.mark.parametrize("meta", [None, 0, 1, 2])
def test_two_new_cultures_share_the_locmeta(tmp_path, meta):
    game = make_game(tmp_path / "game", target_files(meta=meta))
    _, mod = build(game, {f"{path_of(culture)}.po": po_file(GO) for culture in ("uk", "be")})
    assert mod.pop(META, None) == (locmeta("en", ["be", "en", "uk"], meta) if meta else None)
    assert {path: texts(data) for path, data in mod.items()} == {
        path: {"UI,Go": "Почати"} for path in (path_of("be"), UK)
    }


def test_a_build_over_its_installed_forerunner_still_names_the_culture(game, tmp_path):
    build(game, {f"{UK}.po": po_file(GO)})
    (tmp_path / "Mod_P.pak").rename(game / PAKS / "Old_P.pak")
    shutil.rmtree(tmp_path / "mod")
    _, mod = build(game, {f"{UK}.po": po_file(("UI,Go", "Go", "Старт"))})
    assert (texts(mod[UK]), mod[META]) == ({"UI,Go": "Старт"}, locmeta("en", ["de", "en", "uk"]))


def test_merged_mods_keep_both_cultures(game, tmp_path):
    for culture in ("uk", "be"):
        build(game, {f"{path_of(culture)}.po": po_file(GO)})
        (tmp_path / "Mod_P.pak").rename(tmp_path / f"{culture}_P.pak")
        shutil.rmtree(tmp_path / "mod")
    both = tmp_path / "Both_P.pak"
    assert invoke("merge", tmp_path / "uk_P.pak", tmp_path / "be_P.pak", both, "--game", game).code == 0
    assert invoke("cat", both, META).raw == locmeta("en", ["be", "de", "en", "uk"])


def test_with_no_locmeta_the_native_culture_is_the_one_that_fits_its_hashes(tmp_path):
    files = {path_of("ja"): engine_locres(SOURCES, SOURCES)}
    files[path_of("en")] = engine_locres(
        dict.fromkeys(SOURCES, "English") | {("x", "y"): "z"}, SOURCES | {("x", "y"): ""}
    )
    game = make_game(tmp_path / "game", files)
    _, mod = build(game, {f"{UK}.po": po_file(("UI,Go", "Go", ""), (",Stop", "English", ""))})
    assert {path: texts(data) for path, data in mod.items()} == {UK: {",Stop": "English"}}


@pytest.mark.parametrize(
    ("pak", "flags", "version"), [(3, [], 0), (8, [], 1), (11, [], 3), (11, ["--engine", "6.0"], 3)]
)
def test_a_game_with_no_locres_gets_its_first(tmp_path, pak, flags, version):
    make_pak(
        tmp_path / "game" / PAKS / "pakchunk0.pak",
        {"Game/Content/a.txt": b"a"},
        version=str(pak).replace("8", "8B"),
    )
    _, mod = build(tmp_path / "game", {f"{UK}.po": po_file(GO)}, *flags)
    assert (list(mod), version_of(mod[UK])) == ([UK], version)
    assert judged(mod[UK]) == [["UI", "Go", source_hash("Go"), "Почати"]]
    assert version < 3 or mod[UK] == engine_locres({("UI", "Go"): "Почати"}, SOURCES, 3, ue6=bool(flags))


def test_an_existing_culture_gets_new_keys_and_keeps_its_own(game):
    edit = po_file((",Stop", "Stop", "Halt"), ("a/b,Quit", "Quit", ""), ("UI/Go", "Go", "Start"))
    result, mod = build(game, {f"{DE}.po": edit})
    assert mod == {DE: engine_locres(GERMAN | {("UI", "Go"): "Start", ("", "Stop"): "Halt"}, SOURCES)}
    assert "warning" not in result.err


def test_a_new_translation_of_a_changed_source_gets_its_hash(tmp_path):
    files = target_files() | {DE: engine_locres(GERMAN, SOURCES | {("UI", "Go"): "Begin"})}
    _, mod = build(make_game(tmp_path / "game", files), {f"{DE}.po": po_file(("UI,Go", "Go", "Start"))})
    assert judged(mod[DE])[0] == ["UI", "Go", source_hash("Go"), "Start"]


@pytest.mark.parametrize(
    ("entry", "text", "warning"),
    [
        (("UI,Go", "Go", ""), "Go", "its source text replaces the game's translation"),
        (("UI,Go", "Go", "Gehen", "#, fuzzy, c-format"), "Gehen", '"UI,Go": it is fuzzy'),
        (
            ("UI,Hello", "Hello, {Name}!", "Hi, {name}"),
            "Hi, {name}",
            "with {name} for {Name}: its arguments differ",
        ),
        (("UI,Hello", "Tag!", ""), "Tag!", "with none for {Name}"),
        (("UI,Hello", "Hallo, {Name}!", "`{x`} {Name}"), "`{x`} {Name}", None),
        (("UI,Go", "Los!", "", "#, fuzzy"), "Los!", None),
        (("UI,Go", "Go", "Gehen", "#, fuzzy", '#~ msgid "Old"', '#~ msgstr "Alt"', ""), "Gehen", None),
    ],
)
def test_warnings(game, entry, text, warning):
    result, mod = build(game, {f"{DE}.po": po_file(entry)})
    assert texts(mod[DE])[entry[0]] == text
    assert warning in result.err if warning else "warning" not in result.err


def test_a_text_that_the_mod_adds_is_translated_with_no_doubt(tmp_path):
    title = {"Namespace": "Items", "Key": "Sword_Title", "SourceString": "A sword"}
    game = make_game(tmp_path / "game", target_files(de=GERMAN) | table_files({"Sword": {"Title": title}}))
    edits = {f"{TABLE}.csv": b"Name,Title\nSword,A sword\nAxe,An axe\n"}
    result, mod = build(game, edits | {f"{DE}.po": po_file(("Items,Axe_Title", "An axe", "Eine Axt"))})
    assert judged(mod[DE])[-1] == ["Items", "Axe_Title", source_hash("An axe"), "Eine Axt"]
    assert "warning" not in result.err
    assert "in 1 place (Items,Axe_Title)" in result.err


def test_many_warnings_are_counted(tmp_path):
    game = make_game(tmp_path / "game", target_files({("", str(n)): "a" for n in range(9)}))
    edit = {f"{UK}.po": po_file(*((f",{n}", "a", "b", "#, fuzzy") for n in range(9)))}
    short, long = build(game, edit)[0].err, build(game, edit, "-v")[0].err
    assert ("9 places" in short, '",8"' in short, '",8"' in long) == (True, False, True)


@pytest.mark.parametrize(
    ("path", "entry", "cause"),
    [
        (path_of("pt_BR"), GO, "pt_BR is not a culture's code"),
        (f"{TARGET}/uk/uk.locres", GO, "Localization/TARGET/CULTURE/TARGET.locres"),
        (UK, ("Go", "Go", "Почати"), 'no text with the context "Go"'),
        (UK, ("UI,Go", "Go", "#-#-#-#-#  a.po  #-#-#-#-#\\nA"), "msgcat's conflict marker"),
        (UK, (*GO, "#. Target: Game/Nowhere"), "the game has no target Game/Nowhere"),
    ],
)
def test_refusals(game, path, entry, cause):
    result, mod = build(game, {f"{path}.po": po_file(entry)})
    assert (bool(result.code), mod) == (True, {})
    assert cause in result.err


def test_a_target_that_the_game_lacks_is_named(game):
    result, _ = build(game, {f"{path_of('uk', TARGET + 's')}.po": po_file(GO)})
    assert "may not load the target Games; it has Game there" in result.err


def test_the_csv_of_unreallocres(game):
    view = invoke("cat", game, f"{DE}.csv").raw
    assert view == '\ufeffkey,source,target\nUI/Go,Los,\nUI/Hello,"Hallo, {Name}!",\n'.encode()
    _, mod = build(game, {f"{DE}.csv": view.replace(b"Los,", b"Los,'=Start") + b"a/b/Quit,Quit,Ende\n"})
    assert mod == {DE: engine_locres(GERMAN | {("UI", "Go"): "=Start", ("a/b", "Quit"): "Ende"}, SOURCES)}


def test_a_teams_csv_makes_a_new_culture(game):
    sheet = "Key;Source;Target;Notes\r\n/Stop;Stop;Стоп;ok\r\n;;;\r\nUI/Go;Go;;\r\n".encode("utf-16")
    _, mod = build(game, {f"{UK}.csv": sheet})
    assert mod[UK] == engine_locres({("", "Stop"): "Стоп"}, SOURCES)


@pytest.mark.parametrize("path", [DE, UK])
def test_a_po_and_a_csv_both_count_unless_they_clash(game, path):
    edits = {f"{path}.po": po_file(GO), f"{path}.csv": b"key,source,target\n/Stop,Stop,Halt\n"}
    assert texts(build(game, edits)[1][path]).items() >= {"UI,Go": "Почати", ",Stop": "Halt"}.items()
    result, mod = build(game, {f"{path}.csv": b"key,source,target\nUI/Go,Go,Other\n"})
    assert not mod
    assert "the PO and the CSV give it different texts" in result.err


def test_a_source_that_a_spreadsheet_destroyed_is_no_edit(tmp_path):
    game = make_game(tmp_path / "game", target_files({("", "a"): "1/2", ("", "b"): "x\r\ny", ("", "c"): "C"}))
    sheet = b'key,source,target\n/a,02-Jan,\n/b,"x\ny",\n/c,C,D\n'
    result, mod = build(game, {f"{path_of('en')}.csv": sheet})
    assert texts(mod[path_of("en")]) == {",a": "1/2", ",b": "x\r\ny", ",c": "D"}
    assert 'line 2, /a, "1/2" to "02-Jan": a spreadsheet seems to have turned it into a date' in result.err


@pytest.mark.parametrize("case", ["po-for-a-new-language", "locres-key-from-another-language"])
def test_the_shared_cases(corpus, tmp_path, case):
    folder = shutil.copytree(corpus.parent / "asset-cases" / case, tmp_path / "case")
    answer = json.loads((folder / "case.json").read_bytes())
    entries = judged(build(folder / "game")[1][answer["path"]])
    native = judged(invoke("cat", folder / "game", path_of("en")).raw)
    assert entries[-1][3] == answer["text"]
    assert entries[-1][:3] in [entry[:3] for entry in native]


def test_a_real_game_gets_the_file_that_its_own_culture_has(corpus, tmp_path):
    real = corpus.parent / "assets/media/text/localllm"
    japanese = (real / "ja/Game.locres").read_bytes()
    files = {
        path_of("en"): (real / "en/Game.locres").read_bytes(),
        META: (real / "Game.locmeta").read_bytes(),
    }
    sheet = invoke("cat", make_game(tmp_path / "game", files | {UK: japanese}), f"{UK}.csv").raw
    _, mod = build(make_game(tmp_path / "game", files), {f"{UK}.csv": sheet})
    assert sorted(judged(mod[UK])) == sorted(judged(japanese))
    assert mod[UK] == japanese
    (tmp_path / "meta").write_bytes(mod[META])
    (meta := pylocres.LocmetaFile()).read(str(tmp_path / "meta"))
    assert meta.compiled_cultures == Locmeta(mod[META]).cultures == ["en", "ja", "uk"]


@pytest.mark.parametrize(("data", "cause"), [(b"\4", "version 4"), (None, "encrypted")])
def test_a_locres_with_no_view_says_why(tmp_path, data, cause):
    good = engine_locres(SOURCES, SOURCES)
    game = make_game(
        tmp_path / "game", {DE: good[:16] + data + good[17:] if data else bytes(range(200, 0, -1))}
    )
    assert cause in invoke("extract", game, tmp_path / "out", "--view", "po").err
    assert cause in invoke("cat", game, f"{DE}.po").err


def test_an_unknown_key_with_no_translation_is_left_out(game):
    edit = po_file(("Items,Axe", "An axe", ""), ("UI,Go", "Go", "Auf"))
    result, mod = build(game, {f"{path_of('de')}.po": edit})
    assert [text for *_, text in judged(mod[path_of("de")])] == ["Auf", "Hallo, {Name}!"]
    assert '"Items,Axe": no .locres of this target has it' in result.err


def test_a_formulas_error_is_no_translation(game):
    edit = b"key,source,target\nUI/Go,Go,#NAME?\n/Stop,Stop,Halt\n"
    result, mod = build(game, {f"{path_of('de')}.csv": edit})
    assert [text for *_, text in judged(mod[path_of("de")])] == ["Los", "Hallo, {Name}!", "Halt"]
    assert "line 2, UI/Go, target, #NAME?: it seems to be a formula's error" in result.err

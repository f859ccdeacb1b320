import subprocess

import pytest

from tests.helpers import makeprops, maketexture
from tests.helpers.cli import invoke
from tests.helpers.games import make_game, table_files
from tests.helpers.makelocres import engine_locres, locmeta, source_hash
from tests.helpers.needs import need_program
from tests.helpers.tables import STRINGS, string_table
from tests.helpers.translating import GERMAN, SOURCES, build, judged, parse_po, path_of, target_files, texts

PLUGIN = "Game/Plugins/Shop/Content/Localization/Shop"
DE, UK = path_of("de"), path_of("uk")


def text(namespace, key, source):
    return {"Title": {"Namespace": namespace, "Key": key, "SourceString": source}}


ROWS = {
    "Sword": text("Items [0123ABCD]", "K1", "A sword"),
    "Again": text("UI", "Go", "Go"),
    "Loose": text("", "", "No key"),
    "Fixed": {"Title": {"CultureInvariantString": "pakfs"}},
    "Shared": {"Title": {"TableId": "/Game/ST_Menu.ST_Menu", "Key": "Play"}},
    "Lines": text("", "K2", "\nTwo\n"),
}
ASSETS = table_files(ROWS) | string_table({"Play": "Play now"}) | {"Game/Content/Bad.uasset": b"noise" * 99}


def gettext(program, *arguments):
    done = subprocess.run([need_program(program), *map(str, arguments)], capture_output=True)
    assert done.returncode == 0, done.stderr
    return done.stdout


def entry_of(po, context):
    return next(entry for entry in po.split("\n\n") if f'msgctxt "{context}"' in entry).splitlines()


def translated(po, **words):
    for source, translation in words.items():
        po = po.replace(f'{source}"\nmsgstr ""', f'{source}"\nmsgstr "{translation}"')
    return po.encode()


@pytest.fixture
def game(tmp_path):
    return make_game(tmp_path / "game", target_files(de=GERMAN) | ASSETS)


def test_every_text_is_there_with_its_uses(game):
    result = invoke("texts", game, "--culture", "de")
    assert result.code == 0
    assert list(parse_po(result.raw)) == [
        "UI,Go",
        "UI,Hello",
        ",Stop",
        "a/b,Quit",
        "Items,K1",
        ",K2",
        "Menu,Play",
    ]
    assert entry_of(result.out, "UI,Go") == [
        "#. DT_Items: Rows.Again.Title",
        "#: Game/Content/Items/DT_Items.uasset",
        'msgctxt "UI,Go"',
        'msgid "Go"',
        'msgstr "Los"',
    ]
    assert {"#: Game/Content/Items/DT_Items.uasset", f"#: {STRINGS}"} < set(entry_of(result.out, "Menu,Play"))
    assert "2 texts with no key" in result.err
    assert "1 package could not be read" in result.err


def test_unedited_it_is_no_mod_and_filled_in_it_is_one(game):
    po = invoke("texts", game, "--culture", "de").out
    assert build(game, {f"{DE}.po": po.encode()})[1] == {}
    result, mod = build(game, {f"{DE}.po": translated(po, sword="Schwert").replace(b"Play now", b"Spielen")})
    sources = SOURCES | {("Items", "K1"): "A sword", ("Menu", "Play"): "Play now"}
    assert mod == {
        DE: engine_locres(GERMAN | {("Items", "K1"): "Schwert", ("Menu", "Play"): "Spielen"}, sources)
    }
    assert "warning" not in result.err


@pytest.mark.linux
def test_gettext_takes_it_through_an_update(tmp_path):
    old, new = tmp_path / "old.po", tmp_path / "new.pot"
    german = GERMAN | {("", "K2"): "Zwei"}  # without the line breaks of its source
    game = make_game(tmp_path / "game", target_files(SOURCES | {("", "K2"): "\nTwo\n"}, de=german) | ASSETS)
    invoke("texts", game, "--culture", "de", "-o", old)
    gettext("msgfmt", "--check", old, "-o", "-")
    old.write_bytes(translated(old.read_text(), sword="Schwert"))
    make_game(game, target_files() | table_files(ROWS | {"Sword": text("Items", "K1", "A sword!")}))
    invoke("texts", game, "-o", new)
    gettext("msgfmt", "--check", new, "-o", "-")
    result, mod = build(game, {f"{UK}.po": gettext("msgmerge", "-q", old, new)})
    assert ["Items", "K1", source_hash("A sword!"), "Schwert"] in judged(mod[UK])
    assert texts(mod[UK]) == {
        "UI,Go": "Los",
        "UI,Hello": "Hallo, {Name}!",
        "Items,K1": "Schwert",
        ",K2": "Zwei",
    }
    assert '"Items,K1": it is fuzzy' in result.err


def test_each_text_goes_to_its_target(tmp_path):
    shop = {("Shop", "Buy"): "Buy"}
    game = make_game(tmp_path / "game", target_files(de=GERMAN) | target_files(shop, PLUGIN, de={}) | ASSETS)
    result = invoke("texts", game)
    assert f"#. Target: {PLUGIN}" in entry_of(result.out, "Shop,Buy")
    assert f"{PLUGIN}: 1 text" in result.err
    assert list(parse_po(invoke("texts", game, "--target", "shop").raw)) == ["Shop,Buy"]
    assert "it has Game, Shop" in invoke("texts", game, "--target", "Other").err
    _, mod = build(game, {f"{UK}.po": translated(result.out, Buy="Купити", sword="Меч")})
    assert (texts(mod[UK]), texts(mod[path_of("uk", PLUGIN)])) == (
        {"Items,K1": "Меч"},
        {"Shop,Buy": "Купити"},
    )
    assert mod[f"{PLUGIN}/Shop.locmeta"] == locmeta("en", ["de", "en", "uk"])


def test_an_edit_of_another_target_alone_is_a_mod(tmp_path):
    files = target_files(de=GERMAN) | target_files({("Shop", "Buy"): "Buy"}, PLUGIN, de={})
    game = make_game(tmp_path / "game", files)
    _, mod = build(game, {f"{DE}.po": translated(invoke("texts", game, "--culture", "de").out, Buy="Kaufen")})
    assert {path: texts(data) for path, data in mod.items()} == {
        path_of("de", PLUGIN): {"Shop,Buy": "Kaufen"}
    }


def test_the_output_gets_its_folders_and_replaces_nothing(game, tmp_path):
    file = tmp_path / "a/b/Game.locres.po"
    assert invoke("texts", game, "-o", file).raw == b""
    assert file.read_bytes() == invoke("texts", game).raw
    file.write_bytes(b"mine")
    refused = invoke("texts", game, "-o", file)
    assert (bool(refused.code), "--force" in refused.err, file.read_bytes()) == (True, True, b"mine")
    assert invoke("texts", game, "-o", file, "--force").code == 0
    assert file.read_bytes() != b"mine"


def test_missing_mappings_are_named(tmp_path):
    path = "Game/Content/DT.uasset"
    rows = {"A": text("", "K", "Words")}
    game = make_game(
        tmp_path / "game", maketexture.files(path, makeprops.data_table(path, rows, "5.3", unversioned=True))
    )
    assert "--mappings" in invoke("texts", game).err
    (tmp_path / "a.usmap").write_bytes(makeprops.table_mappings(rows))
    assert parse_po(invoke("texts", game, "--mappings", tmp_path / "a.usmap").raw) == {",K": "Words"}


def test_texts_in_real_blueprint_code(corpus):
    result = invoke("texts", corpus.parent / "assets/packages/mods/drg-mods/sandboxutilities_P.pak")
    in_code = [entry for entry in result.out.split("\n\n") if ": the code of " in entry]
    assert len(in_code) > 5
    assert all("\n#: " in entry and "\n#. Source hash: " in entry for entry in in_code)


def test_a_game_that_has_only_the_engine_s_texts(tmp_path):
    engine = "Engine/Content/Localization/Engine"
    game = make_game(tmp_path / "game", target_files(target=engine) | table_files({"Sword": ROWS["Sword"]}))
    everything, own = invoke("texts", game), invoke("texts", game, "--target", "Game")
    assert "a translation belongs in <Project>/Content/Localization/Game/" in everything.err
    assert parse_po(own.raw) == {"Items,K1": "A sword"}
    _, mod = build(game, {f"{UK}.po": translated(everything.out, sword="Меч", Stop="Стій")})
    assert texts(mod[UK]) == {"Items,K1": "Меч"} and texts(mod[path_of("uk", engine)]) == {",Stop": "Стій"}

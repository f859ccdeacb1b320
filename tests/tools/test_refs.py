"""`pakfs refs` finds hard and soft references in both directions, with no mappings."""

import json
import re

import pytest

import pakfs
from tests.helpers import real_assets
from tests.helpers.cli import invoke
from tests.helpers.makepak import make_pak
from tests.helpers.makeprops import PropertyMaker, Types
from tests.helpers.modding import container_game

TYPES = Types({"DataAsset": {"Hard": "Object", "Soft": "SoftObject"}})


def package(name, engine, **values):
    maker = PropertyMaker(TYPES, name, engine, unversioned=engine >= "5")
    maker.export(name.rpartition("/")[2], "/Script/Engine.DataAsset", values)
    return maker.package.files(maker.parts())


@pytest.fixture(params=["4.16", "4.27", "5.3"])
def game(request, tmp_path):
    engine = request.param
    files = package("/Game/Sword", engine) | package("/Game/Sword_2", engine)
    files |= package("/Game/Hard", engine, Hard="/Game/Sword.Sword", Soft="/Game/Sword_2.Sword_2")
    files |= package("/Game/Soft", engine, Soft="/Game/Sword.Sword")
    files |= package("/Game/Lost", engine, Hard="/Game/Gone.Gone", Soft="/Game/Gone_7.Gone_7")
    make_pak(tmp_path / "game.pak", files, version=4 if engine == "4.16" else 11)
    return tmp_path / "game.pak"


def refs(*arguments):
    done = invoke("refs", *arguments, "--json")
    assert not done.err
    return [(ref["package"], ref["kind"], ref["path"]) for ref in json.loads(done.out)["refs"]]


def test_a_mistyped_package_name_gets_an_offer(game):
    assert "did you mean /Game/Soft?" in invoke("refs", game, "/Game/Sofft").err


def test_users_are_found_by_name_or_path_and_numbers_count(game):
    for name in (
        "/Game/Sword",
        "/game/sword.Sword",
        "Game/Content/Sword.uexp",
        "Game/Content/Sword.uasset.json",
    ):
        assert invoke("refs", game, name).out == "/Game/Hard\n/Game/Soft\n"
    assert refs(game, "/Game/Sword_2") == [("/Game/Hard", "soft", "Game/Content/Hard.uasset")]


def test_uses_turns_it_round(game):
    assert refs(game, "/Game/Hard", "--uses") == [
        ("/Game/Sword", "hard", "Game/Content/Sword.uasset"),
        ("/Game/Sword_2", "soft", "Game/Content/Sword_2.uasset"),
    ]
    assert refs(game, "/Game/Lost", "--uses")[0] == ("/Game/Gone", "hard", None)


def test_an_absent_package_can_have_users(game):
    assert invoke("refs", game, "/Game/Gone").out == "/Game/Lost\n"


def test_exit_codes(game):
    assert invoke("refs", game, "/Game/Soft").code == 1
    assert invoke("refs", game, "/Game/Sword", "--uses").code == 1
    assert invoke("refs", game, "/Game/Swrod").code == 6


def test_a_damaged_package_is_named_and_the_rest_searched(tmp_path):
    files = package("/Game/A", "4.27") | package("/Game/B", "4.27", Hard="/Game/A.A")
    make_pak(tmp_path / "game.pak", files | {"Game/Content/Bad.uasset": files["Game/Content/B.uasset"][:200]})
    done = invoke("refs", tmp_path / "game.pak", "/Game/A")
    assert (done.code, done.out, "Bad.uasset: not searched" in done.err) == (5, "/Game/B\n", True)


@pytest.mark.parametrize("engine", ["4.27", "5.1", "5.4"])
def test_zen_imports_of_each_generation(tmp_path, engine):
    paks = container_game(tmp_path, engine)
    assert refs(paks, "/Game/B") == [("/Game/A", "hard", "Game/Content/A.uasset")]
    assert refs(paks, "/Game/A", "--uses") == [("/Game/B", "hard", "Game/Content/B.uasset")]


def test_real_packages_use_what_their_json_shows(corpus):
    from pakfs.tools.refs import find_refs

    fixture = real_assets.ASSETS / "packages/ue5.8"
    mappings, soft = fixture / "usmap/CUE4ParseFixtures-Uncompressed.usmap", 0
    with pakfs.open(fixture / "iostore", views="json", mappings=mappings) as game:
        for view in game.glob("*.json"):
            shown = set(re.findall(r'"(/(?!Script)[^".:]+/[^".:]+)\.', text := game.read_text(view)))
            used = {ref.package: ref.kind for ref in find_refs(game._session, view, uses=True)}
            others = {
                name for name in shown if not view.partition(".")[0].endswith(name.removeprefix("/Game"))
            }
            assert others <= used.keys(), view
            assert "$error" in text or {name for name, kind in used.items() if kind == "soft"} <= shown, view
            soft += "soft" in used.values()
    assert soft

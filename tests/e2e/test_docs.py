"""The manual's examples run, and it names every command, option and public name."""

import io
import re
import shutil
from pathlib import Path

import click
import pytest
from PIL import Image, ImageChops, ImageStat

import pakfs
from pakfs.cli.entry import _COMMANDS, _load
from tests.helpers import games, maketexture
from tests.helpers.built import assert_sound
from tests.helpers.cli import invoke
from tests.helpers.makepak import make_pak
from tests.helpers.makeprops import PropertyMaker, Types
from tests.helpers.maketexture import png_of
from tests.helpers.manual import GAME, INTRO, PAGES, PAINTED, ROOT, examples, text_of
from tests.helpers.samples import contents

INI = "Game/Config/DefaultGame.ini"


def shows_painted(*sources):
    with pakfs.open(sources, views="png") as game:
        shown = Image.open(io.BytesIO(game.read_bytes(games.TEXTURE + ".png"))).convert("RGB")
    return max(ImageStat.Stat(ImageChops.difference(shown, PAINTED.convert("RGB"))).mean) < 5


def test_the_readmes_shell_examples_make_a_mod(follow):
    follow("README.md")
    assert games.rows_of("MyMod_P.pak") == games.changed(Sword_MaxHealth=999)
    assert shows_painted("MyMod_P.pak")


@pytest.mark.parametrize("containers", [False, True], ids=["paks", "containers"])
def test_the_modding_guide_changes_the_game(follow, home, containers):
    if containers:
        games.make_container_game(home / "Games/X", INTRO)
    follow("docs/guide.md", "Make a mod", "With no mount", "Use several mods together")
    assert Path("MyMod_P.utoc").exists() == containers
    assert contents("Games/X").keys().isdisjoint(INTRO)
    assert contents("Games/X")[INI] == b"MaxHealth=999\n"
    assert "Servus" in invoke("cat", "Games/X", games.TRANSLATION + ".po").out
    assert games.rows_of("Games/X") == games.changed(Sword_MaxHealth=999)
    assert shows_painted("Games/X")
    shutil.rmtree("Games/X/Game/Content/Paks/~mods")
    assert games.rows_of("Games/X", "Both_P.pak") == games.changed(
        Sword_MaxHealth=999, Shield_Title="A buckler"
    )
    assert shows_painted("Games/X", "Both_P.pak")
    for name in ("MyMod", "Shield", "Both") * containers:
        assert_sound(Path(f"{name}_P.utoc"))


def test_the_recipe_for_a_swap(follow, home):
    shield = games.TEXTURE.replace("Sword", "Shield")
    games.make_game(home / "Games/X", GAME | maketexture.files(shield, maketexture.texture(shield, PAINTED)))
    follow("docs/guide.md", "Swap an asset")
    assert shows_painted("Games/X", "Swap_P.pak")
    assert invoke("check", "Swap_P.pak", "Games/X").code == 0


@pytest.mark.parametrize("place", [("docs/guide.md", "Look around"), ("docs/commands.md",)], ids=str)
def test_other_shell_examples_run(follow, place):
    follow(*place)


def test_the_readmes_python_example_runs(tmp_path, monkeypatch, capsys):
    make_pak(tmp_path / "Paks/game.pak", GAME)
    monkeypatch.chdir(tmp_path)
    exec("\n".join(examples("README.md", "python")), {})
    assert "MaxHealth=100" in capsys.readouterr().out


def test_the_librarys_examples_run(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    types = Types({"DataTable": {"RowStruct": "Object"}, "ItemRow": {"Damage": "Float", "Icon": "Object"}})
    maker, sword = PropertyMaker(types, "/Game/Items/DT_Items"), "/Game/UI/T_Sword.T_Sword"
    maker.package.ref(sword, "/Script/Engine.Texture2D")
    rows = maker.rows("ItemRow", {"Sword": {"Damage": 12.5, "Icon": sword}})
    maker.export("DT_Items", "/Script/Engine.DataTable", {"RowStruct": "/Script/Game.ItemRow"}, rows)
    make_pak(tmp_path / "Paks/pakchunk0.pak", GAME | maker.package.files(maker.parts()))
    Path("axe.png").write_bytes(png_of(PAINTED))
    found = examples("docs/library.md", "python")
    assert len(found) >= 3
    exec("\n".join(found), {})
    assert_sound(Path("Zen_P.utoc"))
    with pakfs.open(["Paks", "Axe_P.pak"]) as game:
        assert game.refs("/Game/Items/DT_Items", uses=True) == ["/Game/UI/T_Axe", "/Game/UI/T_Sword"]
        assert (game.load("/Game/UI/T_Axe")[0]["Name"], game.glob("*.mp4")) == ("T_Axe", [])


@pytest.mark.parametrize("name", pakfs.__all__)
def test_every_public_name_is_described(name):
    page = text_of("docs/library.md")
    assert name in page
    if name == "ArchiveInfo":  # its fields are the keys of `info --json`
        page = text_of("docs/commands.md")
    members = [member for member in vars(getattr(pakfs, name)) if not member.startswith("_")]
    assert [member for member in members if not re.search(rf"`{member}[`(]", page)] == []


@pytest.mark.parametrize("name", _COMMANDS)
def test_each_synopsis_has_just_the_commands_options(name):
    page, start = (
        ("docs/building.md", "pakfs-build") if name == "build" else ("docs/commands.md", f"pakfs {name}")
    )
    synopsis = re.search(rf"^{start} .*(\n    .*)*", text_of(page), re.MULTILINE)[0]
    named = set(re.findall(r"(?<![\w-])--?[\w-]+", synopsis))
    shared = set(
        re.findall(r"`(--?[\w-]+)", text_of("docs/commands.md", "Sources, paths and shared options"))
    )
    options = [
        option.opts for option in _load(name).params if isinstance(option, click.Option) and not option.hidden
    ]
    assert named <= {flag for flags in options for flag in flags}
    assert [flags for flags in options if (named | shared | {"--version"}).isdisjoint(flags)] == []


@pytest.mark.parametrize("page", PAGES)
def test_links_lead_somewhere(page):
    for target, _, anchor in (
        link.partition("#") for link in re.findall(r"\]\((?!http)(.+?)\)", text_of(page))
    ):
        path = (ROOT / page).parent / target if target else ROOT / page
        assert path.exists(), target
        if anchor:
            headings = re.findall(r"^#+ (.*)", path.read_text(encoding="utf-8"), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", text).lower().replace(" ", "-") for text in headings]

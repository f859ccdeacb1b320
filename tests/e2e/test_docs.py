"""The manual's examples run, and it names every command, option and public name."""

import io
import os
import re
import shlex
import shutil
import subprocess
import sysconfig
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
from tests.helpers.needs import need_program
from tests.helpers.samples import contents

ROOT = Path(__file__).parents[2]
PAGES = ["README.md", *sorted(f"docs/{page.name}" for page in ROOT.glob("docs/*.md"))]
INI = "Game/Config/DefaultGame.ini"
INTRO = {"Game/Content/Movies/Intro.mp4": b"film"}
GAME = games.game_files() | INTRO
PAINTED = maketexture.picture(128, 128, seed=5)
# Lines for other programs, such as installers and scripts/, are not run.
RUNNABLE = re.compile(r"(pakfs|pakfs-build|\$EDITOR|eval|grep|rm|mkdir|cp|jq|sed) ")


def text_of(page):
    return (ROOT / page).read_text(encoding="utf-8")


def examples(page, language):
    return re.findall(rf"^ *```{language}\n(.*?)^ *```", text_of(page), re.DOTALL | re.MULTILINE)


def shell_lines(page):
    lines = (line.strip() for example in examples(page, "sh") for line in example.splitlines())
    return [line for line in lines if RUNNABLE.match(line)]


@pytest.fixture
def follow(home, mount, monkeypatch):
    """Type a page's shell examples, in order, in a home folder that has the game they speak of."""
    make_pak(home / "game.pak", GAME, method="Zlib")
    make_pak(home / "Games/X/Game/Content/Paks/pakchunk0-Windows.pak", GAME, method="Zlib")
    (home / "sword.png").write_bytes(maketexture.png_of(PAINTED))
    monkeypatch.chdir(home)
    monkeypatch.setenv("EDITOR", "sed -i s/100/999/")
    monkeypatch.setenv("PATH", sysconfig.get_path("scripts"), prepend=os.pathsep)

    def type_lines(page):
        assert shell_lines(page)
        for line in shell_lines(page):
            if line.startswith("pakfs mount "):  # through the fixture, which always unmounts
                source, folder, *flags = map(os.path.expanduser, shlex.split(line, comments=True)[2:])
                mount(source, *flags, at=folder)
            else:
                done = subprocess.run([need_program("bash"), "-ec", line], capture_output=True, timeout=60)
                assert done.returncode == 0, (line, done.stdout, done.stderr)

    return type_lines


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
    follow("docs/modding.md")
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


@pytest.mark.parametrize("page", ["docs/assets.md", "docs/commands.md", "docs/desktop.md"])
def test_other_shell_examples_run(follow, page):
    follow(page)


def test_the_readmes_python_example_runs(tmp_path, monkeypatch, capsys):
    make_pak(tmp_path / "Paks/game.pak", GAME)
    monkeypatch.chdir(tmp_path)
    exec("\n".join(examples("README.md", "python")), {})
    assert "MaxHealth=100" in capsys.readouterr().out


def test_the_librarys_examples_run(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    found = examples("docs/library.md", "python")
    assert len(found) >= 4
    exec("\n".join(found), {})
    assert_sound(Path("Zen_P.utoc"))


@pytest.mark.parametrize("name", pakfs.__all__)
def test_every_public_name_is_described(name):
    page = text_of("docs/library.md")
    assert name in page
    if name == "ArchiveInfo":  # its fields are the keys of `info --json`
        page = text_of("docs/commands.md")
    members = [member for member in vars(getattr(pakfs, name)) if not member.startswith("_")]
    assert [member for member in members if not re.search(rf"`{member}[`(]", page)] == []


@pytest.mark.parametrize("name", _COMMANDS)
def test_every_command_and_option_is_described(name):
    manual = "".join(map(text_of, PAGES))
    assert f"pakfs {name}" in manual
    for option in _load(name).params:
        if isinstance(option, click.Option) and not option.hidden:
            assert any(re.search(rf"[`\[ ]{flag}\b", manual) for flag in option.opts), option.opts

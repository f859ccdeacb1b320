"""The manual's examples run, and it names every command, option and public name."""

import os
import re
import shlex
import subprocess
import sysconfig
from pathlib import Path

import click
import pytest

import pakfs
from pakfs.cli.entry import _COMMANDS, _load
from tests.helpers.makepak import make_pak
from tests.helpers.needs import need_program
from tests.helpers.samples import contents

ROOT = Path(__file__).parents[2]
PAGES = ["README.md", *sorted(f"docs/{page.name}" for page in ROOT.glob("docs/*.md"))]
INI = "Game/Config/DefaultGame.ini"
GAME = {INI: b"MaxHealth=100\n", "Game/Content/Movies/Intro.mp4": b"film"}
# Lines for other programs, such as installers and scripts/, are not run.
RUNNABLE = re.compile(r"(pakfs|pakfs-build|\$EDITOR|eval|grep|rm|mkdir|cp) ")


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


def test_the_readmes_shell_examples_make_a_mod(follow):
    follow("README.md")
    assert contents("MyMod_P.pak") == {INI: b"MaxHealth=999\n"}


def test_the_modding_guide_changes_the_game(follow):
    follow("docs/modding.md")
    assert contents("Games/X") == {INI: b"MaxHealth=999\n"}


@pytest.mark.parametrize("page", ["docs/commands.md", "docs/desktop.md"])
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

"""The example mod builds, for a game with paks and for one with containers."""

import io
import os
import subprocess
import sysconfig

import pytest
import soundfile
from PIL import Image

import pakfs
from tests.helpers import games, manual
from tests.helpers.built import assert_sound, build
from tests.helpers.makeprops import PropertyMaker, Types
from tests.helpers.needs import need_program
from tests.helpers.trees import write_tree

EXAMPLE = manual.ROOT / "examples/axe"
ICON, SOUND = "/Game/UI/T_Sword.T_Sword", "/Game/Audio/S_Hit.S_Hit"
TITLE = {"Namespace": "Items", "Key": "Sword", "SourceString": "Sword"}


def game_files(engine):
    members = {"Damage": "Float", "Icon": "Object", "Sound": "Object", "Title": "Text"}
    types = Types({"DataTable": {"RowStruct": "Object"}, "ItemRow": members})
    maker = PropertyMaker(types, "/Game/Items/DT_Items", engine)
    maker.package.ref(ICON, "/Script/Engine.Texture2D")
    maker.package.ref(SOUND, "/Script/Engine.SoundWave")
    rows = maker.rows("ItemRow", {"Sword": {"Damage": 12.5, "Icon": ICON, "Sound": SOUND, "Title": TITLE}})
    maker.export("DT_Items", "/Script/Engine.DataTable", {"RowStruct": "/Script/Game.ItemRow"}, rows)
    return games.game_files(engine=engine) | maker.package.files(maker.parts())


@pytest.mark.linux
@pytest.mark.parametrize("containers", [False, True], ids=["paks", "containers"])
def test_the_axe_has_its_row_icon_sound_and_name(tmp_path, containers):
    need_program("jq")
    if containers:
        game = games.make_container_game(tmp_path / "X")
        write_tree(tmp_path / "cooked", game_files("5.3"))
        build(tmp_path / "cooked", game / games.PAKS / "pakchunk0-Windows.utoc", "--engine", "5.3", "--force")
    else:
        game = games.make_game(tmp_path / "X", game_files("4.27"))
    path = sysconfig.get_path("scripts") + os.pathsep + os.environ["PATH"]
    command = [need_program("bash"), EXAMPLE / "make.sh", game]
    done = subprocess.run(
        command, cwd=tmp_path, env=os.environ | {"PATH": path}, capture_output=True, timeout=100
    )
    assert done.returncode == 0, done
    assert (tmp_path / "Axe_P.utoc").exists() == containers
    if containers:
        assert_sound(tmp_path / "Axe_P.utoc")
    with pakfs.open([game, tmp_path / "Axe_P.pak"], views="all") as modded:
        axe = modded.load("/Game/Items/DT_Items")[0]["Rows"]["Axe"]
        assert (axe["Damage"], axe["Title"]["Key"]) == (20, "Axe")
        assert modded.refs(axe["Icon"]) == modded.refs(axe["Sound"]) == ["/Game/Items/DT_Items"]
        icon = Image.open(io.BytesIO(modded.read_bytes("Game/Content/UI/T_Axe.uasset.png")))
        assert (icon.size, icon.getpixel((0, 0))[3]) == ((64, 64), 0)
        [sound] = modded.glob("S_Swing.uasset.wav", "S_Swing.uasset.ogg")
        assert soundfile.info(io.BytesIO(modded.read_bytes(sound))).frames == 5500
        translation = modded.read_text(games.TRANSLATION + ".po")
        assert 'msgctxt "Items,Axe"\nmsgid "Axt"' in translation
        assert "Guten Tag" in translation

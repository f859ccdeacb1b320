"""Meshes through the commands."""

import pytest
import trimesh

from tests.helpers import games, maketexture
from tests.helpers.cli import invoke
from tests.helpers.makemesh import material, skeletal_mesh, static_mesh
from tests.helpers.makepak import make_pak

HERO, BROKEN = "Game/Content/Characters/SK_Hero.uasset", "Game/Content/SM_Broken.uasset"
FILES = {
    **games.game_files(),
    **maketexture.files(
        HERO, skeletal_mesh("/Game/Characters/SK_Hero", materials=["/Game/M_Hero.M_Hero"] * 2)
    ),
    **maketexture.files("Game/Content/M_Hero.uasset", material("/Game/M_Hero", ["/Game/UI/T_Sword"])),
}


def texture_size(path):
    first, _ = trimesh.load_scene(path).geometry.values()
    return first.visual.material.baseColorTexture.size


def test_the_manual_s_recipe(follow, home):
    games.make_game(home / "Games/X", FILES)
    follow("docs/guide.md", "Look at models")
    assert texture_size(home / "mnt/m" / f"{HERO}.glb") == (128, 128)
    assert texture_size(home / "models" / f"{HERO}.glb") == (128, 128)


def test_a_mesh_that_does_not_parse_is_named(tmp_path):
    broken = static_mesh("/Game/SM_Broken", lods=[".uptnl"])
    del broken[".uptnl"]
    game = games.make_game(tmp_path / "game", FILES | maketexture.files(BROKEN, broken))
    result = invoke("extract", game, tmp_path / "out", "--view", "glb")
    assert result.code and f"{BROKEN}.glb: the StaticMesh has no LOD with geometry" in result.err
    assert [path.name for path in (tmp_path / "out").rglob("*.glb")] == ["SK_Hero.uasset.glb"]


@pytest.mark.parametrize("has_record", [True, False])
def test_an_edited_glb_is_refused_and_an_unedited_one_is_not(tmp_path, has_record):
    game, folder = games.make_game(tmp_path / "game", FILES), tmp_path / "out"
    invoke("extract", game, folder, "--view", "glb")
    (folder / games.INI).write_bytes(b"MaxHealth=999\n")
    if not has_record:
        (folder / ".pakfs.json").unlink()
    arguments = "build", folder, tmp_path / "Mod_P.pak", "--game", game, "--force"
    assert invoke(*arguments).code == 0 and ".glb" not in invoke("list", tmp_path / "Mod_P.pak").out
    with (folder / f"{HERO}.glb").open("ab") as file:
        file.write(b"more")
    result = invoke(*arguments)
    assert result.code == 5 and f"{HERO}.glb: a .glb is read-only" in result.err


def test_decompile_does_not_take_a_changed_mesh_for_an_edited_glb(tmp_path):
    game = games.make_game(tmp_path / "game", FILES)
    finer = skeletal_mesh("/Game/Characters/SK_Hero", materials=["/Game/M_Hero.M_Hero"] * 2, side=7)
    make_pak(tmp_path / "Mod_P.pak", maketexture.files(HERO, finer))
    result = invoke("decompile", tmp_path / "Mod_P.pak", tmp_path / "edits", "--game", game)
    assert f"{HERO}: compiling its views would not give back" in result.out

import sys

from sample import pictures
from tests.helpers import makelocres, makeprops, makesound, maketexture
from tests.helpers.trees import write_tree

_FOLDER = "Game/Content/Dungeon"
_FOES = {"Goblin": {"MaxHealth": 30, "Speed": 4.5}, "Dragon": {"MaxHealth": 900, "Speed": 12.0}}
_TEXTS = {("Quests", "Start"): "Wake the dragon."}
_INI = b"[/Script/Game.Player]\nMaxHealth=100\nWalkSpeed=600\n"
_TEXTURES = {
    "T_Brick": (pictures.bricks, "PF_DXT1"),
    "T_Bump": (pictures.brick_normals, "PF_BC5"),
    "T_Lava": (pictures.lava, "PF_BC7"),
    "T_Water": (pictures.water, "PF_BC7"),
    "T_Wood": (pictures.planks, "PF_DXT1"),
}


def main(tree: str) -> None:
    packages = {
        "DT_Foe": makeprops.data_table(f"{_FOLDER}/DT_Foe.uasset", _FOES),
        "S_Bell": makesound.sound("/Game/Dungeon/S_Bell", makesound.wav(24_000)),
    }
    for name, (draw, pixel_format) in _TEXTURES.items():
        packages[name] = maketexture.texture(
            f"{_FOLDER}/{name}.uasset", draw(), pixel_format, bulk="inline", split=False
        )
    for name, parts in packages.items():
        write_tree(tree, maketexture.files(f"{_FOLDER}/{name}.uasset", parts))
    write_tree(
        tree, {f"{_FOLDER}/Quests.locres": makelocres.locres(_TEXTS), "Game/Config/DefaultGame.ini": _INI}
    )


main(sys.argv[1])

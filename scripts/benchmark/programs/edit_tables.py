"""edit_tables.py GAME MOD: set one value in every table of a game, with `Game.mod`."""

import sys

import pakfs

with pakfs.open(sys.argv[1]) as game, game.mod(sys.argv[2]) as mod:
    for path in game.glob("*.uasset"):
        mod.edit(path)[0]["Rows"]["Item0"]["Count"] = 1234

"""A modder at work on one table, through an overlay that is driven in this process, and by hand."""

import json
import time

from tests.helpers.cli import invoke
from tests.helpers.games import PAKS, ROWS, TABLE, make_game, rows_of, table_files
from tests.helpers.makepak import make_pak
from tests.helpers.overlays import editing, write

VIEW = TABLE + ".json"


def with_values(text, **values):
    """Return a table's view with values such as `Sword_Damage=9.0`."""
    document = json.loads(text)
    for place, value in values.items():
        row, member = place.split("_")
        document[0]["Rows"][row][member] = value
    return json.dumps(document, indent=2).encode() + b"\n"


def tick():
    """Let the clock of the file system move on."""
    time.sleep(0.012)


class Modder:
    def __init__(self, folder, rows=ROWS):
        self.game, self.overlay = make_game(folder / "X", table_files(rows)), folder / "mymod"
        self.paks, self.file, self.mod = self.game / PAKS, self.overlay / VIEW, folder / "Mod_P.pak"
        self._patches = 0

    def mounted(self, views=("raw", "json")):
        """Each use is a mount of its own, so a removed view shows again in the next."""
        return editing(self.game, self.overlay, views=frozenset(views))

    def edit(self, **values):
        with self.mounted() as tree:
            write(tree, VIEW, with_values(b"".join(tree.lookup(VIEW).stream()), **values))

    def edit_by_hand(self, **values):
        """Change the file in the overlay, or put one there that is made from the game's present view."""
        text = self.file.read_bytes() if self.file.exists() else self.present_view()
        self.file.parent.mkdir(parents=True, exist_ok=True)
        self.file.write_bytes(with_values(text, **values))

    def present_view(self):
        return invoke("cat", *self.paks.glob("pakchunk0*"), VIEW).raw

    def update(self, rows, as_patch=False):
        tick()
        if as_patch:
            self._patches += 1
            make_pak(self.paks / f"pakchunk0-Windows_{self._patches}_P.pak", table_files(rows))
        else:
            for patch in self.paks.glob("pakchunk0*_P.pak"):
                patch.unlink()
            make_game(self.game, table_files(rows))
        tick()

    def build(self, *flags, code=0):
        result = invoke("build", "--force", "--patch", self.overlay, self.mod, "--game", self.game, *flags)
        assert result.code == code, result.err
        return result.err

    def built_rows(self):
        """Return what a player with the game and this mod alone gets."""
        has_table = TABLE in invoke("list", self.mod).out
        return rows_of(self.mod) if has_table else rows_of(*self.paks.glob("pakchunk0*"))

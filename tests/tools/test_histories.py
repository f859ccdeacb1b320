"""Random histories of edits, undos, renames, updates, installs and merges.

After each build, every value is what the edit shows or what the game has now, or a message names its place.
"""

import itertools
import json
import random
import shutil

import pytest

from tests.helpers.cli import invoke
from tests.helpers.games import changed, rows_of, table_files
from tests.helpers.makepak import make_pak
from tests.helpers.modders import VIEW, Modder, tick
from tests.helpers.overlays import write

CELLS = [f"{row}_{member}" for row in ("Axe", "Bow", "Club") for member in "ABC"]


def cells(rows):
    return {f"{row}_{member}": value for row, members in rows.items() for member, value in members.items()}


def place(cell):
    return "Rows." + cell.replace("_", ".")


class History:
    def __init__(self, folder, seed):
        self.folder, self.chance, self.fresh = folder, random.Random(seed), itertools.count(100)
        self.rows = {row: dict.fromkeys("ABC", 1) for row in ("Axe", "Bow", "Club")}
        self.modder = Modder(folder, self.rows)
        self.earlier = {cell: [] for cell in CELLS}  # the game's earlier values
        self.edits = {}  # the new values that the user typed into the file that is there now
        self.away = None  # a file that was removed, and its edits
        self.restored = (
            set()
        )  # an old value that is typed again is an edit like any other, if no record has it
        self.steps = []
        self.modder.edit()

    def shown(self):
        return (
            cells(json.loads(self.modder.file.read_bytes())[0]["Rows"]) if self.modder.file.exists() else None
        )

    def edit(self):
        cell = self.chance.choice(CELLS)
        self.edits[cell] = next(self.fresh)
        self.chance.choice([self.modder.edit, self.modder.edit_by_hand])(**{cell: self.edits[cell]})

    def restore_an_old_value(self):
        if old := [(cell, values[-1]) for cell, values in self.earlier.items() if values]:
            cell, value = self.chance.choice(old)
            self.edits.pop(cell, None)
            self.restored.add(cell)
            self.chance.choice([self.modder.edit, self.modder.edit_by_hand])(**{cell: value})

    def undo(self):
        if not self.modder.file.exists():
            return
        self.away, self.edits = (self.modder.file.read_bytes(), self.edits), {}
        with self.modder.mounted() as tree:
            ways = [
                lambda: tree.unlink(VIEW),
                lambda: tree.rename(VIEW, "Game/away~"),
                self.modder.file.unlink,
            ]
            self.chance.choice(ways)()

    def bring_back(self):
        if self.away and not self.modder.file.exists():
            text, self.edits, self.away = *self.away, None
            with self.modder.mounted() as tree:
                write(tree, "Game/away~", text)
                ways = [
                    lambda: tree.rename("Game/away~", VIEW),
                    lambda: write(tree, VIEW, text),
                    lambda: self.modder.file.write_bytes(text),
                ]
                self.chance.choice(ways)()

    def update(self):
        values = {cell: next(self.fresh) for cell in self.chance.sample(CELLS, self.chance.randint(1, 3))}
        for cell in values:
            self.earlier[cell].append(cells(self.rows)[cell])
        self.rows = changed(self.rows, **values)
        self.modder.update(self.rows, as_patch=self.chance.random() < 0.3)

    def uninstall(self):
        for mod in self.modder.paks.rglob("My*.pak"):
            mod.unlink()

    def install(self):
        self.build()
        if self.chance.random() < 0.7:
            self.uninstall()
        name = self.chance.choice(["", "~mods/"]) + f"My{next(self.fresh)}_9_P.pak"
        (self.modder.paks / "~mods").mkdir(exist_ok=True)
        shutil.copy(self.modder.mod, self.modder.paks / name)
        if self.chance.random() < 0.3:  # as in a fresh clone
            (self.modder.overlay / ".pakfs/builds.jsonl").unlink()

    def merge(self):
        built, theirs = self.build(), {self.chance.choice(CELLS): next(self.fresh)}
        other = make_pak(self.folder / "Other_P.pak", table_files(changed(self.rows, **theirs))).path
        both = self.folder / f"MyBoth{next(self.fresh)}_9_P.pak"
        result = invoke("merge", self.modder.mod, other, both, "--game", self.modder.game, "--json")
        conflicts = [conflict["where"] for conflict in json.loads(result.out)["conflicts"]]
        merged, game = cells(rows_of(both)), cells(self.rows)
        for cell, value in [*built.items(), *theirs.items()]:
            assert value in (merged[cell], game[cell]) or place(cell) in conflicts, self.steps
        if self.chance.random() < 0.5:
            shutil.copy(both, self.modder.paks)

    def build(self):
        tick()
        said = self.modder.build("-v")
        built, shown, game = cells(self.modder.built_rows()), self.shown(), cells(self.rows)
        for cell, value in built.items():
            is_named = place(cell) in said
            assert value == self.edits.get(cell, value), (cell, said, self.steps)
            assert value == (shown or game)[cell] or is_named, (cell, said, self.steps)
            assert value not in self.earlier[cell] or is_named or cell in self.restored, (
                cell,
                said,
                self.steps,
            )
        return built

    def play(self, length):
        steps = [self.edit] * 3 + [self.update, self.undo, self.bring_back] * 2
        steps += [self.restore_an_old_value, self.install, self.uninstall, self.merge, self.build]
        for step in self.chance.choices(steps, k=length):
            self.steps.append(step.__name__)
            step()
        self.build()


@pytest.mark.linux
@pytest.mark.parametrize("seed", [*range(10), 40, 63])
def test_each_edit_ends_up_in_the_mod_or_in_a_message(tmp_path, seed):
    History(tmp_path, seed).play(16)

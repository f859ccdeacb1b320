"""The line diff of views."""

import difflib
import random

from pakfs.assets.views.kinds import KINDS
from pakfs.tools.diff.patience import PatienceMatcher
from pakfs.tools.diff.unified import _view_diff


def test_the_steps_turn_any_old_text_into_the_new():
    chance = random.Random(0)
    for _ in range(300):
        words = range(chance.choice([2, 20, 500]))
        old = chance.choices(words, k=chance.randrange(150))
        new = [one for word in old for one in chance.choices([[word], [], [word, chance.choice(words)]])[0]]
        steps = PatienceMatcher(old, new).get_opcodes()
        assert [one for _, start, end, _, _ in steps for one in old[start:end]] == old
        assert new == [
            one
            for tag, start, end, new_start, new_end in steps
            for one in (old[start:end] if tag == "equal" else new[new_start:new_end])
        ]


def test_lines_that_are_never_unique_still_match():
    old, new = (["{", value, "}"] * 2000 for value in "ab")
    assert sum(block.size for block in PatienceMatcher(old, new).get_matching_blocks()) == 4000


def test_hunks_are_spelled_as_difflib_spells_them():
    text = [f"{number}\n" for number in range(30)]
    for old, new in [(text, text[1:20] + text[21:]), ([], text[:1]), (text[:2], []), (text, text), ([], [])]:
        assert _view_diff(old, new, KINDS["po"]) == list(difflib.unified_diff(old, new))[2:]

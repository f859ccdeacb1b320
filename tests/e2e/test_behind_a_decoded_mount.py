"""People work in the overlay folder while views are open."""

import pytest

from tests.helpers.games import ROWS, TABLE, make_container_game
from tests.helpers.trees import write_tree


@pytest.mark.parametrize(
    ("libfuse", "views", "path"),
    [(2, "raw,json", f"{TABLE}.json"), (3, "raw,json", f"{TABLE}.json"), (3, "legacy", TABLE)],
    indirect=["libfuse"],
)
def test_a_view_follows_what_is_put_over_it_and_taken_away(mount, libfuse, views, path, tmp_path):
    game = make_container_game(tmp_path / "X", rows={f"Row{n}": ROWS["Sword"] for n in range(200)})
    overlay = tmp_path / "overlay"
    view = mount(game, "--view", views, "--overlay", overlay, libfuse=libfuse) / path
    original = view.read_bytes()
    edited = b"e" * len(original)
    for mode in ("rb", "r+b"):
        assert view.read_bytes() == original
        write_tree(overlay, {path: edited})
        with open(view, mode, buffering=0) as old:
            assert old.read(1) == b"e"
            (overlay / path).unlink()
            with open(view, "rb") as new:
                assert old.readall() == original[1:]
                assert new.read() == original

"""`pakfs grep` skips views by a byte search of their packages, and never loses a match by it."""

import re
from collections import defaultdict

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import pakfs
from pakfs.tools.grep import candidates
from pakfs.tools.grep.pattern import Pattern
from tests.helpers import games, real_assets
from tests.helpers.cli import invoke
from tests.helpers.makepak import make_pak
from tests.helpers.trees import write_tree

REAL = {
    "zen": ("ue5.8/iostore", "ue5.8/usmap/CUE4ParseFixtures-Uncompressed.usmap"),
    "zen with no mappings": ("ue5.8/iostore", None),
    "legacy": ("mods/drg-mods/missionselector_P.pak", None),
}


def tables(titles):
    files = {}
    for number, title in enumerate(titles):
        files |= games.table_files({"Row": {"Title": title}}, f"Game/Content/DT_{number}.uasset")
    return files


def assert_loses_nothing(game, views, text, ignore_case=False):
    """Return how many views were ruled out."""
    pattern = Pattern(text, ignore_case, fixed=True)
    ruled_out = candidates.views_without(game._session, list(game._session.files(["*.json"])), pattern)
    assert [path for path in ruled_out if pattern.search(views[path])] == [], text
    return len(ruled_out)


@pytest.fixture(autouse=True)
def in_this_process(monkeypatch):
    monkeypatch.setattr("pakfs.support.threads.usable_cores", lambda: 1)
    monkeypatch.setattr(candidates, "_ALWAYS_MADE", 1)


@settings(max_examples=30)
@given(
    titles=st.lists(st.text('xyzqkPf\n\t\x01\x9f"é\u212a', min_size=8), min_size=3, max_size=3),
    data=st.data(),
)
def test_no_piece_of_a_made_view_is_lost(tmp_path_factory, titles, data):
    make_pak(pak := tmp_path_factory.mktemp("game") / "game.pak", tables(titles))
    with pakfs.open(pak, views="json") as game:
        views = {path: game.read_text(path) for path in game.glob()}
        line = next(line for line in views["Game/Content/DT_2.uasset.json"].split("\n") if "Title" in line)
        start = data.draw(st.integers(len(line.partition(":")[0]), len(line) - 4))
        piece, ignore_case = line[start : start + data.draw(st.integers(4, 12))], data.draw(st.booleans())
        assert_loses_nothing(game, views, piece.replace("\u212a", "k") if ignore_case else piece, ignore_case)


@pytest.mark.parametrize("name", REAL)
def test_no_word_of_a_real_view_is_lost(corpus, name):
    """It tries the words that a view has and its own package lacks, since those come from elsewhere."""
    source, mappings = (path and real_assets.ASSETS / "packages" / path for path in REAL[name])
    with pakfs.open(source, views=["raw", "json"], mappings=mappings) as game:
        views = {path: game.read_text(path) for path in game.glob("*.json")}
        known = candidates._common_text(game._session).lower()
        foreign = defaultdict(set)
        for path, text in views.items():
            stem = path.rsplit(".", 2)[0]
            own = b"".join(map(game.read_bytes, game.glob(f"{stem}.u[ame][sax]*"))).lower()
            for word in set(re.findall("[a-z]{4,}", text.lower())):
                if word.encode() not in own and word.encode() not in known:
                    foreign[word].add(path)
        words = [word for word in sorted(foreign) if word.strip("abcdef")]
        for word in words[:: 1 + len(words) // 12]:
            assert_loses_nothing(game, views, word, ignore_case=True)
        assert assert_loses_nothing(game, views, "Zweihander") >= len(views) - 1


def test_the_command_gives_the_same_with_few_views_made(tmp_path, monkeypatch):
    from pakfs.assets.views.json import JsonView

    make_pak(pak := tmp_path / "game.pak", tables(["plain"] * 5 + ["a Zweihander"] + ["plain"] * 4))
    made, make = [], JsonView.make
    monkeypatch.setattr(JsonView, "make", lambda view: made.append(view.asset.path) or make(view))
    assert (
        invoke("grep", "-il", "zweihander|claymore", pak, "--view", "json").out
        == "Game/Content/DT_5.uasset.json\n"
    )
    assert made == ["Game/Content/DT_0.uasset", "Game/Content/DT_5.uasset"]
    counts = invoke("grep", "-c", "Zweihander", pak, "--view", "json").out
    assert [line[-1] for line in counts.splitlines()] == list("0000010000")


def test_a_header_with_a_slash_before_a_dot_is_not_taken_for_an_importer(tmp_path):
    files = tables(["plain"] * 3) | games.table_files({"Zweihander": {}}, "Game/Content/DT_Rare.uasset")
    files |= games.table_files({"A/.B": {}}, "Game/Content/DT_Other.uasset")
    make_pak(pak := tmp_path / "game.pak", files)
    with pakfs.open(pak) as game:
        packages = list(game._session.files(["*.uasset"]))
        assert candidates.packages_with(game._session, packages, ["zweihander"]) == {
            "game/content/dt_rare.uasset"
        }


def test_a_copied_header_matches_by_the_data_that_it_borrows(tmp_path):
    make_pak(pak := tmp_path / "game.pak", files := tables(["plain"] * 5 + ["a Zweihander"]))
    write_tree(tmp_path / "mod", {"Game/Content/DT_New.uasset": files["Game/Content/DT_5.uasset"]})
    result = invoke("grep", "-l", "Zweihander", pak, "--view", "json", "--overlay", tmp_path / "mod")
    assert result.out.split() == ["Game/Content/DT_5.uasset.json", "Game/Content/DT_New.uasset.json"]


def test_a_loose_folder_matches_by_what_it_imports_from_beside_it(tmp_path):
    files, usmap = games.blueprint_game("Zweihander")
    write_tree(tmp_path, files | {"m.usmap": usmap})
    result = invoke(
        "grep",
        "-l",
        "Zweihander",
        tmp_path / "Game/Content/Uses",
        "--view",
        "json",
        "--mappings",
        tmp_path / "m.usmap",
    )
    assert len(result.out.split()) == 40

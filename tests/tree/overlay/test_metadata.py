"""The metadata's format, and the deletions that are worked out from it."""

import pytest

import pakfs
from pakfs.support.errors import UsageError
from pakfs.tree.overlay.metadata import read_metadata
from pakfs.tree.overlay.scan import deleted_files, scan
from tests.helpers.makepak import KEY
from tests.helpers.overlays import editing, make_game, write
from tests.helpers.samples import merged_of
from tests.helpers.trees import read_tree, write_tree

MAPS = ["Game/Content/Maps/A.umap", "Game/Content/Maps/B.umap"]


@pytest.fixture
def log(tmp_path):
    with editing(make_game(tmp_path), tmp_path / "overlay") as tree:
        write(tree, "Readme.txt", b"edited", flags=0)
    return max((tmp_path / "overlay/.pakfs/records").iterdir())


@pytest.mark.linux
def test_it_records_the_sources_and_no_key(tmp_path):
    assert read_metadata(tmp_path) is None
    pak = make_game(tmp_path, version="8B", key=KEY, encrypt_index=True, mount_point="../../../X/")
    key = KEY if isinstance(KEY, str) else KEY.hex()
    with editing(pak, tmp_path / "overlay", keys=key) as tree:
        tree.unlink("X/Readme.txt")
    metadata = read_metadata(tmp_path / "overlay")
    assert (metadata.sources, metadata.origin.mount_point, metadata.origin.version) == (
        [str(pak)],
        "../../../X/",
        "8B",
    )
    assert key[-32:].lower() not in str(read_tree(tmp_path / "overlay")).lower()


@pytest.mark.linux
def test_a_record_cut_at_any_length_is_passed_over(log, tmp_path):
    whole = log.read_bytes()
    last = whole.rindex(b"\n", 0, -1) + 1
    for length in range(len(whole)):
        log.write_bytes(whole[:length])
        assert list(read_metadata(tmp_path / "overlay").originals) == ["readme.txt"] * (
            length == len(whole) - 1
        )
    for length in (0, 5, last + 5, len(whole) - 1):
        log.write_bytes(whole[:length])
        (tmp_path / "overlay/Game/Content/Maps/.wh.A.umap").unlink(missing_ok=True)
        with editing(tmp_path / "Paks", tmp_path / "overlay") as tree:
            tree.unlink(MAPS[0])
        assert MAPS[0].lower() in read_metadata(tmp_path / "overlay").originals


@pytest.mark.parametrize(
    "line",
    [b"nonsense", b"[]", b"7", b"{}", b'{"original": "a", "size": "1"}', b'{"marker": "a", "hid": [1]}'],
)
@pytest.mark.linux
def test_a_damaged_record_is_named_with_a_way_out(log, tmp_path, line):
    log.write_bytes(log.read_bytes() + line + b"\n")
    with pytest.raises(pakfs.CorruptError, match=r"\.jsonl: line 3 is damaged; remove that line"):
        read_metadata(tmp_path / "overlay")


@pytest.mark.linux
def test_a_newer_format_is_refused(log, tmp_path):
    log.write_bytes(log.read_bytes().replace(b'"format_version": 2', b'"format_version": 3'))
    with pytest.raises(pakfs.UnsupportedError, match="upgrade pakfs"):
        pakfs.open(tmp_path / "Paks", overlay=tmp_path / "overlay")


@pytest.mark.parametrize(
    ("by_hand", "expected"),
    [
        ({"game/content/.wh.maps": b""}, MAPS),
        ({"Game/Content/Maps/.wh..wh..opq": b"", "Game/Content/Maps/a.umap": b"a"}, MAPS[1:]),
        ({"Game/Content/Maps": b"a file in place of a folder"}, MAPS),
        ({"Readme.txt/in place of a file": b""}, ["Readme.txt"]),
        ({".wh.never-packed.txt": b"", ".wh...": b"", "Game/.git/.wh.x": b""}, []),
    ],
)
def test_markers_made_by_hand_become_exact_paths(tmp_path, by_hand, expected):
    with pakfs.open(make_game(tmp_path)) as game:
        assert (
            deleted_files(scan(write_tree(tmp_path / "overlay", by_hand)), merged_of(game), None) == expected
        )


def test_without_the_game_a_folder_marker_made_by_hand_is_an_error(tmp_path):
    assert deleted_files(scan(write_tree(tmp_path, {"a/.wh.b.txt": b""})), None, None) == ["a/b.txt"]
    with pytest.raises(UsageError, match="a/Maps: only the game's archives"):
        deleted_files(scan(write_tree(tmp_path, {"a/.wh.Maps": b""})), None, None)

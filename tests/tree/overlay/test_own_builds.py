"""What counts as the game when a loose file is compared with it, and what is the user's installed mod."""

import os

import pytest

import pakfs
from pakfs.support import storage
from pakfs.tree.merged.install import GameInstall
from pakfs.tree.overlay.metadata import read_metadata, record_build
from pakfs.tree.overlay.scan import is_unchanged
from tests.helpers.makepak import KEY, make_pak
from tests.helpers.maketoc import make_container
from tests.helpers.overlays import editing, make_game, write
from tests.helpers.samples import merged_of
from tests.helpers.trees import write_tree


def unchanged(source, overlay, path="Readme.txt"):
    with pakfs.open(source) as game:
        metadata = read_metadata(overlay)
        return is_unchanged(path, overlay / path, metadata, GameInstall(merged_of(game)))


def record(overlay, path):
    with pakfs.open(path) as built:
        (archive,) = merged_of(built).archives
        record_build(overlay, archive.facts.index_sha1 or f"{archive.container_id:016x}", archive.disk_size)


@pytest.mark.parametrize(
    ("patch", "loose", "expected"),
    [
        (None, b"read me", True),
        (None, b"read ME", False),
        (None, b"read me!", False),
        ("game_0_P.pak", b"patched", True),
        ("game_P.pak", b"read me", False),
        ("Mod_P.pak", b"patched", False),  # perhaps built from another clone of this overlay
    ],
)
def test_a_file_put_in_by_hand_is_compared_with_the_game(tmp_path, patch, loose, expected):
    source = make_game(tmp_path).parent
    if patch:
        make_pak(source / patch, {"Readme.txt": b"patched"})
    assert (
        unchanged(source, write_tree(tmp_path / "overlay", {"readme.TXT": loose}), "readme.TXT") == expected
    )


def test_a_file_that_the_game_will_not_give_counts_as_changed(tmp_path):
    pak = make_game(tmp_path, key=KEY, encrypt=True)
    assert not unchanged(pak, write_tree(tmp_path / "overlay", {"Readme.txt": b"read me"}))


@pytest.mark.parametrize(("saved", "expected"), [(b"read me", True), (b"patched", False)])
@pytest.mark.linux
def test_the_record_tells_an_update_from_an_installed_edit(tmp_path, saved, expected):
    with editing(source := make_game(tmp_path).parent, tmp_path / "overlay") as tree:
        write(tree, "Readme.txt", saved, flags=0)
    make_pak(source / "game_P.pak", {"Readme.txt": b"patched"})
    assert unchanged(source, tmp_path / "overlay") == expected


@pytest.mark.parametrize(("make", "name"), [(make_pak, "Mod_P.pak"), (make_container, "Mod_P.utoc")])
@pytest.mark.linux
def test_an_installed_build_reads_on_after_the_next_has_replaced_it(tmp_path, monkeypatch, make, name):
    monkeypatch.setattr(storage, "_descriptor_budget", lambda: 1)
    source, overlay = make_game(tmp_path).parent, tmp_path / "overlay"
    make(source / name, {"Mine.txt": b"first build"})
    make(tmp_path / "next" / name, {"Mine.txt": b"the second build"})
    with editing(source, overlay):
        record(overlay, source / name)
    with editing(source, overlay) as tree:
        (own,) = filter(read_metadata(overlay).is_own_build, tree.merged.archives)
        assert own.path == str(source / name)
        for file in (tmp_path / "next").iterdir():
            file.replace(source / file.name)
        assert tree.lookup("Readme.txt").read(0, 99) == b"read me"
        assert tree.lookup("Mine.txt").read(0, 99) == b"first build"
        kept_by_the_prefetcher = [os.readlink(f"/proc/self/fd/{one}") for one in storage.held_descriptors()]
        assert f"{source / name} (deleted)" in kept_by_the_prefetcher

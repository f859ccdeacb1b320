"""Editing views in a real mount, with the programs that people use, and building them."""

import io
import json
import mmap
import os
import subprocess

import pytest
from PIL import Image

import pakfs
from tests.helpers import makeprops, maketexture
from tests.helpers.cli import invoke, run
from tests.helpers.games import (
    ROWS,
    SOUND,
    TABLE,
    TEXTS,
    TEXTURE,
    TRANSLATION,
    changed,
    game_files,
    make_game,
    rows_of,
    table_files,
)
from tests.helpers.mounts import wait_until
from tests.helpers.needs import need_program
from tests.helpers.samples import contents
from tests.helpers.trees import write_tree

VIEW = TABLE + ".json"
EDITED = changed(Sword_Damage=99.5)


@pytest.fixture
def game(tmp_path):
    return make_game(tmp_path / "X")


@pytest.fixture
def overlay(tmp_path):
    return tmp_path / "mymod"


@pytest.fixture
def mod(tmp_path):
    return tmp_path / "Mod_P.pak"


@pytest.fixture
def editable(mount, game, overlay):
    return mount(game, "--decode", "--overlay", overlay)


def shell(line, folder):
    done = subprocess.run([need_program("bash"), "-ec", line], cwd=folder, capture_output=True, timeout=60)
    assert (done.returncode, done.stderr) == (0, b""), line
    return done.stdout


def build(*arguments):
    result = run("build", "--force", "--patch", *arguments)
    assert result.code == 0, result.err
    return result


def edit(file, old, new):
    file.write_bytes(file.read_bytes().replace(old.encode(), new.encode()))


def rows_in(folder):
    return json.loads((folder / VIEW).read_bytes())[0]["Rows"]


@pytest.mark.parametrize("with_overlay", [False, True])
def test_a_decoded_mount_is_a_folder(mount, game, tmp_path, overlay, libfuse, with_overlay):
    folder = mount(game, "--decode", *(["--overlay", overlay] * with_overlay), libfuse=libfuse)
    shell(f"{need_program('rsync')} -a ./ {tmp_path}/copy", folder)
    with pakfs.open(game, views=["raw", "json", "png", "audio", "po"]) as opened:
        for path in opened.glob():
            with (
                open(folder / path, "rb") as file,
                mmap.mmap(file.fileno(), 0, prot=mmap.PROT_READ) as mapped,
            ):
                assert mapped[:] == (tmp_path / "copy" / path).read_bytes() == opened.read_bytes(path)
    inodes = [path.stat().st_ino for path in folder.rglob("*")]
    assert len(set(inodes)) == len(inodes)


@pytest.mark.parametrize(
    "line",
    [
        "sed -i s/12.5/99.5/ $F",
        "sed s/12.5/99.5/ $F > $T/new; cat $T/new > $F",
        "jq '.[0].Rows.Sword.Damage = 99.5' $F > $F.tmp; mv $F.tmp $F",
        "jq -Sc '.[0].Rows.Sword.Damage = 99.5' $F > $T/new; mv $T/new $F",
        "mv $F $F.old; set -C; sed s/12.5/99.5/ $F.old > $F; rm $F.old",
        "sed s/12.5/99.5/ $F > $T/new; install -m 644 $T/new $F",
        "vim.tiny -es -u NONE -c '%s/12.5/99.5/' -c wq $F",
        "vim.tiny -es -u NONE -c 'set backup backupcopy=no' -c '%s/12.5/99.5/' -c wq $F",
        "exec 3<$F; sed -i s/12.5/99.5/ $F; grep -q 12.5 <&3",
        "sed 's/12.5/99.5/; s/$/\\r/' $F | iconv -t utf-16 > $T/new; cp $T/new $F",
    ],
)
def test_a_view_saves_from_any_program(editable, game, overlay, mod, tmp_path, line):
    need_program("jq"), need_program("vim.tiny")
    shell(f"F={VIEW} T={tmp_path}; {line}", editable)
    assert rows_in(editable) == rows_in(overlay) == EDITED
    make_game(game, rows=changed(Shield_MaxHealth=350))
    build(overlay, mod)
    assert contents(mod).keys() == table_files().keys()
    assert rows_of(mod) == changed(EDITED, Shield_MaxHealth=350)


def test_a_table_a_texture_and_a_translation_make_one_mod(editable, game, mod):
    painted = maketexture.picture(128, 128, seed=7)
    edit(editable / VIEW, "12.5", "99.5")
    edit(editable / (TRANSLATION + ".po"), "Guten Tag", "Servus")
    (editable / (TEXTURE + ".png")).write_bytes(maketexture.png_of(painted))
    os.utime(editable / (SOUND + ".wav"))
    report = json.loads(run("status", editable, "--json").out)
    assert report["views"] == report["changed"] == [VIEW, TRANSLATION + ".po", TEXTURE + ".png"]
    assert (report["added"], report["unchanged"], report["errors"]) == ([], [SOUND + ".wav"], [])
    build(editable, mod)
    assert contents(mod).keys() == {
        path for path in game_files() if "Audio" not in path and "Config" not in path
    }
    assert rows_of(game, mod) == EDITED
    assert 'msgid "Servus"' in invoke("cat", mod, TRANSLATION + ".po").out
    shown = Image.open(io.BytesIO(invoke("cat", mod, TEXTURE + ".png").raw)).convert("RGB").tobytes()
    errors = [abs(a - b) for a, b in zip(shown, painted.convert("RGB").tobytes(), strict=True)]
    assert sum(errors) / len(errors) < 4


def test_all_errors_come_at_once_and_nothing_is_written(editable, mod):
    edit(editable / VIEW, "12.5", '"high"')
    edit(editable / (TRANSLATION + ".po"), "Greeting", 'Gree"ting')
    (editable / (SOUND + ".wav")).write_bytes(b"RIFF")
    (editable / "Game/Content/Stray.uasset.json").write_text("[]")
    result = run("build", "--patch", editable, mod)
    assert (result.code, mod.exists()) == (5, False)
    for said in (result.err, run("status", editable).out):
        assert 'DT_Items.uasset.json: Rows.Sword.Damage: expected a number, got "high"' in said
        assert all(word in said for word in ("Game.locres.po: line", "S_Hit.uasset.wav: ", "no Stray.uasset"))


def test_removing_a_view_takes_the_edit_back(editable, overlay, mount):
    edit(editable / VIEW, "12.5", "99.5")
    os.remove(editable / VIEW)
    os.remove(editable / (TEXTURE + ".png"))
    assert wait_until((editable / VIEW).exists) and wait_until((editable / (TEXTURE + ".png")).exists)
    assert rows_in(editable) == ROWS
    assert (editable / TABLE).exists() and (editable / TEXTURE).exists()
    mount.unmount(editable)
    assert [path for path in overlay.rglob("*") if path.is_file() and "DT_Items" in path.name] == []
    assert run("status", overlay).out == ""


@pytest.mark.parametrize(
    "line",
    ["rm -r Game/Content", "rm Game/Content/*/*.u* && rm -r Game/Content", "find Game/Content -delete"],
)
def test_a_folder_with_views_can_be_removed(mount, game, overlay, libfuse, line):
    folder = mount(game, "--decode", "--overlay", overlay, libfuse=libfuse)
    edit(folder / VIEW, "12.5", "99.5")
    shell(line, folder)
    assert os.listdir(folder / "Game") == ["Config"]


@pytest.mark.parametrize("line", ["rm -r Game/Content", "find Game/Content -delete"])
def test_hidden_assets_outlive_their_views_and_their_folder(mount, game, overlay, libfuse, line):
    folder = mount(game, "--view", "json,po", "--overlay", overlay, libfuse=libfuse)
    edit(folder / VIEW, "12.5", "99.5")
    with pytest.raises(PermissionError):
        (folder / "Game/Content/New.uasset").write_bytes(b"")
    with pytest.raises(OSError, match="not empty"):
        os.rmdir(folder / "Game/Content/UI")
    shell(f"{line}; mkdir -p Game/Content/Items; echo new > Game/Content/Items/new.txt", folder)
    assert wait_until((folder / VIEW).exists) and rows_in(folder) == ROWS
    report = json.loads(run("status", folder, "--json").out)
    assert (report["deleted"], report["changed"]) == ([TRANSLATION], [])
    assert report["added"] == ["Game/Content/Items/new.txt"]


def test_a_view_follows_its_asset_even_under_an_open_handle(editable, overlay):
    with open(editable / VIEW, "rb", buffering=0) as old:
        assert old.read(1) == b"["
        write_tree(overlay, table_files(changed(Sword_Title="A much longer title")))
        assert wait_until(lambda: b"longer" in (editable / VIEW).read_bytes())
        old.read()
        assert wait_until(lambda: (editable / VIEW).read_bytes().endswith(b"]\n"))
    assert rows_in(editable) == changed(Sword_Title="A much longer title")


def test_updates_that_touch_the_edit(editable, game, overlay, mod, mount):
    edit(editable / VIEW, "12.5", "99.5")
    edit(editable / (TRANSLATION + ".po"), "Guten Tag", "Servus")
    mount.unmount(editable)
    make_game(
        game, rows=changed(Sword_Damage=13.0), texts=TEXTS | {("UI", "Farewell"): "Ade", ("UI", "New"): "Neu"}
    )
    assert "Rows.Sword.Damage" in build(overlay, mod).err
    assert rows_of(mod) == EDITED
    assert all(word in invoke("cat", mod, TRANSLATION + ".po").out for word in ("Servus", "Ade", "Neu"))
    make_game(game, rows={"Shield": ROWS["Shield"]})
    result = run("build", "--force", "--patch", overlay, mod)
    assert (result.code, "Rows.Sword" in result.err) == (5, True)


def test_the_installed_build_never_counts_as_the_game(mount, game, overlay):
    installed = game / "Game/Content/Paks/~mods/Mod_P.pak"
    installed.parent.mkdir()
    folder = mount(game, "--decode", "--overlay", overlay)
    edit(folder / VIEW, "12.5", "99.5")
    build(folder, installed)
    mount.unmount(folder)
    folder = mount(game, "--decode", "--overlay", overlay)
    os.remove(folder / VIEW)
    assert wait_until((folder / VIEW).exists)
    assert rows_in(folder) == ROWS
    edit(folder / VIEW, "300", "301")
    build(folder, installed)
    assert rows_of(game) == changed(Shield_MaxHealth=301)


def test_a_whole_build_packs_no_view(mount, game, tmp_path):
    assert run("build", mount(game, "--view", "json,png"), tmp_path / "all.pak").code == 0
    assert contents(tmp_path / "all.pak") == game_files()


def test_writing_half_of_a_legacy_pair_brings_the_other_along(mount, overlay, tmp_path):
    game = make_game(tmp_path / "Z", table_files(engine="5.3", zen=True))
    folder = mount(game, "--view", "legacy,json", "--overlay", overlay)
    header = (folder / TABLE).read_bytes()
    edit(folder / TABLE.replace(".uasset", ".uexp"), "A sword", "A spear")
    assert (overlay / TABLE).read_bytes() == (folder / TABLE).read_bytes() == header
    assert rows_in(folder) == changed(Sword_Title="A spear")


def test_a_decoded_mount_differs_from_its_game_by_its_edits_alone(editable, game):
    assert [invoke("diff", game, editable, *flags).code for flags in ([], ["--view", "json"])] == [0, 0]
    edit(editable / VIEW, "12.5", "99.5")
    assert invoke("diff", game, editable).out.split() == ["added", VIEW]
    assert invoke("diff", game, editable, "--view", "json").out.split() == ["changed", VIEW]


def test_a_view_is_whole_right_after_its_asset_was_replaced(mount, game, overlay, libfuse):
    folder = mount(game, "--decode", "--overlay", overlay, libfuse=libfuse)
    for length in (50, 200, 1, 400):
        rows = changed(Sword_Title="x" * length)
        (folder / VIEW).stat()
        for path, data in table_files(rows).items():
            (folder / path).write_bytes(data)
        assert rows_in(folder) == rows


def test_a_view_keeps_its_inode_through_the_first_edit_and_never_shares_it(editable):
    view, moved = editable / VIEW, editable / "moved.json"
    before = view.stat().st_ino
    with view.open("ab") as file:
        assert os.fstat(file.fileno()).st_ino == before
    view.rename(moved)
    wait_until(view.exists)
    assert not view.samefile(moved)


def test_an_overlay_remembers_its_mappings(mount, tmp_path, overlay, mod):
    (usmap := tmp_path / "X.usmap").write_bytes(makeprops.table_mappings(ROWS))
    game = make_game(tmp_path / "X", table_files(unversioned=True))
    edit(mount(game, "--decode", "--mappings", usmap, "--overlay", overlay) / VIEW, "12.5", "99.5")
    build(overlay, mod)
    assert rows_of(mod, mappings=usmap) == EDITED


@pytest.mark.linux
def test_a_view_follows_an_asset_that_keeps_its_size_and_time(game, overlay):
    with pakfs.open(game, overlay=write_tree(overlay, table_files()), views=["json"]) as opened:
        assert json.loads(opened.read_text(VIEW))[0]["Rows"] == ROWS
        for path, data in table_files(EDITED).items():
            before = (overlay / path).stat()
            (overlay / path).write_bytes(data)
            os.utime(overlay / path, ns=(before.st_atime_ns, before.st_mtime_ns))
        assert wait_until(lambda: json.loads(opened.read_text(VIEW))[0]["Rows"] == EDITED)

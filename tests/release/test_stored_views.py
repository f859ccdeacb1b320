"""Edited views that a release stored still show in a mount, and build."""

import io
import json

import pytest
from PIL import Image

import pakfs
from tests.release import surface

TABLE = "Game/Content/Items/DT_Items.uasset.json"
TEXTURE = "Game/Content/UI/T_Sword.uasset.png"
WITH_VIEWS = [release for release in surface.RELEASES if release.name != "0.1.0"]


@pytest.fixture(params=WITH_VIEWS, ids=lambda release: release.name, autouse=True)
def stored(request, tmp_path, monkeypatch):
    surface.unpack_files(surface.recorded(request.param, "files"), tmp_path)
    monkeypatch.chdir(tmp_path)


def test_a_stored_picture_builds():
    assert surface.run("pakfs-build --patch edits New_P.pak")[0] == 0
    with pakfs.open("New_P.pak", views=["png"]) as mod:
        picture = Image.open(io.BytesIO(mod.read_bytes(TEXTURE))).convert("RGB")
    assert picture.getcolors() == [(64, (255, 0, 0))]


def test_stored_edits_mount_and_take_more(mount):
    table = mount("V", "--decode", "--overlay", "edits") / TABLE
    table.write_text(table.read_text().replace("300", "7"))
    assert surface.run("pakfs-build --patch edits New_P.pak")[0] == 0
    rows = json.loads(surface.run(f"pakfs cat New_P.pak {TABLE}")[1])[0]["Rows"]
    assert [row["MaxHealth"] for row in rows.values()] == [999, 7]

"""Textures that the engine cooked, against their source images and other readers' answers."""

import hashlib
import io

import pytest
from PIL import Image, ImageChops, ImageOps, ImageStat

from pakfs.assets.classes.texture.platform_data import find_platform_data
from pakfs.assets.package import PackageLoader
from pakfs.assets.source import Compiled, EditError
from tests.helpers import real_assets
from tests.helpers.maketexture import png_of
from tests.helpers.textures import (
    compile_png,
    compressed,
    edited,
    find_texture,
    mean_error,
    pixel_digest,
    shown,
)

TEXTURES = [entry for entry in real_assets.MEDIA if entry["kind"] == "texture"]
pytestmark = [
    pytest.mark.usefixtures("corpus"),
    pytest.mark.parametrize("entry", TEXTURES, ids=real_assets.label),
]


def cells(length):
    return [(i * length // 8, max(i * length // 8 + 1, (i + 1) * length // 8)) for i in range(8)]


def test_the_view_shows_the_reference_picture(entry):
    _, asset = real_assets.open_media(entry)
    texture, reference = find_texture(asset), entry["reference"]
    stored = texture.read(0, texture.size + 1)
    assert len(stored) == texture.size
    assert pixel_digest(stored) == pixel_digest(compressed(texture))
    image = Image.open(io.BytesIO(stored)).convert("RGBA")
    assert (texture.picture.form.name, image.size) == (
        entry["pixel_format"],
        (entry["width"], entry["height"] * entry["slices"]),
    )
    grid = bytes.fromhex(reference["grid"])
    for name, stored_as in zip(reference["channels"], reference.get("stored_as", "RGBA"), strict=False):
        channel = image.getchannel(stored_as)
        boxes = [
            (left, top, right, low) for top, low in cells(image.height) for left, right in cells(image.width)
        ]
        for box, expected in zip(boxes, grid["RGBA".index(name) :: 4], strict=True):
            assert abs(round(ImageStat.Stat(channel.crop(box)).mean[0]) - expected) <= reference["grid_error"]
        if "image" in reference:
            source = Image.open(real_assets.ASSETS / "media" / reference["image"]).convert("RGBA")
            errors = ImageStat.Stat(ImageChops.difference(channel, source.getchannel(name)))
            assert errors.mean[0] <= reference["mean_error"]
            assert errors.extrema[0][1] <= reference["max_error"]


def test_the_mips_are_those_that_other_readers_find(entry):
    _, asset = real_assets.open_media(entry)
    data = find_platform_data(PackageLoader(), asset)
    assert (data.class_name, len(data.mips)) == (entry["class"], entry.get("mips", 0))
    assert bool(data.tiles) == entry["virtual"]
    if data.mips:
        payload = data.mips[entry["mip"]].payload
        stored = payload.file(asset).read(payload.offset, payload.size)
        assert hashlib.sha256(stored).hexdigest() == entry["mip_sha256"]


def test_an_edit_reads_back_or_is_refused_by_name(entry):
    _, asset = real_assets.open_media(entry)
    before = shown(asset)
    assert compile_png(asset, png_of(before, compress_level=0)) == Compiled({})
    wanted = ImageOps.flip(before) if before.height > 1 else ImageOps.mirror(before)
    wanted.paste("white", (0, 0, 4, 4))
    png = png_of(wanted, compress_level=0)
    if "ETC2" in entry["pixel_format"]:
        with pytest.raises(EditError, match="read-only"):
            compile_png(asset, png)
    else:
        after = shown(edited(asset, compile_png(asset, png).parts))
        edge = find_texture(asset).picture.form.edge  # every ASTC block has 16 bytes, however large
        assert mean_error(after, wanted) < max(3, edge if "ASTC" in entry["pixel_format"] else 0)

"""Compiling a PNG onto a texture."""

import contextlib
import hashlib
import random
import struct

import pytest
from PIL import Image, ImageChops

from pakfs.assets.classes.texture import encode
from pakfs.assets.classes.texture.formats import FORMATS, Decoding
from pakfs.assets.source import Compiled, EditError
from tests.helpers import maketexture
from tests.helpers.maketexture import BLOCK_FORMATS, cooked, picture, png_of, texture, virtual_texture
from tests.helpers.textures import (
    FORMS,
    PATH,
    asset_of,
    compile_png,
    compressed,
    mean_error,
    pixel_digest,
    shown,
    view_of,
)


def compiled(parts, image):
    return compile_png(asset_of(parts), image if isinstance(image, bytes) else png_of(image))


def mips_of(parts, name, sizes):
    """Cut a `.ubulk` into its mips, and show each as a texture of its own."""
    data = parts[".ubulk"]
    for size in sizes:
        length = FORMATS[name].size_of(*size)
        yield shown(cooked(PATH, [(*size, data[:length])], name, "5.1"))
        data = data[length:]
    assert not data


@pytest.mark.parametrize("form", FORMS, ids=str)
def test_the_result_is_what_cooking_the_new_picture_gives(form):
    old, new = picture(96, 40, 1, alpha=True), Image.new("RGBA", (96, 40), (9, 99, 199, 50))
    parts = texture(PATH, old, "PF_B8G8R8A8", **form)
    result = compiled(parts, new)
    assert parts | result.parts == texture(PATH, new, "PF_B8G8R8A8", **form)
    assert not result.warnings


@pytest.mark.parametrize("size", [(64, 64), (70, 33)])
@pytest.mark.parametrize("name", [*BLOCK_FORMATS, "PF_G8", "PF_R8G8B8A8"])
def test_every_mip_is_rewritten(name, size):
    mode = FORMATS[name].mode
    new = picture(*size, 2, alpha=mode == "RGBA").convert(mode)
    parts = texture(PATH, picture(*size, 1), name, "5.3", bulk=[".ubulk"] * 7)
    result = compiled(parts, new)
    assert result == compiled(parts, new) and list(result.parts) == [".ubulk"]
    sizes = [(max(1, size[0] >> level), max(1, size[1] >> level)) for level in range(7)]
    for mip in mips_of(result.parts, name, sizes):
        wanted = Image.merge(mode, [band.resize(mip.size, Image.Resampling.BOX) for band in new.split()])
        tolerance = 30 if mip.size != size else 5 if name in BLOCK_FORMATS else 0
        assert mean_error(mip, wanted, "RG" if name == "PF_BC5" else "RGBA") <= tolerance


def test_the_last_mips_of_ue4_go_on_halving_inside_their_block():
    new = Image.new("L", (8, 8), 0)
    new.paste(200, (4, 0, 8, 8))
    parts = texture(PATH, picture(8, 8), "PF_BC4", "4.27", bulk=[".ubulk"] * 4)
    mips = mips_of(compiled(parts, new).parts, "PF_BC4", [(8, 8), (4, 4), (4, 4), (4, 4)])
    assert [list(mip.tobytes()[:4]) for mip in mips][1:] == [[0, 0, 200, 200], [0, 200, 200, 200], [100] * 4]


def test_colour_under_a_zero_mask_reaches_the_small_mips():
    parts = texture(PATH, picture(8, 8), "PF_DXT5", "5.1", bulk=[".ubulk"] * 2, mips=2)
    result = compiled(parts, Image.new("RGBA", (8, 8), (255, 0, 255, 0)))
    assert {mip.getpixel((1, 1)) for mip in mips_of(result.parts, "PF_DXT5", [(8, 8), (4, 4)])} == {
        (255, 0, 255, 0)
    }


@pytest.mark.parametrize("name", BLOCK_FORMATS)
def test_blocks_that_were_not_painted_on_keep_their_bytes(name):
    parts = texture(PATH, picture(30, 18), name, "5.1", bulk=[".ubulk"], mips=1)
    image = shown(parts)
    image.paste("white", (9, 5, 10, 6))
    new, size = compiled(parts, image).parts[".ubulk"], FORMATS[name].block_size
    assert {at // size for at, byte in enumerate(parts[".ubulk"]) if new[at] != byte} == {8 + 2}


@pytest.mark.parametrize("name", BLOCK_FORMATS)
def test_the_hardest_pictures_are_taken(name):
    chance, parts = random.Random(name), texture(PATH, Image.new("RGB", (4, 4), "grey"), name)
    for _ in range(25):
        colours = [bytes(chance.choice((0, 255)) for _ in "RGBA") for _ in range(chance.randint(2, 6))]
        image = Image.frombytes("RGBA", (4, 4), b"".join(chance.choices(colours, k=16)))
        assert compiled(parts, image).parts


@pytest.mark.parametrize("name", ["PF_DXT1", "PF_DXT3", "PF_DXT5", "PF_BC7"])
@pytest.mark.parametrize(
    "colours", [("red", "blue"), ("red", "lime"), ("cyan", "magenta"), ("#c84020", "#2040c8")]
)
def test_two_colours_of_equal_sum_in_one_block_stay_apart(name, colours):
    parts, image = texture(PATH, picture(8, 8), name), Image.new("RGB", (8, 8), colours[0])
    image.paste(colours[1], (2, 2, 6, 6))
    assert mean_error(shown(parts | compiled(parts, image).parts), image) < 6


@pytest.mark.parametrize("name", ["PF_DXT1", "PF_BC5", "PF_BC7", "PF_G8", "PF_FloatRGBA"])
def test_a_view_that_was_only_saved_again_changes_nothing(name):
    parts = texture(PATH, picture(96, 8), name)
    del parts[".ubulk"]
    for png in (compressed(view_of(parts)), png_of(shown(parts).convert("RGBA"))):
        assert compiled(parts, png) == Compiled({})


@pytest.mark.parametrize(
    ("name", "old", "new", "warning"),
    [
        ("PF_DXT1", "red", (0, 0, 255, 100), "into BC3"),
        ("PF_FloatRGBA", "red", "blue", "new pixels have 8 bits"),
        ("PF_BC5", "red", (128, 128, 255, 0), "transparency is dropped"),
        ("PF_BC5", "red", (128, 128, 0, 255), "blue is dropped"),
        ("PF_BC4", "white", "red", "colours become grey"),
        ("PF_DXT5", (9, 9, 9, 9), "red", "alpha of the game's texture"),
        ("PF_BC5", "red", (128, 128, 255, 255), None),
        ("PF_G8", "white", "grey", None),
        ("PF_BC7", "white", "red", None),
    ],
)
def test_what_is_lost_is_named(name, old, new, warning):
    result = compiled(texture(PATH, Image.new("RGBA", (8, 8), old), name), Image.new("RGBA", (8, 8), new))
    assert result.parts
    assert [warning in line for line in result.warnings] == ([True] if warning else [])


def test_an_edit_of_only_what_is_dropped_warns_and_changes_nothing():
    parts = texture(PATH, picture(), "PF_BC4")
    image = shown(parts)
    image.putalpha(7)
    result = compiled(parts, image)
    assert not result.parts and "transparency" in result.warnings[0]


def test_noise_is_taken_with_a_warning():
    result = compiled(
        texture(PATH, picture()), Image.frombytes("RGB", (64, 64), random.Random(0).randbytes(3 << 12))
    )
    assert result.parts and "loses fine detail" in result.warnings[0]


@pytest.mark.parametrize(
    ("make", "cause"),
    [
        (lambda: cooked(PATH, [(4, 4, bytes(8))], "PF_ETC2_RGB"), "PF_ETC2_RGB is read-only"),
        (lambda: texture(PATH, picture(8, 8), next_format="PF_ETC1"), "stored more than once is read-only"),
    ],
)
def test_a_read_only_texture_is_refused_by_name(make, cause):
    parts = make()
    for size in (shown(parts).size, (3, 3)):
        with pytest.raises(EditError, match=cause):
            compiled(parts, picture(*size, seed=5))


@pytest.mark.parametrize("suffix", [".uptnl", ".ubulk"])
def test_a_texture_is_never_half_edited(suffix):
    parts = texture(PATH, picture(), bulk=[".uptnl", ".ubulk"])
    del parts[suffix]
    with pytest.raises(EditError, match=f"T_Sword{suffix}, which is missing"):
        compiled(parts, picture(*shown(parts).size, seed=5))


def test_mips_that_overlap_are_refused():
    parts = texture(PATH, picture(), bulk=[".ubulk"] * 2)
    parts[".uexp"] = parts[".uexp"].replace(struct.pack("<iq", 512, 2048), struct.pack("<iq", 512, 2040))
    with pytest.raises(EditError, match="mips overlap"):
        compiled(parts, picture(seed=5))


def test_an_asset_that_is_no_texture_is_refused():
    with pytest.raises(EditError, match="not a texture"):
        compiled(texture(PATH, picture(), cls="StaticMesh"), picture())
    with pytest.raises(EditError, match=r"\.uexp is missing"):
        compiled({".uasset": texture(PATH, picture())[".uasset"]}, picture())


def test_a_faulty_encoder_is_caught(monkeypatch):
    real = encode.encode
    monkeypatch.setattr(encode, "encode", lambda form, pixels: real(form, pixels[..., [2, 1, 0, 3]]))
    with pytest.raises(EditError, match="does not read back"):
        compiled(texture(PATH, picture()), Image.new("RGB", (64, 64), "red"))


def checkers(side, colours=("black", "white")):
    image = Image.new("RGB", (side, side), colours[0])
    for x in range(0, side, 2):
        image.paste(colours[1], (x, 0, x + 1, side))
    return image


@pytest.mark.parametrize(
    ("name", "grey"), [("PF_DXT1", 188), ("PF_B8G8R8A8", 188), ("PF_BC4", 128), ("PF_G16", 128)]
)
def test_colours_are_averaged_in_linear_light_and_data_is_not(name, grey):
    parts = texture(PATH, picture(16, 16), name, "5.3", bulk=[".ubulk"] * 5)
    _, *mips = mips_of(compiled(parts, checkers(16)).parts, name, [(16 >> n, 16 >> n) for n in range(5)])
    assert all(abs(mip.convert("L").getpixel((0, 0)) - grey) <= 3 for mip in mips)


@pytest.mark.parametrize("grey", [128, 188])
def test_without_mappings_the_games_own_mips_tell_how_to_average(grey):
    levels = [checkers(8), Image.new("L", (4, 4), grey)]
    levels = [(*level.size, maketexture.encode(level, "PF_B8G8R8A8")) for level in levels]
    parts = cooked(PATH, levels, "PF_B8G8R8A8", "5.3", places=[".ubulk"] * 2, unversioned=True)
    parts[".uexp"] = b"\0\3" + parts[".uexp"][2:]  # a property, which takes mappings
    assert compiled(parts, checkers(8, ("white", "black"))).parts[".ubulk"][-2] == grey


def test_small_mips_keep_their_bytes_away_from_the_paint():
    parts = texture(PATH, picture(), "PF_FloatRGBA", "5.3", bulk=[".ubulk"] * 2, mips=2)
    parts[".ubulk"] = struct.pack("<e", 7.5) * (len(parts[".ubulk"]) // 2)
    image = shown(parts)
    image.putpixel((10, 0), (0, 0, 0, 0))
    values = struct.unpack(f"<{len(parts['.ubulk']) // 2}e", compiled(parts, image).parts[".ubulk"])
    assert {at // 4 for at, value in enumerate(values) if value != 7.5} == {10, 64 * 64 + 5}


@pytest.mark.parametrize(
    "name", [name for name, form in FORMATS.items() if form.decoding is not Decoding.ETC]
)
def test_every_format_but_etc_is_written(name):
    form = FORMATS[name]
    parts = cooked(PATH, [(24, 24, bytes(form.size_of(24, 24)))], name, "5.3")
    new = picture(24, 24, 3, alpha=form.channels == "RGBA" and "A1" not in name).convert(form.mode)
    error = mean_error(shown(parts | compiled(parts, new).parts), new, form.channels.replace("L", "R"))
    assert error <= (2 * form.edge - 2 if form.edge > 1 else 3 if "R5" in name else 0)


def test_plain_formats_hold_the_engines_own_numbers():
    for name, stored in {
        "PF_R5G6B5_UNORM": struct.pack("<H", 31 << 11 | 6),
        "PF_B5G5R5A1_UNORM": struct.pack("<H", 1 << 15 | 31 << 10 | 6),
        "PF_V8U8": struct.pack("<bb", 127, -128),
        "PF_G16R16": struct.pack("<HH", 65535, 0),
        "PF_A32B32G32R32F": struct.pack("<4f", 1, 0, 0.2, 1),
    }.items():
        parts = cooked(PATH, [(1, 1, bytes(len(stored)))], name, places=[".ubulk"])
        assert compiled(parts, Image.new("RGB", (1, 1), (255, 0, 51))).parts == {".ubulk": stored}


@pytest.mark.parametrize("holes", [(), [(1, 1)]])
def test_a_virtual_texture_gets_tiles_with_borders(holes):
    parts, new = virtual_texture(PATH, picture(32, 32), "PF_B8G8R8A8", holes=holes), picture(32, 32, 7)
    result = compiled(parts, new)
    tile = Image.frombytes("RGBA", (24, 24), result.parts[".ubulk"], "raw", "BGRA")
    assert tile == ImageChops.offset(new, 4, 4).crop((0, 0, 24, 24))
    assert hashlib.sha1(result.parts[".ubulk"]).digest() in result.parts[".uexp"]
    assert any("no tiles" in warning for warning in result.warnings) == bool(holes)
    with pytest.raises(EditError, match="keeps its size; scale the picture to 32x32"):
        compiled(parts, picture(64, 64))


@pytest.mark.parametrize("size", [(64, 64), (256, 32)])
def test_progress_adds_up_to_its_total(size, monkeypatch):
    totals, amounts = [], []
    shower = lambda label, total: totals.append(total) or contextlib.nullcontext(amounts.append)  # noqa: E731
    monkeypatch.setattr("pakfs.support.progress.showers", [shower])
    compiled(texture(PATH, picture()), picture(*size, seed=3))
    assert len(amounts) > 6 and [sum(amounts)] == totals


def test_a_large_picture_is_known_by_its_stored_bytes_without_a_decode(monkeypatch):
    monkeypatch.setattr("pakfs.assets.views.png._MOST_DIGESTED_PIXELS", 100)
    parts, updated = texture(PATH, picture()), texture(PATH, picture(seed=2))
    released = pixel_digest(png_of(shown(parts)))
    with monkeypatch.context() as patch:
        patch.setattr("pakfs.assets.classes.texture.picture.MipPicture.decode", None)
        original = view_of(parts).original()
    for kept in (original, released):
        assert view_of(parts).matches(kept) and not view_of(updated).matches(kept)
        assert not compile_png(asset_of(parts), png_of(picture(seed=7)), kept).warnings
        assert (
            "has changed since" in compile_png(asset_of(updated), png_of(picture(seed=7)), kept).warnings[0]
        )

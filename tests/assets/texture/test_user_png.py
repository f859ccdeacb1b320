"""PNGs as editors save them, and as they should not."""

import struct
import zlib

import pytest
from PIL import Image

from pakfs.assets.png.reading import UserPng
from pakfs.assets.source import EditError
from tests.helpers.maketexture import picture, png_of, raw_png, texture
from tests.helpers.textures import PATH, compressed, pixel_digest, view_of

BLACK, WHITE, CLEAR = (0, 0, 0, 255), (255, 255, 255, 255), (85, 85, 85, 0)


@pytest.mark.parametrize(
    ("depth", "colour_type", "row", "chunks", "pixels"),
    [
        (1, 0, b"\x40", {}, [BLACK, WHITE]),
        (1, 0, b"\x40", {b"tRNS": b"\0\1"}, [BLACK, (255, 255, 255, 0)]),
        (2, 0, b"\x70", {b"tRNS": b"\0\1"}, [CLEAR, WHITE]),
        (4, 0, b"\x5f", {b"tRNS": b"\0\5"}, [CLEAR, WHITE]),
        (8, 0, b"\x55\xff", {b"tRNS": b"\0\x55"}, [CLEAR, WHITE]),
        (16, 0, b"\x12\x34\xff\xff", {}, [(18, 18, 18, 255), WHITE]),
        (16, 0, b"\x55\x55\x55\x56", {b"tRNS": b"\x55\x55"}, [CLEAR, (85, 85, 85, 255)]),
        (8, 4, b"\x55\0\xff\xff", {}, [CLEAR, WHITE]),
        (16, 4, b"\x55\x55\0\0" + b"\xff" * 4, {}, [CLEAR, WHITE]),
        (16, 2, b"\x55\x01" * 3 + b"\xff" * 6, {b"tRNS": b"\x55\x01" * 3}, [CLEAR, WHITE]),
        (16, 6, b"\1\1\2\2\3\3\4\4" + b"\xff" * 8, {}, [(1, 2, 3, 4), WHITE]),
        (2, 3, b"\x10", {b"PLTE": b"UUU\1\2\3", b"tRNS": b"\0"}, [CLEAR, (1, 2, 3, 255)]),
        (8, 3, b"\0\1", {b"PLTE": b"UUU\1\2\3", b"tRNS": b"\0\x80"}, [CLEAR, (1, 2, 3, 128)]),
        (
            8,
            0,
            b"\0\xff",
            {b"gAMA": bytes(4), b"zTXt": b"x\0\0" + zlib.compress(bytes(2 << 20))},
            [BLACK, WHITE],
        ),
    ],
    ids=lambda value: value if isinstance(value, int) else "",
)
def test_every_kind_of_png_gives_its_pixels(depth, colour_type, row, chunks, pixels):
    image = UserPng(raw_png(2, 1, depth, colour_type, b"\0" + row, chunks)).rows(0, 1)
    assert [image.getpixel((x, 0)) for x in range(2)] == pixels


def test_an_interlaced_png_is_taken():
    interlaced = raw_png(2, 2, 8, 0, b"\0a" + b"\0b" + b"\0cd", interlaced=True)
    assert pixel_digest(interlaced) == pixel_digest(png_of(Image.frombytes("L", (2, 2), b"abcd")))


def test_a_picture_of_several_strips_is_joined():
    image = picture(1100, 1000).convert("L")
    png = UserPng(png_of(image, compress_level=0))
    strips = [png.rows(strip.start, strip.stop).convert("L").tobytes() for strip in png.strips()]
    assert len(strips) > 1 and b"".join(strips) == image.tobytes()


def test_the_digest_depends_on_size_and_pixels_alone():
    image = picture(8, 4).convert("L")
    view = view_of(texture(PATH, image, "PF_G8"))
    same = [view.read(0, view.size), compressed(view), png_of(image) + b"trailing bytes"]
    same += [png_of(image.convert(mode)) for mode in ("P", "LA", "RGB", "RGBA")]
    assert len(set(map(pixel_digest, same))) == 1
    touched = image.convert("RGBA")
    touched.putpixel((7, 3), (*touched.getpixel((7, 3))[:3], 254))
    others = [image, touched, Image.frombytes("L", (4, 8), image.tobytes())]
    assert len({pixel_digest(png_of(one)) for one in others}) == 3


def test_a_png_that_is_cut_or_changed_anywhere_is_refused():
    png = png_of(picture(4, 4))
    for at in range(len(png)):
        with pytest.raises(EditError):
            pixel_digest(png[:at])
    for at in range(len(png) - 4):
        with pytest.raises(EditError):
            pixel_digest(png[:at] + bytes([png[at] ^ 1]) + png[at + 1 :])


@pytest.mark.parametrize(
    ("png", "cause"),
    [
        (b"\xff\xd8\xff\xe0" + bytes(99), "not a PNG"),
        (raw_png(2**31 - 1, 2**31 - 1, 8, 6, b""), "no texture is"),
        (raw_png(16385, 16384, 1, 0, bytes(1 << 20)), "no texture is"),
        (raw_png(0, 0, 8, 6, b""), "no texture is"),
        (raw_png(16384, 16384, 8, 6, bytes(1 << 20)), "too few pixels"),
        (raw_png(1, 3, 8, 0, b"\0a\0b"), "too few pixels"),
        (raw_png(2, 2, 8, 0, b"\0a\0b", interlaced=True), "too few pixels"),
        (raw_png(1, 1, 8, 3, b"\0\0"), "no palette"),
        (raw_png(1, 1, 7, 0, b"\0\0"), "damaged"),
        (raw_png(1, 1, 8, 0, b"\x09\0"), "damaged"),
        (raw_png(1, 1, 8, 2, bytes(4), {b"tRNS": struct.pack("B", 1)}), "damaged"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_png_is_refused_by_name(png, cause):
    with pytest.raises(EditError, match=cause):
        pixel_digest(png)

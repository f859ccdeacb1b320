"""Read a PNG as any editor saves it. The stored values are taken as they are, whatever its colour profile."""

import hashlib
import io
import struct
import zlib
from collections.abc import Iterable, Iterator

import deflate
from PIL import Image, PngImagePlugin

from pakfs.assets.classes.texture.formats import MAX_PIXELS, MAX_SIDE, within_limits
from pakfs.assets.png.writing import IHDR, SIGNATURE
from pakfs.assets.source import EditError

_CHUNK_START = struct.Struct(">I4s")
_PIXEL_CHUNKS = (b"PLTE", b"tRNS", b"IDAT")
_CHANNELS = {0: 1, 2: 3, 3: 1, 4: 2, 6: 4}  # by colour type
# The first column and row of each pass of an interlaced picture, and the steps to the next.
_ADAM7 = ((0, 0, 8, 8), (4, 0, 8, 8), (0, 4, 4, 8), (2, 0, 4, 4), (0, 2, 2, 4), (1, 0, 2, 2), (0, 1, 1, 2))
_INFLATE_STEP = 4096  # which cannot give much more than 4 MiB
_STRIP_PIXELS = 1 << 18


class UserPng:
    """A PNG file whose chunks were checked. Its size is known before any pixel is decoded."""

    def __init__(self, data: bytes) -> None:
        if not data.startswith(SIGNATURE):
            raise EditError("not a PNG file; export the picture as PNG")
        chunks = _chunks(data)
        kind, header = next(chunks)
        if kind != b"IHDR" or len(header) != 12 + IHDR.size:
            raise _damaged("it has no header")
        width, height, self._depth, colour_type, _, _, self._interlaced = IHDR.unpack_from(header, 8)
        self.size: tuple[int, int] = width, height
        self._pixel_bits = self._depth * _CHANNELS.get(colour_type, 1)
        # Pillow never sees the other chunks: it refuses a large comment or profile, and unpacks small ones.
        kept = [(kind, whole) for kind, whole in chunks if kind in _PIXEL_CHUNKS or kind == b"IEND"]
        self._stream = [whole[8:-4] for kind, whole in kept if kind == b"IDAT"]
        self._pieces = [memoryview(SIGNATURE), header, *(whole for _, whole in kept)]
        self._data = data if sum(map(len, self._pieces)) == len(data) else None
        self._image: Image.Image | None = None
        if not within_limits(width, height):
            raise EditError(
                f"the picture is {width}x{height} pixels; no texture is empty, wider than {MAX_SIDE:,} "
                f"or larger than {MAX_PIXELS:,} pixels"
            )

    def load(self) -> Image.Image:
        """Decode the pixels, once. After that, any thread may call `rows`."""
        if self._image is None:
            try:
                self._check_length()
                # Not `Image.open`, whose own pixel limit is below the largest textures.
                with PngImagePlugin.PngImageFile(io.BytesIO(self._data or b"".join(self._pieces))) as image:
                    image.load()
            except (OSError, SyntaxError, ValueError, struct.error, zlib.error) as error:
                raise _damaged(str(error)) from None
            if image.mode == "P" and image.palette is None:
                raise _damaged("it has no palette")
            self._image = image
        return self._image

    def unload(self) -> None:
        self._image = None

    def strips(self) -> list[range]:
        """Cut the picture's rows into runs of a handy size."""
        height, step = self.size[1], max(1, _STRIP_PIXELS // self.size[0] // 32) * 32
        return [range(top, min(top + step, height)) for top in range(0, height, step)]

    def rows(self, top: int, bottom: int) -> Image.Image:
        """Return some rows in 8-bit RGBA."""
        return self._to_rgba(self.load().crop((0, top, self.size[0], bottom)))

    def digest(self) -> bytes:
        """Hash the size and the pixels, which a lossless re-save keeps."""
        return pixel_digest(self.size, (self.rows(strip.start, strip.stop) for strip in self.strips()))

    def _check_length(self) -> None:
        """Raise if pixels are missing. Pillow would allocate what the header claims, and leave them black."""
        (width, height), missing = self.size, 0
        for left, top, across, down in _ADAM7 if self._interlaced else [(0, 0, 1, 1)]:
            if columns := len(range(left, width, across)):
                missing += len(range(top, height, down)) * (1 + (columns * self._pixel_bits + 7) // 8)
        inflater = zlib.decompressobj()
        for piece in self._stream:
            for at in range(0, len(piece), _INFLATE_STEP):
                if missing > 0 and not inflater.eof:
                    missing -= len(inflater.decompress(piece[at : at + _INFLATE_STEP]))
        if missing > 0:
            raise _damaged(f"it has too few pixels for {width}x{height}")

    def _to_rgba(self, image: Image.Image) -> Image.Image:
        """Convert to RGBA. Of 16 bits the high byte is kept, also for grey, which Pillow would clip."""
        transparent = image.info.get("transparency")
        if image.mode == "I;16":
            grey = Image.frombytes("L", image.size, image.tobytes(), "raw", "L;16").convert("RGBA")
            if transparent is not None:
                alphas = [0 if value == transparent else 255 for value in range(65536)]
                grey.putalpha(image.convert("I").point(alphas, "L"))
            return grey
        # Pillow scales pixels to 8 bits, but not the colour that stands for transparent.
        if image.mode == "RGB" and transparent and self._depth == 16:
            image.info["transparency"] = tuple(value >> 8 for value in transparent)
        elif image.mode == "L" and transparent and transparent < 1 << self._depth:
            image.info["transparency"] = transparent * 255 // ((1 << self._depth) - 1)
        return image.convert("RGBA")


def pixel_digest(size: tuple[int, int], strips: Iterable[Image.Image]) -> bytes:
    """Hash a picture, given in RGBA strips from the top, as a line of text."""
    hasher = hashlib.sha256(struct.pack("<II", *size))
    for strip in strips:
        hasher.update(strip.tobytes())
    return hasher.hexdigest().encode() + b"\n"


def _chunks(data: bytes) -> Iterator[tuple[bytes, memoryview]]:
    """Yield each chunk's type and all its bytes. Pillow does not check the CRC of pixel data."""
    view, at, kind = memoryview(data), len(SIGNATURE), b""
    while kind != b"IEND":
        if at + 12 > len(data):
            raise _damaged("it is cut short")
        size, kind = _CHUNK_START.unpack_from(data, at)
        whole = view[at : at + 12 + size]
        if len(whole) != 12 + size:
            raise _damaged("it is cut short")
        if kind in (b"IHDR", *_PIXEL_CHUNKS) and deflate.crc32(whole[4:-4]) != int.from_bytes(whole[-4:]):
            raise _damaged(f"the checksum of the chunk at byte {at} is wrong")
        yield kind, whole
        at += len(whole)


def _damaged(cause: str) -> EditError:
    return EditError(f"the PNG is damaged ({cause}); save it again")

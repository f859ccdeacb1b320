"""The pixel formats (`EPixelFormat`) and sizes that have a view. This module imports no decoder."""

from enum import Enum, auto
from typing import NamedTuple

# What pakfs accepts of one texture. The engine's own limit is 16,384 pixels a side.
MAX_SIDE = 32_768
MAX_ROWS = 1 << 20  # of all slices together
MAX_SLICES = 1 << 14
MAX_PIXELS = 1 << 28  # of all slices together: 16,384 by 16,384
MAX_MIPS = 16
MAX_TILE_RUNS = 1 << 14  # in one mip of a virtual texture
MAX_SPARSENESS = 128  # how many tiles a virtual texture may show for each that it stores


def within_limits(width: int, rows: int) -> bool:
    return 0 < width <= MAX_SIDE and 0 < rows <= MAX_ROWS and width * rows <= MAX_PIXELS


class Decoding(Enum):
    """How a format is decoded, and what `PixelFormat.variant` then means."""

    BCN = auto()  # the n of BCn
    RAW = auto()  # Pillow's raw mode
    SAMPLES = auto()  # numpy's name for the type of each channel's value
    ASTC = auto()  # the profile: LDR or HDR
    ETC = auto()  # texture2ddecoder's name for it


MOBILE_MODULES = {Decoding.ASTC: "astc_encoder", Decoding.ETC: "texture2ddecoder"}  # of pakfs[mobile]
# The values that show as 0 and as 255.
SAMPLE_RANGES = {"u1": (0, 255), "i1": (-128, 127), "u2": (0, 65535), "f2": (0, 1), "f4": (0, 1)}


class PixelFormat(NamedTuple):
    name: str
    edge: int  # pixels along a block's side; 1 if the format has no blocks
    block_size: int
    channels: str  # those that hold data: L (grey), RG, RGB or RGBA
    decoding: Decoding
    variant: str
    normal_map: bool = False  # red and green are X and Y, and the view's blue is rebuilt from them

    @property
    def mode(self) -> str:
        """Pillow's mode of the view. It follows from the format alone, so a view's size needs no pixel."""
        return "RGB" if self.channels == "RG" else self.channels

    @property
    def is_wide(self) -> bool:
        """Whether it holds more than 8 bits a channel, or values above 1."""
        return self.variant in ("u2", "f2", "f4", "6", "HDR")

    def blocks(self, pixels: int) -> int:
        """Return how many blocks cover a side."""
        return -(-pixels // self.edge)

    def size_of(self, width: int, height: int) -> int:
        return self.blocks(width) * self.blocks(height) * self.block_size


FORMATS = {
    form.name: form
    for form in (
        PixelFormat("PF_DXT1", 4, 8, "RGB", Decoding.BCN, "1"),
        PixelFormat("PF_DXT3", 4, 16, "RGBA", Decoding.BCN, "2"),
        PixelFormat("PF_DXT5", 4, 16, "RGBA", Decoding.BCN, "3"),
        PixelFormat("PF_BC4", 4, 8, "L", Decoding.BCN, "4"),
        PixelFormat("PF_BC5", 4, 16, "RG", Decoding.BCN, "5", normal_map=True),
        PixelFormat("PF_BC6H", 4, 16, "RGB", Decoding.BCN, "6"),
        PixelFormat("PF_BC7", 4, 16, "RGBA", Decoding.BCN, "7"),
        PixelFormat("PF_B8G8R8A8", 1, 4, "RGBA", Decoding.RAW, "BGRA"),
        PixelFormat("PF_R8G8B8A8", 1, 4, "RGBA", Decoding.RAW, "RGBA"),
        PixelFormat("PF_G8", 1, 1, "L", Decoding.RAW, "L"),
        PixelFormat("PF_A8", 1, 1, "L", Decoding.RAW, "L"),
        PixelFormat("PF_R8", 1, 1, "L", Decoding.RAW, "L"),
        PixelFormat("PF_R5G6B5_UNORM", 1, 2, "RGB", Decoding.RAW, "BGR;16"),
        PixelFormat("PF_B5G5R5A1_UNORM", 1, 2, "RGBA", Decoding.RAW, "BGRA;15"),
        PixelFormat("PF_R8G8", 1, 2, "RG", Decoding.SAMPLES, "u1"),
        PixelFormat("PF_V8U8", 1, 2, "RG", Decoding.SAMPLES, "i1", normal_map=True),
        PixelFormat("PF_G16", 1, 2, "L", Decoding.SAMPLES, "u2"),
        PixelFormat("PF_G16R16", 1, 4, "RG", Decoding.SAMPLES, "u2"),
        PixelFormat("PF_A16B16G16R16", 1, 8, "RGBA", Decoding.SAMPLES, "u2"),
        PixelFormat("PF_R16G16B16A16_UNORM", 1, 8, "RGBA", Decoding.SAMPLES, "u2"),
        PixelFormat("PF_R16F", 1, 2, "L", Decoding.SAMPLES, "f2"),
        PixelFormat("PF_R16F_FILTER", 1, 2, "L", Decoding.SAMPLES, "f2"),
        PixelFormat("PF_G16R16F", 1, 4, "RG", Decoding.SAMPLES, "f2"),
        PixelFormat("PF_G16R16F_FILTER", 1, 4, "RG", Decoding.SAMPLES, "f2"),
        PixelFormat("PF_FloatRGBA", 1, 8, "RGBA", Decoding.SAMPLES, "f2"),
        PixelFormat("PF_R32_FLOAT", 1, 4, "L", Decoding.SAMPLES, "f4"),
        PixelFormat("PF_G32R32F", 1, 8, "RG", Decoding.SAMPLES, "f4"),
        PixelFormat("PF_A32B32G32R32F", 1, 16, "RGBA", Decoding.SAMPLES, "f4"),
        PixelFormat("PF_ETC1", 4, 8, "RGB", Decoding.ETC, "etc1"),
        PixelFormat("PF_ETC2_RGB", 4, 8, "RGB", Decoding.ETC, "etc2"),
        PixelFormat("PF_ETC2_RGBA", 4, 16, "RGBA", Decoding.ETC, "etc2a8"),
        PixelFormat("PF_ETC2_R11_EAC", 4, 8, "L", Decoding.ETC, "eacr"),
        PixelFormat("PF_ETC2_RG11_EAC", 4, 16, "RG", Decoding.ETC, "eacrg", normal_map=True),
        *(
            PixelFormat(f"PF_ASTC_{edge}x{edge}{tail}", edge, 16, "RGBA", Decoding.ASTC, profile)
            for edge in (4, 6, 8, 10, 12)
            for tail, profile in (("", "LDR"), ("_HDR", "HDR"))
        ),
    )
}

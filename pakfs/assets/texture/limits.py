"""What pakfs accepts of one texture. The engine's own limit is 16,384 pixels a side."""

MAX_SIDE = 32_768
MAX_ROWS = 1 << 20  # of all slices together
MAX_SLICES = 1 << 14
MAX_PIXELS = 1 << 28  # of all slices together: 16,384 by 16,384
MAX_MIPS = 16
MAX_TILE_RUNS = 1 << 14  # in one mip of a virtual texture
MAX_SPARSENESS = 128  # how many tiles a virtual texture may show for each that it stores


def within_limits(width: int, rows: int) -> bool:
    return 0 < width <= MAX_SIDE and 0 < rows <= MAX_ROWS and width * rows <= MAX_PIXELS

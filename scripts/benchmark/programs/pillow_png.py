"""pillow_png.py N SIDE FILE...: decode each square of BCn blocks, and print it as a PNG of level 1."""

import sys

from PIL import Image

block_format, side = map(int, sys.argv[1:3])
for path in sys.argv[3:]:
    with open(path, "rb") as file:
        image = Image.frombytes("RGBA", (side, side), file.read(), "bcn", block_format)
    image.save(sys.stdout.buffer, "PNG", compress_level=1)

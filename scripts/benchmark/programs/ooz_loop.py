"""ooz_loop.py PAK SPANS: decode to stdout the 64 KiB blocks whose (start, length) the JSON file lists."""

import json
import os
import sys

import ooz

descriptor = os.open(sys.argv[1], os.O_RDONLY)
with open(sys.argv[2]) as spans:
    for start, length in json.load(spans):
        sys.stdout.buffer.write(ooz.decompress(os.pread(descriptor, length, start), 65536))

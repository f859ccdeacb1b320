"""random_reads.py FILE COUNT: read 4 KiB at seeded offsets, and print a checksum of it all."""

import os
import random
import sys
import zlib

descriptor = os.open(sys.argv[1], os.O_RDONLY)
pages = os.fstat(descriptor).st_size // 4096
chance = random.Random(1)
checksum = 0
for _ in range(int(sys.argv[2])):
    checksum = zlib.crc32(os.pread(descriptor, 4096, 4096 * chance.randrange(pages)), checksum)
print(checksum)

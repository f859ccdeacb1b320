"""repak_peer.py unpack PAK DIR | pack DIR PAK | get PAK ENTRY | list PAK"""

import os
import sys

import repak

match sys.argv[1:]:
    case ["unpack", pak, folder]:
        repak.PakBuilder().reader(pak).unpack(folder)
    case ["get", pak, entry]:
        sys.stdout.buffer.write(repak.PakBuilder().reader(pak).get(entry))
    case ["list", pak]:
        print("\n".join(repak.PakBuilder().reader(pak).files()))
    case ["pack", folder, pak]:
        with repak.PakBuilder().compression([repak.Compression.ZLIB]).writer(pak) as writer:
            for parent, _, names in os.walk(folder):
                for name in names:
                    with open(f"{parent}/{name}", "rb") as file:
                        writer.write_file(f"{parent}/{name}"[len(folder) + 1 :], file.read())
    case _:
        sys.exit(__doc__)

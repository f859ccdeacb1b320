"""Make cooked sounds. Shares no code with pakfs.

sound("/Game/Audio/SW_Beep")  # {".uasset": ..., ".uexp": ...}, whose view is `wav()`
sound("/Game/Audio/SW_Beep", ogg_bytes, engine="5.3", zen=True, chunk_size=256)  # with a ".ubulk"
"""

import math
import struct

from tests.helpers.makeasset import PackageMaker

_NAMES = {b"OggS": "OGG", b"RIFF": "PCM", b"UEOP": "OPUS", b"ABEU": "BINKA", b"ADAR": "RADA"}
_FLAGS = {"inline": 0x48, "end": 0x10001, ".ubulk": 0x10501, ".uptnl": 0x10D01}
_NO_FIX_UP = 0x10000
_GUID = bytes(range(1, 17))
SILENT_OPUS_PACKET = b"\xf8\xff\xfe"  # of 960 samples


def wav(frames=400, channels=1, rate=48000, tag=1):
    """A tone of 440 Hz."""
    levels = (round(9000 * math.sin(math.tau * 440 * n / rate)) for n in range(frames))
    samples = b"".join(struct.pack("<h", level) * channels for level in levels)
    form = struct.pack("<IHHIIHHH", 18, tag, channels, rate, 2 * channels * rate, 2 * channels, 16, 0)
    body = b"WAVEfmt " + form + b"data" + struct.pack("<I", len(samples)) + samples
    return b"RIFF" + struct.pack("<I", len(body)) + body


def engine_opus(packets, frames, channels=1, skip=312, silence=0, seek_every=50):
    """Bare Opus packets as the engine stores them, with seek tables in between."""
    parts = [
        struct.pack(
            "<8sBBIIQIiii", b"UEOPUS", 1, channels, 48000, 48000, frames, len(packets), skip, silence, 0
        )
    ]
    for n, packet in enumerate(packets):
        if n % seek_every == 0:
            parts.append(struct.pack("<4sBHII2H", b"SEEK", 0, 960, 0, 2, 7, 7))
        parts.append(struct.pack("<H", len(packet)) + packet)
    return b"".join(parts)


def sound(
    path, audio=None, engine="4.27", zen=False, chunk_size=None, stored_in=None, padding=0, properties=b""
):
    """Return the files of the package `path`, by suffix.

    With `chunk_size` the sound is streamed: a short first chunk is inline, and the others, each with
    `padding`, are in the `.ubulk`. `stored_in` is `inline`, `end` (legacy, before 5.2), `.ubulk` or `.uptnl`.
    """
    audio = wav() if audio is None else audio
    stored_in = stored_in or (".ubulk" if chunk_size else "inline")
    release = tuple(map(int, engine.split(".")))
    maker = PackageMaker(path)
    elsewhere = bytearray()

    def bulk(data, place):
        flags, offset = _FLAGS[place] & ~(_NO_FIX_UP if place == "end" else 0), len(elsewhere)
        if place != "inline":
            elsewhere.extend(data)
        if release >= (5, 2):
            record = struct.pack("<i", maker.bulk(offset, len(data), flags))
        else:
            record = struct.pack("<Iiiq", flags, len(data), len(data), offset)
        return record + data if place == "inline" else record

    data = properties + maker.name("None") + struct.pack("<iI", 0, 1) + bytes(4 if release >= (5, 4) else 0)
    name = maker.name(_NAMES.get(audio[:4], "OGG") + ("10000-1-1-1-1-1" if release == (4, 25) else ""))
    if chunk_size:
        chunks = [audio[:28], *(audio[at : at + chunk_size] for at in range(28, len(audio), chunk_size))]
        data += _GUID + struct.pack("<i", len(chunks)) + name
        for n, chunk in enumerate(chunks):
            stored = chunk + b"\xee" * (padding if n else 0)
            first_frame = struct.pack("<I", n) if n and release >= (5, 2) else b""
            data += struct.pack("<I", 3 if first_frame else 1) + bulk(stored, stored_in if n else "inline")
            data += struct.pack("<ii", len(stored), len(chunk)) + first_frame
    else:
        data += struct.pack("<i", 1) + name + bulk(audio, stored_in) + _GUID
    maker.export(path.rpartition("/")[2], "/Script/Engine.SoundWave", data)
    parts = (
        maker.zen(engine)
        if zen
        else maker.legacy(engine, end=bytes(elsewhere) if stored_in == "end" else b"")
    )
    return parts | ({stored_in: bytes(elsewhere)} if stored_in.startswith(".") else {})

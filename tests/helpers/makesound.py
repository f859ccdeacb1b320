"""Make cooked sounds. Shares no code with pakfs.

sound("/Game/Audio/SW_Beep")  # {".uasset": ..., ".uexp": ...}, whose view is `wav()`
sound("/Game/Audio/SW_Beep", ogg_bytes, engine="5.3", zen=True, chunk_size=256)  # with a ".ubulk"
"""

import math
import struct

from tests.helpers.makeasset import PackageMaker

_NAMES = {b"OggS": "OGG", b"RIFF": "PCM", b"UEOP": "OPUS", b"UE4O": "OPUS", b"ABEU": "BINKA", b"ADAR": "RADA"}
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


def engine_adpcm(channels, alternate, frames=None):
    """Stereo MS ADPCM as the engine stores it, from each channel's mono blocks of 512 bytes.

    Only the longer header, which states `frames`, allows the blocks to `alternate`.
    """
    coefficients = (256, 0, 512, -256, 0, 0, 192, 64, 240, 0, 460, -208, 392, -232)
    form = struct.pack("<HHIIHHHHH14h", 2, 2, 48000, 48000, 512, 4, 32, 1012, 7, *coefficients)
    form += struct.pack("<I", frames) if frames else b""
    data = b"".join(map(b"".join, zip(*channels, strict=True) if alternate else channels))
    body = b"WAVEfmt " + struct.pack("<I", len(form)) + form + b"data" + struct.pack("<I", len(data)) + data
    return b"RIFF" + struct.pack("<I", len(body)) + body


def _described(maker, release, unversioned, channels, rate, frames):
    """The properties that describe the audio."""
    duration = struct.pack("<f", frames / rate)
    values = [
        ("NumChannels", "IntProperty", struct.pack("<i", channels)),
        ("SampleRate", "IntProperty", struct.pack("<i", rate)),
        ("Duration", "FloatProperty", duration),
    ]
    if release <= (4, 14):
        values.append(("RawPCMDataSize", "IntProperty", struct.pack("<i", 2 * frames * channels)))
    elif release != (5, 0):
        values.append(
            ("TotalSamples", "FloatProperty", struct.pack("<f", struct.unpack("<f", duration)[0] * rate))
        )
    if unversioned:
        return (
            struct.pack("<3H", 0x0220, 0x0403, 0x0109 | len(values) - 2 << 9)
            + struct.pack("<f", 0.5)
            + b"".join(value for _, _, value in values)
        )
    kind_end = struct.pack("<ii", 0, 4) if release >= (5, 4) else struct.pack("<ii", 4, 0)
    return b"".join(
        maker.name(key) + maker.name(kind) + kind_end + b"\0" + value for key, kind, value in values
    )


def sound(
    path,
    audio=None,
    engine="4.27",
    zen=False,
    chunk_size=None,
    stored_in=None,
    padding=0,
    properties=b"",
    shape=None,
    unversioned=False,
    first_chunk=28,
    cue_points=(),
):
    """Return the files of the package `path`, by suffix.

    With `chunk_size` the sound is streamed: a short first chunk is inline, and the others, each with
    `padding`, are in the `.ubulk`. `stored_in` is `inline`, `end` (legacy, before 5.2), `.ubulk` or `.uptnl`.
    A `padding` of None fills each chunk up. `shape` is the channels, rate and frames that properties state.
    """
    audio = wav() if audio is None else audio
    stored_in = stored_in or (".ubulk" if chunk_size else "inline")
    release = tuple(map(int, engine.split(".")))
    maker = PackageMaker(path, unversioned=unversioned)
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

    data = properties + (_described(maker, release, unversioned, *shape) if shape else b"")
    data += (b"" if unversioned else maker.name("None")) + struct.pack("<iI", 0, 1)
    if release >= (5, 4):
        data += struct.pack("<i", len(cue_points)) + b"".join(
            struct.pack("<HI", 0x0302, at) for at in cue_points
        )
    stored_as = "ADPCM" if audio[:4] + audio[20:22] == b"RIFF\2\0" else _NAMES.get(audio[:4], "OGG")
    name = maker.name(stored_as + ("10000-1-1-1-1-1" if release == (4, 25) else ""))
    if chunk_size:
        chunks = [audio[at : at + chunk_size] for at in range(first_chunk, len(audio), chunk_size)]
        chunks.insert(0, audio[:first_chunk])
        data += _GUID + struct.pack("<i", len(chunks)) + name
        for n, chunk in enumerate(chunks):
            stored = (
                chunk.ljust(chunk_size, b"\0") if padding is None else chunk + b"\xee" * (padding if n else 0)
            )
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

"""The WAV header of 16-bit PCM, as the engine writes it."""

import struct

PCM, ADPCM = 1, 2  # format tags
SAMPLE_SIZE = 2
_HEADER = struct.Struct("<4sI8sIHHIIHHH4sI")
HEADER_SIZE = _HEADER.size
MAX_DATA_BYTES = (1 << 32) - HEADER_SIZE


def pcm_header(channels: int, rate: int, data_size: int) -> bytes:
    frame_size = SAMPLE_SIZE * channels
    form = (18, PCM, channels, rate, rate * frame_size, frame_size, 8 * SAMPLE_SIZE, 0)
    return _HEADER.pack(b"RIFF", HEADER_SIZE - 8 + data_size, b"WAVEfmt ", *form, b"data", data_size)

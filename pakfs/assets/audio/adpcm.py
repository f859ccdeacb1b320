"""Show the engine's stereo MS ADPCM as an ordinary WAV file, by weaving its blocks. Nothing is decoded.

The engine stores each channel in mono blocks, which players would take for stereo ones and play as noise.
"""

import struct

from pakfs.assets.audio import wav
from pakfs.assets.source import Blob
from pakfs.support.errors import UnsupportedError
from pakfs.unreal.binary import U32

_START = struct.Struct("<16xIHHIIH")  # the size of `fmt `, format tag, channels, rate, byte rate, block size
_FORMAT_AT = 20
_FORMAT_SIZE, _FORMAT_SIZE_WITH_LENGTH = 0x32, 0x36
_CHUNK = struct.Struct("<4sI")
_COEFFICIENTS = slice(38, 70)  # with the frames of a block before them
_BLOCK_HEADER = 7  # a predictor's number, a step and two samples
_QUIET_BYTES = 32
_QUIET = bytes(high << 4 | low for high in (0, 1, 15) for low in (0, 1, 15))


class StereoAdpcm:
    """The WAV file, as a `Blob`. If `is_guessed`, only the samples tell how the channels are stored."""

    def __init__(self, audio: Blob, is_streamed: bool) -> None:
        head = audio.read(0, 128).ljust(128, b"\0")
        format_size, _, channels, rate, _, block_size = _START.unpack_from(head)
        if channels != 2 or format_size not in (_FORMAT_SIZE, _FORMAT_SIZE_WITH_LENGTH):
            raise UnsupportedError(f"the sound is ADPCM with {channels} channels, which pakfs does not read")
        name, data_size = _CHUNK.unpack_from(head, _FORMAT_AT + format_size)
        self._audio, self._block_size, self._start = audio, block_size, _FORMAT_AT + format_size + _CHUNK.size
        if name != b"data" or block_size < _BLOCK_HEADER + _QUIET_BYTES or not 0 < rate < 1 << 20:
            raise UnsupportedError("the sound is stereo ADPCM in a layout that pakfs does not read")
        self._pairs = min(data_size, audio.size - self._start, 1 << 30) // (2 * block_size)
        block_frames = 2 * (block_size - _BLOCK_HEADER) + 2
        frames = self._pairs * block_frames
        self.is_guessed = format_size == _FORMAT_SIZE_WITH_LENGTH and self._pairs > 1
        self._alternates = self.is_guessed and self._seems_to_alternate(is_streamed)
        if format_size == _FORMAT_SIZE_WITH_LENGTH:
            frames = min(frames, U32.unpack_from(head, _FORMAT_AT + _FORMAT_SIZE)[0] or frames)
        data_size, byte_rate = self._pairs * 2 * block_size, rate * 2 * block_size // block_frames
        form = struct.pack("<HHIIHHH", wav.ADPCM, 2, rate, byte_rate, 2 * block_size & 0xFFFF, 4, 32)
        chunks = b"WAVE" + _CHUNK.pack(b"fmt ", _FORMAT_SIZE) + form + head[_COEFFICIENTS]
        chunks += _CHUNK.pack(b"fact", U32.size) + U32.pack(frames) + _CHUNK.pack(b"data", data_size)
        self._header = _CHUNK.pack(b"RIFF", len(chunks) + data_size) + chunks
        self.size = len(self._header) + data_size

    def read(self, offset: int, size: int) -> bytes:
        end, pair_size = min(offset + size, self.size), 2 * self._block_size
        start, stop = max(0, offset - len(self._header)), end - len(self._header)
        if start >= stop:
            return self._header[offset:end]
        first = start // pair_size
        woven = self._woven(first, -(-stop // pair_size) - first)
        return self._header[offset:] + woven[start - first * pair_size : stop - first * pair_size]

    def _seems_to_alternate(self, is_streamed: bool) -> bool:
        """Guess whether the channels' blocks take turns.

        A channel's last block ends in silence. If that does not tell, a stream must have both at once.
        """
        middle, second_last = (self._ends_quietly(n) for n in (self._pairs - 1, 2 * self._pairs - 2))
        return is_streamed if middle == second_last else second_last

    def _ends_quietly(self, block: int) -> bool:
        return not self._blocks(block, 1)[-_QUIET_BYTES:].strip(_QUIET)

    def _blocks(self, first: int, count: int) -> bytes:
        return self._audio.read(self._start + first * self._block_size, count * self._block_size)

    def _woven(self, first: int, count: int) -> bytes:
        """Return stereo blocks, in which the channels take turns field by field and sample by sample."""
        import numpy as np

        if self._alternates:
            stored = np.frombuffer(self._blocks(2 * first, 2 * count), np.uint8)
            left, right = stored.reshape(count, 2, -1).transpose(1, 0, 2)
        else:
            both = self._blocks(first, count) + self._blocks(self._pairs + first, count)
            left, right = np.frombuffer(both, np.uint8).reshape(2, count, -1)
        fields = [side[:, at:end] for at, end in ((0, 1), (1, 3), (3, 5), (5, 7)) for side in (left, right)]
        left, right = left[:, _BLOCK_HEADER:], right[:, _BLOCK_HEADER:]
        samples = np.stack([left & 0xF0 | right >> 4, left << 4 | right & 0x0F], axis=2)
        return np.hstack([*fields, samples.reshape(count, -1)]).tobytes()

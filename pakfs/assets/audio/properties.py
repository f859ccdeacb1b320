"""Set the properties of a sound that describe its audio, with or without mappings.

Only those that the sound has are changed. Which it has depends on the release.
"""

import re
import struct
from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

from pakfs.assets.source import EditError

COMPRESSION_TYPE, PCM_TYPE = "SoundAssetCompressionType", "ESoundAssetCompressionType::PCM"
_F32 = struct.Struct("<f")
_CHANNELS_AND_RATE = struct.Struct("<ii")
_PLAUSIBLE_START = re.compile(rb"(?=[\x01-\x08]\0\0\0..[\x00-\x0b]\0)", re.DOTALL)
_LOWEST_RATE = 1000
_SECONDS = (1e-6, 1e6)
_MOST_STARTS = 8
_STRING = re.compile(rb"([\x03-\xff])\0\0\0([ -~]+)\0")
_NO_CUE_POINTS = re.compile(rb"\0{4}[\x01-\xff]\0{3}(?:\0{4})?\Z")  # no GUID, the flags, and an empty list
_TIMED = {
    "Subtitles": "subtitles",
    "CuePoints": "cue points",
    "CookedEnvelopeTimeData": "baked envelope data",
    "CookedSpectralTimeData": "baked spectral data",
}


class Shape(NamedTuple):
    channels: int
    rate: int
    frames: int

    def values(self) -> dict[str, float]:
        """Return the properties as the editor computes them. `TotalSamples` is not always `frames`."""
        duration = _single(self.frames / self.rate)
        return {
            "NumChannels": self.channels,
            "SampleRate": self.rate,
            "Duration": duration,
            "TotalSamples": _single(duration * self.rate),
            "RawPCMDataSize": 2 * self.frames * self.channels,
        }


class Places(NamedTuple):
    """Where unversioned properties hold the values."""

    channels_and_rate: int
    duration: int
    total_samples: int | None

    def channels(self, data: bytes) -> int:
        return int(_CHANNELS_AND_RATE.unpack_from(data, self.channels_and_rate)[0])

    def patched(self, data: bytes, shape: Shape) -> bytes:
        patched, values = bytearray(data), shape.values()
        _CHANNELS_AND_RATE.pack_into(patched, self.channels_and_rate, shape.channels, shape.rate)
        _F32.pack_into(patched, self.duration, values["Duration"])
        if self.total_samples is not None:
            _F32.pack_into(patched, self.total_samples, values["TotalSamples"])
        return bytes(patched)


def new_values(now: Mapping[str, Any], unedited: Mapping[str, Any], shape: Shape) -> dict[str, float]:
    """Return the properties to set. A length that the user has changed in the JSON view stays."""
    by_user = {key for key in ("Duration", "TotalSamples") if now.get(key) != unedited.get(key)}
    return {key: value for key, value in shape.values().items() if now.get(key) and key not in by_user}


def find_places(data: bytes, old_frames: int | None) -> Places:
    """Find the values in properties that cannot be parsed, by the way that they agree with each other.

    The channels stand just before the rate. Later comes the duration, which times the rate is either
    the next of them, or the length of the old audio. Raises `EditError` unless exactly one place fits.
    """
    starts = [match.start() for match in _PLAUSIBLE_START.finditer(data)]
    fitting = [places for start in starts[:_MOST_STARTS] for places in _places_at(data, start, old_frames)]
    fitting = [places for places in fitting if places.total_samples is not None] or fitting
    if len(fitting) != 1:
        raise EditError(
            "the sound's channels, rate and duration cannot be found among its properties; "
            "pass the game's .usmap with --mappings"
        )
    return fitting[0]


def _places_at(data: bytes, start: int, old_frames: int | None) -> Iterator[Places]:
    rate = _CHANNELS_AND_RATE.unpack_from(data, start)[1]
    if rate < _LOWEST_RATE:
        return
    after = range(start + _CHANNELS_AND_RATE.size, len(data) - _F32.size + 1)
    last_places = {data[at : at + _F32.size]: at for at in after}
    for at in after:
        (duration,) = _F32.unpack_from(data, at)
        if _SECONDS[0] < duration < _SECONDS[1]:
            if (total := last_places.get(_F32.pack(duration * rate), 0)) > at:
                yield Places(start, at, total)
            elif old_frames and duration == _single(old_frames / rate):
                yield Places(start, at, None)


def timed_data(properties: Mapping[str, Any] | None, preamble: bytes, may_list_cues: bool) -> list[str]:
    """Name what a sound has that goes with its old audio. `properties` is None if they cannot be parsed."""
    names = [name for key, name in _TIMED.items() if properties and properties.get(key)]
    if may_list_cues and not _NO_CUE_POINTS.search(preamble[-12:]):
        names.append(_TIMED["CuePoints"])
    if properties is None and any(text[1][0] == len(text[2]) + 1 for text in _STRING.finditer(preamble)):
        names.append("text that may be subtitles")
    return list(dict.fromkeys(names))


def _single(value: float) -> float:
    return float(_F32.unpack(_F32.pack(value))[0])

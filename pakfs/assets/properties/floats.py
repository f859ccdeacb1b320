"""Floats as views show them. One that is not finite is a word."""

import functools
import math
import struct

_F32 = struct.Struct("<f")


def shown_f64(value: float) -> float | str:
    if value - value == 0:
        return value
    return "NaN" if math.isnan(value) else "Infinity" if value > 0 else "-Infinity"


def shown_f32(value: float) -> float | str:
    """Return the number with the fewest digits that is stored as the same f32."""
    return value if -1e7 < value < 1e7 and value.is_integer() else _shortest(value)


@functools.lru_cache(4096)
def _shortest(value: float) -> float | str:
    if not math.isfinite(value):
        return shown_f64(value)
    stored = _F32.pack(value)
    # Any 6 digits survive an f32 that is not denormal, and `g` drops the zeros at their end.
    for digits in range(6 if abs(value) > 2e-38 else 1, 9):
        short = float(f"{value:.{digits}g}")
        if abs(short) < 3.40282356e38 and _F32.pack(short) == stored:
            return short
    return float(f"{value:.9g}")

"""Compare JSON values by what they mean, since tools such as jq respell numbers and reorder keys."""

import json
import math
import struct
from typing import Any

from pakfs.assets.properties.codec import roundings
from pakfs.support.errors import CorruptError

ABSENT: Any = object()  # in place of a key, an element or a whole file that a version does not have
MAX_DEPTH = 200
_EXACT_INTEGERS = 1 << 53  # a double holds every integer up to here
_INTEGERS = 1 << 64
_F32 = struct.Struct("<f")


def is_container(value: Any) -> bool:
    return isinstance(value, (dict, list))


def is_number(value: Any) -> bool:
    return type(value) in (int, float)


def check_depth(document: Any) -> None:
    """Refuse what the recursive functions of this package could not walk."""
    level = [document] if is_container(document) else []
    for _ in range(MAX_DEPTH):
        level = [
            child
            for parent in level
            for child in (parent.values() if isinstance(parent, dict) else parent)
            if isinstance(child, (dict, list))
        ]
        if not level:
            return
    raise CorruptError(
        f"the values are nested deeper than the limit of {MAX_DEPTH}, so they cannot be merged"
    )


def identical(one: Any, other: Any) -> bool:
    """A quick and strict test. `==` alone takes true for 1."""
    return one is other or (one == other and repr(one) == repr(other))


def same(original: Any, saved: Any) -> bool:
    """Tell whether `saved` is `original`, perhaps as another program writes it."""
    if isinstance(original, dict) and isinstance(saved, dict):
        return original.keys() == saved.keys() and all(map(same, original.values(), map(saved.get, original)))
    if isinstance(original, list) and isinstance(saved, list):
        return len(original) == len(saved) and all(map(same, original, saved))
    if is_number(original) and is_number(saved):
        return bool(original == saved) or _respelled(original, saved)
    return type(original) is type(saved) and bool(original == saved)


def _respelled(original: float, saved: float) -> bool:
    if isinstance(original, int):
        return _EXACT_INTEGERS < abs(original) < _INTEGERS and saved in roundings(original)
    if math.isnan(original):
        return isinstance(saved, float) and math.isnan(saved)
    # The field may be a double, so being close is not enough: both must be printings of one f32.
    single = _as_f32(original)
    if single != _as_f32(saved):
        return False
    printings = {float(f"{single:.{digits}g}") for digits in range(1, 18)}
    return original in printings and float(saved) in printings


def _as_f32(number: float) -> float:
    try:
        return float(_F32.unpack(_F32.pack(float(number)))[0])
    except OverflowError:
        return number


def fingerprint(value: Any, rough: bool = False) -> str:
    """Return a text that equal values share. A rough one is also blind to the last digits of numbers."""
    if isinstance(value, dict):
        return "{" + ",".join([f"{key!r}:{fingerprint(value[key], rough)}" for key in sorted(value)]) + "}"
    if isinstance(value, list):
        return "[" + ",".join([fingerprint(element, rough) for element in value]) + "]"
    if not is_number(value):
        return json.dumps(value, ensure_ascii=False) if isinstance(value, str) else repr(value)
    if isinstance(value, float) and not value.is_integer():
        return repr(_as_f32(value) if rough else value)
    return str(int(float(value) if rough and abs(value) < _INTEGERS else value))

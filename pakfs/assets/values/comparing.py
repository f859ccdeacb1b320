"""Compare JSON values by what they mean, since tools such as jq respell numbers and reorder keys."""

import json
import re
from decimal import Decimal
from typing import Any

from pakfs.support.errors import CorruptError

ABSENT: Any = object()  # in place of a key, an element or a whole file that a version does not have
MAX_DEPTH = 200
_EXACT_INTEGERS = 1 << 53  # a double holds every integer up to here
_LARGEST_DOUBLE = 1.7976931348623157e308
_SURROGATE = re.compile("[\ud800-\udfff]")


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


def identical(left: Any, right: Any) -> bool:
    """Tell quickly whether two values are equal and spelled alike. `==` alone takes true for 1."""
    return left is right or (left == right and repr(left) == repr(right))


def same(original: Any, saved: Any) -> bool:
    """Tell whether `saved` is `original`, perhaps as another program writes it.

    Programs reorder keys, write 1 for 1.0, round large integers and replace lone surrogates.
    """
    if isinstance(original, dict):
        return (
            isinstance(saved, dict)
            and original.keys() == saved.keys()
            and all(map(same, original.values(), map(saved.get, original)))
        )
    if isinstance(original, list):
        return isinstance(saved, list) and len(original) == len(saved) and all(map(same, original, saved))
    if original == saved:
        return isinstance(original, bool) == isinstance(saved, bool)
    if isinstance(original, str):
        return isinstance(saved, str) and _without_surrogates(original) == _without_surrogates(saved)
    both_nan = original != original and saved != saved
    return both_nan or saved in roundings(original)


def roundings(value: Any) -> tuple[float, ...]:
    """Return what programs that have only doubles print for a number above 2^53; for other values, nothing.

    They print the nearest double exactly, or padded with zeros.
    """
    if not is_number(value) or not _EXACT_INTEGERS < abs(value) <= _LARGEST_DOUBLE:
        return ()
    double = float(value)
    return double, int(Decimal(repr(double))), int(Decimal(f"{double:.17g}"))


def _without_surrogates(text: str) -> str:
    return _SURROGATE.sub("\ufffd", text)


def fingerprint(value: Any, rough: bool = False) -> str:
    """Return a text that equal values share. A rough one is shared by all values that are the `same`."""
    if isinstance(value, dict):
        return "{" + ",".join([f"{key!r}:{fingerprint(value[key], rough)}" for key in sorted(value)]) + "}"
    if isinstance(value, list):
        return "[" + ",".join([fingerprint(element, rough) for element in value]) + "]"
    if isinstance(value, str):
        return json.dumps(_without_surrogates(value) if rough else value, ensure_ascii=False)
    if rough and (rounded := roundings(value)):
        value = rounded[0]
    return repr(int(value) if isinstance(value, float) and value.is_integer() else value)


def kind_of(value: dict[str, Any]) -> tuple[Any, ...]:
    """Return what decides which members an object has, such as the type of an instanced struct."""
    marks: tuple[Any, ...] = (value.get("$struct"), value.get("$history"), value.get("$undecoded"))
    marks += ("Name" in value and "Properties" in value and value.get("Type"),)  # an object's class
    return (*marks, "CultureInvariantString" in value, value.keys() == {"TableId", "Key"})


def mixes(left: Any, right: Any, of_view: bool) -> bool:
    """Tell whether both are containers of one kind, so that they can be merged member by member."""
    if isinstance(left, dict) and isinstance(right, dict):
        return not of_view or kind_of(left) == kind_of(right)
    return isinstance(left, list) and isinstance(right, list)

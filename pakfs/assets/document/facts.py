"""Facts that the JSON view shows beside an object's properties, such as a texture's size.

They follow from other data, so they are no part of an edit. Views of the first releases lack them.
"""

import re
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from typing import Any, NamedTuple

from pakfs.assets.classes import sound_wave
from pakfs.assets.classes.texture import platform_data
from pakfs.assets.package import Package
from pakfs.support.errors import PakError


class Facts(NamedTuple):
    applies_to: Callable[[str], bool]  # tests the name of a class
    keys: Sequence[str]
    read: Callable[[Package, int], Mapping[str, Any]]  # of an export, by its index; only strings and numbers


def _class_facts(package: Package, index: int) -> dict[str, str]:
    parent = package.object_path(package.exports[index].super_ref)
    return {"Super": parent} if parent else {}


FACTS = [
    Facts(lambda name: name.endswith("GeneratedClass"), ("Super",), _class_facts),
    Facts(
        platform_data.CLASSES.__contains__,
        ("$pixel_format", "$width", "$height", "$slices", "$mips"),
        platform_data.texture_facts,
    ),
    Facts(sound_wave.CLASSES.__contains__, ("$format",), sound_wave.sound_facts),
]
_KEYS = [key for facts in FACTS for key in facts.keys]
_LINE = re.compile(rb',\n    "(?:%s)": [^\n]*[^\n,]' % "|".join(map(re.escape, _KEYS)).encode())


def with_facts(document: list[Any], package: Package) -> list[Any]:
    """Return a package's document with each object's facts after its name."""
    shown = list(document)
    for index, export in enumerate(document):
        for facts in FACTS:
            if not facts.applies_to(export["Type"]):
                continue
            with suppress(PakError):  # the view that shows that data says what is wrong with it
                if values := facts.read(package, index):
                    shown[index] = {"Type": export["Type"], "Name": export["Name"], **values, **shown[index]}
    return shown


def take_facts(document: list[Any]) -> dict[str, Any]:
    """Remove the facts from a document, and return them by place, such as `T_Sword.$width`."""
    exports = (export for export in document if isinstance(export, dict))
    return {
        f"{export.get('Name')}.{key}": export.pop(key) for export in exports for key in _KEYS if key in export
    }


def may_have_facts(view: bytes) -> bool:
    """Tell quickly whether JSON in any layout has a fact's key."""
    return any(f'"{key}"'.encode() in view for key in _KEYS)


def without_facts(view: bytes) -> bytes:
    """Return the text of a view as the first releases printed it."""
    return _LINE.sub(b"", view)

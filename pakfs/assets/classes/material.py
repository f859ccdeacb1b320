"""Guess which textures are a cooked material's base colour and normal map.

Cooking removes a material's graph, so the guess goes by the words in the names of the textures that it
imports, and of the parameters that an instance sets them to.
"""

import re
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from typing import NamedTuple

from pakfs.assets.classes.texture.formats import PixelFormat
from pakfs.assets.classes.texture.platform_data import PlatformData
from pakfs.assets.package import Located
from pakfs.support.errors import PakError
from pakfs.unreal.paths import fold

_INSTANCE = "MaterialInstanceConstant"
_MOST_PARENTS = 8
_MOST_IMPORTS = 1000
_COLOUR, _NORMAL, _OTHER = "colour", "normal", "other"
_WORDS = {
    _COLOUR: "d bc c diff diffuse albedo alb col color colour basecolor",
    _NORMAL: "n nm nrm nor norm normal normals",
    _OTHER: """m r s h e ao orm arm rma mra mask masks rough roughness metal metallic metalness spec specular
        gloss height disp displacement occlusion emissive opacity alpha noise macro detail""",
}
_KINDS = {word: kind for kind, words in _WORDS.items() for word in words.split()}
_SECONDARY = frozenset({"detail", "macro", "noise"})
_WORD = re.compile("[A-Z]+(?![a-z])|[A-Z]?[a-z]+")


class UsedTexture(NamedTuple):
    place: Located
    data: PlatformData

    @property
    def name(self) -> str:
        return self.place.package.exports[self.place.export].name


class MaterialTextures(NamedTuple):
    base_colour: UsedTexture | None = None
    normal_map: UsedTexture | None = None


class _Candidate(NamedTuple):
    place: Located
    by_name: str | None  # its kind, by its own name
    by_parameter: str | None
    is_secondary: bool


def guess_textures(
    material: Located,
    open_texture: Callable[[Located], PlatformData | None],
    parameters_of: Callable[[Located], Mapping[str, str]],
) -> MaterialTextures:
    """Return a material's own textures, or else its parents'.

    `open_texture` gives None for one that cannot be shown. `parameters_of` gives the names of an instance's
    parameters by the lower-case paths of their textures, as far as they can be read.
    """
    colour = normal = None
    for _ in range(1 + _MOST_PARENTS):
        imports = list(_imports(material))
        is_instance = _class_of(material) == _INSTANCE
        textures = {path: place for path, place in imports if _is_candidate(path, place)}
        parameters = parameters_of(material) if is_instance and textures else {}
        candidates = [_candidate(place, parameters.get(fold(path), "")) for path, place in textures.items()]
        opened = [(each, data) for each in candidates if (data := open_texture(each.place))]
        colour = colour or _best(opened, _colour_rank)
        normal = normal or _best(opened, _normal_rank)
        parents = [place for _, place in imports if _class_of(place) in (_INSTANCE, "Material")]
        if (colour and normal) or not (is_instance and parents):
            break
        material = parents[0]
    return MaterialTextures(colour, normal)


def _imports(material: Located) -> Iterator[tuple[str, Located]]:
    """Yield the assets that a material's package imports and the game has, with their paths."""
    package = material.package
    for index in range(min(package.import_count, _MOST_IMPORTS)):
        with suppress(PakError):  # an unused import of a Zen package has no name, and any may be damaged
            if place := package.locate(~index):
                _class_of(place)
                yield place.package.object_path(place.export + 1) or "", place


def _class_of(place: Located) -> str:
    return place.package.class_name(place.export)


def _is_candidate(path: str, place: Located) -> bool:
    is_stand_in = fold(path).startswith("/engine/") or "default" in _words(path.rpartition(".")[2])
    return _class_of(place) == "Texture2D" and not is_stand_in


def _words(name: str) -> list[str]:
    """Split a name at non-letters and changes of case. A single letter counts only as the last word."""
    words = [word.lower() for word in _WORD.findall(name)]
    return [word for word in words[:-1] if len(word) > 1] + words[-1:]


def _candidate(place: Located, parameter: str) -> _Candidate:
    words = _words(place.package.exports[place.export].name)
    by_name = next((_KINDS[word] for word in reversed(words) if word in _KINDS), None)
    # Any other word rules a parameter out, as in "Emissive Color" and "Detail Normal".
    kinds = [_KINDS[word] for word in _words(parameter) if word in _KINDS]
    by_parameter = _OTHER if _OTHER in kinds else kinds[-1] if kinds else None
    return _Candidate(place, by_name, by_parameter, not _SECONDARY.isdisjoint(words))


def _colour_rank(candidate: _Candidate, form: PixelFormat) -> int | None:
    if form.normal_map:
        return None
    if _COLOUR in (candidate.by_parameter, candidate.by_name):
        return 0 if candidate.by_parameter == _COLOUR else 1
    is_unlabelled = candidate.by_name is None and candidate.by_parameter is None
    return 2 if is_unlabelled and form.channels != "L" else None


def _normal_rank(candidate: _Candidate, form: PixelFormat) -> int | None:
    if _NORMAL in (candidate.by_parameter, candidate.by_name):
        return 0 if candidate.by_parameter == _NORMAL else 1
    return 2 if form.normal_map else None


def _best(
    opened: list[tuple[_Candidate, PlatformData]], rank_of: Callable[[_Candidate, PixelFormat], int | None]
) -> UsedTexture | None:
    """Return the first texture of the lowest rank. Within a rank, detail and noise come last."""
    ranked = [
        (rank, candidate.is_secondary, position)
        for position, (candidate, data) in enumerate(opened)
        if (rank := rank_of(candidate, data.form)) is not None
    ]
    if not ranked:
        return None
    candidate, data = opened[min(ranked)[2]]
    return UsedTexture(candidate.place, data)

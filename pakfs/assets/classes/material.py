"""Guess which textures are a cooked material's base colour and normal map.

Cooking removes a material's graph, so the guess goes by the words in the names of the textures that it
imports, and of the parameters that an instance sets them to.
"""

import re
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from typing import NamedTuple

from pakfs.assets.classes.texture.platform_data import PlatformData
from pakfs.assets.package import Located, Package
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
    """A texture that a material imports, with the kind that its name and its parameter's suggest."""

    name: str
    package: Package
    data: PlatformData
    by_name: str | None
    by_parameter: str | None
    is_secondary: bool


def guess_textures(
    material: Located,
    open_texture: Callable[[Located], PlatformData | None],
    parameters_of: Callable[[Located], Mapping[str, str]],
) -> tuple[UsedTexture | None, UsedTexture | None]:
    """Return the base colour and the normal map: a material's own, or else its parents'.

    `open_texture` gives None for one that cannot be shown. `parameters_of` gives the names of an instance's
    parameters by the lower-case paths of their textures, as far as they can be read.
    """
    colour = normal = None
    for _ in range(1 + _MOST_PARENTS):
        imports = list(_imports(material))
        is_instance = _class_of(material) == _INSTANCE
        textures = {path: place for path, place in imports if _is_candidate(path, place)}
        parameters = parameters_of(material) if is_instance and textures else {}
        used = [
            _used_texture(place, data, parameters.get(fold(path), ""))
            for path, place in textures.items()
            if (data := open_texture(place))
        ]
        colour = colour or _best(used, _colour_rank)
        normal = normal or _best(used, _normal_rank)
        parents = [place for _, place in imports if _class_of(place) in (_INSTANCE, "Material")]
        if (colour and normal) or not (is_instance and parents):
            break
        material = parents[0]
    return colour, normal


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


def _used_texture(place: Located, data: PlatformData, parameter: str) -> UsedTexture:
    name = place.package.exports[place.export].name
    words = _words(name)
    by_name = next((_KINDS[word] for word in reversed(words) if word in _KINDS), None)
    # Any other word rules a parameter out, as in "Emissive Color" and "Detail Normal".
    kinds = [_KINDS[word] for word in _words(parameter) if word in _KINDS]
    by_parameter = _OTHER if _OTHER in kinds else kinds[-1] if kinds else None
    return UsedTexture(name, place.package, data, by_name, by_parameter, not _SECONDARY.isdisjoint(words))


def _colour_rank(texture: UsedTexture) -> int | None:
    if texture.data.form.normal_map:
        return None
    if _COLOUR in (texture.by_parameter, texture.by_name):
        return 0 if texture.by_parameter == _COLOUR else 1
    is_unlabelled = texture.by_name is None and texture.by_parameter is None
    return 2 if is_unlabelled and texture.data.form.channels != "L" else None


def _normal_rank(texture: UsedTexture) -> int | None:
    if _NORMAL in (texture.by_parameter, texture.by_name):
        return 0 if texture.by_parameter == _NORMAL else 1
    return 2 if texture.data.form.normal_map else None


def _best(used: list[UsedTexture], rank_of: Callable[[UsedTexture], int | None]) -> UsedTexture | None:
    """Return the first texture of the lowest rank. Within a rank, detail and noise come last."""
    ranked = [texture for texture in used if rank_of(texture) is not None]
    return min(ranked, key=lambda texture: (rank_of(texture), texture.is_secondary), default=None)

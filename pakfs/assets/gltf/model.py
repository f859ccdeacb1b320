"""A mesh with the textures of its materials, ready to be written as a `.glb`."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from typing import TYPE_CHECKING

from pakfs.assets.classes.material import UsedTexture, guess_textures
from pakfs.assets.classes.mesh import Mesh, Slot
from pakfs.assets.classes.texture.picture import Picture
from pakfs.assets.classes.texture.platform_data import PlatformData, find_platform_data
from pakfs.assets.gltf.document import GlbLayout, Image, Material
from pakfs.assets.gltf.pictures import embedded_picture, is_decodable
from pakfs.assets.package import Located, Package
from pakfs.support.errors import PakError
from pakfs.unreal.paths import fold

if TYPE_CHECKING:
    from pakfs.assets.document.documents import Documents

_MEMORY_PER_HEADER_BYTE = 10
_MEMORY_PER_ITEM = 2000  # a bone, a section or a picture


class Model:
    """A mesh with those of its materials and textures that the game has. Making one reads only headers.

    `documents` is called only for a material instance with textures, as it may have to load the mappings.
    """

    def __init__(
        self, package: Package, index: int, mesh: Mesh, documents: Callable[[], "Documents"]
    ) -> None:
        self._package, self._name, self._mesh = package, package.exports[index].name, mesh
        self._documents = documents
        self.pictures: list[Picture] = []
        self._picture_names: list[str] = []
        self._picture_numbers: dict[tuple[str, bool], int] = {}
        self._opened: dict[str, PlatformData | None] = {}
        used = dict.fromkeys(section.slot for section in mesh.lod.sections if section.is_drawn)
        self._materials = {slot: self._material(slot) for slot in used}
        self._opened.clear()

    @property
    def memory(self) -> int:
        """About how many bytes it holds, with its layout."""
        items = 10 + len(self._mesh.bones) + len(self._mesh.lod.sections) + len(self.pictures)
        return _MEMORY_PER_HEADER_BYTE * self._package.header_size + _MEMORY_PER_ITEM * items

    def layout(self, png_sizes: Sequence[int]) -> GlbLayout:
        """Lay out the file, given the size of each of `pictures`."""
        images = list(map(Image, self._picture_names, png_sizes))
        return GlbLayout(self._name, self._mesh, self._materials, images)

    def _material(self, number: int) -> Material:
        slots = self._mesh.slots
        slot = slots[number] if 0 <= number < len(slots) else Slot(0, f"Slot{number}")
        material = Material(slot.name)
        if slot.material:
            with suppress(PakError):
                name = self._package.chain(slot.material)[-1]
                material = Material(slot.name if name.startswith("#") else name)  # a Zen import with no name
                if place := self._package.locate(slot.material):
                    colour, normal = guess_textures(place, self._open_texture, self._parameters)
                    material = Material(material.name, self._embed(colour, False), self._embed(normal, True))
        return material

    def _open_texture(self, place: Located) -> PlatformData | None:
        key, asset = place.package.name, place.package.asset
        if key not in self._opened:
            self._opened[key] = None
            with suppress(PakError):
                data = find_platform_data(self._package.loader, asset)
                if data and is_decodable(data.picture(asset).form):  # which raises if it has no pixels
                    self._opened[key] = data
        return self._opened[key]

    def _parameters(self, instance: Located) -> Mapping[str, str]:
        """Return the names of a material instance's texture parameters, by their textures' paths."""
        names = {}
        with suppress(LookupError, TypeError, AttributeError):  # as with no mappings
            properties = self._documents().document(instance.package.asset)[instance.export]["Properties"]
            for value in properties["TextureParameterValues"]:
                name = value.get("ParameterName") or value["ParameterInfo"]["Name"]  # the first up to 4.18
                names[fold(str(value.get("ParameterValue")))] = str(name)
        return names

    def _embed(self, texture: UsedTexture | None, is_normal_map: bool) -> int | None:
        """Return a texture's position among the pictures, to which it is added once."""
        if texture is None:
            return None
        key = texture.package.name, is_normal_map
        if key not in self._picture_numbers:
            picture = embedded_picture(texture.data, texture.package.asset, is_normal_map)
            self._picture_numbers[key] = len(self.pictures)
            self.pictures.append(picture)
            self._picture_names.append(texture.name)
        return self._picture_numbers[key]

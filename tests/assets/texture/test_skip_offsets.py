"""In UE4 a texture says where in its package its table ends. A JSON edit may move that."""

import re
import struct

import pytest

from pakfs.assets.document.documents import Documents
from pakfs.assets.package import PackageLoader
from pakfs.assets.source import Asset
from tests.helpers import real_assets
from tests.helpers.maketexture import picture, texture
from tests.helpers.textures import PATH, asset_of, shown


def bytes_past_the_table(asset, code):
    """Follow the skip offset, as other readers do."""
    package = b"".join(part.read(0, part.size) for part in (asset.header, asset.part(".uexp")) if part)
    string = list(re.finditer(rb".\0\0\0PF_\w+\0", package, re.DOTALL))[-1]
    [target] = struct.unpack_from(code, package, string.start() - 12 - struct.calcsize(code))
    return package[target:]


def without(asset: Asset, key):
    documents = Documents(PackageLoader())
    document = documents.document(asset)
    del document[0]["Properties"][key]
    return asset.with_parts(documents.compile(asset, document).parts)


@pytest.mark.parametrize("cls", ["Texture2D", "LightMapTexture2D"])
@pytest.mark.parametrize(("engine", "code"), [("4.14", "<i"), ("4.18", "<i"), ("4.27", "<q")])
def test_it_follows_an_edit_that_changes_a_size(engine, code, cls):
    asset = asset_of(texture(PATH, picture(128, 128), engine=engine, cls=cls))
    edited = without(asset, "ImportedSize")
    assert bytes_past_the_table(edited, code) == bytes_past_the_table(asset, code)
    assert shown(edited) == shown(asset)


def test_it_follows_a_new_name_in_a_real_texture(corpus):
    entry = next(entry for entry in real_assets.MEDIA if entry["paths"][0] == "matya/4.18/T_Worm_N.uasset")
    asset, documents = real_assets.open_media(entry)[1], Documents(PackageLoader())
    document = documents.document(asset)
    document[0]["Properties"]["CompressionSettings"] = "TC_Default"
    edited = asset.with_parts(documents.compile(asset, document).parts)
    assert edited.header.size > asset.header.size
    assert bytes_past_the_table(edited, "<i") == bytes_past_the_table(asset, "<i")
    assert len(bytes_past_the_table(edited, "<i")) == 12  # the name None, and the package's closing tag

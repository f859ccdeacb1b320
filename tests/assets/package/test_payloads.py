"""An export that is written together with its bulk data."""

import struct

import pytest

from pakfs.assets.bulk import ExportReader
from pakfs.assets.package import Bulk, PackageEdit, PackageLoader, Skip, diagnose
from pakfs.assets.source import Asset, EditError
from tests.helpers.makeasset import PackageMaker

FORMS = [
    ("legacy", "4.18"),
    ("legacy", "5.1"),
    ("legacy", "5.5"),
    ("zen", "4.27"),
    ("zen", "5.2"),
    ("zen", "5.6"),
]


def texture(form, release, other_owner=False):
    maker = PackageMaker("/Game/T")
    maker.export(
        "Before", "/Script/Engine.Model", struct.pack("<Iiiq", 0x10501, 4, 4, 0) * other_owner + b".."
    )
    maker.export("T", "/Script/Engine.Texture2D", b"head" + struct.pack("<i", 0) + b"old")
    if release >= "5.2":
        maker.bulk(8, 3, 0x48, owner=2)
    return PackageLoader().load(Asset.of(maker.path, getattr(maker, form)(release) | {".uptnl": b"old"}))


@pytest.mark.parametrize("flags", [0x10501, 0x501, 0x401, 0x2048])
@pytest.mark.parametrize(("form", "release"), FORMS)
def test_each_payload_is_found_again(form, release, flags):
    mips = [Bulk(b"largest", flags), Bulk(b"large", flags), Bulk(b"small", 0x48)]
    edit = PackageEdit(texture(form, release))
    edit.name("PF_New")
    edit.set_pieces(1, [b"head", Skip(mips, 8, relative=release >= "5"), b"end"])
    parts = edit.save().parts
    assert parts[".uptnl"] == b"" and parts.get(".ubulk") == (b"largestlarge" if flags & 0x100 else None)
    asset = Asset.of("Game/Content/T.uasset", parts)
    package = PackageLoader().load(asset)
    reader = ExportReader(package, 1)
    (skip,) = reader.unpack(struct.Struct("<4xq"))
    for mip in mips:
        payload = reader.payload()
        assert (payload.file(asset).read(payload.offset, payload.size), payload.flags) == mip
    start = package.header.exports[1].cooked_offset if form == "zen" else package.exports[1].offset
    assert skip == reader.position + (-4 if release >= "5" else start)
    assert reader.take(3) == b"end" and diagnose(asset) is None


def test_a_side_file_that_another_export_uses_is_not_replaced():
    with pytest.raises(EditError, match="Before has bulk data too"):
        PackageEdit(texture("legacy", "4.27", other_owner=True)).set_pieces(1, [Bulk(b"mip", 0x10501)])

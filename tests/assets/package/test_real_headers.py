"""The headers of real packages, against what other readers found in them."""

import functools

from pakfs.assets.package import PackageLoader, may_have_class
from tests.helpers import real_assets

loader_of = functools.cache(PackageLoader)


def test_forms_releases_and_exports(corpus):
    for entry in real_assets.PACKAGES:
        resolver, asset = real_assets.open_package(entry)
        package = loader_of(resolver).load(asset)
        label = real_assets.label(entry)
        assert package.is_zen == (entry["form"] == "zen"), label
        assert package.unversioned == entry["unversioned_properties"], label
        assert [str(package.fits[0]), str(package.fits[-1])] == entry["header_fits"], label
        assert [export.name for export in package.exports] == [name for name, _ in entry["exports"]], label
        for index, (_, class_name) in enumerate(entry["exports"]):
            assert class_name in (None, package.class_name(index)), label
            assert len(package.export_data(index)) == package.exports[index].size


def test_textures_and_sounds_are_named_without_the_game(corpus):
    for entry in real_assets.MEDIA:
        if "class" in entry:
            asset = real_assets.open_media(entry)[1]
            package = PackageLoader().load(asset)
            assert entry["class"] in map(package.class_name, range(len(package.exports)))
            assert may_have_class(asset, ["DataTable", entry["class"]])
            assert not may_have_class(asset, ["DataTable"])


def test_twins_have_the_same_exports_and_imports(corpus):
    for entry in real_assets.TWINS:
        legacy, zen = map(PackageLoader().load, real_assets.open_twin(entry))
        assert legacy.name == zen.name == entry["name"]
        assert [entry._replace(owner=0) for entry in legacy.bulk_table] == zen.bulk_table
        for index, export in enumerate(legacy.exports):
            assert export._replace(offset=0) == zen.exports[index]._replace(offset=0)
            assert legacy.export_data(index) == zen.export_data(index)
        for ref in range(-legacy.import_count, 0):
            assert "#" in zen.object_path(ref) or zen.object_path(ref) == legacy.object_path(ref)

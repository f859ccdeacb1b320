"""Shorthand for tests of `PackageEdit`."""

from pakfs.assets.package import PackageEdit


def rewrite(package, exports, names=(), properties_end=None):
    """Save a package with new data for some exports, by index, and with more names."""
    edit = PackageEdit(package)
    for name in names:
        edit.name(name)
    for index, data in exports.items():
        edit.set_data(index, data, (properties_end or {}).get(index))
    return edit.save()

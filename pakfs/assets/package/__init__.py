"""Package headers, legacy and Zen: where each object's bytes are, and how changed bytes go back."""

from pakfs.assets.package.bulk import BulkEntry
from pakfs.assets.package.header_bytes import may_have_class
from pakfs.assets.package.loader import PackageLoader
from pakfs.assets.package.model import Export, Located, Package
from pakfs.assets.package.names import NameMapBuilder, split_name

__all__ = [
    "BulkEntry",
    "Export",
    "Located",
    "NameMapBuilder",
    "Package",
    "PackageLoader",
    "may_have_class",
    "split_name",
]

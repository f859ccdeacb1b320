"""Package headers, legacy and Zen: where each object's bytes are, and how changed bytes go back."""

from pakfs.assets.package.bulk import BulkEntry
from pakfs.assets.package.diagnosis import diagnose
from pakfs.assets.package.edit import PackageEdit, rewrite
from pakfs.assets.package.header_bytes import may_have_class
from pakfs.assets.package.legacy_from_zen import to_legacy
from pakfs.assets.package.loader import PackageLoader
from pakfs.assets.package.model import Export, Located, Package
from pakfs.assets.package.names import NameMapBuilder
from pakfs.assets.package.store import StoreFacts, store_facts
from pakfs.assets.package.zen_from_legacy import to_zen

__all__ = [
    "BulkEntry",
    "Export",
    "Located",
    "NameMapBuilder",
    "Package",
    "PackageEdit",
    "PackageLoader",
    "StoreFacts",
    "diagnose",
    "may_have_class",
    "rewrite",
    "store_facts",
    "to_legacy",
    "to_zen",
]

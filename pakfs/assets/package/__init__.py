"""Package headers, legacy and Zen: where each object's bytes are, and how changed bytes go back."""

from pakfs.assets.package.bulk import BulkEntry
from pakfs.assets.package.copies import renamed
from pakfs.assets.package.diagnosis import diagnose
from pakfs.assets.package.edit import PackageEdit
from pakfs.assets.package.header_bytes import may_have_class
from pakfs.assets.package.legacy_from_zen import to_legacy
from pakfs.assets.package.loader import PackageLoader
from pakfs.assets.package.model import Located, Package
from pakfs.assets.package.objects import RefPlaces
from pakfs.assets.package.payloads import Bulk, Skip
from pakfs.assets.package.references import MissingObjectError
from pakfs.assets.package.store import StoreFacts, store_facts
from pakfs.assets.package.zen_from_legacy import to_zen

__all__ = [
    "Bulk",
    "BulkEntry",
    "Located",
    "MissingObjectError",
    "Package",
    "PackageEdit",
    "PackageLoader",
    "RefPlaces",
    "Skip",
    "StoreFacts",
    "diagnose",
    "may_have_class",
    "renamed",
    "store_facts",
    "to_legacy",
    "to_zen",
]

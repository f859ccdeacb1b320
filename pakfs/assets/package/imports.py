"""How an import's path in a legacy package and its hashes in a Zen package stand for each other.

An import that cannot be named gets a made-up name that holds its hash, and so survives the way back:
`/Game/A.#<export hash>` if its package is known, else `/Unknown.#<object id>`.
"""

import re
from typing import NamedTuple

from pakfs.assets.package.legacy import LegacyPackage
from pakfs.assets.package.model import Package, public_hash
from pakfs.assets.package.script_objects import Chain, join_chain
from pakfs.assets.package.zen import ZenPackage
from pakfs.assets.package.zen_header import IMPORT, NULL_ID
from pakfs.unreal.hashes import name_id, script_object_id

CORE = "/Script/CoreUObject"
UNKNOWN_PACKAGE = "/Unknown"
_MADE_UP = re.compile("#([0-9a-f]{16})")


class HashedImport(NamedTuple):
    """An export of another package, in UE5."""

    package: str
    export_hash: int


def made_up_name(number: int) -> str:
    return f"#{number:016x}"


def is_script(chain: Chain) -> bool:
    return chain[0][:8].lower() == "/script/"


def is_bare_package(chain: Chain) -> bool:
    return len(chain) == 1 and not is_script(chain)


def hash_import(chain: Chain, ue4: bool) -> int | HashedImport:
    """Return an import's object id, or in UE5 what it is made of."""
    if is_bare_package(chain):
        return NULL_ID
    made_up = _MADE_UP.fullmatch(chain[1]) if len(chain) == 2 else None
    if made_up:
        number = int(made_up[1], 16)
        return number if chain[0] == UNKNOWN_PACKAGE else HashedImport(chain[0], number)
    if is_script(chain):
        return script_object_id(join_chain(chain))
    return public_hash(chain, ue4) if ue4 else HashedImport(chain[0], public_hash(chain, ue4))


def find_zen_import(package: ZenPackage, chain: Chain) -> int | None:
    """Return the ref under which a Zen package imports an object, whether or not it can name it."""
    hashed = hash_import(chain, package.is_ue4)
    key = (name_id(hashed.package), hashed.export_hash) if isinstance(hashed, HashedImport) else hashed
    return package.refs_by_key.get(key) or None


def stored_class(package: Package, ref: int) -> Chain | None:
    """Return an object's class as its own or its package's header has it, if that can be named."""
    if ref < 0 and isinstance(package, LegacyPackage):
        entry = package.header.imports[~ref]
        return package.name_text(*entry[0:2]), package.name_text(*entry[2:4])
    if not (located := package.locate(ref)):
        return None
    class_ref = located.package.exports[located.export].class_ref
    chain = located.package.chain(class_ref) if class_ref else (CORE, "Class")
    return chain if len(chain) > 1 and "#" not in chain[-1] else None


def stands_for(chain: Chain, package: ZenPackage, object_id: int) -> bool:
    """Tell whether a path names the object that a Zen package imports under this id."""
    hashed = hash_import(chain, package.is_ue4)
    if not isinstance(hashed, HashedImport):
        return hashed == object_id
    if package.is_ue4 or object_id >> 62 != IMPORT:
        return False
    position, export_hash = package.import_key(object_id)
    known = package.imported_ids[position : position + 1]
    return hashed.export_hash == export_hash and (not known or known[0] == name_id(hashed.package))

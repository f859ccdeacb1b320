"""Find or import the object at a path, and add the dependencies that the cooker would write for a ref."""

import contextlib
import functools
import re
from collections.abc import Sequence

from pakfs.assets.package.dependencies import Dependencies, legacy_dependencies, waits_for, zen_dependencies
from pakfs.assets.package.imports import CORE, find_zen_import, is_bare_package, is_script, stored_class
from pakfs.assets.package.legacy import LegacyPackage
from pakfs.assets.package.limits import MAX_OBJECT_PATH, MAX_OUTERS
from pakfs.assets.package.model import PUBLIC, Package
from pakfs.assets.package.script_objects import Chain, class_path, common_class, join_chain
from pakfs.assets.package.tables import Import, Tables
from pakfs.assets.package.zen import ZenPackage
from pakfs.assets.package.zen_graph import imports_read_first
from pakfs.assets.package.zen_header import CREATE, SCRIPT, SERIALIZE
from pakfs.assets.source import EditError
from pakfs.support.errors import CorruptError, PakError
from pakfs.unreal.hashes import name_id, script_object_id
from pakfs.unreal.paths import fold

_PATH = re.compile(r"/[^/.:\0]+(/[^/.:\0]+)+(\.[^/.:\0]+([.:][^/.:\0]+)*)?")
# Data cannot be read without the definitions of its types.
TYPE_CLASSES = ("UserDefinedStruct", "UserDefinedEnum")
_KINDS_OF_TYPE = ((CORE, "ScriptStruct"), (CORE, "Enum"))


class MissingObjectError(EditError):
    """Nobody has the object at `path`. `known` has the paths in its package, if that is there."""

    def __init__(self, path: str, known: Sequence[str] = ()) -> None:
        super().__init__(f"neither the game nor the mod has {path}")
        self.path, self.known = path, known


class References:
    """The refs of a package under edit."""

    def __init__(self, tables: Tables, warnings: list[str]) -> None:
        self.tables = tables
        self.warnings = warnings
        self._package = tables.package
        self._is_listed = functools.cache(self._belongs_in_lists)

    @functools.cached_property
    def _refs(self) -> dict[str, int]:
        """Each object's ref, by its path in lower case."""
        tables = self.tables
        refs = (*range(-tables.stored_imports - len(tables.new_imports), 0), *range(1, len(tables.rows) + 1))
        return {fold(join_chain(tables.chain(ref))): ref for ref in refs}

    def forget_paths(self) -> None:
        """Call this when exports have come, gone or changed their names."""
        vars(self).pop("_refs", None)

    def note(self, ref: int) -> int:
        """Make a new object known by its path."""
        self._refs[fold(join_chain(self.tables.chain(ref)))] = ref
        return ref

    def find(self, chain: Chain) -> int | None:
        ref = self._refs.get(fold(join_chain(chain)))
        if ref is None and isinstance(self._package, ZenPackage):  # it may be there, and lack a name
            return find_zen_import(self._package, chain)
        return ref

    def find_or_import(self, path: str, stated_class: str | None, replaces: int) -> int:
        if ref := self._refs.get(fold(path)):
            return ref
        chain = tuple(re.split("[.:]", path))
        if not _PATH.fullmatch(path) or len(path) > MAX_OBJECT_PATH or len(chain) > MAX_OUTERS:
            raise EditError(f"{path[:200]!r} is no path of an object, such as /Game/UI/T_Sword.T_Sword")
        if len(chain) > 1 and (ref := self.find(chain)):
            return ref
        if fold(chain[0]) == fold(self.tables.name):
            exports = range(1, len(self.tables.rows) + 1)
            raise MissingObjectError(path, [join_chain(self.tables.chain(ref)) for ref in exports])
        if is_script(chain):
            return self._import_script(chain, stated_class, replaces)
        return self._import_asset(chain, stated_class)

    def _import_script(self, chain: Chain, stated: str | None, replaces: int) -> int:
        loader, path = self._package.loader, join_chain(chain)
        if known := len(chain) > 1 and loader.script_chain(script_object_id(path)):
            chain = known
        elif len(chain) == 1 or (loader.script_objects() and not stated):
            table = loader.script_objects()
            raise MissingObjectError(path, table.paths_in(chain[0]) if table else ())
        elif loader.script_objects():
            self.warnings.append(f"the game's C++ code has no {path}, so the reference will be empty")
        else:
            self.warnings.append(f"a game in paks does not list its C++ code, so {path} is taken on trust")
        old = self.class_of(replaces) if replaces < 0 and is_script(self.tables.chain(replaces)) else None
        is_like_old = old and (old in _KINDS_OF_TYPE or len(chain) > 2)
        if stated:
            return self.add_import(chain, self._class_named(stated, chain))
        return self.add_import(chain, old if is_like_old else None)

    def _import_asset(self, chain: Chain, stated: str | None) -> int:
        path, target = join_chain(chain), self._package.loader.by_name(chain[0])
        index = target.find_export(chain[1:]) if target else None
        if target is None or index is None:
            if not stated or len(chain) == 1:
                raise MissingObjectError(path, _public_paths(target) if target else ())
            self.warnings.append(f"neither the game nor the mod has {path}, so the reference may be empty")
            return self.add_import(chain, self._class_named(stated, chain))
        if not target.exports[index].flags & PUBLIC:
            raise EditError(f"{path} is private to its package, so no other can refer to it")
        root = target.name if fold(target.name) == fold(chain[0]) else chain[0]
        return self._import_export(root, target, index + 1)

    def _import_export(self, root: str, target: Package, ref: int) -> int:
        """Import an export of another package, with its outers and their classes."""
        export, chain = target.exports[ref - 1], (root, *target.chain(ref)[1:])
        if known := self.find(chain):
            return known
        if export.outer_ref > 0:
            self._import_export(root, target, export.outer_ref)
        class_chain = stored_class(target, ref)
        new = self.add_import(chain, class_chain)
        # The cooker imports a blueprint class along with its objects.
        if class_chain and not is_script(class_chain) and fold(class_chain[0]) != fold(self.tables.name):
            with contextlib.suppress(MissingObjectError):
                self.find_or_import(join_chain(class_chain), None, 0)
        return new

    def add_import(self, chain: Chain, class_chain: Chain | None = None) -> int:
        """Return the ref of an object of another package, and add it and its outers if they are new."""
        if known := self.find(chain):
            return known
        package, tables = self._package, self.tables
        if (
            is_bare_package(chain)
            and isinstance(package, ZenPackage)
            and name_id(chain[0]) in package.imported_ids
        ):
            return 0  # it is one of the null imports, and Zen stores no outers
        outer = self.add_import(chain[:-1]) if len(chain) > 1 else 0
        tables.new_imports.append(Import(chain, outer, class_chain or _usual_class(chain)))
        return self.note(-tables.stored_imports - len(tables.new_imports))

    def _class_named(self, name: str, chain: Chain) -> Chain:
        """Complete the class of the object at `chain`, which is given by its path or its bare name."""
        if name == "Class":  # the editor says so of a blueprint's class too
            return _usual_class(chain) if chain[-1].endswith("_C") else (CORE, name)
        path = class_path(name)
        if not name.startswith("/"):
            imports = range(-self._package.import_count, 0)
            classes = (each for each in map(self.tables.chain, imports) if _may_be_class(each))
            for known in (_usual_class(chain), *map(self.class_of, imports), *classes):
                if known and fold(known[-1]) == fold(name):
                    return known
            if not (self._package.is_zen or common_class(script_object_id(path))):  # Zen stores no class
                self.warnings.append(f"its class is taken to be {path}; if it is not, write its whole path")
        return tuple(path.rsplit(".", 1))

    def class_of(self, ref: int) -> Chain | None:
        tables, package = self.tables, self._package
        if ref > 0:
            class_ref = tables.rows[ref - 1].export.class_ref
            return tables.chain(class_ref) if class_ref else (CORE, "Class")
        if ~ref >= tables.stored_imports:
            return tables.new_imports[~ref - tables.stored_imports].class_chain
        with contextlib.suppress(PakError):
            return stored_class(package, ref) if ref else None
        return None

    @functools.cached_property
    def dependencies(self) -> list[Dependencies]:
        """The lists of each export. To change them, call `set_dependencies`."""
        return self._stored_dependencies or [Dependencies()] * len(self._package.exports)

    @functools.cached_property
    def _stored_dependencies(self) -> list[Dependencies] | None:
        """The header's lists; None if its table is to stay as it is."""
        package = self._package
        if isinstance(package, ZenPackage):
            if package.header.cell_exports:
                raise EditError("the package has Verse cells, so pakfs cannot change what it refers to")
            return [] if package.has_graph else zen_dependencies(package.header)
        assert isinstance(package, LegacyPackage)
        if package.header.summary["dependency_count"] <= 0:  # a game without the event-driven loader has none
            return None
        with contextlib.suppress(CorruptError):  # some published mods leave it inconsistent, and still load
            if not package.header.summary.get("cell_export_count"):
                return legacy_dependencies(package.header)
        self.warnings.append("pakfs cannot read the package's dependencies, so it adds none for the edit")
        return None

    @property
    def lists_dependencies(self) -> bool:
        return self._stored_dependencies is not None

    def set_dependencies(self, index: int, lists: Dependencies) -> None:
        self.dependencies[index : index + 1] = [lists.only(self._is_listed)]
        if self.lists_dependencies:
            self.tables.dependencies = self.dependencies

    def _belongs_in_lists(self, ref: int) -> bool:
        """Tell whether the cooker lists a ref: no package, nothing of `CoreUObject`, and in Zen no C++."""
        if ref >= 0:
            return ref > 0
        package = self._package
        if isinstance(package, ZenPackage) and ~ref < self.tables.stored_imports:
            return package.import_id(ref) >> 62 != SCRIPT
        chain = self.tables.chain(ref)
        return len(chain) > 1 and not (is_script(chain) if package.is_zen else chain[0] == CORE)

    def depend(self, user: int, ref: int, replaces: int = 0, needs_data: bool = False) -> None:
        """Have an export's data wait until an object is created, or even read, unless they would deadlock."""
        if ref == user + 1 or not self._is_listed(ref) or not self.lists_dependencies:
            return
        lists = self.dependencies[user]
        read_first, created_first = lists.serialize_before_serialize, lists.create_before_serialize
        needs_data = needs_data or replaces in (*read_first, *self._imports_read_first)
        needs_data = needs_data or (self.class_of(ref) or ("",))[-1] in TYPE_CLASSES
        if needs_data and ref not in read_first and not self._waits_for_user(ref, SERIALIZE, user):
            lists = lists._replace(
                serialize_before_serialize=(*read_first, ref),
                create_before_serialize=tuple(other for other in created_first if other != ref),
            )
        elif not any(ref in refs for refs in lists) and not self._waits_for_user(ref, CREATE, user):
            lists = lists._replace(create_before_serialize=(*created_first, ref))
        else:
            return
        self.set_dependencies(user, lists)

    @functools.cached_property
    def _imports_read_first(self) -> set[int]:
        return imports_read_first(self._package.header) if isinstance(self._package, ZenPackage) else set()

    def _waits_for_user(self, ref: int, command: int, user: int) -> bool:
        def lists_of(index: int) -> Dependencies:
            return self.dependencies[index].joined(Dependencies.implied_by(self.tables.rows[index].export))

        return ref > 0 and waits_for(lists_of, (ref - 1, command), (user, SERIALIZE))


def _public_paths(package: Package) -> list[str]:
    refs = (ref for ref, export in enumerate(package.exports, 1) if export.flags & PUBLIC)
    return [join_chain(package.chain(ref)) for ref in refs]


def _may_be_class(chain: Chain) -> bool:
    return len(chain) == 2 and (is_script(chain) or chain[1].endswith("_C"))


def _usual_class(chain: Chain) -> Chain:
    """Tell an object's class from its path, for one that is not at hand."""
    if len(chain) == 1:
        return CORE, "Package"
    if len(chain) == 2 and chain[1].startswith("Default__"):
        return chain[0], chain[1].removeprefix("Default__")
    if is_script(chain) and not chain[1].startswith("Default__"):
        return CORE, "Class" if len(chain) == 2 else "Function"
    is_class = len(chain) == 2 and chain[1].endswith("_C")
    return ("/Script/Engine", "BlueprintGeneratedClass") if is_class else (CORE, "Object")

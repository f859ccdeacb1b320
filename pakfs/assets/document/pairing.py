"""Pair the objects of an edited document with a package's exports, by outer and name."""

from collections import defaultdict, deque
from collections.abc import Callable

from pakfs.assets.mappings import type_at
from pakfs.assets.package import Package
from pakfs.assets.properties.cursor import Json
from pakfs.assets.properties.problems import Report, show, suggestion
from pakfs.assets.references import plain_path
from pakfs.assets.values.comparing import same

IDENTITY = ("Type", "Name", "Outer")


def path_key(path: str | None) -> str:
    """Return what two spellings of an object's path have in common."""
    return (path or "").replace(":", ".").lower()


def bare_class(type_text: str) -> str:
    return type_at(plain_path(type_text)).name


class Pairing:
    """A `position` counts in the edited document, and an `index` in the package's exports."""

    def __init__(self, package: Package, shown: list[Json], document: list[Json], report: Report) -> None:
        self.indexes: dict[int, int] = {}  # of the objects that the package has
        self.added: list[int] = []  # in the document's order, but each after its outer
        self.outers: dict[int, int] = {}  # the position of each sub-object's outer
        self.paths: dict[int, str] = {}
        self.renamed: dict[str, str] = {}  # the new path by the old one's key
        self._package, self._shown, self._document, self._report = package, shown, document, report
        self.is_in_place = len(shown) == len(document) and all(map(_same_identity, shown, document))
        if self.is_in_place:
            self.indexes = {index: index for index in range(len(shown))}
        elif sum(map(self._is_object, range(len(document)))) == len(document):  # each one is reported
            self._pair_all()
        self.removed = sorted(set(range(len(shown))).difference(self.indexes.values()))

    def _is_object(self, position: int) -> bool:
        new, report = self._document[position], self._report
        report.place = [position]
        if not isinstance(new, dict):
            report.problem(f"expected an object, got {show(new)}")
            return False
        wrong = [key for key in ("Type", "Name") if not (isinstance(new.get(key), str) and new[key])]
        wrong += ["Outer"] * (not isinstance(new.get("Outer"), str | None))
        for key in wrong:
            report.problem(f"expected a name, got {show(new[key])}" if key in new else "is missing", key)
        return not wrong

    def _pair_all(self) -> None:
        olds: dict[int, list[int]] = defaultdict(list)
        for index, export in enumerate(self._package.exports):
            olds[export.outer_ref].append(index)
        news: dict[str, list[int]] = defaultdict(list)
        for position in range(len(self._document)):
            news[self._outer_key(position)].append(position)
        for ref in {0, *(ref for ref in olds if ref < 0)}:
            outer = self._package.object_path(ref)
            waiting = deque(self._pair(olds[ref], news.pop(path_key(outer), []), outer))
            while waiting:
                position = waiting.popleft()
                children = news.pop(path_key(self.paths[position]), [])
                own = self.indexes.get(position)
                if own is not None:  # those of a renamed object may still name it as before
                    children += news.pop(path_key(self._package.object_path(own + 1)), [])
                self.outers |= dict.fromkeys(children, position)
                waiting += self._pair([] if own is None else olds[own + 1], children, self.paths[position])
        places: dict[int | None, int] = {}
        for position in self.added:
            places[position] = max(position, places.get(self.outers.get(position), 0))
        self.added.sort(key=places.__getitem__)
        for positions in news.values():
            for position in positions:
                self._refuse_outer(position)

    def _outer_key(self, position: int) -> str:
        outer = plain_path(self._document[position].get("Outer") or "")
        return "" if path_key(outer) == path_key(self._package.name) else path_key(outer)

    def _refuse_outer(self, position: int) -> None:
        outer = self._document[position]["Outer"]
        named = [path for path in self.paths.values() if path_key(path).endswith("." + path_key(outer))]
        hint = f"; did you mean {show(named[0])}?" if named else suggestion(outer, self.paths.values())
        self._report.place = [position]
        self._report.problem(f"no object here has the path {show(outer)}{hint}", "Outer")

    def _pair(self, olds: list[int], news: list[int], outer: str | None) -> list[int]:
        """Pair the objects of one outer, and return the positions of those that are valid."""
        names = {self._shown[index]["Name"].lower() for index in olds}
        self._match(olds, news, lambda each: (each["Name"].lower(), bare_class(each["Type"]).lower()))
        self._match(olds, news, lambda each: each["Name"].lower())
        self._match(olds, news, lambda each: bare_class(each["Type"]).lower(), only_lone=True)
        # The defaults of a renamed class have another type as well as another name.
        self._match(olds, news, lambda each: _is_defaults(each) or id(each), only_lone=True)
        valid = []
        for position in news:
            name, index = self._document[position]["Name"], self.indexes.get(position)
            old_name = "" if index is None else self._shown[index]["Name"]
            if name.lower() != old_name.lower() and name.lower() in names:
                self._report.place = [position]
                self._report.problem("another object of the same outer has this name", "Name")
                continue
            names.add(name.lower())
            valid.append(position)
            separator = ":" if outer and "." in outer and ":" not in outer else "."
            path = self.paths[position] = f"{outer or self._package.name}{separator}{name}"
            if index is None:
                self.added.append(position)
            elif (old_path := self._package.object_path(index + 1)) != path:
                self.renamed[path_key(old_path)] = path
        return valid

    def _match(
        self, olds: list[int], news: list[int], key: Callable[[Json], object], only_lone: bool = False
    ) -> None:
        """Pair the objects that are left and have the same key, first with first."""
        taken = {self.indexes.get(position) for position in news}
        groups: dict[object, tuple[list[int], list[int]]] = defaultdict(lambda: ([], []))
        for index in olds:
            if index not in taken:
                groups[key(self._shown[index])][0].append(index)
        for position in news:
            if position not in self.indexes:
                groups[key(self._document[position])][1].append(position)
        for indexes, positions in groups.values():
            if not only_lone or len(indexes) == len(positions) == 1:
                self.indexes.update(zip(positions, indexes, strict=False))


def _is_defaults(each: Json) -> bool:
    return bool(each["Name"].lower().startswith("default__"))


def _same_identity(old: Json, new: Json) -> bool:
    return isinstance(new, dict) and all(same(old.get(key), new.get(key)) for key in IDENTITY)

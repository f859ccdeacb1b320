"""Find and read the classes and functions of a package, and its engine release on the way."""

import struct
from collections.abc import Callable, Iterator
from functools import cached_property, partial
from itertools import chain
from typing import NamedTuple, TypeVar

from pakfs.assets.bytecode import opcodes as op
from pakfs.assets.bytecode.calls import callee_of
from pakfs.assets.bytecode.opcodes import Expr, Statement
from pakfs.assets.bytecode.reading import CodeReader, Dialect
from pakfs.assets.classes.function import Function, read_function
from pakfs.assets.classes.generated_class import GeneratedClass, read_class
from pakfs.assets.package import Package
from pakfs.assets.properties.cursor import DECODE_ERRORS, LimitError, RawCursor, Since
from pakfs.support.errors import CorruptError
from pakfs.unreal.binary import I32
from pakfs.unreal.paths import fold

MAX_EXPORT_BYTES = 16 << 20  # of one class or function

_READ_AT_ONCE = 1 << 20
_GRAPH_PREFIX = "executeubergraph"
_NOT_DECODED = Function(b"", 0, None, (), 0, 0, b"", 0, 0, 0)
_Read = TypeVar("_Read")


class Script(NamedTuple):
    """A function with its statements."""

    export: int
    name: str
    owner: int  # the ref of its class
    function: Function
    statements: list[Statement]
    error: str = ""  # why it does not decode

    @property
    def is_graph(self) -> bool:
        """Whether it is the event graph, which holds the code of all events. Its flag is not always set."""
        return fold(self.name).startswith(_GRAPH_PREFIX)

    def parts(self) -> Iterator[Expr]:
        return chain.from_iterable(statement.parts for statement in self.statements)


class Entry(NamedTuple):
    """A call to the event graph, by which an event runs its code."""

    graph: Script
    number: Expr  # the `INT` that holds the offset

    @property
    def offset(self) -> int:
        offset: int = I32.unpack(self.number.operands[0])[0]
        return offset


def function_exports(package: Package) -> list[int]:
    return _exports_of(package, lambda name: name in ("Function", "DelegateFunction"))


def class_exports(package: Package) -> list[int]:
    """Return the blueprint classes. One of a game's own kind is known by its default object."""
    defaults = (export for export in package.exports if export.is_default_object)
    known = {export.class_ref - 1 for export in defaults if 0 < export.class_ref <= len(package.exports)}
    return sorted(known.union(_exports_of(package, lambda name: name.endswith("GeneratedClass"))))


def _exports_of(package: Package, is_wanted: Callable[[str], bool]) -> list[int]:
    examples = {export.class_ref: index for index, export in enumerate(package.exports)}
    wanted = {ref for ref, index in examples.items() if ref < 0 and is_wanted(package.class_name(index))}
    return [
        index
        for index, export in enumerate(package.exports if wanted else ())
        if export.class_ref in wanted and not export.is_default_object
    ]


class Blueprint:
    """The code of one package, for one thread. What does not decode has an error, and spoils nothing else."""

    def __init__(self, package: Package) -> None:
        self.package = package
        self._cursor = RawCursor(package)
        self._reader = CodeReader(self._cursor)
        self._engines = list(package.engines)
        self._has_other_floats = False  # than its header suggests, as in the early access of UE 5.0
        # Each by its export, or why it does not decode. They go first, as their variables tell the release.
        self.classes: dict[int, GeneratedClass | str] = {
            index: self._try(index, partial(read_class, self._cursor, index))
            for index in class_exports(package)
        }
        self.scripts = [self._script(index) for index in function_exports(package)]
        if self._has_other_floats:  # a short function could have passed with the wrong ones
            self.scripts = [self._script(script.export) for script in self.scripts]
        self.graphs = {fold(script.name): script for script in self.scripts if script.is_graph}

    def entry(self, call: Expr) -> Entry | None:
        """Return what an expression enters, if it is a call to an event graph."""
        arguments = call.operands[-1] if call.op in op.CALLS else []
        graph = self.graph_called(call) if len(arguments) == 1 and arguments[0].op == op.INT else None
        return Entry(graph, arguments[0]) if graph else None

    def graph_called(self, call: Expr) -> Script | None:
        if call.op not in op.CALLS or call.op == op.CALL_DELEGATE:
            return None
        return self.graphs.get(fold(callee_of(call).name))

    def entries(self, script: Script) -> Iterator[Entry]:
        calls = [part for part in script.parts() if part.op in op.CALLS] if self.graphs else ()
        return filter(None, map(self.entry, calls))

    def _script(self, index: int) -> Script:
        export, read = self.package.exports[index], self._try(index, self._read_script)
        if isinstance(read, str):
            return Script(index, export.name, export.outer_ref, _NOT_DECODED, [], read)
        return Script(index, export.name, export.outer_ref, *read)

    def _read_script(self) -> tuple[Function, list[Statement]]:
        function, since, errors = read_function(self._cursor), self._cursor.since, []
        for dialect in _dialects(since, self._has_other_floats):
            try:
                statements = self._reader.read(function.code, function.memory_size, dialect)
            except DECODE_ERRORS as error:
                errors.append(error)
            else:
                self._has_other_floats |= dialect.doubles != since[5, 0]
                return function, statements
        raise errors[0]

    def _data(self, index: int) -> bytes:
        export, package = self.package.exports[index], self.package
        start = export.offset - package.header_size
        data = self._body[start : start + export.size]
        return data if len(data) == export.size else package.export_data(index)

    @cached_property
    def _body(self) -> bytes:
        """The start of the exports' data, which holds most blueprints whole. One read beats many."""
        start = self.package.header_size
        return self.package.read(start, max(min(self.package.size - start, _READ_AT_ONCE), 0))

    def _try(self, index: int, read: Callable[[], _Read]) -> _Read | str:
        """Read an export as each release in turn, or say why none fits. The last that fitted goes first."""
        if self.package.exports[index].size > MAX_EXPORT_BYTES:
            return f"it is past the limit of {MAX_EXPORT_BYTES >> 20} MiB"
        failed: list[tuple[Since, int, str]] = []
        try:
            data = self._data(index)
            for engine in self._engines:
                if failed and any(since.holds_for(engine) for since, _, _ in failed):
                    continue
                self._cursor.start(data, engine)
                try:
                    result = read()
                except DECODE_ERRORS as error:
                    cause = "the data ends too early" if isinstance(error, struct.error) else str(error)
                    failed.append((self._cursor.since, self._cursor.position, cause))
                else:
                    if failed:
                        self._engines.sort(key=engine.__ne__)
                    return result
        except (LimitError, CorruptError) as error:
            return str(error)
        return max(failed, key=lambda failure: failure[1])[2]  # the release that came furthest knows best


def _dialects(since: Since, has_other_floats: bool) -> Iterator[Dialect]:
    """Yield a release's dialect, and then those that no header tells from it. Only one gives both sizes."""
    dialect = Dialect(since[4, 25], since[5, 0] != has_other_floats, since[5, 8])
    yield dialect
    if since[5, 6]:
        yield dialect._replace(text_notes=not dialect.text_notes)
    if since[4, 26] and not since[5, 1]:
        yield dialect._replace(doubles=not dialect.doubles)

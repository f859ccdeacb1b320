"""Fuzz targets for blueprint code: whole packages, bare bytecode, and edited views."""

import contextlib
import functools
import re
import struct

from pakfs.assets.bytecode.constants import code_soft_paths, code_texts
from pakfs.assets.bytecode.merging import function_digests
from pakfs.assets.bytecode.reading import CodeReader, Dialect
from pakfs.assets.properties.cursor import DECODE_ERRORS, LimitError, RawCursor
from pakfs.assets.source import Asset, EditError
from pakfs.support.errors import PakError
from tests.fuzz.json_targets import PART_MARK
from tests.fuzz.target import Target
from tests.helpers.blueprints import Code, made
from tests.helpers.makecode import door, math, say
from tests.helpers.real_assets import FilesResolver

_MORE = [
    *("again", ("push", "next"), ("pop_unless", math("Less_IntInt", ("member", "Uses"), ("byte", 3)))),
    say(("select", ("member", "Locked"), {False: "é", True: ("name", "N")})),
    ("let", ("local", "Temp_bool_Variable"), True),
    ("call", "Take", ("local", "Temp_bool_Variable"), ("soft", "/Game/A.A"), ("null",), ("vector", 1, 2, 3)),
    *(("goto", "again"), "next", say(("table_text", "/Game/S.S", "K")), say(("text",))),
]


def _check(code):
    """A view is always made, compiling it unedited changes nothing, and an edit builds or is refused."""
    assert code.compile(code.text + "\n").parts == {}
    with contextlib.suppress(PakError):
        package = code.decoder.loader.load(code.asset)
        list(code_texts(package)), list(code_soft_paths(package)), function_digests(package)
    _compiles(code, re.sub(r'(?<=FText\(")', "more ", code.text))
    return code.made.problem is None


def _compiles(code, text):
    try:
        code.compile(text)
    except EditError as error:
        assert all("\n" not in problem and "report" not in problem for problem in error.problems), error
        return False
    except PakError:
        return False
    return True


def code_view(data):
    parts = dict(zip((".uasset", ".uexp"), data.split(PART_MARK), strict=False))
    return _check(Code(FilesResolver({}), Asset.of("Game/Content/BP_Door.uasset", parts)))


@functools.cache
def _door():
    return made(door(before=_MORE))


def bytecode(data):
    """The input is an event graph's code. It gets the right sizes, or few mutations would pass the reader."""
    reader = CodeReader(RawCursor(_door().decoder.loader.load(_door().asset)))
    with contextlib.suppress(*DECODE_ERRORS, LimitError):
        reader.read(data, -1, Dialect(True, False, False))
    maker = door(before=_MORE)
    maker.replace_code(maker.graph_ref, struct.pack("<ii", len(data) + reader._widened, len(data)) + data)
    return _check(made(maker))


def code_edit(data):
    return _compiles(_door(), data)


def _view_seeds():
    forms = (
        {"engine": "4.14"},
        {"engine": "4.20"},
        {"engine": "5.4"},
        {"engine": "5.8", "unversioned": True},
    )
    return [PART_MARK.join(door(before=_MORE, **form).parts().values()) for form in forms]


TARGETS = [
    Target(code_view, _view_seeds, rounds=60),
    Target(bytecode, lambda: [_door().blueprint().scripts[0].function.code], rounds=60),
    Target(code_edit, lambda: [_door().text.replace("5.0", "0.5").encode()], rounds=150),
]

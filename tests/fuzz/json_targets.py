"""Fuzz targets for mappings and the JSON view."""

import functools
import json

from pakfs.assets.document.documents import Documents
from pakfs.assets.document.parsing import parse_document
from pakfs.assets.mappings import parse_mappings
from pakfs.assets.package import PackageLoader
from pakfs.assets.source import Asset, EditError
from pakfs.support.errors import PakError
from tests.fuzz.target import Target
from tests.helpers.json_cases import FORMS, TYPES, Case, table, table_maker
from tests.helpers.makeasset import script_objects
from tests.helpers.real_assets import FilesResolver

PART_MARK = b"<part>"  # an input of `json_view` has it between the .uasset and the .uexp
_SUFFIXES = (".uasset", ".uexp")


@functools.cache
def _tables():
    return [table(mappings=TYPES.usmap(), **FORMS[form]) for form in ("4.27", "5.4-unversioned", "5.5")]


@functools.cache
def _codec():
    scripts = script_objects(table_maker().package.imports)
    return Documents(PackageLoader(FilesResolver({}, scripts, ("Game.usmap", TYPES.usmap()))))


def _check_view(case):
    """A view is always JSON, and compiling it unedited changes nothing."""
    rendered = case.render()
    document = parse_document(rendered.data)
    assert any("$error" in export for export in document) == bool(rendered.error)
    assert case.compile(document).parts == {}
    return document if rendered.error is None else None


def usmap(data):
    try:
        parse_mappings(data, "a.usmap")
    except PakError:
        return False
    _check_view(
        Case(Documents(PackageLoader(FilesResolver({}, mappings=("a.usmap", data)))), _tables()[1].asset)
    )
    return True


def json_view(data):
    parts = dict(zip(_SUFFIXES, data.split(PART_MARK), strict=False))
    case = Case(_codec(), Asset.of("Game/Content/DT_Items.uasset", parts))
    document = _check_view(case)
    if document and "Rows" in document[0]:
        document[0]["Rows"]["Added"] = next(iter(document[0]["Rows"].values()), {})
        _compiles(case, document)
    return document is not None


def json_edit(data):
    try:
        document = parse_document(data)
    except EditError as error:
        assert error.problems
        return False
    return all([_compiles(case, document) for case in _tables()])  # noqa: C419


def _compiles(case, document):
    try:
        patched = case.patched(document)
    except EditError as error:
        assert error.problems and all("\n" not in problem for problem in error.problems)
        return False
    assert patched.render().error is None
    return True


def _usmap_seeds():
    return [TYPES.usmap(version) for version in range(5)] + [TYPES.usmap(method=method) for method in (2, 3)]


def _view_seeds():
    return [PART_MARK.join(table_maker(**form).parts().values()) for form in FORMS.values()]


def _edit_seeds():
    document = _tables()[0].document()
    rows = document[0]["Rows"]
    rows["Copy"], rows["Sword"] = rows["Sword"], rows["Row_7"]
    return [_tables()[0].render().data, json.dumps(document, separators=",:").encode()]


TARGETS = [
    Target(usmap, _usmap_seeds, rounds=150),
    Target(json_view, _view_seeds, rounds=150),
    Target(json_edit, _edit_seeds, rounds=150),
]

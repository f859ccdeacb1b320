"""The real blueprints in ../shared with their answers, and the code view of any asset."""

import json

from pakfs.assets.bytecode.blueprint import Blueprint
from pakfs.assets.source import Asset
from pakfs.assets.views.code import CodeView, CodeViewer
from pakfs.assets.views.decoder import Decoder
from pakfs.assets.views.view import Edit
from tests.helpers import real_assets
from tests.helpers.makeasset import script_objects
from tests.helpers.real_assets import ASSETS, FilesResolver

ANSWERS = json.loads((ASSETS / "blueprints/answers.json").read_bytes()) if real_assets.PRESENT else []


class Code:
    """An asset, with its view and its edits."""

    def __init__(self, resolver, asset):
        self.resolver, self.asset, self.decoder = resolver, asset, Decoder(resolver)
        self.made = CodeView(self.decoder, asset, ".cpp").make()
        self.text = self.made.data.decode()

    def blueprint(self):
        return Blueprint(self.decoder.loader.load(self.asset))

    def compile(self, text, original=None):
        data = text if isinstance(text, bytes) else text.encode()
        edit = Edit(data, original and original.encode(), self.asset)
        return CodeViewer(self.decoder).compile(self.asset, edit)

    def edited(self, text, original=None):
        return Code(self.resolver, self.asset.with_parts(self.compile(text, original).parts))

    def body(self, name):
        """The lines of one function, without the first level of their margins."""
        lines = self.text.partition(f" {name}(")[2].partition("\n}")[0].splitlines()
        return [line[4:] if line.startswith("    ") else line.strip() for line in lines[1:]]


def made(maker, others=()):
    files = maker.files() | dict(others)
    resolver = FilesResolver(files, script_objects(maker.package.imports, ue4=maker.release < (5, 0)))
    return Code(resolver, resolver.asset(maker.package.path))


def real(answer):
    first = ASSETS.parent / answer["paths"][0]
    if answer["member"]:
        resolver = real_assets.archive_resolver(first)
        return Code(resolver, resolver.asset(answer["member"]))
    parts = {suffix: first.with_suffix(suffix).read_bytes() for suffix in (".uasset", ".uexp")}
    return Code(FilesResolver({}), Asset.of(f"Game/Content/{first.name}", parts))

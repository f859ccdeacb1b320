"""Find the edits that a mod holds as they are, where the game reads only the compiled asset."""

import re
from collections.abc import Iterator

from pakfs.assets.package.header_bytes import may_have_class
from pakfs.assets.source import Asset
from pakfs.assets.views.kinds import KINDS, Kind, asset_of_view, kind_of_view
from pakfs.formats.archive import DELETED
from pakfs.tools.check.compatibility import MOST_LISTED, Pairing, Problem
from pakfs.tree.merged import merge
from pakfs.tree.merged.nodes import Entry
from pakfs.unreal.paths import first_of, fold

# What other tools export, and the view to convert it to.
_OTHER_FORMATS = {
    **dict.fromkeys(
        [".tga", ".dds", ".jpg", ".jpeg", ".bmp", ".webp", ".tif", ".tiff", ".exr", ".hdr"], ".png"
    ),
    **dict.fromkeys([".m4a", ".aac", ".wma", ".aif", ".aiff", ".oga"], ".wav"),
    **dict.fromkeys([".xlsx", ".xls", ".ods", ".tsv"], ".csv"),
    ".pot": ".po",
}
_TRANSLATION = re.compile(r"(?:.*/)?localization/([^/]+)/[^/]+/\1")


def uncompiled_problems(pair: Pairing, unmatched: list[Entry]) -> Iterator[Problem]:
    """Yield the views and exports that were packed as they are, among files that the game lacks."""
    paths = [entry.path for entry in unmatched if entry.size != DELETED]
    if views := [path for path in paths if (asset := asset_of_view(path)) and _games_asset(pair, asset)]:
        cause = "a view that was packed as it is, which the game does not read"
        yield Problem("view", f"{first_of(views)}: {cause}; build with --game GAME to compile it", views)
    if cures := {path: cure for path in paths if not kind_of_view(path) and (cure := _cure(pair, path))}:
        cause = "packed as it is, but the game reads only the asset beside it"
        cure = f"{first_of(list(cures.values()), MOST_LISTED)}, and build with --game GAME"
        yield Problem("source", f"{first_of(list(cures))}: {cause}; {cure}", list(cures))


def _games_asset(pair: Pairing, path: str) -> Entry | None:
    """Return the game's asset at a path, unless the mod replaces it."""
    return None if pair.mod.claims(path) else merge.winner(pair.rivals(path))


def _cure(pair: Pairing, path: str) -> str | None:
    """Say what to call a file such as `T_A.png`, if it is named as other tools export a game's asset."""
    stem, dot, extension = path.rpartition(".")
    name, given = path.rpartition("/")[2], fold(dot + extension)
    suffix = _OTHER_FORMATS.get(given, given)
    for kind in (kind for kind in KINDS.values() if suffix in kind.suffixes):
        if asset := _meant_asset(pair, stem, kind):
            return f"{'rename' if suffix == given else 'convert'} {name} to {asset}{suffix}"
    return None


def _meant_asset(pair: Pairing, stem: str, kind: Kind) -> str | None:
    """Return the name of the asset that a file is meant for. Some paths tell that of a new one too."""
    stated = stem + ".locres" * bool(_TRANSLATION.fullmatch(fold(stem)))
    if fold(stated).endswith(kind.applies_to):
        return None if pair.mod.claims(stated) else stated.rpartition("/")[2]
    for header in filter(None, (_games_asset(pair, stem + own) for own in kind.applies_to)):
        classes = kind.viewer.classes if not header.name.endswith(".locres") else ()
        if not classes or may_have_class(Asset(header.path, header), classes):
            return header.name
    return None

"""Why a game could not load a package, as far as its header and the sizes of its files tell."""

from collections.abc import Collection, Iterator

from pakfs.assets.package.bulk import BulkEntry, find_records, position_of
from pakfs.assets.package.legacy import LegacyPackage
from pakfs.assets.package.loader import PackageLoader
from pakfs.assets.package.model import Package
from pakfs.assets.package.versions import describe_releases
from pakfs.assets.source import Asset
from pakfs.support.errors import CorruptError, UnsupportedError
from pakfs.unreal.engine import Engine
from pakfs.unreal.packages import MAGIC

_OTHER_FILES = {
    b"\x89PNG": "a PNG picture",
    b"\xff\xd8\xff": "a JPEG picture",
    b"DDS ": "a DDS picture",
    b"OggS": "an Ogg sound",
    b"RIFF": "a WAV sound",
    b"PK\x03\x04": "a zip file",
    b"version https://git-lfs": "a Git LFS pointer",
}
_MISMATCH = "so the files are of different versions of the asset; ship those that were saved together"
_MOST_PADDING = 4096  # of a side file
_MOST_SEARCHED = 64 << 20


def diagnose(asset: Asset, game_engines: Collection[Engine] = ()) -> str | None:
    """Return why a game could not load a package, or None. The game is of one of `game_engines`, if given.

    A side file may be absent, and a header of a layout that pakfs does not know is given the benefit of the
    doubt. Errors in reading the files themselves are raised.
    """
    start = asset.header.read(0, 64)
    if not start:
        return "the file is empty, and no package"
    for magic, kind in _OTHER_FILES.items():
        if start.startswith(magic):
            return f"the file is {kind}, and no package; renaming a file does not convert it"
    try:
        package = PackageLoader().parse(asset)
    except CorruptError as error:
        return str(error)
    except UnsupportedError as error:
        return None if start.startswith(MAGIC) else str(error)
    return _other_engine(package, game_engines) or data_fault(package) or _side_file_fault(package)


def _other_engine(package: Package, game: Collection[Engine]) -> str | None:
    releases = [release for release in package.engines if release in package.fits]
    if not game or set(releases) & set(game):
        return None
    if package.versioned and not package.is_zen and min(releases) < max(game):
        return None  # an engine reads older packages that state their version
    return (
        f"the package is of Unreal Engine {describe_releases(releases)}, but the game is of "
        f"{describe_releases(game)}; use a mod that was made for this game and its version"
    )


def data_fault(package: Package) -> str | None:
    """Return the fault if the data is not as long as the header says."""
    end = package.exports_end
    if isinstance(package, LegacyPackage) and package.uexp is None and package.asset.part(".uexp"):
        return f"the file is longer than its header's {package.header_size} bytes, though it has a .uexp"
    if end > package.size:
        return str(package.too_short(end))
    if not isinstance(package, LegacyPackage) or package.uexp is None or not package.cooked:
        return None
    extra = package.size - end
    last = package.read(package.size - len(MAGIC), len(MAGIC))
    if extra <= len(MAGIC):
        # Some tools leave the closing tag out.
        if (last == MAGIC) == (extra == len(MAGIC)) and extra in (0, len(MAGIC)):
            return None
    elif end > _MOST_SEARCHED or package.header.summary.get("payload_table", 0) > 0:
        return None
    elif needed := max((e.offset + e.size for e in _payloads_at_end(package, extra)), default=0):
        return None if needed <= extra else str(package.too_short(end + needed))
    expected = end + len(MAGIC) - package.header_size
    if extra == len(MAGIC):
        return f"the package's .uexp does not end as one does, {_MISMATCH}"
    return f"the package's .uexp has {package.uexp.size} bytes and its header says {expected}, {_MISMATCH}"


def _entries(package: Package) -> Iterator[BulkEntry]:
    """Yield the bulk table, or else the records that a search finds, with offsets as the table has them."""
    yield from package.bulk_table
    if not package.bulk_table and package.fits[0] < (5, 2) and package.exports_end <= _MOST_SEARCHED:
        for index in range(len(package.exports)):
            for _, record in find_records(package.export_data(index)):
                start = 0 if record.suffix else package.bulk_start
                yield record._replace(offset=position_of(record, package.bulk_start) - start)


def missing_side_files(package: Package) -> list[str]:
    """Return the suffixes of the side files that a package needs and lacks. A `.uptnl` is optional."""
    suffixes = {entry.suffix for entry in _entries(package) if entry.size > 0} - {".uptnl"}
    return sorted(suffix for suffix in suffixes if suffix and package.asset.part(suffix) is None)


def _payloads_at_end(package: Package, room: int) -> Iterator[BulkEntry]:
    return (
        entry for entry in _entries(package) if not (entry.inline or entry.suffix) and entry.offset <= room
    )


def _side_file_fault(package: Package) -> str | None:
    files = {suffix: package.asset.part(suffix) for suffix in (".ubulk", ".uptnl", ".m.ubulk")}
    if not any(file is not None for file in files.values()):
        return None
    entries = sorted(entry for entry in _entries(package) if entry.size > 0)
    for suffix, file in files.items():
        needed = 0
        for entry in entries:
            # Of what a search found, only an unbroken run from the file's start is believed.
            if entry.suffix == suffix and (package.bulk_table or entry.offset == needed):
                needed = max(needed, entry.offset + entry.size)
        if file is None or not needed:
            continue
        if file.size < needed:
            return (
                f"the package's {suffix} has {file.size} bytes and needs {needed}; "
                "it is cut short, or belongs to another version of the asset"
            )
        all_known = all(e.duplicate_offset < 0 for e in entries) and suffix == ".ubulk"
        all_known &= bool(package.bulk_table) or len(package.exports) == 1
        if all_known and file.size > needed + _MOST_PADDING:
            return f"the package's {suffix} has {file.size} bytes and its header says {needed}, {_MISMATCH}"
    return None

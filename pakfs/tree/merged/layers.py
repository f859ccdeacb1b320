"""An archive in the load order, whether or not it opened, and the folders that it names."""

from dataclasses import dataclass, field
from itertools import accumulate, islice, pairwise, takewhile
from operator import eq

from pakfs.formats.archive import Archive
from pakfs.support.errors import CorruptError, PakError, ReadError, about, describe
from pakfs.support.limits import MAX_FOLDERS, most_file_text, most_folder_text
from pakfs.tree.merged.rank import Rank
from pakfs.unreal import paths

_LEVEL_COST = 8  # a place in a list


@dataclass(eq=False, frozen=True, slots=True)
class Layer:
    """An open archive and its place in the load order."""

    archive: Archive
    rank: Rank
    folders: list[list[str]] = field(default_factory=list)  # the path of each listing, until it is merged

    @property
    def path(self) -> str:
        return self.archive.path

    @property
    def missing(self) -> list[PakError]:
        return [about(self.archive.path, error) for error in self.archive.missing]


@dataclass(frozen=True, slots=True)
class FailedArchive:
    """An archive that did not open. `archive` is there if its footer or header could be read."""

    path: str
    rank: Rank
    error: ReadError
    archive: Archive | None = None

    @property
    def warning(self) -> str:
        consequence = "skipped, so older files may show" if self.rank.is_patch else "skipped"
        return f"{describe(self.error)} ({consequence})"


def listed_folders(archive: Archive, mount_point: str) -> list[list[str]]:
    """Return the names from the tree's root down to each of an archive's listings."""
    text_limit = most_folder_text(archive.storage.size)
    folders = []
    listed_text = file_text = implied_text = levels = 0
    for listing in archive.listings:
        names = paths.folder_names(mount_point, listing.directory)
        folders.append(names)
        length = max(len(mount_point) + len(listing.directory), sum(map(len, names)) + len(names))
        levels += len(names)
        implied_text += length * len(names)
        file_text += length * listing.files
        listed_text += length + _LEVEL_COST * len(names)
        if listed_text > text_limit:
            raise paths.too_much_path_text()
    if file_text > most_file_text(archive.storage.size):
        raise paths.too_much_path_text()
    # One path can imply hundreds of folders. These two sums are upper bounds, which mostly settle it.
    if levels > MAX_FOLDERS or implied_text > text_limit:
        _check_implied(folders, text_limit)
    return folders


def _check_implied(folders: list[list[str]], text_limit: int) -> None:
    count = text = 0
    for last, path in pairwise([[], *sorted(folders)]):
        shared = sum(takewhile(bool, map(eq, last, path)))
        count += len(path) - shared
        text += sum(islice(accumulate(map(len, path)), shared, None)) + sum(range(shared, len(path)))
        if count > MAX_FOLDERS:
            raise CorruptError(f"the index has more folders than the limit of {MAX_FOLDERS}")
        if text > text_limit:
            raise paths.too_much_path_text()

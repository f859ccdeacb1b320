"""The directory index of a new container, linked in the order in which the engine's packer links it."""

from array import array
from collections.abc import Iterable

from pakfs.support.errors import UsageError
from pakfs.support.limits import MAX_FOLDERS
from pakfs.unreal.binary import Writer, pack_string

_NONE = 0xFFFFFFFF
# A folder is four numbers: its name, its first child, its next sibling and its first file.
_FOLDER_WIDTH, _FIRST_CHILD, _FIRST_FILE = 4, 1, 3


def pack_directory_index(mount_point: str, paths: Iterable[str | None]) -> bytes:
    """Encode the index of these paths, one for each chunk. What is added becomes the first of its chain."""
    names: dict[str, int] = {}
    numbers = {"": 0}  # of the folders, by path
    folders = array("I", [_NONE] * _FOLDER_WIDTH)
    files = array("I")

    def folder_number(path: str) -> int:
        if path not in numbers:
            above, _, name = path.rpartition("/")
            link = _FOLDER_WIDTH * folder_number(above) + _FIRST_CHILD
            folders.extend((names.setdefault(name, len(names)), _NONE, folders[link], _NONE))
            folders[link] = numbers[path] = len(numbers)
        return numbers[path]

    count = 0
    for chunk, path in enumerate(paths):
        if path is not None:
            folder, _, name = path.rpartition("/")
            link = _FOLDER_WIDTH * folder_number(folder) + _FIRST_FILE
            files.extend((names.setdefault(name, len(names)), folders[link], chunk))
            folders[link] = count
            count += 1
    if len(numbers) > MAX_FOLDERS:
        raise UsageError(f"the container would have more than {MAX_FOLDERS} folders; split it into several")
    writer = Writer()
    writer.string(mount_point)
    for items, table in (len(numbers), folders), (count, files):
        writer.i32(items)
        writer += table.tobytes()
    writer.i32(len(names))
    return b"".join((writer, *map(pack_string, names)))

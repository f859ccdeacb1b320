"""The view that each edit started from, which a folder keeps in `.pakfs/` for merging after an update.

An original outlives the removal of its edit, and is replaced only when a new edit starts. An edit that a
mount or build has seen gets its own original back if it returns.
"""

import contextlib
import hashlib
import os
import shutil
from typing import NamedTuple

from pakfs.support.atomic import replace_file, temporary_name
from pakfs.support.errors import CorruptError
from pakfs.tree.overlay import records
from pakfs.tree.overlay.metadata import BASES, own_folder, replace_note, update_gitignore
from pakfs.tree.overlay.names import METADATA
from pakfs.tree.overlay.records import FORMAT_VERSION, JsonRecord
from pakfs.unreal.paths import fold

_UNDONE = "undone"  # has a folder for each path, with earlier originals by the digest of their edits
_REPLACED = "replaced"  # in place of the digest of an edit that was not seen
_UNEDITED = "unedited.jsonl"
Folder = str | os.PathLike[str]


class EditOriginal(NamedTuple):
    text: bytes  # as `View.original` gives it
    mod: str | None = None  # the file name of the archive that it came from, unless that is the game's
    game_text: bytes | None = None  # the game's own view under that archive's, once a build has seen it
    is_assumed: bool = False  # a build took the game's view for it, though the edit was older than that

    @property
    def digest(self) -> str:
        """That of a file which is the very text."""
        return hashlib.sha256(self.text).hexdigest()[:16]

    def encode(self, path: str) -> bytes:
        """Return the record. In a JSON string, a text is safe from git's line-ending conversion."""
        texts = {"text": self.text, "game_text": self.game_text}
        quoted = {
            key: text.decode("utf-8", "surrogateescape") for key, text in texts.items() if text is not None
        }
        flags = {key: value for key, value in {"mod": self.mod, "assumed": self.is_assumed}.items() if value}
        return records.encode({"format_version": FORMAT_VERSION, "base": path, **quoted, **flags})


def original_file(path: str) -> str:
    """Return where in `.pakfs/` the original of the edit at `path`, in any ASCII case, is kept."""
    return f"{BASES}/{_hash_of(path)}.json"


def _hash_of(path: str) -> str:
    return hashlib.sha256(fold(path).encode("utf-8", "surrogatepass")).hexdigest()[:32]


def read_original(folder: Folder, path: str) -> EditOriginal | None:
    """Return what the edit at a path started from, or None if nothing is kept. Raise if it is damaged."""
    return _read(os.path.join(folder, METADATA, original_file(path)))


def _read(file: str) -> EditOriginal | None:
    originals = {}

    def take(record: JsonRecord) -> None:
        text = records.field(record, "text", str).encode("utf-8", "surrogateescape")
        mod, games = (records.field(record, key, str, type(None)) for key in ("mod", "game_text"))
        game_text = games.encode("utf-8", "surrogateescape") if games else None
        originals[text] = EditOriginal(text, mod, game_text, record.get("assumed") is True)

    if not records.read(file, take) and os.path.lexists(file):
        cure = "restore it, or remove it to have all in which the edit differs from the game count as yours"
        raise CorruptError(f"{file}, which has the text that this edit started from, is cut short; {cure}")
    if len(originals) > 1:
        cause = "a merge left two texts that the edit started from"
        raise CorruptError(f"{file}: {cause}; keep the line of the branch whose edit you kept")
    return next(iter(originals.values()), None)


def write_original(folder: Folder, path: str, original: EditOriginal) -> None:
    """Keep an original with no mount."""
    own_folder(folder, BASES, make=True)
    update_gitignore(folder)
    keep_undone(folder, path, unless=original.text)
    replace_note(folder, original_file(path), original.encode(path))


def retire_original(folder: Folder, path: str, extracted: EditOriginal | None) -> None:
    """Set aside what a path's file started from, as it has been replaced: the kept one, or else this."""
    if os.path.lexists(file := os.path.join(own_folder(folder, BASES), f"{_hash_of(path)}.json")):
        keep_undone(folder, path)
        os.unlink(file)
    elif extracted:
        inner = own_folder(folder, _UNDONE, _hash_of(path), make=True)
        file, temporary = (os.path.join(inner, name) for name in (f"{_REPLACED}.json", temporary_name()))
        replace_file(file, [extracted.encode(path)], temporary)


def note_edit(folder: Folder, path: str, edit_digest: str, unedited_digest: str) -> None:
    """Note that the file with this digest goes with the kept original, whatever comes between.

    The unedited view stops counting as that file, since a later edit may restore all of its values.
    """
    with contextlib.suppress(OSError, CorruptError):
        os.unlink(os.path.join(own_folder(folder, _UNDONE, _hash_of(path)), f"{unedited_digest}.json"))
    keep_undone(folder, path, edit_digest)


def keep_undone(folder: Folder, path: str, edit_digest: str = _REPLACED, unless: bytes | None = None) -> None:
    """Set a path's original aside for an edit that is going, unless its text is this one.

    A failure must not stop the removal, as on a full disk. The copy is a link, as Vim removes at each save.
    """
    file = os.path.join(folder, METADATA, original_file(path))
    with contextlib.suppress(OSError, CorruptError):
        if os.path.lexists(file) and (unless is None or (_read(file) or [unless])[0] != unless):
            copy = os.path.join(own_folder(folder, _UNDONE, _hash_of(path), make=True), f"{edit_digest}.json")
            with contextlib.suppress(FileNotFoundError):
                os.unlink(copy)
            try:
                os.link(file, copy, follow_symlinks=False)
            except OSError:
                shutil.copyfile(file, copy, follow_symlinks=False)


def has_undone(folder: Folder, path: str) -> bool:
    return os.path.isdir(os.path.join(folder, METADATA, _UNDONE, _hash_of(path)))


def read_undone(
    folder: Folder, path: str, kept: EditOriginal | None, edit_digest: str | None = None
) -> list[EditOriginal]:
    """Return the earlier originals of a path: all of them, or the one of the edit that has this digest.

    Most are links to the `kept` one, which is not read again.
    """
    inner = os.path.join(folder, METADATA, _UNDONE, _hash_of(path))
    originals: list[EditOriginal] = []
    with contextlib.suppress(OSError, CorruptError):
        names = [f"{edit_digest}.json"] if edit_digest else sorted(os.listdir(inner))
        by_inode = {os.lstat(file := os.path.join(inner, name)).st_ino: file for name in names}
        record = os.path.join(folder, METADATA, original_file(path))
        kept_inode = os.lstat(record).st_ino if kept and os.path.lexists(record) else None
        each = (kept if inode == kept_inode else _read(file) for inode, file in by_inode.items())
        originals += filter(None, each)
    return originals


def read_unedited(folder: Folder) -> dict[str, str]:
    """Return by folded path the digests of the views that a build found as the game had them."""
    digests = {}

    def take(record: JsonRecord) -> None:
        if "unedited" in record:
            digests[fold(records.field(record, "unedited", str))] = records.field(record, "digest", str)

    records.read(os.path.join(folder, METADATA, _UNEDITED), take)
    return digests


def record_unedited(folder: Folder, digests: dict[str, str]) -> None:
    file = os.path.join(own_folder(folder, make=True), _UNEDITED)
    update_gitignore(folder)
    records.append(file, [{"unedited": path, "digest": digest} for path, digest in digests.items()])


def digest_of_edit(file: str) -> str:
    with open(file, "rb") as data:
        return hashlib.file_digest(data, "sha256").hexdigest()[:16]

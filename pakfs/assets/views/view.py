"""What a kind of view implements: a `Viewer` that finds `View`s and compiles `Edit`s."""

import hashlib
import threading
from collections.abc import Collection, Iterator, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

from pakfs.assets.source import Asset, Compiled, EditError
from pakfs.support.errors import PakError
from pakfs.support.text import decode_text

if TYPE_CHECKING:
    from pakfs.assets.views.decoder import Decoder

_PIECE = 1 << 20


class View:
    """The bytes of one view, made as they are read. Any thread may read it."""

    suffix: str  # added to the asset's file name; or, for a kind with no suffixes, in place of its suffix
    size: int
    has_size = True  # false while `size` would take a decode, which a listing must not wait for

    def read(self, offset: int, size: int) -> bytes:
        """Return a range, decoding no more than it needs; less than `size` bytes only at the end."""
        raise NotImplementedError

    def pieces(self) -> Iterator[bytes]:
        """Yield all of the view."""
        return (self.read(offset, _PIECE) for offset in range(0, self.size, _PIECE))

    def extracted(self) -> Iterator[bytes]:
        """Yield the view as `extract` writes it, which may be in a smaller form."""
        return self.pieces()

    def problem(self) -> PakError | None:
        """Return why the view is incomplete. Its own text says so too."""
        return None

    def unshown(self) -> bytes:
        """Return a hash of the data in its package that it leaves out, for a kind that `is_partial`."""
        return b""

    def matches(self, original: bytes) -> bool:
        """Tell whether this is the view that `original` was kept of, by this release or an earlier one."""
        return original == self.original()

    def original(self) -> bytes:
        """Return what to keep of the view when an edit starts from it: by default a digest."""
        hasher = hashlib.sha256()
        for piece in self.pieces():
            hasher.update(piece)
        return hasher.hexdigest().encode() + b"\n"


class Made(NamedTuple):
    data: bytes
    problem: PakError | None = None


class WholeView(View):
    """A view that has to be made whole. It keeps its size for longer than the cache keeps its bytes."""

    def __init__(self, decoder: "Decoder", asset: Asset, suffix: str) -> None:
        self.decoder = decoder
        self.asset = asset
        self.suffix = suffix
        self._size: int | None = None
        self._making = threading.Lock()  # threads that want the view wait for one of them to make it

    def make(self) -> Made:
        raise NotImplementedError

    def made(self) -> Made:
        """Return what `make` gives, from the cache if it is there."""
        with self._making:
            if not (made := self.decoder.made(self)):
                self.decoder.keep(self, made := self.decoder.make(self))
        self._size = len(made.data)
        return made

    @property
    def has_size(self) -> bool:  # type: ignore[override]
        return self._size is not None

    @property
    def size(self) -> int:  # type: ignore[override]
        return len(self.made().data) if self._size is None else self._size

    def read(self, offset: int, size: int) -> bytes:
        # A reader in mid-file that finds the bytes gone would have them made again for each read.
        was_dropped = offset > 0 and self.has_size and not self.decoder.made(self)
        made = self.made()
        if offset + size >= len(made.data):
            self.decoder.hold(self, None)
        elif was_dropped or self.decoder.is_held(self):
            self.decoder.hold(self, made)
        return made.data[offset : offset + size]

    def pieces(self) -> Iterator[bytes]:
        yield self.made().data

    def problem(self) -> PakError | None:
        return self.made().problem

    def original(self) -> bytes:
        """Return the whole text, which a three-way merge needs."""
        return self.made().data


class Edit(NamedTuple):
    """An edited view. The edits of one asset are compiled in the order of `KINDS`, each onto the last."""

    data: bytes
    original: bytes | None  # `View.original` of the view that it started from, if that is known
    unedited: Asset  # the asset before any of its edits
    earlier: Sequence[str] = ()  # the suffixes of the edits that have changed the asset so far


class Viewer:
    """One kind of view, for one game. Safe to share between threads."""

    # A package needs an export of one of these engine classes to have the view. Empty if any will do.
    classes: Collection[str] = ()
    read_only = "this kind of view is read-only; remove this file, or undo the edit"

    def __init__(self, decoder: "Decoder") -> None:
        self.decoder = decoder

    def prepare(self) -> None:
        """Load what every view needs, before workers are forked."""

    def find(self, asset: Asset) -> Sequence[View]:
        """Return an asset's views, reading little more than headers.

        Raises PakError with the reason if the asset is of a fitting class and yet has no view.
        """
        raise NotImplementedError

    def compile(self, asset: Asset, edit: Edit) -> Compiled:
        """Apply the changes from `edit.original` to `edit.data`, or raise EditError. By default, refuse any.

        This is a three-way merge: an update, another mod or an earlier edit may have changed `asset`.
        """
        if hashlib.sha256(edit.data).hexdigest().encode() != (edit.original or b"").strip():
            shown = (b"".join(view.pieces()) for view in self.find(edit.unedited))
            if not any(data == edit.data or self.same(data, edit.data) for data in shown):
                raise EditError(self.read_only)
        return Compiled({})

    def create(self, path: str, data: bytes) -> Compiled:
        """Make every part of a new asset at `path` from an edit. By default, refuse."""
        name = path.rpartition("/")[2]
        raise EditError(f"the game has no {name} there to compile it onto; move, rename or remove this file")

    @staticmethod
    def places(lines: Sequence[str]) -> list[str]:
        """Name the place before each line of a text view, and after the last. `diff` heads hunks with it."""
        return [""] * (len(lines) + 1)

    @staticmethod
    def heading(changes: Sequence[tuple[slice, slice]], old: Sequence[str], new: Sequence[str]) -> str:
        """Name a hunk from the `places` of both texts. A change has a range of lines in each."""
        return new[int(changes[0][1].start)]

    @staticmethod
    def values(data: bytes) -> Any:
        """Return a text view as JSON-like values, by which messages name places. By default, its lines."""
        return decode_text(data, "replace").splitlines()

    @staticmethod
    def completed(shown: Any, edited: Any) -> Any:
        """Return an edit's `values` with what it may leave out, and so leaves as it was `shown`."""
        return edited

    @staticmethod
    def first_form(view: bytes) -> bytes:
        """Return a text view less what later releases added. Stored copies and hashes may be of that form."""
        return view

    @staticmethod
    def same(old: bytes, new: bytes) -> bool:
        """Tell whether two files with other bytes show the same, for a kind whose row has `many_forms`."""
        return False

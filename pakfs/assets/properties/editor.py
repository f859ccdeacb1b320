"""The state of writing edited values: where we are, and what was wrong so far."""

import difflib
from collections.abc import Callable, Collection, Iterable, Sequence
from typing import TYPE_CHECKING

from pakfs.assets.properties.codec import BadValueError, Codec, Json, Stored, same, show, spellings
from pakfs.assets.properties.cursor import DECODE_ERRORS, MAX_DEPTH, Cursor
from pakfs.unreal.binary import I32

if TYPE_CHECKING:
    from pakfs.assets.properties.tags import Tag

MAX_NAME_LENGTH = 1023  # the engine's

Step = str | int
Place = tuple[Step, ...]  # starts with the export's number


class Editor:
    """One for each package. The cursor is on the export that is being written."""

    def __init__(
        self,
        cursor: Cursor,
        pack_name: Callable[[str], bytes],
        siblings: Callable[[], dict[str, dict[str, "Tag"]]],
    ) -> None:
        self.cursor = cursor
        self.siblings = siblings  # the tags that each kind of struct has anywhere in the package
        self.rebuild = False  # whether to encode unedited containers too, instead of copying them
        self.place: list[Step] = []
        self.problems: list[tuple[Place, str]] = []
        self.warnings: list[tuple[Place, str]] = []
        self.normalized: dict[Place, Json] = {}  # values that will show in another spelling
        self.respelled: dict[Place, str] = {}  # keys that will show in another case
        # The package's large integers, by what a program that has only doubles makes of them.
        self.rounded_numbers: Callable[[], dict[float, int]] = dict
        self._pack_name = pack_name
        self._refs: dict[str, int] = {}

    def write(self, codec: Codec, new: Json, old: Stored | None, *steps: Step) -> bytes:
        """Encode the value at some steps from here. A problem is recorded, so that the next is found too."""
        if old is not None and (codec.is_leaf or not self.rebuild) and same(old.value, new):
            return self.bytes_of(old)
        depth = len(self.place)
        self.place += steps
        try:
            if depth > 2 * MAX_DEPTH:
                raise BadValueError(f"values nest deeper than the limit of {MAX_DEPTH}")
            return codec.write(self, new, old)
        except (BadValueError, *DECODE_ERRORS) as error:
            self.problem(str(error))
            return b""
        finally:
            del self.place[depth:]

    def problem(self, message: str, *steps: Step) -> None:
        self.problems.append(((*self.place, *steps), message))

    def warn(self, message: str) -> None:
        self.warnings.append((tuple(self.place), message))

    def will_show(self, value: Json) -> None:
        self.normalized[tuple(self.place)] = value

    def respell(self, new: dict[str, Json], known: Collection[str]) -> dict[str, Json]:
        """Give properties their known case. The engine ignores it, so tags and mappings differ in it."""
        if all(key in known for key in new):
            return new
        spelled = spellings(new, known)
        self.respelled |= {(*self.place, key): spelling for key, spelling in spelled.items()}
        return {spelled.get(key, key): value for key, value in new.items()}

    def bytes_of(self, old: Stored) -> bytes:
        return self.cursor.data[old.start : old.end]

    def reread(self, old: Stored) -> Cursor:
        """Return the cursor at a stored value, to find the values inside it."""
        cursor = self.cursor
        cursor.position, cursor.end, cursor.depth = old.start, old.end, 0
        return cursor

    def name(self, text: str) -> bytes:
        if not text:
            raise BadValueError('a name cannot be empty; "None" stands for no name')
        if len(text) > MAX_NAME_LENGTH or "\0" in text:
            raise BadValueError(f"a name has at most {MAX_NAME_LENGTH} characters, and no NUL")
        return self._pack_name(text)

    def ref(self, path: str) -> tuple[bytes, str | None]:
        """Return the stored form of a reference, and the package's spelling of it."""
        refs = self.cursor.refs
        if not self._refs:
            # An import with no object in its path is a package, which no property means.
            paths = ((refs[ref] or "", ref) for ref in refs.valid)
            self._refs = {known.lower(): ref for known, ref in paths if "." in known or "#" in known}
        ref = self._refs.get(path.lower())
        if ref is None:
            whole = self._refs.get(f"{path}.{path.rpartition('/')[2]}".lower())
            if whole:
                raise BadValueError(f"{show(path)} is a package; did you mean {show(refs[whole])}?")
            raise BadValueError(
                f"the package does not import {show(path)}; a hard reference can only point to an object "
                "that this asset already uses"
            )
        return I32.pack(ref), refs[ref]

    def refuse_repeats(self, keys: Iterable[str], stored: Iterable[str] = ()) -> None:
        """Record each new key that differs from another only in case, which the engine ignores."""
        kept = set(stored)
        seen: dict[str, str] = {}
        for key in sorted(keys, key=lambda key: key not in kept):
            first = seen.setdefault(key.lower(), key)
            if first != key and key not in kept:
                self.problem(f"repeats {show(first)}; the engine ignores case", key)


def suggestion(word: str, known: Iterable[str]) -> str:
    """Return the end of a message about an unknown word."""
    spellings = {other.lower(): other for other in known}
    close = difflib.get_close_matches(word[:200].lower(), spellings, 1, 0.7)
    return f"; did you mean {show(spellings[close[0]])}?" if close else ""


def place_text(steps: Sequence[Step]) -> str:
    """Return a place as `Rows.Sword.Tags[2]`."""
    return "".join(
        f"[{step}]" if isinstance(step, int) else f".{step if step.isprintable() and step else show(step)}"
        for step in steps
    ).removeprefix(".")

"""Work out what an edit started from, and say how the game has moved on since.

A build says where its result differs from what an edit shows, and where it sets back what the game changed.
"""

import logging
import os
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from functools import cached_property

from pakfs.assets.source import Asset
from pakfs.assets.values.changes import Change, missing_changes
from pakfs.assets.values.spelling import spelled_like
from pakfs.assets.views.kinds import Kind
from pakfs.formats.content import Content, FileContent
from pakfs.sources.sidecar import digest_of
from pakfs.support.errors import PakError, log
from pakfs.tools.history import History
from pakfs.tools.mod_resolver import AssetVersion, text_of
from pakfs.tree.merged.install import Role, archive_name
from pakfs.tree.overlay.originals import EditOriginal

_FIRST_PLACES = 3
_UNKNOWN = "nothing records which view of the game it started from"
_REDO = "to keep the game's values, redo your edit on its present view"


class EditFile:
    """An edit, with what its folder knows of it."""

    def __init__(self, path: str, kind: Kind, content: Content, history: History) -> None:
        self.path, self.kind = path, kind
        self.data = data = b"".join(content.pieces())
        self.kept = kept = history.original(path)  # the original as the folder has it
        own = next(iter(history.undone(path, kept, data)), None) if kept else None
        self.original = own if own and kept and kept.text not in (own.text, data) else kept  # as it is taken
        # Whether a mount or build has seen these very bytes with this original.
        self.is_known = bool(own and self.original and own.text == self.original.text)
        records = [*history.undone(path, kept), *filter(None, [kept])]
        # What the game showed at this path for other edits.
        self.earlier = [text for each in records if (text := each.game_text if each.mod else each.text)]
        # None if it is no file, but comes from a program.
        self.written_ns = os.stat(content.path).st_mtime_ns if isinstance(content, FileContent) else None
        self.last_seen_ns = history.last_seen_ns(path)
        self.digest = history.digest(path)  # of the file while it was unedited
        self.record = history.record_of(path)  # the file that keeps the original

    def started_from(self, version: AssetVersion) -> bool:
        if self.original:
            return version.shows(self.kind, self.original.text)
        return self.digest is not None and version.has_file(self.kind, self.digest)

    def differences(self, old: bytes | None, new: bytes | None) -> list[str]:
        """Return the places where two texts of this kind of view differ, if both can be read."""
        return [change.where for change in self._missing(old, new, old)]

    def reverted(self, old: bytes | None, new: bytes | None, other: bytes | None) -> list[str]:
        """Return the places that changed from `old` to `new`, and where `other` has the old value."""
        return [change.where for change in self._missing(old, new, other) if change.is_reverted]

    def _missing(self, old: bytes | None, new: bytes | None, other: bytes | None) -> list[Change]:
        with suppress(PakError):  # a text that cannot be read has nothing to tell
            if self.kind.is_text and old and new and other:
                values = self.kind.viewer.values
                shown, model = values(old), values(new)
                if new is self.data:
                    model = self.kind.viewer.completed(shown, model)
                before = spelled_like(model, shown)
                others = before if other is old else spelled_like(model, values(other))
                return missing_changes(before, model, others)
        return []


class Rebasing:
    """An edit as it is compiled onto one version of its asset. `games` are the game's own, newest first."""

    def __init__(self, edit: EditFile, version: AssetVersion, games: Sequence[AssetVersion]) -> None:
        self.edit, self.version, self._games = edit, version, games
        self._record = edit.original
        if self._is_new_edit() and (text := version.text(edit.kind)):
            self._record = EditOriginal(text)
        # Whether the edit started from a mod's asset, and the version at hand does not show the same.
        self._lacks_its_mod = self._is_off_its_mod() and not edit.started_from(version)
        # Whether that mod differed from the game only in what the view does not show.
        self._left_its_mod = self._is_off_its_mod() and not self._lacks_its_mod and version.role is Role.GAME
        # The text from which the edit's changes count. With none, all that differs from the game does.
        self.original = self._record and (
            self._record.game_text if self._lacks_its_mod else self._record.text
        )
        self.is_current = bool(
            self.original and edit.kind.is_text and version.shows(edit.kind, self.original)
        )

    def _is_off_its_mod(self) -> bool:
        """Tell whether the edit started from a mod's asset, and is compiled onto another archive's."""
        record, edit = self._record, self.edit
        if not (record and record.mod and edit.kind.is_text) or edit.data == record.text:
            return False
        return archive_name(record.mod) != archive_name(self.version.name)

    @cached_property
    def _may_be_new(self) -> bool:
        """Whether the file was written by hand after an update, where an older edit's original is kept."""
        edit, version = self.edit, self.version
        if not (edit.kind.is_text and edit.original and version.role is Role.GAME):
            return False
        if edit.last_seen_ns is None or version.arrived_ns is None or edit.written_ns is None:
            return False
        is_after_update = edit.last_seen_ns <= version.arrived_ns <= edit.written_ns
        return is_after_update and not (edit.is_known or edit.started_from(version))

    def _is_new_edit(self) -> bool:
        """Guess whether such a file started from the updated game's view.

        It must be as near to that as to the original, or have no other purpose than to restore the original.
        """
        edit = self.edit
        if not (self._may_be_new and edit.original):
            return False
        to_game = set(edit.differences(self.version.text(edit.kind), edit.data))
        to_original = set(edit.differences(edit.original.text, edit.data))
        return (
            to_game != to_original and bool(to_game) and (len(to_game) <= len(to_original) or not to_original)
        )

    def unedited_copy_of(self) -> AssetVersion | None:
        """Return the version under an update of which a file with no original is the very view."""
        if self.edit.original or self.edit.written_ns is None or not self._games[1:]:
            return None
        digest = digest_of([self.edit.data])
        version = next((version for version in self._games if version.has_file(self.edit.kind, digest)), None)
        return None if version is self._games[0] else version

    @cached_property
    def _is_unknown(self) -> bool:
        """Whether the edit is a file that is not known to have started from any view at hand."""
        edit = self.edit
        return self.original is None and edit.written_ns is not None and not edit.started_from(self.version)

    @property
    def _is_older(self) -> bool:
        """Whether the file was last written before the game's archive came."""
        return (self.edit.written_ns or 0) <= (self.version.arrived_ns or -1)

    @property
    def _predates_original(self) -> bool:
        """Whether the file is older than its original: it was moved in from elsewhere, or that is a guess."""
        edit, arrived = self.edit, self.version.arrived_ns
        if edit.written_ns is None or edit.last_seen_ns is None:
            return False
        if self._record and self._record.is_assumed:
            return edit.written_ns < edit.last_seen_ns
        return self.is_current and arrived is not None and edit.written_ns < arrived <= edit.last_seen_ns

    def _all_counts(self) -> str:
        """Say that all of the file's differences count, and where they are."""
        places = self.edit.differences(self.original or self.version.text(self.edit.kind), self.edit.data)
        where = f", in {some_places(places)}" if places else ""
        return f"all that differs from the game's counts as your edit{where}"

    def notes(self, is_edited: bool) -> Iterator[str]:
        """Say where the result differs from what the file shows."""
        edit = self.edit
        if self.original and edit.kind.is_text and not self.is_current:
            if places := edit.reverted(self.original, self.version.text(edit.kind), edit.data):
                note = f"the mod has the game's present values, not this file's, in {some_places(places)}"
                cure = f"if you made this file from the present view, remove {edit.record}"
                yield f"{note}; {cure}" if self._may_be_new else note
        elif is_edited and edit.kind.is_text and self._is_unknown and not (edit.digest or self._is_older):
            yield f"{_UNKNOWN}, so {self._all_counts()}"
        if is_edited and edit.kind.is_text and self._games and self.version.role is not Role.GAME:
            texts = self._games[0].text(edit.kind), self.version.text(edit.kind)
            if places := edit.differences(*texts):
                cause = f"it builds on {self.version.name}"
                yield f"{cause}, which differs from the game's own in {some_places(places)}"

    def warnings(self, result: Asset) -> Iterator[str]:
        """Say where the result sets back what the game has changed, or may."""
        edit, record = self.edit, self._record
        cause = f"it was made from {record and record.mod}, which is gone, changed or being replaced"
        if self._left_its_mod:
            yield f"{cause}; what that mod changed outside this view, such as pixels, is no longer in yours"
        elif record and self._lacks_its_mod:
            places = edit.differences(record.game_text or self.version.text(edit.kind), record.text)
            if places:
                yield f"{cause}; that mod's changes now count as yours, in {some_places(places)}"
        if self._is_unknown and edit.digest and not record:
            cause = "the game's asset, or the mappings, changed after this file was extracted or copied"
            yield f"{cause}, so it sets back whatever an update changed: {self._all_counts()}; {_REDO}"
        elif (self._is_unknown and self._is_older) or self._predates_original:
            cause = f"{_UNKNOWN}, and it is older than the game's archive, so it may set back an update"
            yield f"{cause}: {self._all_counts()}; if that is what you mean, save the file again"
        if places := self._set_back(result):
            yield f"it sets back what the game has changed in {some_places(places)}; {_REDO}"

    def _set_back(self, result: Asset) -> list[str]:
        """Return the places where the result has a value that the game had once, and has changed."""
        edit, kind = self.edit, self.edit.kind
        if not (kind.is_text and self._games):
            return []
        present, *older = self._games
        texts = dict.fromkeys([*edit.earlier, *filter(None, (version.text(kind) for version in older))])
        earlier = [text for text in texts if not present.shows(kind, text)]
        built = text_of(self.version.decoder, kind, result) if earlier else None
        places = (place for text in earlier for place in edit.reverted(text, present.text(kind), built))
        return list(dict.fromkeys(places))

    def to_keep(self, is_edited: bool) -> EditOriginal | None:
        """Return what the folder is to keep as the edit's original from now on."""
        record, edit = self._record, self.edit
        if record and is_edited and self._left_its_mod:
            return EditOriginal(record.text)
        if self.original or not is_edited or edit.written_ns is None:
            return record
        if not (text := self.version.text(edit.kind)) or (edit.digest and self._is_unknown and not record):
            return record
        is_assumed = self._is_unknown and self._is_older
        return record._replace(game_text=text) if record else EditOriginal(text, is_assumed=is_assumed)


def some_places(places: Sequence[str]) -> str:
    """Return a count and the first places; with `-v`, all of them."""
    shown = places if log.isEnabledFor(logging.INFO) else places[:_FIRST_PLACES]
    rest = "" if len(shown) == len(places) else ", ...; -v lists all"
    names = ", ".join(place or "the whole file" for place in shown)
    return f"{len(places):,} place{'s' * (len(places) != 1)} ({names}{rest})"


def summed_up(warnings: Iterable[str]) -> Iterator[str]:
    """Yield warnings of the form `place: message`, with one line for a message that many places have."""
    by_message = defaultdict(list)
    for warning in warnings:
        place, _, message = warning.partition(": ")
        by_message[message].append(place)
    for message, places in by_message.items():
        if message and len(places) > _FIRST_PLACES:
            yield f"in {some_places(places)}: {message}"
        else:
            yield from (f"{place}: {message}" if message else place for place in places)

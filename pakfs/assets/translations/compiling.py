"""Compile an edited PO or CSV file into a `.locres`: changed texts, new keys and new cultures."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from functools import cached_property
from itertools import islice

from pakfs.assets.source import Asset, Compiled, EditError, Resolver
from pakfs.assets.translations.findings import Findings, arguments_of
from pakfs.assets.translations.locres import LEGACY, Locres, read_locres, write_locres
from pakfs.assets.translations.messages import Form, Message, named_entries, texts_of
from pakfs.assets.translations.new_keys import add_entries, is_untranslated, new_entries
from pakfs.assets.translations.po import quote
from pakfs.assets.translations.targets import KnownText, Target, stored_bytes, target_in
from pakfs.assets.values.merging import rebase
from pakfs.support.tuning import trim_malloc
from pakfs.unreal.paths import fold

_CONFLICT_MARKER = "#-#-#-#-#"  # what `msgcat` puts between translations that differ
_LAYOUT = re.compile(r"(?:.*/)?localization/([^/]+)/[^/]+/\1\.locres")
_CULTURE = re.compile(r"[A-Za-z]{2,3}(?:-[A-Za-z0-9]{1,8})*")


class Translation:
    """One edit on its way into the `.locres` at `path`. `unedited` is that file, or None if it is new."""

    def __init__(self, resolver: Resolver, path: str, form: Form, unedited: Asset | None) -> None:
        self._resolver = resolver
        self._path = path
        self._form = form
        self._is_new = unedited is None
        self._target = Target(resolver, path)
        self._findings = Findings()
        self._locres = Locres(LEGACY, []) if unedited is None else read_locres(stored_bytes(unedited))
        trim_malloc()
        self._shown = texts_of(self._locres, form.has_slashes)
        self._before = self._shown  # the texts that the edit started from

    def compile(self, data: bytes, original: bytes | None = None, edited: bytes | None = None) -> Compiled:
        """Apply the changes from `original` to `data`. `edited` is the file after another view's edit."""
        if self._is_new:
            self._check_new_path()
        if original is not None and not is_joined(original, self._form.render(self._shown)):
            self._before = {message.name: message.text for message in self._form.parse(original, {}, [])}
        by_target: dict[str, list[Message]] = defaultdict(list)
        for message in self._changes(self._form.parse(data, self._before, self._findings.warnings)):
            is_own = message.name in self._before or fold(message.target) == fold(self._target.folder)
            by_target["" if is_own else message.target].append(message)
        files = self._files(by_target.pop("", []), edited)
        if self._is_new and edited is None and not files:
            files = self._new_culture(write_locres(Locres(self._target.version(), [])))
        for folder, messages in by_target.items():
            files |= self._in_other_target(folder, messages)
        self._findings.raise_problems()
        stored = files.pop(self._path, None)
        return Compiled(
            {".locres": stored} if stored else {}, list(dict.fromkeys(self._findings.warnings)), files
        )

    def _check_new_path(self) -> None:
        if not _LAYOUT.fullmatch(fold(self._path)):
            raise EditError(
                f"the game has no {self._target.file_name} there, and a new translation lies in "
                "Localization/TARGET/CULTURE/TARGET.locres; move or rename this file"
            )
        if not _CULTURE.fullmatch(culture := self._target.culture):
            raise EditError(
                f"{culture} is not a culture's code, such as uk, pt-BR or zh-Hans; rename the folder"
            )

    @cached_property
    def _contexts(self) -> dict[str, str]:
        """The msgctxt for each `namespace/key`."""
        pairs = zip(named_entries(self._locres, has_slashes=True), named_entries(self._locres), strict=True)
        return {slashed[0]: context[0] for slashed, context in pairs}

    def _changes(self, messages: Iterable[Message]) -> Iterator[Message]:
        """Yield the entries whose text is not the one that the edit started from, each name once."""
        before, refuse = self._before, self._findings.refuse
        lines = dict.fromkeys(before, 0)  # which shares the names
        texts: dict[str, str] = {}
        for message in messages:
            if not self._form.has_slashes and "/" in message.name and message.name not in before:
                message = message._replace(name=self._contexts.get(message.name, message.name))
            name, text = message.name, message.translation or message.source
            if lines.get(name):
                if text != texts.get(name, before.get(name)):
                    refuse(message, f"{quote(name)} has another text on line {lines[name]}; keep one")
                continue
            lines[name] = message.line
            if text != before.get(name):
                texts[name] = text
                if _CONFLICT_MARKER in text:
                    refuse(
                        message,
                        f"the text has msgcat's conflict marker, {_CONFLICT_MARKER}; keep one translation",
                    )
                yield message

    def _files(self, changes: list[Message], edited: bytes | None) -> dict[str, bytes]:
        """Return the files that these entries change, by path."""
        added = [message for message in changes if message.name not in self._shown]
        changed = self._changed_texts([message for message in changes if message.name in self._shown])
        entries = new_entries(added, self._target, self._form.has_slashes, self._before, self._findings)
        self._findings.raise_problems()
        if edited is not None:
            self._locres = read_locres(edited)
            entries = self._without_clashes(self._locres, changed, entries)
        if not changed and not entries:
            return {}
        is_new = self._is_new and edited is None
        if is_new:
            self._locres = Locres(self._target.version(), [])
        self._patch(changed, entries)
        self._shown.clear()  # these two are large, and the result is about to be read
        trim_malloc()
        data, digest = write_locres(self._locres), _digest(self._locres)
        self._locres.namespaces.clear()
        if _digest(read_locres(data)) != digest:
            raise EditError("a text would not read back as written; write a character itself, not its halves")
        if is_new:
            return self._new_culture(data)
        return {} if data == edited else {self._path: data, **self._target.meta_of_same_mod()}

    def _changed_texts(self, changes: list[Message]) -> dict[str, Message]:
        """Return the entries that replace a text of the game's, with any new source hash."""
        native = self._native_texts(changes)
        # A key that an update brought, and that the edit left untranslated, is no edit.
        edits = {
            message.name: message._replace(source_hash=None)
            for message in changes
            if message.name in self._before or not is_untranslated(message, native.get(message.name))
        }
        if self._before is not self._shown:
            before = {name: self._before[name] for name in edits if name in self._before}
            texts = {name: message.text for name, message in edits.items()}
            self._findings.warnings += rebase(
                before, texts, {name: self._shown[name] for name in edits}
            ).warnings
        changed = {name: message for name, message in edits.items() if message.text != self._shown[name]}
        for name, message in changed.items():
            source = native.get(name)
            is_gathered = not source and message.has_references and not message.translation
            if is_gathered or is_untranslated(message, source):
                cause = "it is not translated, so its source text replaces the game's translation"
                self._findings.doubt(message, f"{cause}; fill it in, or remove the entry to keep the game's")
            self._findings.check_text(
                message, arguments_of(source.entry.text if source else self._model(message))
            )
            if source and message.translation and message.source == source.entry.text:
                # The game would ignore a translation of today's source text under an older one's hash.
                changed[name] = message._replace(source_hash=source.entry.source_hash)
        return changed

    def _model(self, message: Message) -> str:
        """Return the text at hand that most likely has the source's arguments."""
        return message.source if message.translation else self._shown[message.name]

    def _native_texts(self, changes: list[Message]) -> dict[str, KnownText]:
        """Look up the native entries that these changes need. Few do, and it can take seconds."""
        retyped = [message for message in changes if message.source != self._shown[message.name]]
        wanted = retyped if self._target.may_have([message.source for message in retyped]) else []
        wanted += [
            message for message in changes if arguments_of(message.text) != arguments_of(self._model(message))
        ]
        return self._target.find(
            (message.name for message in wanted), self._form.has_slashes, elsewhere=False
        )

    def _without_clashes(
        self, edited: Locres, changed: Mapping[str, Message], entries: list[KnownText]
    ) -> list[KnownText]:
        """Refuse a text that the other view's edit gives otherwise. Return the new entries that it lacks."""
        theirs = texts_of(edited, self._form.has_slashes)
        clashes = [
            name for name, message in changed.items() if theirs[name] not in (self._shown[name], message.text)
        ]
        present = {
            (space.name, entry.key): entry.text for space in edited.namespaces for entry in space.entries
        }
        lacking = []
        for new in entries:
            if (key := (new.namespace.name, new.entry.key)) not in present:
                lacking.append(new)
            elif present[key] != new.entry.text:
                clashes.append("/".join(key))
        if clashes:
            cause = "the PO and the CSV give it different texts; keep one"
            raise EditError(*(f"{quote(name)}: {cause}" for name in clashes))
        return lacking

    def _patch(self, changed: Mapping[str, Message], entries: list[KnownText]) -> None:
        named = named_entries(self._locres, self._form.has_slashes)
        for name, space, at in islice((place for place in named if place[0] in changed), len(changed)):
            entry, message = space.entries[at], changed[name]
            source_hash = entry.source_hash if message.source_hash is None else message.source_hash
            space.entries[at] = entry._replace(text=message.text, source_hash=source_hash)
        add_entries(self._locres, entries, self._target)

    def _new_culture(self, data: bytes) -> dict[str, bytes]:
        """Return a new culture's file with the `.locmeta` that names it, and warn that it may not show."""
        target, files = self._target, {self._path: data}
        # Each new culture of the mod gives the same `.locmeta`, which names them all.
        if target.meta and target.meta.lacks(cultures := {target.culture, *target.edited_cultures()}):
            files[target.meta_path] = target.meta.with_cultures(cultures)
        name = target.folder.rpartition("/")[2]
        if not target.files and (fold(name) != "game" or target.beside()):
            known = " and ".join(target.beside()) or "none"
            self._findings.warnings.append(
                f"the game may not load the target {name}; it has {known} there, and the usual one is Game"
            )
        self._findings.warnings.append(
            f"{target.culture} is a new culture, which the game's menu may not offer; start the game with "
            f"-culture={target.culture}, or move the file to the folder of a culture that it does offer"
        )
        return files

    def _in_other_target(self, folder: str, messages: list[Message]) -> dict[str, bytes]:
        """Compile entries that `pakfs texts` marked as another target's into that target's file."""
        above, _, name = folder.rpartition("/")
        target = target_in(self._resolver, above, name, self._target.culture)
        if not target.files:
            self._findings.refuse(
                messages[0], f"the game has no target {folder}; update this file with msgmerge"
            )
            return {}
        path = target.path_for(target.culture)
        other = Translation(self._resolver, path, self._form, self._resolver.by_path(path))
        is_edited = target.is_edited(target.culture)
        other._findings = Findings() if is_edited else self._findings
        files = other._files(list(other._changes(messages)), None)
        if files and is_edited:
            self._findings.warnings.append(
                f"its texts of {folder} are left out, as the mod has a file for that target"
            )
        return {} if is_edited else files


def is_joined(data: bytes, pieces: Iterable[bytes]) -> bool:
    """Tell whether some bytes are these pieces, without making a second copy of a large file."""
    at = 0
    for piece in pieces:
        if not data.startswith(piece, at):
            return False
        at += len(piece)
    return at == len(data)


def _digest(locres: Locres) -> int:
    """Return a number for all that a file holds, so that it can be compared without being kept."""
    return hash(tuple((space.name, space.name_hash, tuple(space.entries)) for space in locres.namespaces))

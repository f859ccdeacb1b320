"""A pak (`FPakFile`), opened for reading."""

import os
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from functools import cached_property
from itertools import islice

from pakfs.formats.archive import STORED, Archive, Columns, Facts, Listing, Packing, Unchecked
from pakfs.formats.blocks import codec_quirks, missing_codecs, stored_block, stored_hash_matches
from pakfs.formats.pak import detect, keytrial
from pakfs.formats.pak.diagnosis import HEAD_SIZE, diagnose
from pakfs.formats.pak.entry import PakEntry
from pakfs.formats.pak.footer import Footer, find_footer
from pakfs.formats.pak.layout import PakLayout
from pakfs.formats.pak.methods import HINT_BITS, can_start, method_names, method_of_flags, unknown_method
from pakfs.formats.pak.search import find_primary, search_footer
from pakfs.formats.pak.signature import check_signature
from pakfs.formats.pak.split_index import UNNAMED_FOLDER
from pakfs.formats.pak.version import PakVersion
from pakfs.keys import KeyRing
from pakfs.keys.cipher import Cipher
from pakfs.support.errors import CorruptError, DecryptionError, PakError, UnsupportedError, about, log
from pakfs.support.storage import MemoryStorage, Storage
from pakfs.unreal.binary import ZERO_HASH, Reader, up16
from pakfs.unreal.paths import chunk_in_name, fold

_TAIL = 1024
_READ_WITH_RECORD = 1 << 17  # a payload of one block, up to this size, comes in the same read
_PACKING_SAMPLES = 500
_KEY_SAMPLES = 6
_MOST_BAD_SAMPLES = 100


class PakArchive(Archive):
    def __init__(self, storage: Storage) -> None:
        self.storage = storage
        length = min(_TAIL, storage.size)
        tail = storage.read(storage.size - length, length)
        self._no_footer: PakError | None = None  # what to say if a footer that is not stock proves false
        self.listings = []
        self._quirks: list[str] = []
        footer = find_footer(tail, storage.size)
        if footer is None:
            head = storage.read(0, min(HEAD_SIZE, storage.size))
            self._no_footer = diagnose(head, tail, storage.size)
            if (footer := search_footer(storage, head, tail)) is None:
                raise self._no_footer
        self._adopt(footer)

    def _adopt(self, footer: Footer) -> None:
        self.footer = footer
        self.pak_version = footer.version
        self.engines = footer.version.releases.engines()
        self._methods = method_names(footer)
        self.facts = Facts(
            format="pak",
            version=footer.version.label,
            engine=str(footer.version.releases),
            methods=footer.methods,
            encrypted_index=footer.encrypted_index,
            cipher=footer.mode.value,
            key_guid=footer.key_guid,
            chunk=chunk_in_name(self.path) if footer.chunk in (None, -1) else footer.chunk,
            index_sha1=footer.index_hash.hex(),
            index_covers_contents=footer.version < PakVersion.SPLIT_INDEX,
        )

    def load(self, keys: KeyRing) -> None:
        if self.footer.frozen:
            raise UnsupportedError(
                "the pak has a frozen index (version 9), which pakfs does not read; repack it with UE 4.25"
            )
        try:
            primary = find_primary(self.storage, self.footer, keys)
        except CorruptError as error:
            raise self._no_footer or error from None
        footer, self._index = detect.read_index(self.storage, primary)
        if footer is not self.footer:
            self._adopt(footer)
        self._key, self._pak, self._form = primary.key, primary.pak, self._index.form
        self._key.mode = footer.mode
        self._quirks = list(detect.quirks(self.storage, footer, self._pak))
        self.mount_point = self._index.mount_point
        self.listings = self._index.listings
        self.unnamed = self._index.unnamed
        if self.unnamed:
            log.warning(
                "%s: the pak has no full directory index, so %d files show under %s by path hash",
                *(self.path, self.unnamed, UNNAMED_FOLDER),
            )
        if deletes := self._index.unnamed_deletes:
            log.warning(
                "%s: %d delete records have no name, so the files that they hide still show",
                *(self.path, deletes),
            )

    @property
    def quirks(self) -> Sequence[str]:
        refs = (ref for _, size, ref in self.entries() if size > 0)
        return self._quirks + codec_quirks(self, islice(refs, _PACKING_SAMPLES))

    def columns(self, listing: Listing) -> Columns:
        return self._index.columns(listing)

    def packing(self, ref: int) -> Packing:
        record = self._index.record(ref, False)
        return Packing(record.stored_size, self._method(ref, record), record.encrypted)

    def _method(self, ref: int, record: PakEntry) -> str:
        number = record.method
        if number in self._methods:
            return self._methods[number]
        if self.footer.version >= PakVersion.METHOD_NAMES:
            return unknown_method(number)
        if not number & ~HINT_BITS:  # alone, a hint means nothing, but some games use it for a codec
            return STORED if record.size == record.stored_size else unknown_method(number)
        name = method_of_flags(number)
        if name is None or self._refutes(ref, name):  # games reuse the flags
            name = unknown_method(number)
        if record.size:
            self._methods[number] = name
        return name

    def _refutes(self, ref: int, method: str) -> bool:
        """Tell whether an entry's data is undamaged, and yet cannot be of this method."""
        try:
            layout = self._layout(self._index.record(ref), method)
            if layout.encrypted or not layout.count or can_start(method, stored_block(layout)):
                return False
            return not layout.digest or stored_hash_matches(layout)
        except (CorruptError, UnsupportedError):
            return False

    def layout(self, ref: int) -> PakLayout:
        record = self._index.record(ref)
        return self._layout(record, self._method(ref, record))

    def _layout(self, record: PakEntry, method: str) -> PakLayout:
        if method != STORED and self.footer.version < PakVersion.BLOCKS:
            raise UnsupportedError("it is compressed, which pakfs does not read before pak version 3")
        header = self._form.length(record.method, len(record.lengths))
        length = header + (up16(record.stored_size) if record.encrypted else record.stored_size)
        storage = self._pak
        if record.stored_size < 0 or record.offset + length > storage.size:
            raise CorruptError("its data lies past the end of the pak, which is cut short or damaged")
        one_block = record.size <= 65536 if method == STORED else record.starts == (header,)
        if one_block and length <= _READ_WITH_RECORD:
            data = storage.read(record.offset, length)
            storage = MemoryStorage(data, record.offset, storage.path)
        else:
            data = storage.read(record.offset, self._form.head.size)
        self._match_local_record(record, data)
        return PakLayout(storage, record, method, record.offset + header, self.cipher)

    def _match_local_record(self, record: PakEntry, data: bytes) -> None:
        """Check the local record against the index, and take the hash from it if the index has none."""
        digest = self._form.local_digest(record, data)
        if record.digest == ZERO_HASH:
            record.digest = digest

    def digest(self, ref: int) -> bytes:
        record = self._index.record(ref, False)
        if record.digest == ZERO_HASH:
            self._match_local_record(record, self._pak.read(record.offset, self._form.head.size))
        return record.digest if record.digest != ZERO_HASH else b""

    def cipher(self) -> Cipher:
        """Return the pak's cipher, choosing the key on first need."""
        return self._key.for_data(lambda: keytrial.choose_cipher(self.path, self._key, self._key_samples()))

    def prepare_reads(self) -> None:
        self._key_problem()

    def _key_problem(self) -> DecryptionError | None:
        try:
            if any(encrypted for _, encrypted in self._sampled_packings):
                self.cipher()
        except DecryptionError as error:
            return error
        return None

    def _key_samples(self) -> Iterator[keytrial.Sample]:
        """Yield a few encrypted files that can test a key, and a few that cannot."""
        left = {True: _KEY_SAMPLES, False: _KEY_SAMPLES}
        bad = 0
        for path, size, ref in self.entries():
            try:
                if size <= 0 or not (packing := self.packing(ref)).encrypted:
                    continue
                magic = keytrial.MAGICS.get(fold(os.path.splitext(path)[1]), b"")
                testable = keytrial.can_test(packing.method, magic)
                if left[testable]:
                    layout = self.layout(ref)
                    left[testable] -= 1
                    yield layout, magic
            except PakError:
                bad += 1
            if not left[True] or bad > _MOST_BAD_SAMPLES:
                return

    @cached_property
    def _sampled_packings(self) -> set[tuple[str, bool]]:
        """The method of some entries from all over the pak, each with whether it is encrypted."""
        step = max(1, len(self.listings) // 20)
        spread = (file for listing in self.listings[::step] for file in islice(self.files(listing), 50))
        return set(self._packings(islice(self.entries() if step == 1 else spread, _PACKING_SAMPLES)))

    def _packings(self, entries: Iterable[tuple[str, int, int]]) -> Iterator[tuple[str, bool]]:
        """Yield the method of each entry that has data and is not damaged, and whether it is encrypted."""
        for _, size, ref in entries:
            with suppress(CorruptError):
                if size > 0:
                    yield self.packing(ref)[1:]

    def likely_methods(self) -> set[str]:
        return {*self.footer.methods, *(method for method, _ in self._sampled_packings)}

    def _uses(self, method: str) -> bool:
        """Tell whether any file has this method. The footer can name one that none has."""
        return any(used == method for used, _ in self._packings(self.entries()))

    def obstacles(self) -> Iterator[PakError]:
        yield from missing_codecs(self.likely_methods(), self._uses)
        if problem := self._key_problem():
            yield problem

    def check(self) -> Iterator[PakError | Unchecked]:
        if self.footer.index_hash == ZERO_HASH:
            yield Unchecked("the index, which has no hash")
        if self._key.is_guessed:
            yield Unchecked("that the key is right, which nothing in this pak can show")
        yield from self._index.check()
        for path, size, ref in self.entries():
            if size >= 0 and (problem := self._check_local_record(ref)):
                yield about(path, problem)
        yield from check_signature(self.storage)

    def _check_local_record(self, ref: int) -> PakError | None:
        """Compare the parts of a local record that reading does not need."""
        try:
            record = self._index.record(ref)
            data = self._pak.read(record.offset, self._form.length(record.method, len(record.lengths)))
            self._match_local_record(record, data)
        except CorruptError:
            return None  # reading the entry reports this
        try:
            local = self._form.read(Reader(data, "its local record"), record.offset)
        except CorruptError as error:
            return error
        differences = {
            "hash": local.digest not in (record.digest, ZERO_HASH),
            "encryption flag": local.encrypted != record.encrypted,
            "block table": (list(local.starts), list(local.lengths))
            != (list(record.starts), list(record.lengths)),
            "block size": len(record.lengths) > 1 and local.block_size != record.block_size,
        }
        wrong = " and ".join(name for name, differs in differences.items() if differs)
        return CorruptError(f"its local record differs from the index in the {wrong}") if wrong else None

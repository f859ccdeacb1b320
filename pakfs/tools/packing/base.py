"""`--base`: an earlier release, as archives or a snapshot, and what has changed since."""

import os
from collections.abc import Iterator, Mapping, Sequence

from pakfs.formats.content import Content
from pakfs.keys import KeyRing
from pakfs.sources.exclude import path_or_folder_matcher
from pakfs.support.errors import UsageError, log
from pakfs.tools.check.compatibility import has_sibling
from pakfs.tools.check.report import winning_name
from pakfs.tools.packing.changes import equal_files, leave_out
from pakfs.tools.packing.contents import EntryContent
from pakfs.tools.packing.game import KnownGame
from pakfs.tools.packing.outputs import Output, files_named_like
from pakfs.tools.packing.placing import in_one_spelling
from pakfs.tools.packing.request import Input, Request
from pakfs.tools.snapshot import Snapshot, is_snapshot
from pakfs.tree.base import FileAtPath
from pakfs.tree.merged.layers import patch_bonus
from pakfs.tree.origin import Origin
from pakfs.unreal.packages import HEADER_SUFFIXES, is_package, split_part
from pakfs.unreal.paths import chunk_in_name, first_of, fold, prefix_of

_AS_ARCHIVES = "give the release's archives as --base"


class BaseRelease:
    def __init__(self, request: Request, found: Input, keys: KeyRing) -> None:
        self._request, sources = request, request.base
        self.game: KnownGame | None = None  # None for a snapshot
        snapshots = [source for source in sources if os.path.isfile(source) and is_snapshot(source)]
        if snapshots and len(sources) > 1:
            raise UsageError(f"{snapshots[0]}: a snapshot stands for a whole release; give no other --base")
        files: list[FileAtPath]
        if snapshots:
            with open(sources[0], "rb") as file:
                snapshot = Snapshot(file, sources[0])
            if snapshot.header.kinds:
                raise UsageError(
                    f"{sources[0]}: the snapshot is of views; make one without --view or --decode"
                )
            self.origin = snapshot.header.origin
            prefix = prefix_of(self.origin.mount_point) if self.origin.relative else ""
            files = [(prefix + node.path, node) for node in snapshot.files]
        else:
            self.game = KnownGame(sources, keys, named=True)
            self.origin = Origin.of(self.game.installed.archives, False)
            files = list(self.game.all_files())
            for layer in self.game.layers:
                layer.archive.prepare_reads()
        self.files = {fold(path): (path, node) for path, node in files}
        # The files on disk that are known to be a part of it.
        self.archives = self.game.files(set()) if self.game else list(self._under_outputs_name(found, keys))

    def _under_outputs_name(self, found: Input, keys: KeyRing) -> Iterator[str]:
        """A snapshot names no archive, but one is known by holding what no patch for the snapshot would."""
        output, is_chunked = self._request.output, bool(self._request.chunk)
        may_be_deleted = self.files.keys() | map(fold, [*found.deleted, *found.carried])
        named = files_named_like(output, is_chunked, "" if patch_bonus(output) else "_p")
        for older in (KnownGame([path], keys) for path in named if fold(path).endswith(".pak")):
            tree = older.installed
            deleted = [record.path for record in tree.deletions()]
            files: dict[str, Content] = {
                one.path: EntryContent(one) for one in tree.entries() if one.size >= 0
            }
            if may_be_deleted.issuperset(map(fold, deleted)):
                rest = Input(files, deleted)
                leave_out(rest, self._unchanged(files))
                if not rest.skipped:
                    continue
            yield from older.files(set())

    def why_it_stays(self) -> str:
        """Return why one of `archives` cannot be replaced."""
        if self.game:
            return "the build reads this archive, as a part of the base; give the patch another name"
        cause = "the snapshot includes this archive's changes, so the new patch lacks them"
        return f"{cause}; give the patch another name, or remove this one if no player has it"

    def _unchanged(self, files: dict[str, Content]) -> set[str]:
        return equal_files(files, {path: [old[1]] for path in files if (old := self.files.get(fold(path)))})

    def implies_containers(self, found: Input) -> bool:
        """A snapshot does not say what held its files, but a package that has lost its `.uexp` is Zen."""
        legacy = (path for path in found.files if split_part(path)[1] == ".uexp")
        return not self.game and any(map(self._is_zen, legacy))

    def _is_zen(self, part: str) -> bool:
        stem = fold(split_part(part)[0])
        return f"{stem}.uexp" not in self.files and any(stem + one in self.files for one in HEADER_SUFFIXES)

    def add_deletions(self, found: Input) -> None:
        """Delete what the new release lacks, but for what the build was told to pass over."""
        present = set(map(fold, [*found.files, *found.deleted]))
        excluded = path_or_folder_matcher(self._request.exclude)
        extracted = found.folder.digests
        has_only_views = bool(extracted) and not any(map(is_package, extracted))
        gone = [
            path
            for key, (path, _) in self.files.items()
            if key not in present and key.startswith(fold(found.subfolder))
            if not excluded(path) and not excluded(path.removeprefix(found.prefix))
            if not (has_only_views and split_part(path)[1])
        ]
        found.deleted = [path for path in found.deleted if not self._has_deleted(path)]
        found.deleted += in_one_spelling(gone, like=found.files)

    def _has_deleted(self, path: str) -> bool:
        return fold(path) not in self.files and bool(self.game and self.game.installed.claims(path))

    def leave_out_unchanged(self, found: Input) -> None:
        packages = sorted(path for path in found.files if is_package(path) and self._is_zen(path))
        already = len(found.skipped)
        leave_out(found, unchanged := self._unchanged(found.files))
        del found.skipped[already:]  # that is nearly all of a release, and what the user asked for
        if not self.game and len(packages) > 1 and unchanged.isdisjoint(packages):
            cause = "no package equals the snapshot's, as when the engine converted those, so all are packed"
            log.warning(
                "%s: %s; to leave out the unchanged ones, %s", first_of(packages), cause, _AS_ARCHIVES
            )

    def chunks_of(self, deleted: Sequence[str]) -> Mapping[str, int]:
        """A player may have only some chunks, so a deletion belongs in the one that has the file."""
        return {
            path: number
            for path in deleted
            if (old := self.files.get(fold(path))) and old[1].archive
            if (number := chunk_in_name(old[1].archive.path)) is not None
        }

    def advise(self, found: Input, outputs: Sequence[Output], signing_is_settled: bool) -> None:
        """Warn of what may keep the patch from working on this release."""
        self._advise_name()
        self._advise_deletions(sorted(found.deleted))
        output, archives = self._request.output, self.game.own_archives() if self.game else ()
        signed = next((archive for archive in archives if has_sibling(archive, ".sig")), None)
        if signed and not signing_is_settled:
            cause = f"the base's {os.path.basename(signed.path)} is signed, so the game may reject this patch"
            log.warning("%s: %s; pass --sign", output, cause)
        is_settled = self._request.encrypt or any(one.container or one.settings.encrypt for one in outputs)
        if not is_settled and any(archive.facts.encrypted_index for archive in archives):
            cause = "the base is encrypted, but anyone can read this patch"
            log.warning("%s: %s; pass --encrypt all, or --encrypt none if that is meant", output, cause)

    def _advise_deletions(self, deleted: Sequence[str]) -> None:
        effect = "a game may apply a deletion only within its chunk"
        if self._request.chunk and deleted and not self.game:
            cause = f"its deletion follows the --chunk rules, as a snapshot records no chunks, and {effect}"
            log.warning("%s: %s; if the rules have changed, %s", first_of(deleted), cause, _AS_ARCHIVES)
        own = chunk_in_name(self._request.output)
        strays = [path for path, number in self.chunks_of(deleted).items() if number != own]
        if strays and not self._request.chunk:
            cause = f"the base has it in a numbered chunk, and {effect}"
            log.warning("%s: %s; pass the release's --chunk rules", first_of(strays), cause)

    def _advise_name(self) -> None:
        """A tie is not enough, as a delete record hides only what ranks lower."""
        output = self._request.output
        ours = patch_bonus(output) or (patch_bonus("_P.pak") if self._request.chunk else 0)
        paths = [layer.path for layer in self.game.layers] if self.game else self.archives
        top = max(paths, key=patch_bonus, default="")
        if ours > patch_bonus(top):
            return
        stem, suffix = os.path.splitext(os.path.basename(output))
        if patch_bonus(top):
            cause = f"it does not outrank the base's {os.path.basename(top)}"
            name = winning_name(output, patch_bonus(top))
        else:
            cause, name = "only a name that ends in _P outranks the base", f"{stem}_P{suffix}"
        log.warning("%s: %s; name it %s", output, cause, name)

"""`--base`: keep only what differs from an old release, which is given as archives or as a snapshot."""

import os
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

from pakfs.formats.content import Content
from pakfs.sources.exclude import path_or_folder_matcher
from pakfs.sources.install import NO_GAME, all_files, files_on_disk, open_install
from pakfs.sources.sidecar import digest_of
from pakfs.support.errors import UsageError, log
from pakfs.tools.check.compatibility import has_sibling
from pakfs.tools.check.report import winning_name
from pakfs.tools.packing.containers import warn_of_pathless
from pakfs.tools.packing.contents import ChunkContent, EntryContent
from pakfs.tools.packing.mod_files import ModFiles, in_one_spelling
from pakfs.tools.packing.names import files_named_like
from pakfs.tools.packing.outputs import Output
from pakfs.tools.packing.stages.drop_unchanged import equal_files, whole_assets
from pakfs.tools.packing.stages.settle_deletions import refuse_container_deletions
from pakfs.tools.snapshot import Snapshot, is_snapshot
from pakfs.tree.asset_files import find_asset
from pakfs.tree.base import FileAtPath
from pakfs.tree.merged.chunks import Chunk
from pakfs.tree.merged.install import GameInstall
from pakfs.tree.merged.layers import patch_bonus
from pakfs.tree.origin import Origin
from pakfs.unreal.packages import is_package, split_part
from pakfs.unreal.paths import chunk_in_name, first_of, fold, prefix_of

_AS_ARCHIVES = "give the release's archives as --base"


def subtract(mod: ModFiles, game: GameInstall, old_release: "OldRelease | None") -> ModFiles:
    """Return the mod less what the old release has already, and with deletions of what the mod lacks."""
    if old_release:
        mod = old_release.without_unchanged(old_release.with_deletions(mod))
        if not all(fold(path).startswith(fold(prefix_of(mod.mount_point))) for path in mod.deleted):
            mod = replace(mod, mount_point=ModFiles.mount_point)
    elif mod.container and mod.input.is_archive:
        for archive in mod.input.archives.installed.archives:
            if (header := mod.input.archives.container_header(archive)) and header.redirects:
                log.warning("%s: the redirects in its header are dropped", archive.path)
    refuse_container_deletions(mod, game)
    return mod


class OldRelease:
    def __init__(self, mod: ModFiles) -> None:
        self._request, sources = mod.input.request, mod.input.request.old_release
        snapshots = [source for source in sources if os.path.isfile(source) and is_snapshot(source)]
        if snapshots and len(sources) > 1:
            raise UsageError(f"{snapshots[0]}: a snapshot stands for a whole release; give no other --base")
        self._is_snapshot = bool(snapshots)
        self.game = (
            NO_GAME if snapshots else open_install(sources, self._request.keys, named=True, loose=True)
        )
        if snapshots:
            self.origin, files = _read_snapshot(sources[0])
        else:
            self.origin, files = Origin.of(self.game.installed.archives, False), all_files(self.game)
        for archive in self.game.installed.archives:
            archive.prepare_reads()
        self._files = {fold(path): (path, node) for path, node in files}
        # The files on disk that are known to be a part of it.
        self.archives = list(self._under_outputs_name(mod)) if snapshots else files_on_disk(self.game)

    def _under_outputs_name(self, mod: ModFiles) -> Iterator[str]:
        """Yield the archives with the output's name that a snapshot includes.

        It names none, but one is known by holding what no patch for the snapshot would.
        """
        output, is_chunked = self._request.output, bool(self._request.chunk)
        may_be_deleted = self._files.keys() | map(fold, [*mod.deleted, *mod.carried])
        named = files_named_like(output, is_chunked, "" if patch_bonus(output) else "_p")
        for older in (
            open_install([path], self._request.keys) for path in named if fold(path).endswith(".pak")
        ):
            deleted = [record.path for record in older.installed.deletions()]
            files = {
                entry.path: EntryContent(entry) for entry in older.installed.entries() if entry.size >= 0
            }
            has_unchanged = whole_assets(ModFiles(mod.input, files, deleted), self._unchanged(files))
            if has_unchanged or not may_be_deleted.issuperset(map(fold, deleted)):
                yield from files_on_disk(older)

    def why_it_stays(self) -> str:
        """Return why one of `archives` cannot be replaced."""
        if not self._is_snapshot:
            return "the build reads this archive, as a part of the base; give the patch another name"
        cause = "the snapshot includes this archive's changes, so the new patch lacks them"
        return f"{cause}; give the patch another name, or remove this one if no player has it"

    def _unchanged(self, files: Mapping[str, Content]) -> set[str]:
        return equal_files(files, {path: [old[1]] for path in files if (old := self._files.get(fold(path)))})

    def implies_containers(self, mod: ModFiles) -> bool:
        """Tell whether a snapshot has the Zen form of a legacy package. It does not record its archives."""
        legacy = (path for path in mod.files if split_part(path)[1] == ".uexp")
        return self._is_snapshot and any(map(self._is_zen, legacy))

    def _is_zen(self, path: str) -> bool:
        asset = find_asset(fold(path), self._files.get)
        return asset.header is not None and ".uexp" not in asset.parts

    def with_deletions(self, mod: ModFiles) -> ModFiles:
        """Delete what the new release lacks, but for what the build was told to pass over."""
        present, input = set(map(fold, [*mod.files, *mod.deleted])), mod.input
        excluded = path_or_folder_matcher(self._request.exclude)
        has_only_views = bool(input.folder.digests) and not any(map(is_package, input.folder.digests))
        gone = [
            path
            for key, (path, _) in self._files.items()
            if key not in present and key.startswith(fold(input.subfolder))
            if not excluded(path) and not excluded(path.removeprefix(input.prefix))
            if not (has_only_views and split_part(path)[1])
        ]
        # A path that the old release claims and does not show is one that it has deleted already.
        needed = [path for path in mod.deleted if fold(path) in self._files or not self.game.claims(path)]
        return replace(mod, deleted=needed + in_one_spelling(gone, model=mod.files))

    def without_unchanged(self, mod: ModFiles) -> ModFiles:
        """Drop the equal assets and chunks. They are nearly all of a release, so they are not listed."""
        unchanged = self._unchanged(mod.files)
        pathless = {raw: chunk for raw, chunk in mod.pathless.items() if not self._has_chunk(raw, chunk)}
        zen = sorted(filter(self._is_zen, filter(is_package, mod.files))) if self._is_snapshot else []
        if len(zen) > 1 and unchanged.isdisjoint(zen):
            cause = "no package equals the snapshot's, as when the engine converted those, so all are packed"
            log.warning("%s: %s; to leave out the unchanged ones, %s", first_of(zen), cause, _AS_ARCHIVES)
        if self._is_snapshot and pathless:
            warn_of_pathless(mod.input.archives, f"a snapshot does not record them, so {_AS_ARCHIVES}")
            pathless = {}
        return replace(mod.without(whole_assets(mod, unchanged)), pathless=pathless)

    def _has_chunk(self, raw: bytes, chunk: Chunk) -> bool:
        """Tell whether the chunk that the old release loads for this id has the same bytes."""
        for archive in reversed(self.game.installed.archives):
            if (ref := archive.find_chunk(raw)) is not None:
                ours, theirs = ChunkContent(chunk.layer.archive, chunk.ref), ChunkContent(archive, ref)
                return ours.size == theirs.size and digest_of(ours.pieces()) == digest_of(theirs.pieces())
        return False

    def pak_chunks_of(self, deleted: Sequence[str]) -> dict[str, int]:
        """Return the pak chunk that has each file. A player may lack some, so its deletion goes there."""
        return {
            path: number
            for path in deleted
            if (old := self._files.get(fold(path))) and old[1].archive
            if (number := chunk_in_name(old[1].archive.path)) is not None
        }

    def advise(self, mod: ModFiles, outputs: Sequence[Output]) -> None:
        """Warn of what may keep the patch from working on this release."""
        self._advise_name()
        self._advise_deletions(sorted(mod.deleted))
        request, archives = self._request, self.game.shipped
        signed = next((archive for archive in archives if has_sibling(archive, ".sig")), None)
        if signed and not (request.sign or request.keys.wants_signing):  # the latter has had its warning
            cause = f"the base's {os.path.basename(signed.path)} is signed, so the game may reject this patch"
            log.warning("%s: %s; pass --sign", request.output, cause)
        is_settled = request.encrypt or any(output.container or output.settings.encrypt for output in outputs)
        if not is_settled and any(archive.facts.encrypted_index for archive in archives):
            cause = "the base is encrypted, but anyone can read this patch"
            log.warning(
                "%s: %s; pass --encrypt all, or --encrypt none if that is meant", request.output, cause
            )

    def _advise_deletions(self, deleted: Sequence[str]) -> None:
        effect = "a game may apply a deletion only within its chunk"
        if self._request.chunk and deleted and self._is_snapshot:
            cause = f"its deletion follows the --chunk rules, as a snapshot records no chunks, and {effect}"
            log.warning("%s: %s; if the rules have changed, %s", first_of(deleted), cause, _AS_ARCHIVES)
        own = chunk_in_name(self._request.output)
        strays = [path for path, number in self.pak_chunks_of(deleted).items() if number != own]
        if strays and not self._request.chunk:
            cause = f"the base has it in a numbered chunk, and {effect}"
            log.warning("%s: %s; pass the release's --chunk rules", first_of(strays), cause)

    def _advise_name(self) -> None:
        """Warn unless the patch outranks the release. In a tie, a delete record hides nothing."""
        output = self._request.output
        ours = patch_bonus(output) or (patch_bonus("_P.pak") if self._request.chunk else 0)
        paths = [archive.path for archive in self.game.installed.archives] or self.archives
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


def _read_snapshot(path: str) -> tuple[Origin, list[FileAtPath]]:
    with open(path, "rb") as file:
        snapshot = Snapshot(file, path)
    if snapshot.header.kinds:
        raise UsageError(f"{path}: the snapshot is of views; make one without --view or --decode")
    origin = snapshot.header.origin
    prefix = prefix_of(origin.mount_point) if origin.relative else ""
    return origin, [(prefix + node.path, node) for node in snapshot.files]

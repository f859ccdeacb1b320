"""`--base`: an earlier release, as archives or a snapshot, and what has changed since."""

import os
from collections.abc import Sequence

from pakfs.keys import KeyRing
from pakfs.sources.exclude import path_or_folder_matcher
from pakfs.support.errors import UsageError, log
from pakfs.tools.check.compatibility import has_sibling
from pakfs.tools.check.report import winning_name
from pakfs.tools.packing.changes import equal_files, leave_out
from pakfs.tools.packing.game import KnownGame
from pakfs.tools.packing.request import Input, Request
from pakfs.tools.snapshot import Snapshot, is_snapshot
from pakfs.tree.base import FileAtPath
from pakfs.tree.merged.layers import patch_bonus
from pakfs.tree.origin import Origin
from pakfs.unreal.packages import HEADER_SUFFIXES, split_part
from pakfs.unreal.paths import chunk_in_name, fold, prefix_of


class BaseRelease:
    def __init__(self, sources: Sequence[str], keys: KeyRing) -> None:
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

    def implies_containers(self, found: Input) -> bool:
        """A snapshot does not say what held its files, but a package that has lost its `.uexp` is Zen."""
        if self.game:
            return False
        stems = (fold(split_part(path)[0]) for path in found.files if split_part(path)[1] == ".uexp")
        return any(
            f"{stem}.uexp" not in self.files
            and any(stem + suffix in self.files for suffix in HEADER_SUFFIXES)
            for stem in stems
        )

    def gone(self, request: Request, found: Input) -> list[str]:
        """Return the files that the new release lacks, but for those that the build was told to pass over."""
        present = set(map(fold, [*found.files, *found.deleted]))
        excluded = path_or_folder_matcher(request.exclude)
        return [
            path
            for key, (path, _) in self.files.items()
            if key not in present and key.startswith(fold(found.subfolder))
            if not excluded(path) and not excluded(path.removeprefix(found.prefix))
        ]

    def leave_out_unchanged(self, found: Input) -> None:
        pairs = {path: [old[1]] for path in found.files if (old := self.files.get(fold(path)))}
        already = len(found.skipped)
        leave_out(found, equal_files(found.files, pairs))
        del found.skipped[already:]  # that is nearly all of a release, and what the user asked for

    def chunk_of(self, path: str) -> int | None:
        """A player may have only some chunks, so a deletion belongs in the one that has the file."""
        old = self.files.get(fold(path))
        return chunk_in_name(old[1].archive.path) if old and old[1].archive else None

    def advise_signing(self, output: str) -> None:
        archives = self.game.own_archives() if self.game else ()
        if signed := next((archive for archive in archives if has_sibling(archive, ".sig")), None):
            cause = f"the base's {os.path.basename(signed.path)} is signed, so the game may reject this patch"
            log.warning("%s: %s; pass --sign", output, cause)

    def advise_name(self, output: str, is_chunked: bool) -> None:
        """A tie is not enough, as a delete record hides only what ranks lower."""
        ours = patch_bonus(output) or (patch_bonus("_P.pak") if is_chunked else 0)
        top = max((layer.path for layer in self.game.layers), key=patch_bonus) if self.game else ""
        if ours > patch_bonus(top):
            return
        stem, suffix = os.path.splitext(os.path.basename(output))
        if patch_bonus(top):
            cause = f"it does not outrank the base's {os.path.basename(top)}"
            name = winning_name(output, patch_bonus(top))
        else:
            cause, name = "only a name that ends in _P outranks the base", f"{stem}_P{suffix}"
        log.warning("%s: %s; name it %s", output, cause, name)

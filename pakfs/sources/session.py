"""An open game. The tools and the mount work on it, and `pakfs.Game` wraps it."""

import errno
import os
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any, Self

from pakfs.assets.views.kinds import AS_STORED, EVERY, KINDS, asset_of_view
from pakfs.keys import KeyRing
from pakfs.sources.mappings import check_mappings, find_mappings
from pakfs.sources.opening import Source, open_layers
from pakfs.support import processes
from pakfs.support.errors import log
from pakfs.support.processes import Advance, Result, map_files, no_progress
from pakfs.support.threads import pool_size
from pakfs.tree.base import FileAtPath, Tree
from pakfs.tree.merged.reader import DEFAULT_CACHE_SIZE
from pakfs.tree.merged.tree import MergedTree
from pakfs.tree.origin import Origin
from pakfs.unreal import globs
from pakfs.unreal.engine import Engine
from pakfs.unreal.packages import split_part
from pakfs.unreal.paths import prefix_of

if TYPE_CHECKING:
    from pakfs.tree.decoded.resolver import TreeResolver
    from pakfs.tree.decoded.tree import DecodedTree

_JOBS_WORTH_A_PROCESS = 8  # a new one takes half a second to start, and to open the game
_CACHE_BYTES_A_NODE = 1024  # a node takes about a third of that


@dataclass(frozen=True, slots=True)
class OpenOptions:
    keys: KeyRing = field(default_factory=KeyRing)
    overlay: str | None = None
    relative: bool = False
    strict: bool = False  # an archive that does not open is an error, and not a warning
    cache_size: int = DEFAULT_CACHE_SIZE
    views: frozenset[str] = AS_STORED
    mappings: str | None = None
    engine: Engine | None = None
    report_problems: bool = True  # whether to warn of incomplete views, once for each cause
    writable: bool = False  # this and the next two are for a mount
    verify_on_open: bool = False
    prefetch: bool = False
    builds_of: str | None = None  # a folder whose installed builds the views pass over, as an overlay's


class Session:
    def __init__(
        self, sources: Sequence[Source], merged: MergedTree, stored: Tree, options: OpenOptions
    ) -> None:
        self.options = options
        self.merged = merged  # the archives alone
        self.stored = stored  # with the overlay
        # Absolute, as a mount leaves its working folder.
        self.folders = [
            os.path.abspath(source) for source in sources if isinstance(source, str | os.PathLike)
        ]
        self._can_be_reopened = len(self.folders) == len(sources) > 0 and not options.writable
        self._with_views = None if options.views == AS_STORED else self.decoded(options.views)
        if self._with_views and options.prefetch and pool_size() > 1:
            self._with_views.prefetch()
        self.tree = self._with_views or stored  # what the user sees

    @cached_property
    def mappings(self) -> str | None:
        return self.options.mappings or find_mappings(self.folders)

    @cached_property
    def resolver(self) -> "TreeResolver":
        from pakfs.tree.decoded.resolver import TreeResolver
        from pakfs.tree.merged.install import GameInstall
        from pakfs.tree.overlay.metadata import read_builds

        options = self.options
        home = options.overlay or options.builds_of
        own = GameInstall(self.merged, read_builds(home).is_own_build).recorded_builds if home else ()
        settings: dict[str, Any] = {"ignored": own, "relative": options.relative, "keys": options.keys}
        return TreeResolver(self.stored, self.merged, lambda: self.mappings, options.engine, **settings)

    def decoded(self, views: frozenset[str]) -> "DecodedTree":
        from pakfs.assets.views.decoder import Decoder
        from pakfs.tree.decoded.tree import DecodedTree
        from pakfs.tree.decoded.writable import WritableDecodedTree

        decoder = Decoder(self.resolver, self.options.cache_size // 2, self.options.report_problems)
        tree = WritableDecodedTree if self.stored.writable else DecodedTree
        return tree(self.stored, views, self.resolver, decoder)

    @cached_property
    def _every_view(self) -> "DecodedTree":
        tree = self.decoded(EVERY)
        tree.decoder.reports_lacking = False  # `lack_of_view` gives the reason
        return tree

    @property
    def kinds(self) -> list[str]:
        """The kinds of view that show; empty if the files show as they are stored."""
        return sorted(self.options.views) if self.options.views != AS_STORED else []

    @property
    def origin(self) -> Origin:
        return Origin.of(self.merged.archives, self.options.relative)

    @property
    def sole_prefix(self) -> str:
        """What `--relative` takes off the paths; empty if several archives have files, which rules it out."""
        points = [archive.mount_point for archive in self.merged.archives if archive.listings]
        return prefix_of(points[0]) if len(points) == 1 else ""

    def path_of(self, text: str) -> str:
        """Turn a package name, such as `/Game/Items/DT_Items.DT_Items`, into its path. Other text stays."""
        # As the editor copies a reference: DataTable'/Game/Items/DT_Items.DT_Items'
        name = text.split("'")[1] if text.count("'") == 2 and text.endswith("'") else text
        if not name.startswith("/") or ((node := self.tree.get(text)) and not node.is_dir):
            return text
        package, dot, ending = name.rpartition("/")[2].partition(".")
        path = self.resolver.path_of(f"{name.rpartition('/')[0]}/{package}")
        if path and (asset_of_view(name) or split_part(name)[1]):
            return split_part(path)[0] + dot + ending
        return path or text

    def named_file(self, text: str) -> FileAtPath:
        """Like `file`, for what a user typed: a package name, or a view of any kind."""
        path = self.path_of(text)
        if not self.tree.get(path):
            if asset_of_view(path):
                return self._every_view.find(path)
            if self.stored.get(path):  # a package that the options hide: its view is meant
                views = (path + suffix for kind in KINDS.values() for suffix in kind.suffixes)
                path = next(filter(self.tree.get, views), path)
        return self.file(path)

    def lack_of_view(self, text: str) -> FileNotFoundError | None:
        """Return the error for a name that `named_file` did not find, if its asset is there."""
        path = self.path_of(text)
        asset = asset_of_view(path) or path
        if not ((stored := self.stored.get(asset)) and not stored.is_dir):
            return None
        if reason := self._every_view.why_no_view(path):
            return FileNotFoundError(errno.ENOENT, f"the asset has no such view: {reason}", text)
        views = [view for kind in KINDS.values() if kind.suffixes for view in kind.paths_for(stored.path)]
        names = [view.name for view in map(self._every_view.get, views) if view]
        cure = f"it has {' and '.join(names)}" if names else "--view raw shows it as it is stored"
        return FileNotFoundError(errno.ENOENT, f"the asset has no such view; {cure}", text)

    def file(self, path: str) -> FileAtPath:
        path, node = self.tree.find(path)
        if node.is_dir:
            raise IsADirectoryError(errno.EISDIR, "is a folder; name a file in it", path or "/")
        return path, node

    def files(self, patterns: Iterable[str] = ()) -> Iterator[FileAtPath]:
        """Yield the files that match any pattern, or with none all files, sorted by path."""
        return self.files_where(globs.matcher(patterns))

    def files_where(self, wanted: globs.PathTest) -> Iterator[FileAtPath]:
        tree = self._with_views.narrowed(wanted) if self._with_views else self.stored
        return (file for file in tree.files() if wanted(file[0]))

    def share_notices(self, other: "Session | None") -> None:
        if self._with_views and other and other._with_views:
            self._with_views.decoder.share_notices(other._with_views.decoder)

    def deletions(self) -> list[str]:
        """Return the paths that these archives delete from a game that is not among them."""
        return [path for path in self.merged.open_deletions() if not self.stored.get(path)]

    def prepare_workers(self) -> None:
        """Choose each archive's key now, or every worker would try the keys, and warn, for itself."""
        for archive in self.merged.archives:
            archive.prepare_reads()
        self.tree.prepare_workers()

    def map_files(
        self,
        work: Callable[[list[FileAtPath]], Iterable[Result]],
        files: Iterable[FileAtPath],
        advance: Advance = no_progress,
    ) -> Generator[Result, None, None]:
        """Hand files to `work` in batches, on all cores. It must be picklable, for where there is no fork."""
        self.prepare_workers()
        return map_files(work, files, lambda file: file[1].weight, advance, self._spread)

    def _spread(
        self, work: Callable[[list[FileAtPath]], Iterable[Result]], jobs: Sequence[list[FileAtPath]]
    ) -> Generator[Result, None, None]:
        count = min(pool_size(), len(jobs) // _JOBS_WORTH_A_PROCESS)
        if processes.CAN_FORK or count < 2 or not self._can_be_reopened:
            return processes.forked_map(work, jobs)
        from pakfs.sources.spawning import spawned_map

        return spawned_map(self, work, jobs, count)

    def any_file(self, path: str) -> FileAtPath:
        """Return the file at a path as it is listed, even a package that the views hide."""
        return path, self.tree.get(path) or self.stored.find(path)[1]

    def close(self) -> None:
        self.tree.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


def open_session(sources: Sequence[Source], options: OpenOptions) -> Session:
    if options.mappings is not None:
        options = replace(options, mappings=check_mappings(options.mappings))
    merged = open_archives(sources, options)
    try:
        _report_failures(merged, options.strict)
        if options.overlay is None:
            return Session(sources, merged, merged, options)
        from pakfs.tree.overlay.metadata import Mounted
        from pakfs.tree.overlay.opening import open_overlay

        named = [os.path.abspath(source) for source in sources if isinstance(source, str | os.PathLike)]
        mounted = Mounted(sorted(named), options.mappings, str(options.engine) if options.engine else None)
        overlay = open_overlay(merged, options.overlay, mounted, options.relative, options.writable)
        return Session(sources, merged, overlay, options)
    except BaseException:
        merged.close()
        raise


def open_archives(sources: Sequence[Source], options: OpenOptions) -> MergedTree:
    """Open the archives alone, for a tool that reports on locked and damaged ones itself."""
    layers = open_layers(sources, options.keys, options.relative, options.overlay)
    has_views = options.views != AS_STORED
    cache_size = options.cache_size // (2 if has_views else 1)  # views get the other half
    # Beside a decode, it costs little to make a folder's nodes again. A plain mount would feel it.
    most_nodes = options.cache_size // _CACHE_BYTES_A_NODE if has_views and options.prefetch else None
    return MergedTree(layers, cache_size, options.verify_on_open, options.prefetch, most_nodes)


def _report_failures(merged: MergedTree, strict: bool) -> None:
    skipped = list(merged.failures)
    fatal = skipped.pop() if skipped and (strict or not merged.layers) else None
    for failure in skipped:
        log.warning("%s", failure.warning)
    if fatal:
        raise fatal.error
    for error in (error for layer in merged.layers for error in layer.missing):
        if strict:
            raise error
        log.warning("%s", error)

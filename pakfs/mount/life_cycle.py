"""One mount from start to end: the checks, the options for libfuse, serving, and cleaning up."""

import ctypes
import errno
import gc
import logging
import os
import re
import shlex
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from pakfs.api.game import Game, merged_of, tree_of
from pakfs.mount import binding, table
from pakfs.mount import directory as mount_directory
from pakfs.mount.daemon import CapturedStderr
from pakfs.mount.libfuse import load_binding
from pakfs.mount.operations import Operations
from pakfs.sources.live_mount import ATTRIBUTE, LiveMount
from pakfs.sources.origin import sidecar_of
from pakfs.support.errors import UsageError
from pakfs.tree.base import Tree
from pakfs.tree.merged.tree import MergedTree

_log = logging.getLogger("pakfs")
_FOR_EVER = 1 << 30
_CHANGING_SECONDS = 0.5  # a file that is put into an overlay by hand shows within a second
_OBJECTS_BETWEEN_COLLECTIONS = 50_000  # a walk of the tree makes many, and they all stay
_LONGEST_NAME = 1000
_M_ARENA_MAX = -8
_MOST_IDLE_THREADS = 16


@dataclass(frozen=True, slots=True)
class Settings:
    sources: Sequence[str]
    directory: str
    overlay: str | None = None
    relative: bool = False
    options: Sequence[str] = ()
    libfuse: int | None = None
    verify: bool = False
    strict: bool = False


def run(settings: Settings, open_game: Callable[[], Game], on_ready: Callable[[], None]) -> None:
    """Mount, call `on_ready` once the kernel is there, and return when unmounted."""
    directory = table.resolve(settings.directory)
    _check_place(directory, settings)
    gc.disable()  # the index makes many objects and no garbage
    with open_game() as game:
        merged, tree = merged_of(game), tree_of(game)
        mount_directory.refuse_if_it_holds(
            directory, [layer.archive.path for layer in merged.layers], "the archive"
        )
        for obstacle in merged.obstacles():
            if settings.strict:
                raise obstacle
            _log.warning("%s", obstacle)
        merged.verify_on_open = settings.verify
        merged.read_files_ahead()
        major, module = load_binding(settings.libfuse)
        minor = getattr(module, "fuse_version_minor", 0)
        attributes = {ATTRIBUTE: _describe(settings, game).encode()}
        # libfuse cannot put off a reply, so a request that may take long needs other threads beside it.
        threaded = settings.verify or tree.changes or _uses_oodle(merged)
        options = _options(settings, tree, (major, minor), threaded)
        gc.freeze()
        gc.set_threshold(_OBJECTS_BETWEEN_COLLECTIONS)
        gc.enable()
        _keep_freed_memory()
        if threaded:
            _share_one_heap()
        made = mount_directory.prepare(directory)
        complaints = CapturedStderr()
        started = False

        def ready() -> None:
            nonlocal started
            started = True
            if said := complaints.release():
                _log.info("%s", said)  # libfuse 3.14 warns of its own defaults
            on_ready()

        try:
            os.chdir("/")  # so that the daemon keeps no disk busy
            operations = Operations(tree, attributes, ready, sees_opens=settings.verify)
            binding.serve(major, module, operations, directory, options, threaded)
        finally:
            said = complaints.release()
            mount_directory.remove(made)
        if not started:
            raise _mount_failure(settings.directory, said)


def _check_place(directory: str, settings: Settings) -> None:
    if table.mounts().get(directory) == table.TYPE:
        from pakfs.mount.unmount import is_stale, unmount

        if not is_stale(directory):
            cure = f"run `pakfs unmount {shlex.quote(settings.directory)}` first"
            raise OSError(errno.EBUSY, f"pakfs is already mounted there; {cure}", settings.directory)
        _log.warning("%s: clearing a mount whose daemon is gone", settings.directory)
        unmount(directory)
    existing = [os.path.abspath(source) for source in settings.sources if os.path.exists(source)]
    mount_directory.refuse_if_it_holds(directory, existing, "the source")
    if settings.overlay:
        mount_directory.refuse_if_it_holds(directory, [os.path.abspath(settings.overlay)], "the overlay")
        if table.is_within(directory, os.path.realpath(settings.overlay)):
            raise UsageError(
                f"{settings.directory}: the mount would lie inside its own overlay; put it beside"
            )


def _describe(settings: Settings, game: Game) -> LiveMount:
    origin = sidecar_of(game)
    return LiveMount(
        pid=os.getpid(),
        sources=sorted(map(os.path.abspath, settings.sources)),
        overlay=settings.overlay and os.path.abspath(settings.overlay),
        relative=settings.relative,
        mount_point=origin.mount_point,
        version=origin.version,
    )


def _uses_oodle(merged: MergedTree) -> bool:
    return any("Oodle" in layer.archive.likely_methods() for layer in merged.layers)


def _keep_freed_memory() -> None:
    """Once glibc has freed one large buffer, it stops returning each block's memory to the kernel."""
    bytearray(4 << 20)


def _share_one_heap() -> None:
    """glibc would give libfuse's threads many heaps, each of which keeps the most that it ever held."""
    if mallopt := getattr(ctypes.CDLL(None), "mallopt", None):
        mallopt(_M_ARENA_MAX, 1)


def _options(settings: Settings, tree: Tree, version: tuple[int, int], threaded: bool) -> list[str]:
    seconds = _CHANGING_SECONDS if tree.changes else _FOR_EVER
    options = [f"{kind}_timeout={seconds}" for kind in ("entry", "attr", "negative")]
    options += [f"fsname={_display_name(settings.sources)}", "default_permissions"]
    if version[0] == 2:
        options += ["use_ino", "nonempty", "big_writes", "atomic_o_trunc"]
    elif threaded and version >= (3, 12):
        # By default no thread ever ends, and each holds a buffer of 1 MiB.
        options += [f"max_threads={binding.MOST_THREADS}", f"max_idle_threads={_MOST_IDLE_THREADS}"]
    asked = [option for text in settings.options for option in re.split(r"(?<!\\),", text) if option]
    if "rw" in asked and not tree.writable:
        raise UsageError("-o rw: archives are never written; pass --overlay DIR to edit the mount")
    # The last one counts, and `pakfs unmount` knows a mount by its subtype.
    return [*options, *asked, f"subtype={table.SUBTYPE}", *([] if tree.writable else ["ro"])]


def _display_name(sources: Sequence[str]) -> str:
    """Return the name that `df` shows, escaped so that a comma in it cannot start an option."""
    name = min(map(os.path.abspath, sources))[-_LONGEST_NAME:]
    name += f"+{len(sources) - 1}" if len(sources) > 1 else ""
    return re.sub(r"([\\,])", r"\\\1", re.sub(r"[\x00-\x1f\x7f-\x9f]", "?", name))


def _mount_failure(directory: str, said: str) -> Exception:
    if "unknown option" in said or "invalid parameter" in said:
        return UsageError(f"-o: {said}; `man mount.fuse` lists the options")
    if "not permitted" in said:
        said += "; in a container, add `--cap-add SYS_ADMIN`, or use `pakfs extract`, which needs no FUSE"
    return OSError(errno.EIO, f"the system refused the mount: {said or 'no reason was given'}", directory)

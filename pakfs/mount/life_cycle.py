"""One mount from start to end: the checks, the options for libfuse, serving, and cleaning up."""

import errno
import os
import re
import shlex
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from pakfs.mount import binding, mount_points
from pakfs.mount.daemon import CapturedStderr
from pakfs.mount.libfuse import load_binding
from pakfs.mount.operations import Operations
from pakfs.mount.renames import CHANGING_SECONDS
from pakfs.mount.requests import Requests
from pakfs.sources.kinds import ATTRIBUTE, LiveMount
from pakfs.sources.session import OpenOptions, Session, open_session
from pakfs.support import tuning
from pakfs.support.errors import UsageError, log
from pakfs.support.open_files import allow_many_files
from pakfs.tree.base import Tree

_FOR_EVER = 1 << 30
_LONGEST_NAME = 1000


@dataclass(frozen=True, slots=True)
class MountRequest:
    sources: Sequence[str]
    directory: str
    opening: OpenOptions
    fuse_options: Sequence[str] = ()
    libfuse: int | None = None


def run(request: MountRequest, on_ready: Callable[[], None]) -> None:
    """Mount, call `on_ready` once the kernel is there, and return when unmounted."""
    directory = mount_points.resolve(request.directory)
    _check_place(directory, request)
    allow_many_files()  # it holds a descriptor for each loose file that any program has open
    with tuning.loading_index():
        session = open_session(request.sources, request.opening)
    with session:
        merged, tree, verify = session.merged, session.tree, request.opening.verify_on_open
        mount_points.refuse_if_it_holds(directory, [layer.path for layer in merged.layers], "the archive")
        for obstacle in merged.obstacles():
            if request.opening.strict:
                raise obstacle
            log.warning("%s", obstacle)
        major, module = load_binding(request.libfuse)
        attributes = {ATTRIBUTE: _describe(request, session).encode()}
        # libfuse cannot put off a reply, so a request that may take long needs other threads beside it.
        threaded = (
            verify
            or tree.changes
            or tree.is_slow
            or any("Oodle" in archive.likely_methods() for archive in merged.archives)
        )
        options = _options(request, tree, major)
        tuning.tune_malloc(threaded)
        made = mount_points.prepare(directory)
        complaints = CapturedStderr()
        started = False

        def ready() -> None:
            nonlocal started
            started = True
            if said := complaints.release():
                log.info("%s", said)  # libfuse 3.14 warns of its own defaults
            on_ready()

        try:
            os.chdir("/")  # so that the daemon keeps no disk busy
            operations = Operations(tree, Requests(module._libfuse), attributes, ready, sees_opens=verify)
            binding.serve(major, module, operations, directory, options, threaded)
        finally:
            said = complaints.release()
            mount_points.remove(made)
        if not started:
            raise _mount_failure(request.directory, said)


def _check_place(directory: str, request: MountRequest) -> None:
    if mount_points.mounts().get(directory) == mount_points.TYPE:
        from pakfs.mount.unmount import is_stale, unmount

        if not is_stale(directory):
            cure = f"run `pakfs unmount {shlex.quote(request.directory)}` first"
            raise OSError(errno.EBUSY, f"pakfs is already mounted there; {cure}", request.directory)
        log.warning("%s: clearing a mount whose daemon is gone", request.directory)
        unmount(directory)
    existing = [os.path.abspath(source) for source in request.sources if os.path.exists(source)]
    mount_points.refuse_if_it_holds(directory, existing, "the source")
    if overlay := request.opening.overlay:
        mount_points.refuse_if_it_holds(directory, [os.path.abspath(overlay)], "the overlay")
        if mount_points.is_within(directory, os.path.realpath(overlay)):
            raise UsageError(
                f"{request.directory}: the mount would lie inside its own overlay; put it beside"
            )


def _describe(request: MountRequest, session: Session) -> LiveMount:
    sources, overlay = sorted(map(os.path.abspath, request.sources)), request.opening.overlay
    options = session.options
    overlay = overlay and os.path.abspath(overlay)
    return LiveMount(
        os.getpid(), sources, overlay, session.origin, session.kinds, options.mappings, options.engine
    )


def _options(request: MountRequest, tree: Tree, major: int) -> list[str]:
    seconds = CHANGING_SECONDS if tree.changes else _FOR_EVER
    options = [f"{kind}_timeout={seconds}" for kind in ("entry", "attr", "negative")]
    options += [f"fsname={_display_name(request.sources)}", "default_permissions"]
    if major == 2:
        options += ["use_ino", "nonempty", "big_writes", "atomic_o_trunc"]
    asked = [option for text in request.fuse_options for option in re.split(r"(?<!\\),", text) if option]
    if "rw" in asked and not tree.writable:
        raise UsageError("-o rw: archives are never written; pass --overlay DIR to edit the mount")
    # The last one counts, and `pakfs unmount` knows a mount by its subtype.
    return [*options, *asked, f"subtype={mount_points.SUBTYPE}", *([] if tree.writable else ["ro"])]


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

"""The program that a worker runs. It is started by path and imports nothing of pakfs.

Its first argument names a decoder in `_LOADERS`.
It writes READY, then serves requests until its standard input ends. A request is a HEADER, a SIZES
record for each block, and the stored blocks. The reply is the decoded blocks, end to end, and READY.
If the header says so, the blocks of both are not in the pipes but at the start of the window: shared
memory, whose descriptor is the second argument. A failure is told by the exit status: a bad block
may have damaged the heap, so the process is not used again.

Its standard error is the lifeline: the reading end of a pipe that the parent holds and never writes to.
"""

import faulthandler
import mmap
import os
import signal
import struct
import sys
from collections.abc import Callable
from typing import BinaryIO

READY = b"R"
HEADER = struct.Struct("<Id?")  # number of blocks, seconds allowed, whether they are in the window
SIZES = struct.Struct("<QQ")  # stored size, decoded size
EXIT_BAD_BLOCK = 65
EXIT_NO_LIBRARY = 69
Decompress = Callable[[bytes, int], bytes]  # takes a stored block and its decoded size


def _load_oodle() -> Decompress:
    import ooz

    decompress: Decompress = ooz.decompress
    return decompress


def _load_bink() -> Decompress:
    if sys.platform == "linux":
        # Its wheel calls libvorbis without linking to it. Bink needs none of those calls.
        sys.setdlopenflags(os.RTLD_LAZY)
    from pyvgmstream import DecodeConfig, SampleFormat, open_stream_from_buffer

    config = DecodeConfig(SampleFormat.PCM16, ignore_loop=True)

    def decompress(sound: bytes, size: int) -> bytes:
        with open_stream_from_buffer(sound, filename_hint="sound.binka", config=config) as stream:
            return bytes(stream.read_frames(size // (2 * stream.channels)))

    return decompress


_LOADERS = {"oodle": _load_oodle, "bink": _load_bink}


def _end_with_parent(lifeline: int) -> bool:
    """Have the kernel kill this process when the lifeline closes; return whether it can.

    This works while a decoder hangs with the GIL held. PR_SET_PDEATHSIG would too, but it fires when
    the thread that started us ends.
    """
    if sys.platform != "linux":
        return False
    import fcntl

    try:
        fcntl.fcntl(lifeline, fcntl.F_SETOWN, os.getpid())
        fcntl.fcntl(lifeline, fcntl.F_SETSIG, signal.SIGKILL)
        fcntl.fcntl(lifeline, fcntl.F_SETFL, os.O_ASYNC)
    except OSError:
        return False
    return True


def _settle_signals() -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    if sys.platform == "win32":
        return
    import resource

    # A FUSE thread hands down a mask that blocks SIGTERM.
    signal.pthread_sigmask(signal.SIG_SETMASK, ())
    # Linux ignores a limit of 0 when it pipes cores to a crash reporter; 1 stops those and core files.
    _, hard_limit = resource.getrlimit(resource.RLIMIT_CORE)
    limit = 1 if sys.platform == "linux" and hard_limit != 0 else 0
    resource.setrlimit(resource.RLIMIT_CORE, (limit, limit))


def _serve(
    requests: BinaryIO,
    replies: BinaryIO,
    window: mmap.mmap | None,
    decompress: Decompress,
    own_deadline: bool,
) -> int:
    while True:
        replies.write(READY)
        replies.flush()
        header = requests.read(HEADER.size)
        if not header:
            return 0
        count, seconds, in_window = HEADER.unpack(header)
        sizes = SIZES.iter_unpack(requests.read(count * SIZES.size))
        shared = window if in_window else None
        # Read it all first: the parent does not listen until it has sent it, and the window is reused.
        batch = [((shared or requests).read(stored_size), size) for stored_size, size in sizes]
        if shared:
            shared.seek(0)
        if own_deadline:
            faulthandler.dump_traceback_later(seconds, exit=True)  # its timer needs no GIL
        for stored, size in batch:
            try:
                block = decompress(stored, size)
            except Exception:
                return EXIT_BAD_BLOCK
            if len(block) != size:
                return EXIT_BAD_BLOCK
            (shared or replies).write(block)
        if shared:
            shared.seek(0)
        if own_deadline:
            faulthandler.cancel_dump_traceback_later()


def main() -> int:
    reply_pipe, lifeline = os.dup(1), os.dup(2)
    # Whatever a decoder prints must not get into a reply.
    nowhere = os.open(os.devnull, os.O_WRONLY)
    os.dup2(nowhere, 1)
    os.dup2(nowhere, 2)
    _settle_signals()
    tied_to_parent = _end_with_parent(lifeline)
    try:
        decompress = _LOADERS[sys.argv[1]]()
    except ImportError:
        return EXIT_NO_LIBRARY
    window = mmap.mmap(int(sys.argv[2]), 0) if sys.argv[2:] else None
    with open(reply_pipe, "wb") as replies:
        return _serve(sys.stdin.buffer, replies, window, decompress, own_deadline=not tied_to_parent)


if __name__ == "__main__":
    os._exit(main())

"""A native decoder that runs in worker processes, since it holds the GIL and damaged data can crash it."""

import atexit
import errno
from collections.abc import Callable

from pakfs.codecs import Batch
from pakfs.codecs.worker import Pool, WorkerDiedError, WorkerStuckError
from pakfs.codecs.worker_script import EXIT_BAD_BLOCK, EXIT_NO_LIBRARY
from pakfs.support.errors import CorruptError, UnsupportedError
from pakfs.support.threads import pool_size


class NativeDecoder:
    """A decoder that runs in worker processes.

    `extra` installs it, and names its loader in `worker_script`. `undecodable` may take a reason.
    """

    def __init__(self, extra: str, needs_extra: str, undecodable: Callable[..., CorruptError]) -> None:
        self._extra, self._undecodable = extra, undecodable
        self._needs_extra = f'{needs_extra}, which needs an extra; run pip install "pakfs[{extra}]"'
        self.pool = Pool(extra, pool_size())
        self.pool.survive_forks()
        atexit.register(self.pool.close)

    def missing(self) -> UnsupportedError:
        return UnsupportedError(self._needs_extra)

    def decode(self, batch: Batch) -> list[bytes]:
        # One death may be someone else's doing; a second, of a fresh worker, is the block's.
        for fresh in (False, True):
            try:
                with self.pool.borrow(fresh=fresh) as worker:
                    return worker.decode(batch)
            except WorkerStuckError:
                reason = "the decoder hung on it"
                break
            except WorkerDiedError as death:
                if death.status == EXIT_NO_LIBRARY:
                    raise self.missing() from None
                if death.status == EXIT_BAD_BLOCK:
                    raise self._undecodable() from None
                reason = "the decoder crashed on it"
        if not worker.has_started:
            extra = self._extra
            raise OSError(
                errno.EIO, f"the {extra.title()} decoder does not start; reinstall 'pakfs[{extra}]'"
            )
        raise self._undecodable(reason)

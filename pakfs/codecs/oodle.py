"""Oodle, through pyooz in worker processes: it holds the GIL, and a damaged block can crash it."""

import atexit
import errno

from pakfs.codecs import Batch, Decoder, is_available
from pakfs.codecs.bounded import check_size, undecodable
from pakfs.codecs.oodle_script import EXIT_BAD_BLOCK, EXIT_NO_OOZ
from pakfs.codecs.oodle_worker import Pool, WorkerDiedError, WorkerStuckError
from pakfs.support.errors import UnsupportedError
from pakfs.support.threads import pool_size

_NEEDS_EXTRA = 'compressed with Oodle, which needs an extra; run: pip install "pakfs[oodle]"'


_pool = Pool(pool_size())
_pool.survive_forks()
atexit.register(_pool.close)


def make_decoder(method: str) -> Decoder:
    if not is_available(method):
        raise UnsupportedError(_NEEDS_EXTRA)
    return _decode


def _decode(batch: Batch) -> list[bytes | bytearray]:
    for _, size in batch:
        check_size("Oodle", size)
    wanted = [(stored, size) for stored, size in batch if size]
    blocks = iter(_decode_in_worker(wanted) if wanted else ())
    return [next(blocks) if size else b"" for _, size in batch]


def _decode_in_worker(batch: Batch) -> list[bytes]:
    # One death may be someone else's doing; a second, of a fresh worker, is the block's.
    for fresh in (False, True):
        try:
            with _pool.borrow(fresh=fresh) as worker:
                return worker.decode(batch)
        except WorkerStuckError:
            reason = "the decoder hung on it"
            break
        except WorkerDiedError as death:
            if death.status == EXIT_NO_OOZ:
                raise UnsupportedError(_NEEDS_EXTRA) from None
            if death.status == EXIT_BAD_BLOCK:
                raise undecodable("Oodle") from None
            reason = "the decoder crashed on it"
    if not worker.has_started:
        raise OSError(errno.EIO, "the Oodle decoder does not start; reinstall 'pakfs[oodle]'")
    raise undecodable("Oodle", reason)

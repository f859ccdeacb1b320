"""The process's limit on open files."""

import contextlib

_MOST_FILES = 1 << 20


def allow_many_files() -> None:
    """Raise the soft limit as far as the hard one allows. Not for Windows."""
    import resource  # which Windows lacks, where the callers must still be importable

    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    with contextlib.suppress(ValueError, OSError):  # the system's own limit was lowered since
        resource.setrlimit(resource.RLIMIT_NOFILE, (max(soft, min(hard, _MOST_FILES)), hard))

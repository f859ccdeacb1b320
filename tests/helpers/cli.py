"""Run the command line as a user does (`run`), or quickly in this process (`invoke`)."""

import contextlib
import io
import os
import subprocess
import sys
from dataclasses import dataclass

PAKFS = [sys.executable, "-m", "pakfs"]


@dataclass(frozen=True)
class Result:
    code: int
    raw: bytes
    err: str

    @property
    def out(self):
        return self.raw.decode(errors="surrogateescape")


def run(*args, timeout=60, env=None, **options):
    """Run `python -m pakfs`. `env` adds to the environment; other options go to `subprocess.run`."""
    if "input" not in options:
        options.setdefault("stdin", subprocess.DEVNULL)
    options.setdefault("stdout", subprocess.PIPE)
    options.setdefault("stderr", subprocess.PIPE)
    done = subprocess.run([*PAKFS, *map(str, args)], timeout=timeout, env=os.environ | (env or {}), **options)
    return _result(done.returncode, done.stdout or b"", done.stderr or b"")


def invoke(*args):
    """Call the command line in this process. Not for `mount`, which forks."""
    import pakfs.cli
    from pakfs.support.storage import close_descriptors

    out, err = _capture("strict"), _capture("backslashreplace")
    with contextlib.redirect_stdout(out), contextlib.redirect_stderr(err):
        code = pakfs.cli.run([str(arg) for arg in args])
    if os.name == "nt":  # as the end of the process would, or the test could not replace an archive
        close_descriptors()
    return _result(code, out.buffer.getvalue(), err.buffer.getvalue())


def _capture(errors):
    return io.TextIOWrapper(io.BytesIO(), encoding="utf-8", errors=errors, write_through=True)


def _result(code, out, err):
    result = Result(code, out, err.decode(errors="replace").replace(os.linesep, "\n"))
    assert "Traceback" not in result.err, result.err
    assert "Traceback (most recent call last)" not in result.out, result.out
    return result

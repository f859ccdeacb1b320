"""What each release promised: its commands, JSON, exit codes and library, and the files that it stored.

`X.Y.Z/` holds what that release did, as `record.py` saw it. The tests do the same to today's code, through
the public surface alone. They allow additions (flags, JSON keys, optional parameters, kinds of problem), and
ignore the wording of messages. Never record a release again: if a test here fails, mend the code.

To pin the next release, add its new commands, flags and formats to `record.py`, and run this on its commit:

    python -m tests.release.record

That writes a folder named after `pakfs.__version__`. Commit it; the tests find it by themselves.
"""

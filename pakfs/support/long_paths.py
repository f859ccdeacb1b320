"""Reach Windows paths of 260 characters or more, which by default count as missing."""

import os

_SAFE_LENGTH = 240  # a folder's limit is 248


def extended_path(path: str) -> str:
    """Return an absolute Windows path in the form that has no limit of 260 characters."""
    if path.startswith(("\\\\?\\", "\\\\.\\")):
        return path
    return "\\\\?\\UNC" + path[1:] if path.startswith("\\\\") else "\\\\?\\" + path


def reachable(path: str) -> str:
    """Return a path that the system takes. A short one stays as it is, for the sake of messages."""
    if os.name == "nt" and len(absolute := os.path.abspath(path)) > _SAFE_LENGTH:
        return extended_path(absolute)
    return path

"""Tell whether files have the same contents, reading them only where stored hashes cannot say."""

import hashlib

from pakfs.tree.base import Node, Tree
from pakfs.tree.merged.nodes import Entry


def content_hash(tree: Tree, file: Node, verify: bool = True) -> bytes:
    """Return the SHA-256 of a file's contents."""
    hasher = hashlib.sha256()
    for piece in tree.stream(file, verify):
        hasher.update(piece)
    return hasher.digest()


def stored_hash(file: Node) -> bytes:
    """Return the hash that a file's archive has of it; empty if there is none."""
    return file.layer.archive.digest(file.ref) if isinstance(file, Entry) else b""


def same_stored_hash(one: Node, other: Node) -> bool:
    """Equal hashes mean equal contents. Unequal ones mean nothing, as they may cover the stored bytes."""
    digest = stored_hash(one) if one.size == other.size else b""
    return bool(digest) and digest == stored_hash(other)

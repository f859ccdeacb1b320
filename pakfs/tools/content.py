"""Tell whether files have the same contents, reading them only where stored hashes cannot say."""

import hashlib

from pakfs.view.nodes import Entry
from pakfs.view.tree import Node, Tree


def content_hash(tree: Tree, file: Node, verify: bool = True) -> bytes:
    """Return the SHA-256 of a file's contents."""
    hasher = hashlib.sha256()
    for piece in tree.stream(file, verify):
        hasher.update(piece)
    return hasher.digest()


def same_stored_hash(one: Node, other: Node) -> bool:
    """Equal hashes mean equal contents. Unequal ones mean nothing, as they may cover the stored bytes."""
    if not (isinstance(one, Entry) and isinstance(other, Entry)) or one.size != other.size:
        return False
    digest = one.layer.archive.digest(one.ref)
    return bool(digest) and digest == other.layer.archive.digest(other.ref)


def same_contents(tree: Tree, one: Node, other: Node) -> bool:
    if one.size != other.size:
        return False
    return same_stored_hash(one, other) or content_hash(tree, one, False) == content_hash(tree, other, False)

"""The facts of every archive, as far as they can be had: one that will not open still has a footer."""

from collections.abc import Iterator
from dataclasses import asdict, fields
from typing import Any

from pakfs.api.info import ArchiveInfo, archive_info, header_facts
from pakfs.support.errors import PakError, describe
from pakfs.tree.merged.layers import Layer
from pakfs.tree.merged.tree import MergedTree


def survey(merged: MergedTree) -> Iterator[tuple[dict[str, Any] | None, PakError | OSError | None]]:
    """Yield the fields of `ArchiveInfo`, with None for the unknown ones, and why it did not open."""
    for one in merged.ranked:
        if isinstance(one, Layer):
            yield asdict(archive_info(one.archive, one.rank)), None
            yield from ((None, error) for error in one.missing)
        elif one.archive:
            facts = one.archive.facts
            known = {
                **header_facts(one.archive, one.rank),
                "compression": facts.methods,
                "cipher": facts.cipher if facts.encrypted_index else None,
                "error": describe(one.error),
            }
            yield {field.name: None for field in fields(ArchiveInfo)} | known, one.error
        else:
            yield None, one.error

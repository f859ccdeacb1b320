"""Take out of a JSON view the differences from another that mean nothing to the engine."""

from collections.abc import Collection
from typing import Any

from pakfs.assets.values.members import is_view

_KEEP_CASE = ("KeysToEntries", "KeysToMetaData")  # a string table's keys are strings, not names


def spellings(keys: Collection[str], known: Collection[str]) -> dict[str, str]:
    """For each key that is not known, return an unused known one that differs only in case, or itself."""
    unused = {key.lower(): key for key in known if key not in keys}
    return {key: unused.pop(key.lower(), key) for key in keys if key not in known}


def spelled_like(model: Any, value: Any, enums_too: bool = False) -> Any:
    """Return `value` with keys in the case that `model` has; each dump of the mappings may have another.

    `enums_too` is for a tagged view and an unversioned one, where `A` and `EKind::A` are one member.
    """
    if model and is_view([model, value]):
        by_name = {export["Name"].lower(): export for export in model}
        return [spelled_like(by_name.get(export["Name"].lower()), export, enums_too) for export in value]
    if isinstance(model, list) and isinstance(value, list) and model:
        return [
            spelled_like(model[min(at, len(model) - 1)], item, enums_too) for at, item in enumerate(value)
        ]
    if isinstance(model, dict) and isinstance(value, dict):
        spelled = spellings(value, model)
        keys = (spelled.get(key, key) for key in value)
        return {
            key: item if key in _KEEP_CASE else spelled_like(model.get(key), item, enums_too)
            for key, item in zip(keys, value.values(), strict=True)
        }
    if enums_too and isinstance(model, str) and isinstance(value, str):
        bare, whole = sorted((model, value), key=len)
        return model if whole.partition("::")[1:] == ("::", bare) else value
    return value

"""Add keys to a `.locres`: with the hashes that another culture's file has, or else with computed ones."""

import sys
from collections.abc import Container

from pakfs.assets.translations.findings import Findings, arguments_of
from pakfs.assets.translations.locres import LocEntry, Locres, Namespace
from pakfs.assets.translations.messages import Message, split_name
from pakfs.assets.translations.po import quote
from pakfs.assets.translations.targets import KnownText, Target
from pakfs.unreal.hashes import text_crc32

_NO_VERSION = -1  # of an entry that comes from no file


def is_untranslated(message: Message, known: KnownText | None) -> bool:
    """Tell whether an entry has no translation, and its source is the native text."""
    return bool(known and known.is_native and not message.translation and known.entry.text == message.source)


def new_entries(
    messages: list[Message],
    target: Target,
    has_slashes: bool,
    shown_before: Container[str],
    findings: Findings,
) -> list[KnownText]:
    """Return an entry for each new key that is translated, in the native file's order."""
    known = target.find((message.name for message in messages), has_slashes, elsewhere=False)
    lacking = (
        message.name for message in messages if message.name not in known and message.source_hash is None
    )
    known |= target.find(lacking, has_slashes, elsewhere=True)
    entries: dict[tuple[int, str, str], KnownText] = {}
    for message in messages:
        model = known.get(message.name)
        if model is None and message.name in shown_before and message.source_hash is None:
            cause = "you edited this, but the game no longer has it; remove the edit"
            findings.refuse(message, f"{quote(message.name)}: {cause}")
        elif (model := model or _made_up(message, target, has_slashes, findings)) and not is_untranslated(
            message, model
        ):
            findings.check_text(
                message, arguments_of(model.entry.text if model.is_native else message.source)
            )
            new = model._replace(entry=model.entry._replace(text=message.text))
            if entries.setdefault((model.order, model.namespace.name, model.entry.key), new) != new:
                findings.refuse(
                    message, f"{quote(message.name)} has another text under its other name; keep one"
                )
    return sorted(entries.values(), key=lambda new: (not new.is_native, new.order))


def _made_up(message: Message, target: Target, has_slashes: bool, findings: Findings) -> KnownText | None:
    """Return the entry for a key that no culture's file has, or None if it is not to be added."""
    namespace, key = split_name(message.name, has_slashes) or ("", "")
    is_gathered = message.source_hash is not None  # by `pakfs texts`, from a package
    if not key:
        findings.refuse(
            message,
            f"the game has no text with the context {quote(message.name)}; restore that, "
            "or write a new key as namespace/key",
        )
        return None
    if not is_gathered and not (
        message.translation and message.source and target.is_mods_text(message.source)
    ):
        added = "it is added, and shows only if an asset has just this namespace, key and source text"
        cure = added if message.translation else "it has no translation, so it is left out"
        findings.doubt(message, f"no .locres of this target has it; {cure}")
    source_hash = text_crc32(message.source) if message.source_hash is None else message.source_hash
    if not message.translation and source_hash == text_crc32(message.source):
        return None
    entry = LocEntry(key, 0, source_hash, message.source)
    return KnownText(Namespace(namespace, 0, []), entry, _NO_VERSION, is_native=False, order=sys.maxsize)


def add_entries(locres: Locres, entries: list[KnownText], target: Target) -> None:
    """Append entries to their namespaces. Those from a file of the same version keep their hashes."""
    needs_hash = any(new.version != locres.version for new in entries)
    name_hash = target.name_hash(locres) if needs_hash else text_crc32
    spaces = {space.name: space for space in reversed(locres.namespaces)}
    for namespace, entry, version, _, _ in entries:
        if namespace.name not in spaces:
            hashed = namespace.name_hash if version == locres.version else name_hash(namespace.name)
            spaces[namespace.name] = Namespace(namespace.name, hashed, [])
            locres.namespaces.append(spaces[namespace.name])
        key_hash = entry.key_hash if version == locres.version else name_hash(entry.key)
        spaces[namespace.name].entries.append(entry._replace(key_hash=key_hash))

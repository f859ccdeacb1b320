"""Spell the characters that translators' tools and spreadsheets lose as `<U+0004>`, which all carry through.

gettext cuts a text at NUL, refuses EOT and drops half a surrogate pair, however they are escaped.
"""

import re

_CODE = r"U\+(00[01][0-9A-F]|003C|007F|D[89A-F][0-9A-F]{2})>"
_SPELLED = re.compile("<" + _CODE)
_UNSAFE = re.compile(rf"[\x00-\x08\x0b\x0c\x0e-\x1f\x7f\ud800-\udfff]|<(?={_CODE})")


def spell_controls(text: str) -> str:
    """Spell out control characters, but for tabs and line breaks."""
    if text.isprintable() and "<U+" not in text:
        return text
    return _UNSAFE.sub(lambda match: f"<U+{ord(match[0]):04X}>", text)


def restore_controls(text: str) -> str:
    return _SPELLED.sub(lambda match: chr(int(match[1], 16)), text) if "<U+" in text else text

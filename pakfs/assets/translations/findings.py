"""Collect what is wrong or doubtful in the entries of an edited translation."""

import re

from pakfs.assets.source import EditError
from pakfs.assets.translations.messages import Message
from pakfs.assets.translations.po import quote

_ARGUMENT = re.compile(r"`.|(\{[^{}`]+\})", re.DOTALL)  # a backtick escapes a brace


def arguments_of(text: str) -> set[str]:
    """Return the `{Arguments}` that the game fills in."""
    return set(filter(None, _ARGUMENT.findall(text))) if "{" in text else set()


class Findings:
    def __init__(self) -> None:
        self.warnings: list[str] = []
        self._problems: list[str] = []

    def refuse(self, message: Message, cause: str) -> None:
        self._problems.append(f"line {message.line}: {cause}")

    def doubt(self, message: Message, cause: str, detail: str = "") -> None:
        """Warn of an entry. The cause is the same for all entries, so that a build can count them."""
        place = f"line {message.line}, {quote(message.name)}{detail}"
        self.warnings.append(f"{place.replace(': ', ':')}: {cause}")

    def check_text(self, message: Message, arguments: set[str]) -> None:
        """Warn of a fuzzy translation, and of one whose arguments are not these of its source."""
        if message.is_fuzzy and message.translation:
            self.doubt(
                message, "it is fuzzy, and is built all the same; check it, as msgmerge often guesses wrong"
            )
        if (own := arguments_of(message.text)) != arguments:
            translated, source = (" ".join(sorted(names)) or "none" for names in (own, arguments))
            cause = "its arguments differ from its source's, and the game fills in only those"
            self.doubt(message, cause, f", with {translated} for {source}")

    def raise_problems(self) -> None:
        if self._problems:
            raise EditError(*self._problems)

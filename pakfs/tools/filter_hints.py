"""Find the glob or the option that a user meant, where a `--filter` or `--exclude` matches no file."""

import re
from collections.abc import Callable, Iterator, Sequence
from itertools import islice

from pakfs.assets.views.kinds import KINDS, RAW, Kind
from pakfs.sources.session import Session
from pakfs.unreal import globs
from pakfs.unreal.paths import fold

_NOT_LITERAL = re.compile(r"\[.*\]|[*?/\\]")
_MOST_HEADERS = 200  # that are read to see whether a kind of view has a match
_Choice = tuple[str, list[str], Callable[[str], object]]  # a change of options, its paths, and which are real


def filter_hint(session: Session, glob: str, with_views: bool = True, flag: str = "--filter") -> str | None:
    """Return a phrase such as `try --filter '**/Textures/*'`, having seen that it would match."""
    variants = list(dict.fromkeys(_variants(glob)))
    # Every variant ends in the glob's last name, so its text rules out most paths quickly.
    name = fold(glob).replace("\\", "/").rstrip("/*").rpartition("/")[2]
    needle = max(_NOT_LITERAL.split(name), key=len)
    choices = [
        (option, [path for path in paths if needle in fold(path)], is_real)
        for option, paths, is_real in _choices(session)
        if with_views or "--view" not in option
    ]
    hints: list[str] = []
    for option, paths, is_real in choices:
        if hints and "--view" in option:  # the views of files that match anyway are beside the point
            break
        # A change of --relative is advice only if the glob is right as it is.
        for variant in variants[:1] if "--relative" in option else variants:
            matches = list(islice(filter(globs.matcher([variant]), paths), _MOST_HEADERS))
            if (option or variant != glob) and (len(matches) == _MOST_HEADERS or any(map(is_real, matches))):
                changes = [f"{flag} '{variant}'" if variant != glob else "", option]
                hints.append(" ".join(filter(None, changes)))
                break
    return "try " + ", or ".join(hints) if hints else None


def _variants(glob: str) -> Iterator[str]:
    yield glob
    path = re.sub(r"^(?:\.{0,2}/)+", "", glob.replace("\\", "/"))
    if "/" in glob.replace("\\", "/"):
        root, _, below = path.partition("/")
        starts = [path, f"**/{path}"]
        if below and fold(root) == "game":  # as a package's name starts
            starts.append(f"*/Content/{below}")
        for start in starts:
            yield from (start, start.removesuffix("*").rstrip("/") + "/**", f"{start}.*")
    else:
        yield from (f"**/{path}/**", f"{path}.*", f"*{path.lstrip('*')}", f"*{path.strip('*')}*")


def _choices(session: Session) -> Iterator[_Choice]:
    views = session.options.views
    stored = [path for path, _ in session.stored.files()]
    shown = [path for path, _ in session.tree.files()] if session.kinds else stored
    yield "", shown, bool
    if prefix := session.sole_prefix:
        if session.options.relative:
            yield "without --relative", [prefix + path for path in shown], bool
        else:
            yield "with --relative", [path[len(prefix) :] for path in shown], bool
    for kind in KINDS.values():
        if kind.suffixes and kind.name not in views:
            yield (
                f"with --view {kind.name}",
                _view_paths(kind, stored),
                session.decoded(frozenset({kind.name})).get,
            )
    if RAW not in views and (hidden := sorted(set(stored) - set(shown))):
        yield f"with --view {RAW}", hidden, bool


def _view_paths(kind: Kind, stored: Sequence[str]) -> list[str]:
    return [
        path + suffix for path in stored if fold(path).endswith(kind.applies_to) for suffix in kind.suffixes
    ]

"""Which packages import which, by the store entries of a mod over those of its game."""

from collections.abc import Mapping
from functools import cache

from pakfs.formats.iostore.store import StoreEntry
from pakfs.tree.merged.install import GameInstall

_MOST_VISITS = 2_000_000  # for one build; past that, circles go unreported


class ImportGraph:
    def __init__(self, entries: Mapping[int, StoreEntry], game: GameInstall) -> None:
        self._ours, self._game = entries, game
        self._games_entry = cache(self._find_games_entry)
        self._orders: dict[int, int] = {}
        self._visits = 0

    def _find_games_entry(self, package_id: int) -> StoreEntry | None:
        holders = self._game.containers
        return self._game.store_entry(package_id, holders[0]) if holders else None

    def _imports(self, package_id: int) -> tuple[int, ...]:
        entry = self._ours.get(package_id) or self._games_entry(package_id)
        return entry.imported_packages if entry else ()

    def has_new_circle(self, package_id: int) -> bool:
        """Tell whether an import that the game's package lacks leads back to it.

        Before 5.3 packages wait for each other bundle by bundle, and the cooker splits those of a circle.
        """
        games = self._games_entry(package_id)
        seen = set(self._imports(package_id)).difference(games.imported_packages if games else ())
        waiting = list(seen)
        while waiting and package_id not in seen and self._visits < _MOST_VISITS:
            self._visits += 1
            more = set(self._imports(waiting.pop())) - seen
            seen |= more
            waiting += more
        return package_id in seen

    def load_order(self, package_id: int) -> int:
        """Return a package's rank in UE4: the game's or its original's, and if new above all its imports."""
        waiting = [package_id]
        while waiting:
            current = waiting[-1]
            games = self._games_entry(current)
            imports = () if games else self._imports(current)
            is_first_visit = current not in self._orders
            ranks = (self._orders.get(other, 0) + 1 for other in imports)
            known = (entry.load_order for entry in (games, self._ours.get(current)) if entry)
            self._orders[current] = max((*known, *ranks), default=0)
            more = [other for other in imports if other not in self._orders] if is_first_visit else []
            waiting[-1:] = [current, *more] if more else []
        return self._orders[package_id]

"""Three-way merges by value: an edit onto a game update, and several mods into one."""

from pakfs.assets.merge.documents import Conflict, Merged, Rebased, merge_mods, rebase
from pakfs.assets.merge.spelling import spelled_like
from pakfs.assets.merge.translations import merge_locres
from pakfs.assets.merge.values import ABSENT

__all__ = ["ABSENT", "Conflict", "Merged", "Rebased", "merge_locres", "merge_mods", "rebase", "spelled_like"]

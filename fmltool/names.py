"""Comparing names, ordering them, and keeping them apart."""

import re
import unicodedata
from collections import Counter
from collections.abc import Callable, Iterable


def single_spaced(name: str) -> str:
    """A name as FML compares it: trimmed, with single blanks."""
    return " ".join(name.split())


def folded(name: str) -> str:
    """A name without its case, its stray blanks and the form in which its accents are stored."""
    return single_spaced(unicodedata.normalize("NFKC", name.replace("\ufeff", "")).casefold())


def natural_order(name: str) -> tuple[str, str]:
    """A key that sorts game2 before game10."""
    return re.sub(r"\d+", lambda digits: digits[0].zfill(20), name), name


class UniqueNames:
    """Hands out names that differ from all before. Names with the same `key` count as one."""

    def __init__(self, taken: Iterable[str] = (), key: Callable[[str], str] = str) -> None:
        self._key = key
        self._taken = set(map(key, taken))
        self._tries: Counter[str] = Counter()

    def claim(self, wanted: str) -> str:
        """The wanted name or, if that is taken, the first free one of `name_2`, `name_3`, …"""
        name = wanted
        while self._key(name) in self._taken:
            self._tries[wanted] += 1
            name = f"{wanted}_{self._tries[wanted] + 1}"
        self._taken.add(self._key(name))
        return name

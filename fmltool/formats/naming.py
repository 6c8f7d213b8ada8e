"""Keeping names apart."""

from collections import Counter
from collections.abc import Callable, Iterable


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

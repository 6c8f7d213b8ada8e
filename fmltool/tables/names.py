"""Matching the names that people type with the names that a system has."""

import csv
from collections.abc import Sequence

from fmltool.common.text import folded


def match_names(wanted: Sequence[str], offered: Sequence[str]) -> dict[str, list[int]]:
    """The places in `offered` that each wanted name could mean. The closest spelling wins.

    A place that spells one name exactly is never lent to another, so `x` and `X` stay apart.
    """
    places: dict[str, list[int]] = {}
    for spell in (str, str.strip, folded):
        taken = {place for found in places.values() for place in found}
        free: dict[str, list[int]] = {}
        for place, name in enumerate(offered):
            if place not in taken:
                free.setdefault(spell(name), []).append(place)
        for name in wanted:
            if name not in places and spell(name) in free:
                places[name] = free.pop(spell(name))
    return places


def split_names(names: str | Sequence[str] | None, header: Sequence[str]) -> list[str]:
    """Names given one by one or as "A,B". A column may have a comma in its own name."""
    if isinstance(names, str) and not match_names([names], header):
        return [name.strip() for name in next(csv.reader(names.splitlines()), []) if name.strip()]
    if names is None:
        return []
    return [str(names)] if isinstance(names, str | int) else list(map(str, names))

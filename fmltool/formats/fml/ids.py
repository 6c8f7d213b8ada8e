"""Giving each part of a system a name that is an XML id, as the IEEE schema demands."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from functools import cache
from xml.parsers import expat

from fmltool.common.text import UniqueNames
from fmltool.formats.fml.renaming import renamed
from fmltool.model import (
    FuzzySystem,
)

_PLAIN_ID = re.compile(r"[A-Za-z_][A-Za-z0-9_.-]*")


@dataclass(frozen=True)
class Conformed:
    """A system that the schema accepts, and what had to change."""

    system: FuzzySystem
    renamings: list[tuple[str, str, str]] = field(default_factory=list)
    """What got an id other than its name, with that name and the id."""
    notes: list[str] = field(default_factory=list)

    def id_notes(self, *, full: bool) -> list[str]:
        """The ids that other tools will see: those of the variables or, if `full`, all."""
        notes, changes = [], defaultdict(list)
        for what, old, new in self.renamings:
            if what == "variable":
                notes.append(f"variable {old!r} is {new!r} to other tools; fmltool keeps its name")
            elif full:
                changes[what].append(f"{old!r} → {new!r}")
        return notes + [f"ids for {what}: {', '.join(pairs)}" for what, pairs in changes.items()]


@cache
def _is_name(text: str) -> bool:
    """Validators differ on what a name is. Expat knows the oldest and narrowest definition."""
    if not all(character.isalnum() or character in "_.-" for character in text):
        return False
    try:
        expat.ParserCreate().Parse(f"<{text}/>", True)
    except expat.ExpatError:
        return False
    return True


def as_id(name: str) -> str:
    """The nearest name that XML Schema takes as an id."""
    if _PLAIN_ID.fullmatch(name):
        return name
    words = "".join(c if _is_name(f"a{c}") else " " for c in name).split()
    joined = "_".join(word for word in words if word != "-") or "name"
    return joined if _is_name(joined[0]) else f"_{joined}"


def _named_parts(system: FuzzySystem) -> Iterator[tuple[str, str, str]]:
    """Each part that has an id, as (what it is, its name, the id to give it if that will not do).

    The parts come in the order of their right to keep their names.
    """
    for variable in system.variables:
        yield "variable", variable.name, variable.name
    uses = Counter(term.name for variable in system.variables for term in variable.terms)
    for variable in system.variables:
        for term in variable.terms:
            shared = uses[term.name] > 1 or term.name in system.by_name
            wanted = f"{variable.name}_{term.name}" if shared else term.name
            yield f"the terms of {variable.name!r}", term.name, wanted
    yield "the system", system.name, system.name or "system"
    for base in system.rule_bases:
        yield "rule bases", base.name, base.name or "rules"
    for number, rule in enumerate(system.rules, 1):
        prefix = "rule" if rule.name[:1].isdigit() else ""
        yield "rules", rule.name, prefix + rule.name or f"rule{number}"


def with_ids(system: FuzzySystem) -> Conformed:
    """Give every part a name that is an id, and unique in the whole document."""
    parts = [(what, name, as_id(wanted)) for what, name, wanted in _named_parts(system)]
    keepers: dict[str, int] = {}
    for place, (_, name, wanted) in enumerate(parts):
        if name == wanted:
            keepers.setdefault(name, place)
    if len(keepers) == len(parts):
        return Conformed(system)
    unique = UniqueNames(keepers)
    ids = [
        name if keepers.get(name) == place else unique.claim(wanted)
        for place, (_, name, wanted) in enumerate(parts)
    ]
    changes = [(what, old, new) for (what, old, _), new in zip(parts, ids, strict=True)]
    changes = [(what, old, new) for what, old, new in changes if old and old != new]
    return Conformed(_given_ids(system, iter(ids)), changes)


def _given_ids(system: FuzzySystem, ids: Iterator[str]) -> FuzzySystem:
    """The system with these names, which are in the order of `_named_parts`."""
    variables = {v.name: new for v in system.variables if (new := next(ids)) != v.name}
    terms = {
        (variable.name, term.name): new
        for variable in system.variables
        for term in variable.terms
        if (new := next(ids)) != term.name
    }
    name = next(ids)
    bases = [replace(base, name=next(ids)) for base in system.rule_bases]
    bases = [
        replace(base, rules=tuple(replace(rule, name=next(ids)) for rule in base.rules))
        for base in bases
    ]
    named = replace(system, name=name, rule_bases=tuple(bases))
    return renamed(named, variables, terms)

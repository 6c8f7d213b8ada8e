"""Saving a changed system into the document that it came from."""

import re
from collections import Counter
from dataclasses import replace
from itertools import count
from typing import cast

from fmltool.common.text import UniqueNames
from fmltool.errors import ConversionError
from fmltool.formats.fml import extensions, prestandard
from fmltool.formats.fml.conforming import conform
from fmltool.formats.fml.contested import Convention
from fmltool.formats.fml.dialects import NAMESPACE, Dialect, kind_of
from fmltool.formats.fml.ids import Conformed
from fmltool.formats.fml.layout import Layout
from fmltool.formats.fml.parsing import Element, codec_of, parse
from fmltool.formats.fml.patching import Patcher, newline_of, scan, without_extensions
from fmltool.formats.fml.reading import Reading
from fmltool.formats.fml.renaming import renamed
from fmltool.formats.registry import Exported
from fmltool.model import Classes, FuzzySystem, FuzzyVariable, Rule, RuleBase

_INSTRUCTION = re.compile(rf"<\?{extensions.CONVENTION_TARGET}\s.*?\?>\s*", re.DOTALL)
_POINT_ZERO = re.compile(r"""(?:domainleft|param1)=["']-?\d+\.0["']""", re.IGNORECASE)


def revise(system: FuzzySystem, reading: Reading, data: bytes) -> Exported:
    """`data` with the changes that lead from its `reading` to `system`."""
    root, dialect = cast(Element, reading.root), cast(Dialect, reading.dialect)
    codec = codec_of(data, root)
    text = _decoded(data, codec)
    if (bare := without_extensions(text, root)) != text:
        text, root = bare, parse(bare.encode(codec))
    old = cast(FuzzySystem, reading.under_ids)
    changed = _in_manner_of(_under_known_ids(system, reading), old, dialect)
    records = list(extensions.instructions(system, changed.system, codec))
    layout = (prestandard.PreStandardLayout if dialect == Dialect.PRE_STANDARD else Layout)(
        reading.convention, point_zero=bool(_POINT_ZERO.search(text))
    )
    before, after = layout.system(old), layout.system(changed.system)
    if kind_of(root.tag) == "knowledgeBase":
        if len(after.children) == 1 and not system.name and not records:
            before, after = before.children[0], after.children[0]
        else:
            text, root, dialect = _inside_a_system(text, root, reading.convention)
            after = layout.system(replace(changed.system, name=changed.system.name or "system"))
    patcher = Patcher(text, root)
    settings = reading.convention.unevident(changed.system.variables, dialect)
    pieces = (
        _INSTRUCTION.sub("", text[: patcher.root.start]),
        extensions.convention_line(settings, patcher.newline),
        patcher.with_last_lines(patcher.patched(patcher.root, before, after), records),
        text[patcher.root.end :],
    )
    return Exported(
        "".join(pieces).encode(codec, "xmlcharrefreplace"),
        (*changed.id_notes(full=False), *changed.notes),
    )


def _under_known_ids(system: FuzzySystem, reading: Reading) -> FuzzySystem:
    """The system with the ids that its names have in the document, where those are still free."""
    exact, written = cast(FuzzySystem, reading.system), cast(FuzzySystem, reading.under_ids)
    variables: dict[str, str] = {}
    terms: dict[tuple[str, str], str] = {}
    for own, variable in zip(exact.variables, written.variables, strict=True):
        if variable.name not in system.by_name:
            variables[own.name] = variable.name
        taken = system.by_name.get(own.name, own).term_index
        pairs = zip(own.term_index, variable.term_index, strict=False)
        terms |= {(own.name, name): id_ for name, id_ in pairs if id_ not in taken}
    name = written.name if system.name == exact.name else system.name
    return renamed(replace(system, name=name), variables, terms)


def _decoded(data: bytes, codec: str) -> str:
    try:
        return data.decode(codec)
    except (LookupError, UnicodeError):
        message = f"text in {codec} cannot be patched"
        raise ConversionError(message, hint="save the file as UTF-8, or use --strict") from None


def _inside_a_system(
    text: str, root: Element, convention: Convention
) -> tuple[str, Element, Dialect]:
    """A bare knowledge base needs a system around it before it can have rules."""
    span, newline = scan(text, root), newline_of(text)
    # In the namespace, other tools would take classic shapes the other way round.
    standard = convention == Convention()
    start = f'<fuzzySystem xmlns="{NAMESPACE}">' if standard else "<fuzzySystem>"
    body = (newline + text[span.start : span.end]).replace("\n", "\n    ")
    system = f"{start}{body}{newline}</fuzzySystem>"
    dialect = Dialect.IEEE if standard else Dialect.NO_NAMESPACE
    return text[: span.start] + system + text[span.end :], parse(system.encode()), dialect


def _in_manner_of(new: FuzzySystem, old: FuzzySystem, dialect: Dialect) -> Conformed:
    """The changed system, held to what its source kept to: a tool may rely on that."""
    new = with_new_rules_named(new, old)
    if dialect == Dialect.PRE_STANDARD:
        return _still_pre_standard(new, old)
    if dialect == Dialect.IEEE and conform(old).system == old:
        return conform(new)
    return Conformed(new)


def _still_pre_standard(new: FuzzySystem, old: FuzzySystem) -> Conformed:
    # Learning from labels marks an output as a class, which the names of its terms already say.
    unmarked = [
        replace(output, classes=None)
        for output in new.outputs
        if isinstance(output, FuzzyVariable) and output.classes == Classes(tuple(output.term_index))
    ]
    notes = [f"this dialect has no classes, so {each.name!r} gives numbers" for each in unmarked]
    new = new.with_variables(*unmarked)
    known = {construct for construct, _ in prestandard.obstacles(old)}
    prestandard.refuse(each for each in prestandard.obstacles(new) if each[0] not in known)
    if new.rules and not old.rules:
        new = prestandard.with_plain_rule_bases(new)
    return Conformed(new, notes=notes)


def with_new_rules_named(new: FuzzySystem, old: FuzzySystem) -> FuzzySystem:
    """Give new rules and rule bases names of their own, and methods if all old rules have them."""
    unique = UniqueNames(_rule_names(new))
    inherited = Counter(_rule_names(old))
    seen: Counter[str] = Counter()
    with_and, with_or = _always_states(old, "and"), _always_states(old, "or")

    def name_of(part: Rule | RuleBase, otherwise: str) -> str:
        seen[part.name] += 1
        if seen[part.name] <= inherited[part.name] or (part.name and seen[part.name] == 1):
            return part.name
        return unique.claim(part.name or otherwise)

    def completed(rule: Rule, base: RuleBase, number: int) -> Rule:
        name = name_of(rule, f"rule{number}")
        if seen[rule.name] <= inherited[rule.name]:
            return rule
        return replace(
            rule,
            name=name,
            and_method=rule.and_method or (base.and_method if rule.connector in with_and else None),
            or_method=rule.or_method or (base.or_method if rule.connector in with_or else None),
        )

    numbers = count(1)
    bases = [
        replace(
            base,
            name=name_of(base, "rules"),
            rules=tuple(completed(rule, base, next(numbers)) for rule in base.rules),
        )
        for base in new.rule_bases
    ]
    return replace(new, rule_bases=tuple(bases))


def _rule_names(system: FuzzySystem) -> list[str]:
    return [base.name for base in system.rule_bases] + [rule.name for rule in system.rules]


def _always_states(system: FuzzySystem, method: str) -> set[str]:
    """The connectors with which all of a system's rules state their own and- or or-method."""
    stated = {(rule.connector, bool(getattr(rule, f"{method}_method"))) for rule in system.rules}
    return {connector for connector, has in stated if has and (connector, False) not in stated}

"""Writing FML: the source with its changes patched in, or a new document."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import count
from typing import cast

from fmltool.errors import ConversionError, did_you_mean
from fmltool.formats.fml import contested, extensions, prestandard
from fmltool.formats.fml.carrying import Carrier
from fmltool.formats.fml.conforming import Conformed, conform
from fmltool.formats.fml.contested import Convention
from fmltool.formats.fml.dialects import MISPRINTS, NAMESPACE, Dialect, kind_of
from fmltool.formats.fml.document import Element, codec_of, parse
from fmltool.formats.fml.layout import Layout
from fmltool.formats.fml.nodes import Node, render
from fmltool.formats.fml.patching import Patcher, scan
from fmltool.formats.fml.reading import Reading, read_document
from fmltool.formats.fml.renaming import renamed
from fmltool.formats.naming import UniqueNames
from fmltool.formats.registry import Exported, same_system
from fmltool.model import Diagnostic, FuzzySystem, Rule, RuleBase, Severity, Variable

WRITABLE = (Dialect.IEEE, Dialect.PRE_STANDARD)

_DECLARATION = '<?xml version="1.0" encoding="UTF-8"?>\n'
_INSTRUCTION = re.compile(rf"<\?{extensions.INSTRUCTION}\s.*?\?>\s*", re.DOTALL)
_POINT_ZERO = re.compile(r"""(?:domainleft|param1)=["']-?\d+\.0["']""", re.IGNORECASE)
_CUSTOM_LABEL = re.compile(
    r'(?:Method|norm|accumulation|defuzzifier|combination|modifier|Shape name)="(custom_[^"]*)"'
)


def write_document(system: FuzzySystem, *, strict: bool, dialect: str | None) -> Exported:
    if dialect not in (None, *WRITABLE):
        mend = did_you_mean(str(dialect), map(str, WRITABLE)) or f"use {' or '.join(WRITABLE)}"
        raise ConversionError(f"{dialect!r} is no dialect of FML that can be written", mend=mend)
    source = system.source
    if source and not strict:
        reading = read_document(source.data, source.shapes, source.tsk_constant)
        if reading.system and dialect in (None, reading.dialect):
            if same_system(system, reading.system):
                return Exported(source.data)
            return _patched(system, reading, source.data)
    if dialect == Dialect.PRE_STANDARD:
        return _pre_standard(system)
    return _standard(system, strict=strict)


def _standard(system: FuzzySystem, *, strict: bool) -> Exported:
    conformed = conform(system)
    layout = Layout(exact_names=conformed.exact_names, misprints=strict)
    text, left_out = _new_text(conformed.system, layout, Dialect.IEEE)
    notes = [
        *_renaming_notes(conformed.renamings, listed=strict or system.source is not None),
        *conformed.notes,
        *left_out,
        *_portability_notes(text),
    ]
    return Exported(text.encode(), tuple(notes))


def _pre_standard(system: FuzzySystem) -> Exported:
    _refuse(prestandard.obstacles(system))
    names = prestandard.variable_names(system)
    # This schema asks for names, but not for ids.
    plain = _with_new_rules_named(renamed(system, names, {}), FuzzySystem(()))
    plain = prestandard.with_plain_rule_bases(replace(plain, name=plain.name or "system"))
    layout = prestandard.PreStandardLayout(Convention(contested.CLASSIC))
    text, left_out = _new_text(plain, layout, Dialect.PRE_STANDARD)
    notes = [f"variable {old!r} is now {new!r}" for old, new in names.items()]
    return Exported(text.encode(), (*notes, *left_out), renamed=names)


def _refuse(obstacles: Iterable[prestandard.Obstacle]) -> None:
    lines: dict[str, int | None] = {}
    for construct, line in obstacles:
        lines.setdefault(construct, line)
    if lines:
        raise ConversionError(
            f"the pre-standard dialect cannot hold {', '.join(list(lines)[:10])}",
            line=next(iter(lines.values())),
            mend=f"write the dialect {Dialect.IEEE}",
        )


def _new_text(system: FuzzySystem, layout: Layout, dialect: Dialect) -> tuple[str, list[str]]:
    """A whole document, and a note on what it had to leave out of the system's source."""
    root = layout.system(system)
    parts: tuple[Node, ...] = (root,)
    notes = []
    if system.source:
        carrier = Carrier(system.source.data, pre_standard=dialect == Dialect.PRE_STANDARD)
        parts = carrier.carried(root)
        if carrier.left_out:
            notes.append(f"the schema has no place for {', '.join(carrier.left_out)}")
    instruction = _instruction(system, layout.convention, dialect, "\n")
    return _DECLARATION + instruction + "".join(f"{render(part)}\n" for part in parts), notes


def _instruction(system: FuzzySystem, convention: Convention, dialect: Dialect, end: str) -> str:
    """A line that says how the contested parts are meant, if a reader could not tell."""
    spelled = tuple(map(convention.spelled, system.variables))
    shapes, doubt = contested.tell_shapes(dialect, spelled)
    settings = ""
    if _misleads(replace(convention, shapes=shapes), doubt, convention, spelled):
        settings += f' shapes="{convention.shapes}"'
    constant, doubt = contested.tell_constant(dialect, spelled, convention.bias_last)
    if _misleads(replace(convention, tsk_constant=constant), doubt, convention, spelled):
        settings += f' tskConstant="{convention.tsk_constant}"'
    return settings and f"<?{extensions.INSTRUCTION}{settings}?>{end}"


def _misleads(
    told: Convention, doubt: Diagnostic | None, meant: Convention, spelled: tuple[Variable, ...]
) -> bool:
    if doubt and doubt.severity == Severity.ERROR:
        return True
    return told != meant and any(told.meant(each) != meant.meant(each) for each in spelled)


def _renaming_notes(renamings: list[tuple[str, str, str]], *, listed: bool) -> Iterator[str]:
    changes = defaultdict(list)
    for what, old, new in renamings:
        if what == "variable":
            yield f"variable {old!r} is {new!r} to other tools; fmltool keeps its name"
        else:
            changes[what if listed else ""].append(f"{old!r} → {new!r}")
    for what, pairs in changes.items():
        if listed:
            yield f"renamed {what}: {', '.join(pairs)}"
        else:
            more = f", and {len(pairs) - 1:,} more" * (len(pairs) > 1)
            yield f"renamed to make valid, unique XML ids: {pairs[0]}{more}"


def _portability_notes(text: str) -> Iterator[str]:
    if "custom_" in text and (labels := sorted(set(_CUSTOM_LABEL.findall(text)))):
        yield f"other FML tools will not understand {', '.join(labels)}"
    for norm, misprint in MISPRINTS.items():
        for attribute in ("andMethod", "activationMethod", "t-norm"):
            if f'{attribute}="{misprint}"' in text:
                yield f"the schema spells the t-norm {norm} as {misprint}, for which JFML takes MIN"
                break
            if f'{attribute}="{norm}"' in text:
                yield f"JFML reads the t-norm {norm}, which the schema misprints; see --strict"
                break


def _patched(system: FuzzySystem, reading: Reading, data: bytes) -> Exported:
    root, dialect = cast(Element, reading.root), cast(Dialect, reading.dialect)
    codec = codec_of(data, root)
    try:
        text = data.decode(codec)
    except (LookupError, UnicodeError):
        message = f"text in {codec} cannot be patched"
        raise ConversionError(
            message, mend="save the file as UTF-8, or write it strictly"
        ) from None
    ids = {exact: name for name, exact in reading.exact_names.items()}
    old, new = (
        renamed(s, ids, {}) if ids else s for s in (cast(FuzzySystem, reading.system), system)
    )
    changed = _in_manner_of(new, old, dialect)
    layout_type = prestandard.PreStandardLayout if dialect == Dialect.PRE_STANDARD else Layout
    layout = layout_type(
        reading.convention,
        {**reading.exact_names, **changed.exact_names},
        point_zero=bool(_POINT_ZERO.search(text)),
    )
    before, after = layout.system(old), layout.system(changed.system)
    if kind_of(root.tag) == "knowledgeBase":
        if len(after.children) == 1 and not system.name:
            before, after = before.children[0], after.children[0]
        else:
            text, dialect = _inside_a_system(text, root, reading.convention)
            root = parse(text[text.index("<fuzzySystem") :].encode())
            after = layout.system(replace(changed.system, name=changed.system.name or "system"))
    patcher = Patcher(text, root)
    prolog = _INSTRUCTION.sub("", text[: patcher.root.start])
    instruction = _instruction(changed.system, reading.convention, dialect, patcher.newline)
    body = patcher.patched(patcher.root, before, after)
    text = prolog + instruction + body + text[patcher.root.end :]
    notes = (*_renaming_notes(changed.renamings, listed=False), *changed.notes)
    return Exported(text.encode(codec, "xmlcharrefreplace"), notes)


def _inside_a_system(text: str, root: Element, convention: Convention) -> tuple[str, Dialect]:
    """A bare knowledge base needs a system around it before it can have rules."""
    span = scan(text, root)
    newline = "\r\n" if "\r\n" in text else "\n"
    # In the namespace, other tools would take classic shapes the other way round.
    standard = convention == Convention()
    start = f'<fuzzySystem xmlns="{NAMESPACE}">' if standard else "<fuzzySystem>"
    body = (newline + text[span.start : span.end]).replace("\n", "\n    ")
    wrapped = f"{text[: span.start]}{start}{body}{newline}</fuzzySystem>{text[span.end :]}"
    return wrapped, Dialect.IEEE if standard else Dialect.NO_NAMESPACE


def _in_manner_of(new: FuzzySystem, old: FuzzySystem, dialect: Dialect) -> Conformed:
    """The changed system, held to what its source kept to: a tool may rely on that."""
    new = _with_new_rules_named(new, old)
    if dialect == Dialect.PRE_STANDARD:
        known = {construct for construct, _ in prestandard.obstacles(old)}
        _refuse(obstacle for obstacle in prestandard.obstacles(new) if obstacle[0] not in known)
    elif dialect == Dialect.IEEE and conform(old).system == old:
        return conform(new)
    return Conformed(new)


def _with_new_rules_named(new: FuzzySystem, old: FuzzySystem) -> FuzzySystem:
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

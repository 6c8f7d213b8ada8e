"""Writing FML: the source with its changes patched in, or a new document."""

import re
from collections.abc import Iterator
from dataclasses import replace

from fmltool.errors import ConversionError, did_you_mean
from fmltool.formats.fml import contested, extensions, prestandard
from fmltool.formats.fml.carrying import Carrier
from fmltool.formats.fml.conforming import conform
from fmltool.formats.fml.contested import Convention
from fmltool.formats.fml.dialects import MISPRINTS, Dialect
from fmltool.formats.fml.layout import Layout
from fmltool.formats.fml.nodes import Node, render
from fmltool.formats.fml.reading import read_document
from fmltool.formats.fml.renaming import renamed
from fmltool.formats.fml.revising import revise, with_new_rules_named
from fmltool.formats.registry import Exported
from fmltool.model import FuzzySystem

WRITABLE = (Dialect.IEEE, Dialect.PRE_STANDARD)

_DECLARATION = '<?xml version="1.0" encoding="UTF-8"?>\n'
_CUSTOM_LABEL = re.compile(
    r'(?:Method|norm|accumulation|defuzzifier|combination|modifier|Shape name)="(custom_[^"]*)"'
)


def write_document(system: FuzzySystem, *, strict: bool, dialect: str | None) -> Exported:
    if dialect not in (None, *WRITABLE):
        hint = did_you_mean(str(dialect), map(str, WRITABLE)) or f"use {' or '.join(WRITABLE)}"
        raise ConversionError(f"{dialect!r} is no dialect of FML that can be written", hint=hint)
    source = system.source
    if source and not strict:
        reading = read_document(source.data, source.shapes, source.tsk_constant)
        if reading.system and dialect in (None, reading.dialect):
            if system.same_as(reading.system):
                return Exported(source.data)
            return revise(system, reading, source.data)
    if dialect == Dialect.PRE_STANDARD:
        return _pre_standard(system)
    return _standard(system, strict=strict)


def _standard(system: FuzzySystem, *, strict: bool) -> Exported:
    conformed = conform(system)
    layout = Layout(exact_names=conformed.exact_names, misprints=strict)
    text, left_out = _new_text(conformed.system, layout, Dialect.IEEE)
    notes = [
        *conformed.report(full=strict or system.source is not None),
        *left_out,
        *_portability_notes(text),
    ]
    return Exported(text.encode(), tuple(notes))


def _pre_standard(system: FuzzySystem) -> Exported:
    prestandard.refuse(prestandard.obstacles(system))
    names = prestandard.variable_names(system)
    # This schema asks for names, but not for ids.
    plain = with_new_rules_named(renamed(system, names, {}), FuzzySystem(()))
    plain = prestandard.with_plain_rule_bases(replace(plain, name=plain.name or "system"))
    layout = prestandard.PreStandardLayout(Convention(contested.CLASSIC))
    text, left_out = _new_text(plain, layout, Dialect.PRE_STANDARD)
    notes = [f"variable {old!r} is now {new!r}" for old, new in names.items()]
    return Exported(text.encode(), (*notes, *left_out), renamed=names)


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
    settings = layout.convention.unevident(system.variables, dialect)
    instruction = extensions.instruction(settings, "\n")
    return _DECLARATION + instruction + "".join(f"{render(part)}\n" for part in parts), notes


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

"""Writing FML: the source with its changes patched in, or a new document."""

from collections.abc import Iterable, Iterator
from dataclasses import replace

from fmltool.errors import ConversionError, did_you_mean
from fmltool.formats.fml import contested, extensions, prestandard
from fmltool.formats.fml.carrying import Carrier
from fmltool.formats.fml.conforming import conform
from fmltool.formats.fml.contested import Convention
from fmltool.formats.fml.dialects import MISPRINTS, Dialect
from fmltool.formats.fml.layout import Layout
from fmltool.formats.fml.nodes import Node, render
from fmltool.formats.fml.parsing import parse
from fmltool.formats.fml.portability import T_NORM_ATTRIBUTES, portability_notes
from fmltool.formats.fml.reading import read_document
from fmltool.formats.fml.renaming import renamed
from fmltool.formats.fml.revising import revise, with_new_rules_named
from fmltool.formats.registry import Exported
from fmltool.model import FuzzySystem

WRITABLE = (Dialect.IEEE, Dialect.PRE_STANDARD)

_DECLARATION = '<?xml version="1.0" encoding="UTF-8"?>\n'


def write_document(system: FuzzySystem, *, strict: bool, dialect: str | None) -> Exported:
    if dialect not in (None, *WRITABLE):
        hint = did_you_mean(str(dialect), map(str, WRITABLE)) or f"use {' or '.join(WRITABLE)}"
        raise ConversionError(f"{dialect!r} is no dialect of FML that can be written", hint=hint)
    exported = _document(system, strict, dialect)
    notes = portability_notes(system, parse(exported.data))
    return replace(exported, notes=(*exported.notes, *notes))


def _document(system: FuzzySystem, strict: bool, dialect: str | None) -> Exported:
    source = system.source
    if source and not strict:
        reading = read_document(source.data, source.shapes, source.tsk_constant)
        if reading.system and reading.root is not None and dialect in (None, reading.dialect):
            outdated = reading.root.find(extensions.VERSION_1_TAG) is not None
            if system.same_as(reading.system) and not outdated:
                return Exported(source.data)
            return revise(system, reading, source.data)
    if dialect == Dialect.PRE_STANDARD:
        return _pre_standard(system)
    return _standard(system, strict=strict)


def _standard(system: FuzzySystem, *, strict: bool) -> Exported:
    conformed = conform(system)
    records = extensions.instructions(system, conformed.system, "utf-8")
    text, left_out = _new_text(conformed.system, Layout(misprints=strict), Dialect.IEEE, records)
    # Ids matter to one who converts a file for another tool, and not to one who learns a system.
    full = strict or system.source is not None
    ids = conformed.id_notes(full=full) if full or system.file else []
    return Exported(text.encode(), (*ids, *conformed.notes, *left_out, *_schema_notes(text)))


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


def _new_text(
    system: FuzzySystem, layout: Layout, dialect: Dialect, records: Iterable[str] = ()
) -> tuple[str, list[str]]:
    """A whole document, and a note on what it had to leave out of the system's source."""
    root = layout.system(system)
    parts: tuple[Node, ...] = (root,)
    notes = []
    if system.source:
        carrier = Carrier(system.source.data, pre_standard=dialect == Dialect.PRE_STANDARD)
        parts = carrier.carried(root)
        if carrier.left_out:
            notes.append(f"the schema has no place for {', '.join(carrier.left_out)}")
    last = tuple(Node("", text=record) for record in records)
    parts = tuple(p._replace(children=p.children + last) if p.tag else p for p in parts)
    settings = layout.convention.unevident(system.variables, dialect)
    instruction = extensions.convention_line(settings, "\n")
    return _DECLARATION + instruction + "".join(f"{render(part)}\n" for part in parts), notes


def _schema_notes(text: str) -> Iterator[str]:
    for norm in MISPRINTS:
        if any(f'{name}="{norm}"' in text for name in T_NORM_ATTRIBUTES):
            yield f"JFML reads the t-norm {norm}, which the schema misprints; see --strict"

"""Writing FML: the source with its changes patched in, or a new document."""

import re
from collections import defaultdict, deque
from collections.abc import Iterable
from dataclasses import replace

from lxml import etree

from fmltool.errors import ConversionError, did_you_mean
from fmltool.formats.fml import dialects, extensions, prestandard
from fmltool.formats.fml.conformance import conform, renamed
from fmltool.formats.fml.dialects import Convention, Dialect, kind_of, local_name
from fmltool.formats.fml.document import Element, Kinds, UnreadableError, check_size, parse
from fmltool.formats.fml.patch import patch_source, with_new_rules_named
from fmltool.formats.fml.portability import T_NORM_ATTRIBUTES, portability_notes
from fmltool.formats.fml.reader import read_document
from fmltool.formats.fml.serializer import Serializer, XmlNode, render
from fmltool.formats.registry import Exported
from fmltool.model import FuzzySystem, Inference, TskTerm
from fmltool.model.encoding import notes_on_inputs

WRITABLE = (Dialect.IEEE, Dialect.PRE_STANDARD)

_DECLARATION = '<?xml version="1.0" encoding="UTF-8"?>\n'
_OCTET = r"(25[0-5]|2[0-4][0-9]|1[0-9][0-9]|[1-9]?[0-9])"
_IPV4 = re.compile(rf"({_OCTET}\.){{3}}{_OCTET}")
_ADDRESS = re.compile(
    rf"{_IPV4.pattern}"
    r"|([0-9a-fA-F]{1,4}:){7}[0-9a-fA-F]{1,4}"
    r"|([0-9a-fA-F]{2}:){5}[0-9a-fA-F]{2}"
    # By a slip in the IEEE schema, later labels cannot end in the letters b to y.
    r"|(?=.{1,255}$)[A-Za-z]([A-Za-z0-9-]*[A-Za-z0-9])?(\.[A-Za-z]([A-Za-z0-9-]*[A-Zaz0-9])?)*"
)
_HOSTS_OF_FOREIGN = ("fuzzySystem", "knowledgeBase")
_ADDRESSED = (*_HOSTS_OF_FOREIGN, *dialects.VARIABLE_TAGS, "ruleBase", "rule")


def write_document(system: FuzzySystem, *, strict: bool, dialect: str | None) -> Exported:
    if dialect not in (None, *WRITABLE):
        hint = did_you_mean(str(dialect), map(str, WRITABLE)) or f"use {' or '.join(WRITABLE)}"
        raise ConversionError(f"{dialect!r} is no dialect of FML that can be written", hint=hint)
    is_new = (strict or not system.source) and dialect != Dialect.PRE_STANDARD
    try:
        check_size(0, _least_markup(system, is_new))
        exported = _document(system, strict, dialect)
        notes = portability_notes(system, parse(exported.data))
    except UnreadableError as refusal:
        raise ConversionError(f"nothing was written, since {refusal.finding.message}") from None
    return replace(exported, notes=(*exported.notes, *notes))


def _least_markup(system: FuzzySystem, is_new: bool) -> int:
    """A lower bound on a document's tags and attributes. A new one also states its defaults."""
    count = 0
    for base in system.rule_bases:
        for rule in base.rules:
            count += 6 + 6 * len(rule.conclusions + rule.otherwise)
            if base.kind != Inference.ANYA:
                count += 6 * len(rule.conditions)
                count += is_new * (5 + bool(rule.and_method) + bool(rule.or_method))
    for term in (term for variable in system.variables for term in variable.terms):
        if isinstance(term, TskTerm):
            count += 2 * len(term.values) + 4 * is_new
        elif shape := getattr(term, "shape", None):
            count += 4 + is_new + len(getattr(shape, "parameters", ()))
            count += 3 * len(getattr(shape, "points", ()))
    return count


def _document(system: FuzzySystem, strict: bool, dialect: str | None) -> Exported:
    source = system.source
    if source and not strict:
        reading = read_document(source.data, source.shapes, source.tsk_constant)
        if reading.system and reading.root is not None and dialect in (None, reading.dialect):
            outdated = reading.root.find(extensions.VERSION_1_TAG) is not None
            if system.same_as(reading.system) and not outdated:
                return Exported(source.data)
            return patch_source(system, reading, source.data)
    if dialect == Dialect.PRE_STANDARD:
        return _pre_standard(system)
    return _standard(system, strict=strict)


def _standard(system: FuzzySystem, *, strict: bool) -> Exported:
    # Ids matter to one who converts a file for another tool, and not to one who learns a system.
    conformed, notes = conform(
        system, "all" if strict or system.source else "variables" if system.file else None
    )
    records = extensions.instructions(system, conformed, "utf-8")
    text, left_out = _new_text(conformed, Serializer(misprints=strict), Dialect.IEEE, records)
    misprinted = [
        f"JFML reads the t-norm {norm}, which the schema misprints; see --strict"
        for norm in dialects.MISPRINTS
        if any(f'{name}="{norm}"' in text for name in T_NORM_ATTRIBUTES)
    ]
    return Exported(text.encode(), (*notes, *left_out, *misprinted))


def _pre_standard(system: FuzzySystem) -> Exported:
    prestandard.refuse(prestandard.obstacles(system))
    names = prestandard.variable_names(system)
    # This schema asks for names, but not for ids.
    plain = with_new_rules_named(renamed(system, names, {}), FuzzySystem(()))
    plain = prestandard.with_plain_rule_bases(replace(plain, name=plain.name or "system"))
    serializer = prestandard.PreStandardSerializer(Convention(dialects.CLASSIC))
    text, left_out = _new_text(plain, serializer, Dialect.PRE_STANDARD)
    notes = [f"variable {old!r} is now {new!r}" for old, new in names.items()]
    return Exported(text.encode(), (*notes, *left_out, *notes_on_inputs(system)), renamed=names)


def _new_text(
    system: FuzzySystem, serializer: Serializer, dialect: Dialect, records: Iterable[str] = ()
) -> tuple[str, list[str]]:
    """A whole document, and a note on what it had to leave out of the system's source."""
    root = serializer.system(system)
    parts: tuple[XmlNode, ...] = (root,)
    notes = []
    if system.source:
        extras = _SourceExtras(system.source.data, pre_standard=dialect == Dialect.PRE_STANDARD)
        parts = extras.merged_into(root)
        if extras.left_out:
            notes.append(f"the schema has no place for {', '.join(extras.left_out)}")
    last = tuple(XmlNode("", text=record) for record in records)
    parts = tuple(p._replace(children=p.children + last) if p.tag else p for p in parts)
    settings = serializer.convention.settings_to_state(system.variables, dialect)
    instruction = extensions.convention_line(settings, "\n")
    return _DECLARATION + instruction + "".join(f"{render(part)}\n" for part in parts), notes


class _SourceExtras:
    """Copies a source's comments, addresses and foreign elements into a rewritten document.

    It pairs the new nodes with the old elements by kind and order.
    """

    def __init__(self, source: bytes, *, pre_standard: bool) -> None:
        self._root = parse(source, comments=True)
        self._kinds = Kinds(self._root)
        self._pre_standard = pre_standard
        self.left_out: dict[str, None] = {}
        """What the new document has no place for, in order."""

    def merged_into(self, system: XmlNode) -> tuple[XmlNode, ...]:
        """The system, among the comments that stood around the root of the source."""
        root = self._root
        if self._kinds[root.tag] == "knowledgeBase":
            knowledge_base, *others = system.children
            system = system._replace(children=(self._merged(knowledge_base, root), *others))
        else:
            system = self._merged(system, root)
        before = reversed(list(root.itersiblings(etree.Comment, preceding=True)))
        after = root.itersiblings(etree.Comment)
        return (*map(_verbatim, before), system, *map(_verbatim, after))

    def _merged(self, new: XmlNode, element: Element) -> XmlNode:
        if element.keys():
            new = self._with_address(new, element)
        if not len(element) or not new.children:
            return new
        places: dict[str | None, deque[int]] = defaultdict(deque)
        for place, child in enumerate(new.children):
            places[kind_of(child.tag)].append(place)
        groups = [[child] for child in new.children]
        extras: list[XmlNode] = []
        for source in element:
            kind = self._kinds[source.tag]
            emptied = kind == "ruleBase" and not any(self._kinds[rule.tag] for rule in source)
            if places[kind] and not emptied:
                place = places[kind].popleft()
                if not new.children[place].children:  # it may hold nothing else
                    extras += map(_verbatim, source.iter(etree.Comment))
                groups[place], extras = [*extras, self._merged(new.children[place], source)], []
            else:
                extras += self._extras(source, new)
        children = [child for group in groups for child in group] + extras
        if kind_of(new.tag) == "fuzzySystem":  # only comments may precede the knowledge base
            end = 1 + next(place for place, child in enumerate(children) if child.tag)
            children[:end] = sorted(
                children[:end], key=lambda each: not (each.tag or each.text.startswith("<!--"))
            )
        return new._replace(children=tuple(children))

    def _extras(self, source: Element, parent: XmlNode) -> list[XmlNode]:
        """What stays of a child that has no counterpart."""
        kind = self._kinds[source.tag]
        if isinstance(source.tag, str) and source.tag != extensions.VERSION_1_TAG:
            if kind is None and not self._pre_standard and parent.tag in _HOSTS_OF_FOREIGN:
                return [_verbatim(source)]
            if kind is None or kind.lower() not in dialects.KINDS:
                self.left_out[f"the element <{local_name(source.tag)}>"] = None
        return list(map(_verbatim, source.iter(etree.Comment)))

    def _with_address(self, new: XmlNode, element: Element) -> XmlNode:
        for name, value in element.items():
            key, address = str(name).lower(), str(value).strip()
            if key in ("networkaddress", "ip") and address:
                if self._pre_standard:
                    fits = new.tag == "FuzzyController" and _IPV4.fullmatch(address)
                else:
                    fits = kind_of(new.tag) in _ADDRESSED and _ADDRESS.fullmatch(address)
                attribute = "ip" if self._pre_standard else "networkAddress"
                if fits and attribute not in dict(new.attributes):
                    new = new._replace(attributes=(*new.attributes, (attribute, address)))
                elif address != "127.0.0.1":  # the default
                    self.left_out[f"the network address {address!r}"] = None
            elif key not in dialects.ATTRIBUTES and "xmlschema-instance" not in key:
                self.left_out[f"the attribute {local_name(str(name))!r}"] = None
        return new


def _verbatim(element: Element) -> XmlNode:
    return XmlNode("", text=etree.tostring(element, encoding="unicode", with_tail=False))

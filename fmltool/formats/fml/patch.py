"""Saving a changed system into the text of its source, which changes only where it must.

Both the old and the new system are serialized, and the text is edited where the two trees differ.
A new element is an edited copy of a sibling, if there is one, so it has the style of the document.
"""

import re
from collections import Counter, defaultdict, deque
from collections.abc import Callable, Hashable, Iterable
from dataclasses import dataclass, field, replace
from itertools import count
from typing import cast

from fmltool.common.text import UniqueNames
from fmltool.errors import ConversionError
from fmltool.formats.fml import extensions, prestandard
from fmltool.formats.fml.conformance import Conformed, conform, renamed
from fmltool.formats.fml.dialects import NAMESPACE, Convention, Dialect, kind_of
from fmltool.formats.fml.document import Element, Kinds, codec_of, parse
from fmltool.formats.fml.reader import ReadResult
from fmltool.formats.fml.serializer import Serializer, XmlNode, escape, render
from fmltool.formats.registry import Exported
from fmltool.model import Classes, FuzzySystem, FuzzyVariable, Rule, RuleBase

_NON_ELEMENT = r"<!--.*?-->|<!\[CDATA\[.*?]]>|<\?.*?\?>"
_MARKUP = re.compile(
    rf"""<(/?)([^\s/>!?]+)(?:[^>"']++|"[^"]*+"|'[^']*+')*+>|{_NON_ELEMENT}""", re.DOTALL
)
_ATTRIBUTE = re.compile(r"""(\s+)([^\s=]+)(\s*=\s*)(?:"[^"]*"|'[^']*')""")
_COMMENT = re.compile(r"<!--.*?-->", re.DOTALL)
_INSTRUCTION = re.compile(rf"<\?{extensions.CONVENTION_TARGET}\s.*?\?>\s*", re.DOTALL)
_POINT_ZERO = re.compile(r"""(?:domainleft|param1)=["']-?\d+\.0["']""", re.IGNORECASE)
_RECORD = re.compile(
    rf"(?<!\s)\s*+<\?{extensions.RECORD_PREFIX}.*?\?>|(?P<other>{_NON_ELEMENT})", re.DOTALL
)


@dataclass(slots=True)
class _Span:
    """Where an element stands in the text. Its content runs from `inside` to `outside`."""

    name: str
    kind: str | None
    start: int
    inside: int
    outside: int
    end: int
    plain: bool
    """Whether it is free of comments and foreign markup, which a copy must not repeat."""
    children: list["_Span"] = field(default_factory=list)


def _scan(text: str, root: Element) -> _Span:
    """The spans of a well-formed document, whose parsed root is given."""
    kinds, elements = Kinds(root), root.iter("*")
    open_spans = [_Span("", None, 0, 0, 0, 0, plain=False)]
    for found in _MARKUP.finditer(text):
        closing, name = found.groups()
        start, end = found.span()
        if name is None:
            open_spans[-1].plain = False
            continue
        if closing:
            open_spans[-1].outside, open_spans[-1].end = start, end
        else:
            kind = kinds[next(elements).tag]
            plain = kind is not None and text.find(":", start + 1 + len(name), end) < 0
            open_spans.append(_Span(name, kind, start, end, end, end, plain))
        if closing or text[end - 2] == "/":
            span = open_spans.pop()
            open_spans[-1].children.append(span)
            open_spans[-1].plain &= span.plain
    return open_spans[0].children[0]


def _without_extensions(text: str, root: Element) -> str:
    """The text without our extensions and the lines that they took. The root loses them too."""
    while (element := root.find(extensions.VERSION_1_TAG)) is not None:
        span = _scan(text, root).children[list(root.iterchildren("*")).index(element)]
        comments = "".join(_COMMENT.findall(text, span.start, span.end))
        text = text[: span.start].rstrip() + comments + text[span.end :]
        root.remove(element)
    return _RECORD.sub(lambda found: found["other"] or "", text)


@dataclass(slots=True)
class _Child:
    """A child of the old node, its place in the text, and the text since the child before it."""

    node: XmlNode
    span: _Span
    lead: str = ""


class _Patcher:
    def __init__(self, text: str, root: Element) -> None:
        self._text = text
        self.root = _scan(text, root)
        self.newline = "\r\n" if "\r\n" in text else "\n"
        first = next(iter(self.root.children), None)
        self._step = self._margin(first).lstrip("\r\n") if first else "  "

    def patched(self, span: _Span, old: XmlNode, new: XmlNode) -> str:
        """The text of the element at `span`, changed from saying `old` to saying `new`."""
        text = self._text
        if old == new:
            return text[span.start : span.end]
        children = self._paired(span, old, new)
        if children is None or old.tag != new.tag:
            return self._rendered(new, self._margin(span))
        head = _with_attributes(text[span.start : span.inside], old, new)
        if old.children == new.children and old.text == new.text:
            return head + text[span.inside : span.end]
        if old.children or new.children:
            content = self._content(span, children, new)
        else:
            content = escape(new.text) + "".join(_COMMENT.findall(text, span.inside, span.outside))
        if head.endswith("/>"):
            return f"{head[:-2].rstrip()}>{content}</{span.name}>"
        return head + content + text[span.outside : span.end]

    def with_last_lines(self, root: str, lines: Iterable[str]) -> str:
        """The text of the root, with more markup at the end of its content."""
        content = root[: root.rindex("<")].rstrip()
        added = "".join(self.newline + self._step + line for line in lines)
        return content + added + root[len(content) :]

    def _paired(self, span: _Span, old: XmlNode, new: XmlNode) -> list[_Child] | None:
        """The old node's children in the order of the text; None if the two do not agree."""
        waiting: dict[str | None, deque[XmlNode]] = defaultdict(deque)
        for child in old.children:
            waiting[kind_of(child.tag)].append(child)
        # An empty `else` is no part of the old node, but a new one must take its place.
        for child in new.children:
            if kind_of(child.tag) == "else" and not waiting["else"]:
                waiting["else"].extend(
                    XmlNode(child.tag) for s in span.children if s.kind == "else"
                )
        children, position = [], span.inside
        for child_span in span.children:
            if waiting[child_span.kind]:
                lead = self._text[position : child_span.start]
                children.append(_Child(waiting[child_span.kind].popleft(), child_span, lead))
                position = child_span.end
        return None if any(waiting.values()) else children

    def _content(self, span: _Span, children: list[_Child], new: XmlNode) -> str:
        rest = self._text[children[-1].span.end if children else span.inside : span.outside]
        if children:
            margin = self._margin(children[-1].span)
        else:
            margin = self._margin(span) and self._margin(span) + self._step
            rest = rest.rstrip() + self._margin(span)
        partners = _partners([child.node for child in children], new.children)
        templates = {child.node.tag: child for child in children if child.span.plain}
        # The comments and foreign elements before a dropped child move to the next that stays.
        leads, stranded = {}, ""
        kept = set(partners)
        for place, child in enumerate(children):
            if place in kept:
                leads[place], stranded = stranded + child.lead, ""
            else:
                stranded += child.lead.rstrip()
        pieces = []
        for wanted, partner in zip(new.children, partners, strict=True):
            model = templates.get(wanted.tag) if partner is None else children[partner]
            pieces.append(margin if partner is None else leads[partner])
            if model is None:
                pieces.append(self._rendered(wanted, margin))
            else:
                pieces.append(self.patched(model.span, model.node, wanted))
        return "".join(pieces) + stranded + rest

    def _margin(self, span: _Span) -> str:
        """The line break and blanks before an element; nothing if it does not start a line."""
        start = span.start
        while start and self._text[start - 1] in " \t":
            start -= 1
        if span is not self.root and self._text[start - 1 : start] != "\n":
            return ""
        return self.newline + self._text[start : span.start]

    def _rendered(self, new: XmlNode, margin: str) -> str:
        prefix = "".join(self.root.name.rpartition(":")[:2])
        return render(new, margin, self._step if margin else "", prefix)


def _partners(old: list[XmlNode], new: tuple[XmlNode, ...]) -> list[int | None]:
    """For each new child, the place of the old one that it is a version of."""

    def identity(child: XmlNode) -> Hashable:
        return kind_of(child.tag), dict(child.attributes).get("name")

    if list(map(identity, old)) == list(map(identity, new)):
        return list(range(len(new)))
    partners: list[int | None] = [None] * len(new)
    free = set(range(len(old)))
    keys: tuple[Callable[[XmlNode], Hashable], ...] = (lambda child: child, identity)
    for key in keys:
        places: dict[Hashable, deque[int]] = defaultdict(deque)
        for place in sorted(free):
            places[key(old[place])].append(place)
        for place, child in enumerate(new):
            if partners[place] is None and (alike := places[key(child)]):
                free.remove(alike[0])
                partners[place] = alike.popleft()
    if len(old) == len(new):  # then a child that is left over was renamed, or changed its kind
        return [p if p is not None or i not in free else i for i, p in enumerate(partners)]
    return partners


def _with_attributes(head: str, old: XmlNode, new: XmlNode) -> str:
    """A start tag with the attributes changed that differ between the nodes."""
    if old.attributes == new.attributes:
        return head
    before, after = dict(old.attributes), dict(new.attributes)
    changed = {name.lower(): name for name in after | before if before.get(name) != after.get(name)}

    def rewritten(found: re.Match[str]) -> str:
        name = changed.pop(found[2].lower(), None)
        if name is None:
            return found[0]
        if name not in after:
            return ""
        quote = found[0][-1]
        value = escape(after[name]).replace(quote, "&apos;")
        return f"{found[1]}{found[2]}{found[3]}{quote}{value}{quote}"

    head = _ATTRIBUTE.sub(rewritten, head)
    added = [f' {name}="{escape(after[name])}"' for name in changed.values() if name in after]
    end = len(head.rstrip("/> \t\r\n"))
    return head[:end] + "".join(added) + head[end:]


def patch_source(system: FuzzySystem, reading: ReadResult, data: bytes) -> Exported:
    """`data` with the changes that lead from its `reading` to `system`."""
    root, dialect = cast(Element, reading.root), cast(Dialect, reading.dialect)
    codec = codec_of(data, root)
    try:
        text = _without_extensions(data.decode(codec), root)
    except (LookupError, UnicodeError):
        message = f"text in {codec} cannot be patched"
        raise ConversionError(message, hint="save the file as UTF-8, or use --strict") from None
    old = cast(FuzzySystem, reading.under_ids)
    changed, notes = _fitted_to_source(_under_known_ids(system, reading), old, dialect)
    records = list(extensions.instructions(system, changed, codec))
    serializer = (
        prestandard.PreStandardSerializer if dialect == Dialect.PRE_STANDARD else Serializer
    )(reading.convention, point_zero=bool(_POINT_ZERO.search(text)))
    before, after = serializer.system(old), serializer.system(changed)
    if kind_of(root.tag) == "knowledgeBase":
        if len(after.children) == 1 and not system.name and not records:
            before, after = before.children[0], after.children[0]
        else:
            text, root, dialect = _inside_a_system(text, root, reading.convention)
            after = serializer.system(replace(changed, name=changed.name or "system"))
    patcher = _Patcher(text, root)
    settings = reading.convention.settings_to_state(changed.variables, dialect)
    pieces = (
        _INSTRUCTION.sub("", text[: patcher.root.start]),
        extensions.convention_line(settings, patcher.newline),
        patcher.with_last_lines(patcher.patched(patcher.root, before, after), records),
        text[patcher.root.end :],
    )
    return Exported("".join(pieces).encode(codec, "xmlcharrefreplace"), notes)


def _under_known_ids(system: FuzzySystem, reading: ReadResult) -> FuzzySystem:
    """The system with the ids that its names have in the document, where those are still free."""
    exact, written = cast(FuzzySystem, reading.system), cast(FuzzySystem, reading.under_ids)
    variables: dict[str, str] = {}
    terms: dict[tuple[str, str], str] = {}
    new = (each for each in system.variables if each.name not in exact.by_name)
    for own, variable in zip(exact.variables, written.variables, strict=True):
        if variable.name not in system.by_name:
            variables[own.name] = variable.name
        now = system.by_name.get(own.name) or next(new, own)  # a renamed one keeps its terms' ids
        pairs = zip(own.term_index, variable.term_index, strict=False)
        terms |= {(now.name, name): id_ for name, id_ in pairs if id_ not in now.term_index}
    name = written.name if system.name == exact.name else system.name
    return renamed(replace(system, name=name), variables, terms)


def _inside_a_system(
    text: str, root: Element, convention: Convention
) -> tuple[str, Element, Dialect]:
    """A bare knowledge base needs a system around it before it can have rules."""
    patcher = _Patcher(text, root)
    span, newline = patcher.root, patcher.newline
    # In the namespace, other tools would take classic shapes the other way round.
    standard = convention == Convention()
    start = f'<fuzzySystem xmlns="{NAMESPACE}">' if standard else "<fuzzySystem>"
    body = (newline + text[span.start : span.end]).replace("\n", "\n    ")
    system = f"{start}{body}{newline}</fuzzySystem>"
    dialect = Dialect.IEEE if standard else Dialect.NO_NAMESPACE
    return text[: span.start] + system + text[span.end :], parse(system.encode()), dialect


def _fitted_to_source(new: FuzzySystem, old: FuzzySystem, dialect: Dialect) -> Conformed:
    """The changed system, kept to the dialect or schema that its source conforms to."""
    new = with_new_rules_named(new, old)
    if dialect == Dialect.PRE_STANDARD:
        return _still_pre_standard(new, old)
    if dialect == Dialect.IEEE and conform(old)[0] == old:
        return conform(_without_taken_ids(new, old), "variables")
    return new, ()


def _without_taken_ids(new: FuzzySystem, old: FuzzySystem) -> FuzzySystem:
    """A new term that is named like one of another variable gets an id; the old one keeps its."""
    owners = {term.name: v.name for v in old.variables for term in v.terms}
    terms = [(v.name, term.name) for v in new.variables for term in v.terms]
    kept = {term for name, term in terms if owners.get(term) == name}
    unique = UniqueNames(term for _, term in terms)
    later = (key for key in terms if key[1] in kept and owners[key[1]] != key[0])
    return renamed(new, {}, {key: unique.claim("_".join(key)) for key in later})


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
    elif all(rule.and_method or rule.or_method for rule in old.rules):  # as the schema asks
        pairs = zip(new.rule_bases, prestandard.with_plain_rule_bases(new).rule_bases, strict=False)
        new = replace(new, rule_bases=tuple(replace(a, rules=b.rules) for a, b in pairs))
    return new, tuple(notes)


def with_new_rules_named(new: FuzzySystem, old: FuzzySystem) -> FuzzySystem:
    """Give new rules and rule bases names of their own, and methods if all old rules have them."""
    unique = UniqueNames(part.name for part in new.rule_bases + new.rules)
    inherited = Counter(part.name for part in old.rule_bases + old.rules)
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


def _always_states(system: FuzzySystem, method: str) -> set[str]:
    """The connectors with which all of a system's rules state their own and- or or-method."""
    stated = {(rule.connector, bool(getattr(rule, f"{method}_method"))) for rule in system.rules}
    return {connector for connector, has in stated if has and (connector, False) not in stated}

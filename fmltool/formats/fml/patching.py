"""Changing the text of a document only where two trees of nodes differ.

The old tree is what the document says, and the new one what it should say. A new element is a
patched copy of a sibling where there is one, so that it has the style of the document.
"""

import re
from collections import defaultdict, deque
from collections.abc import Callable, Hashable, Iterable
from dataclasses import dataclass, field

from fmltool.formats.fml import extensions
from fmltool.formats.fml.dialects import kind_of
from fmltool.formats.fml.document import Kinds
from fmltool.formats.fml.nodes import Node, escape, render
from fmltool.formats.fml.parsing import Element

_MARKUP = re.compile(
    r"""<(/?)([^\s/>!?]+)(?:[^>"']++|"[^"]*+"|'[^']*+')*+>|<!--.*?-->|<!\[CDATA\[.*?]]>|<\?.*?\?>""",
    re.DOTALL,
)
_ATTRIBUTE = re.compile(r"""(\s+)([^\s=]+)(\s*=\s*)(?:"[^"]*"|'[^']*')""")
_COMMENT = re.compile(r"<!--.*?-->", re.DOTALL)
_RECORD_START = f"<?{extensions.RECORD_PREFIX}"


@dataclass(slots=True)
class Span:
    """Where an element stands in the text. Its content runs from `inside` to `outside`."""

    name: str
    kind: str | None
    start: int
    inside: int
    outside: int
    end: int
    plain: bool
    """Whether it is free of comments and foreign markup, which a copy must not repeat."""
    children: list["Span"] = field(default_factory=list)


def newline_of(text: str) -> str:
    return "\r\n" if "\r\n" in text else "\n"


def scan(text: str, root: Element) -> Span:
    """The spans of a well-formed document, whose parsed root is given."""
    kinds, elements = Kinds(root), root.iter("*")
    open_spans = [Span("", None, 0, 0, 0, 0, plain=False)]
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
            open_spans.append(Span(name, kind, start, end, end, end, plain))
        if closing or text[end - 2] == "/":
            span = open_spans.pop()
            open_spans[-1].children.append(span)
            open_spans[-1].plain &= span.plain
    return open_spans[0].children[0]


def without_extensions(text: str, root: Element) -> str:
    """The document without our extensions, of either version, and the lines that they took."""
    if "fmltool" not in text:
        return text
    system = scan(text, root)
    pairs = zip(system.children, root.iterchildren("*"), strict=True)
    ours = [(span.start, span.end) for span, each in pairs if each.tag == extensions.VERSION_1_TAG]
    edges = [edge for span in system.children for edge in (span.start, span.end)]
    edges = [system.inside, *edges, system.outside]
    for gap in zip(edges[::2], edges[1::2], strict=True):
        markup = _MARKUP.finditer(text, *gap)
        ours += [each.span() for each in markup if each[0].startswith(_RECORD_START)]
    pieces, position = [], 0
    for start, end in sorted(ours):
        pieces += [text[position:start].rstrip(), *_COMMENT.findall(text, start, end)]
        position = end
    return "".join(pieces) + text[position:]


@dataclass(slots=True)
class _Child:
    """A child of the old node, its place in the text, and the text since the child before it."""

    node: Node
    span: Span
    lead: str = ""


class Patcher:
    def __init__(self, text: str, root: Element) -> None:
        self._text = text
        self.root = scan(text, root)
        self.newline = newline_of(text)
        first = next(iter(self.root.children), None)
        self._step = self._margin(first).lstrip("\r\n") if first else "  "

    def patched(self, span: Span, old: Node, new: Node) -> str:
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

    def _paired(self, span: Span, old: Node, new: Node) -> list[_Child] | None:
        """The old node's children in the order of the text; None if the two do not agree."""
        waiting: dict[str | None, deque[Node]] = defaultdict(deque)
        for child in old.children:
            waiting[kind_of(child.tag)].append(child)
        # An empty `else` is no part of the old node, but a new one must take its place.
        for child in new.children:
            if kind_of(child.tag) == "else" and not waiting["else"]:
                waiting["else"].extend(Node(child.tag) for s in span.children if s.kind == "else")
        children, position = [], span.inside
        for child_span in span.children:
            if waiting[child_span.kind]:
                lead = self._text[position : child_span.start]
                children.append(_Child(waiting[child_span.kind].popleft(), child_span, lead))
                position = child_span.end
        return None if any(waiting.values()) else children

    def _content(self, span: Span, children: list[_Child], new: Node) -> str:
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

    def _margin(self, span: Span) -> str:
        """The line break and blanks before an element; nothing if it does not start a line."""
        start = span.start
        while start and self._text[start - 1] in " \t":
            start -= 1
        if span is not self.root and self._text[start - 1 : start] != "\n":
            return ""
        return self.newline + self._text[start : span.start]

    def _rendered(self, new: Node, margin: str) -> str:
        prefix = "".join(self.root.name.rpartition(":")[:2])
        return render(new, margin, self._step if margin else "", prefix)


def _partners(old: list[Node], new: tuple[Node, ...]) -> list[int | None]:
    """For each new child, the place of the old one that it is a version of."""

    def identity(child: Node) -> Hashable:
        return kind_of(child.tag), dict(child.attributes).get("name")

    if list(map(identity, old)) == list(map(identity, new)):
        return list(range(len(new)))
    partners: list[int | None] = [None] * len(new)
    free = set(range(len(old)))
    keys: tuple[Callable[[Node], Hashable], ...] = (lambda child: child, identity)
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


def _with_attributes(head: str, old: Node, new: Node) -> str:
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

"""Carrying what the model does not hold into a rewritten document: comments, addresses, extras."""

import re
from collections import defaultdict, deque

from lxml import etree

from fmltool.formats.fml import extensions
from fmltool.formats.fml.dialects import ATTRIBUTES, KINDS, kind_of, local_name
from fmltool.formats.fml.document import Kinds
from fmltool.formats.fml.nodes import Node
from fmltool.formats.fml.parsing import Element, parse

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
_ADDRESSED = (
    *(*_HOSTS_OF_FOREIGN, "ruleBase", "rule", "anYaDataCloud"),
    *("fuzzyVariable", "tskVariable", "tsukamotoVariable", "aggregatedFuzzyVariable"),
)


class Carrier:
    """Pairs the nodes of a rewritten system with the elements of its source, by kind and order."""

    def __init__(self, source: bytes, *, pre_standard: bool) -> None:
        self._root = parse(source, comments=True)
        self._kinds = Kinds(self._root)
        self._pre_standard = pre_standard
        self.left_out: dict[str, None] = {}
        """What the new document has no place for, in order."""

    def carried(self, system: Node) -> tuple[Node, ...]:
        """The system, among the comments that stood around the root of the source."""
        root = self._root
        if self._kinds[root.tag] == "knowledgeBase":
            knowledge_base, *others = system.children
            system = system._replace(children=(self._carry(knowledge_base, root), *others))
        else:
            system = self._carry(system, root)
        before = reversed(list(root.itersiblings(etree.Comment, preceding=True)))
        after = root.itersiblings(etree.Comment)
        return (*map(_verbatim, before), system, *map(_verbatim, after))

    def _carry(self, new: Node, element: Element) -> Node:
        if element.keys():
            new = self._with_address(new, element)
        if not len(element) or not new.children:
            return new
        places: dict[str | None, deque[int]] = defaultdict(deque)
        for place, child in enumerate(new.children):
            places[kind_of(child.tag)].append(place)
        groups, extras = [[child] for child in new.children], []
        for source in element:
            kind = self._kinds[source.tag]
            emptied = kind == "ruleBase" and not any(self._kinds[rule.tag] for rule in source)
            if places[kind] and not emptied:
                place = places[kind].popleft()
                if not new.children[place].children:  # it may hold nothing else
                    extras += self._comments(source)
                groups[place], extras = [*extras, self._carry(new.children[place], source)], []
            else:
                extras += self._extras(source, new)
        children = [child for group in groups for child in group] + extras
        return new._replace(children=tuple(self._in_schema_order(new, children)))

    @staticmethod
    def _in_schema_order(parent: Node, children: list[Node]) -> list[Node]:
        """Nothing but comments may stand before the knowledge base."""
        if kind_of(parent.tag) != "fuzzySystem":
            return children
        first = next(place for place, child in enumerate(children) if child.tag)
        foreign = [child for child in children[:first] if not child.text.startswith("<!--")]
        return [child for child in children[:first] if child not in foreign] + [
            children[first],
            *foreign,
            *children[first + 1 :],
        ]

    def _extras(self, source: Element, parent: Node) -> list[Node]:
        """What stays of a child that has no counterpart."""
        kind = self._kinds[source.tag]
        if not isinstance(source.tag, str) or source.tag == extensions.VERSION_1_TAG:
            return self._comments(source)
        if kind is None and not self._pre_standard and parent.tag in _HOSTS_OF_FOREIGN:
            return [_verbatim(source)]
        if kind is None or kind.lower() not in KINDS:
            self.left_out[f"the element <{local_name(source.tag)}>"] = None
        return self._comments(source)

    @staticmethod
    def _comments(source: Element) -> list[Node]:
        return [_verbatim(comment) for comment in source.iter(etree.Comment)]

    def _with_address(self, new: Node, element: Element) -> Node:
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
            elif key not in ATTRIBUTES and "xmlschema-instance" not in key:
                self.left_out[f"the attribute {local_name(str(name))!r}"] = None
        return new


def _verbatim(element: Element) -> Node:
    return Node("", text=etree.tostring(element, encoding="unicode", with_tail=False))

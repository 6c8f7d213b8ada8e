"""XML that is yet to be written: small immutable trees, and their text."""

import math
import re
from collections.abc import Iterable, Iterator
from typing import NamedTuple

NOT_IN_XML = "\x00-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff"
"""The characters that XML cannot hold even as references, as a class of a regular expression."""

_SPECIAL = f'[&<>"\t\n\r{NOT_IN_XML}]'  # slow to compile, so that waits for its first use
_REFERENCES = {"&": "&amp;", "<": "&lt;", ">": "&gt;", '"': "&quot;"}
_REFERENCES |= {blank: f"&#{ord(blank)};" for blank in "\t\n\r"}


class Node(NamedTuple):
    """An element. One without a tag is markup to be written as it is, such as a comment."""

    tag: str
    attributes: tuple[tuple[str, str], ...] = ()
    children: tuple["Node", ...] = ()
    text: str = ""


def node(tag: str, children: Iterable[Node] = (), /, **attributes: str | None) -> Node:
    """An element with those attributes that are not None."""
    pairs = [(name, value) for name, value in attributes.items() if value is not None]
    return Node(tag, tuple(pairs), tuple(children))


def number(value: float) -> str:
    """The shortest text that XML Schema and Python both read as exactly this number."""
    if math.isfinite(value):
        return repr(float(value))
    return "NaN" if math.isnan(value) else "INF" if value > 0 else "-INF"


def escape(text: str) -> str:
    return re.sub(_SPECIAL, lambda found: _REFERENCES.get(found[0], "\ufffd"), text)


def render(element: Node, margin: str = "\n", step: str = "  ", prefix: str = "") -> str:
    """An element as text. `margin` starts each of its lines, and grows by `step` inside it."""
    return "".join(_pieces(element, margin, step, prefix))


def _pieces(element: Node, margin: str, step: str, prefix: str) -> Iterator[str]:
    tag, attributes, children, text = element
    if not tag:
        yield text
        return
    name = tag if ":" in tag else prefix + tag
    start = name + "".join([f' {key}="{escape(value)}"' for key, value in attributes])
    if not children:
        yield f"<{start}>{escape(text)}</{name}>" if text else f"<{start}/>"
        return
    # A clause reads best on one line, and most of a large file is clauses.
    inline = tag.lower().endswith("clause")
    inner = "" if inline else margin + step
    yield f"<{start}>"
    for child in children:
        yield inner + render(child, inner, step, prefix)
    yield f"{'' if inline else margin}</{name}>"

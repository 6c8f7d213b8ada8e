"""What fmltool adds to FML: exact names, classes, and how inputs are encoded and projected.

Version 2 is a series of JSON records, each in a processing instruction at the end of the system,
which other tools pass over. Version 1 was one foreign element; it is read as the same records.
Both must open in every later release.
"""

import json
import re
from collections.abc import Iterator, Mapping
from dataclasses import MISSING, dataclass, field, fields, is_dataclass, replace
from types import UnionType
from typing import Any, cast, get_args, get_origin, get_type_hints

from fmltool.common.text import shortened, single_spaced
from fmltool.formats.fml.conformance import renamed
from fmltool.formats.fml.document import Document, Element, line_of, text_of
from fmltool.formats.fml.serializer import NOT_IN_XML
from fmltool.model import Component, Encoding, FuzzySystem, FuzzyVariable, Outside, Projection

VARIABLE_FIELDS = ("classes", "encoding", "clipped")
"""The fields of a `FuzzyVariable` that FML cannot hold. To save another one, name it here.

Their types may be made of str, float, int, bool, None, StrEnums, tuples of any length, dicts with
str keys, and dataclasses. A value that equals its default is not written.
"""

CONVENTION_TARGET = "fmltool"
"""Of the processing instruction that says how contested shapes and constants are meant."""
RECORD_PREFIX = "fmltool-v"
VERSION_1_TAG = "{urn:fmltool:extensions}extensions"
_RECORD_TARGET = f"{RECORD_PREFIX}2"

Record = dict[str, Any]


@dataclass(frozen=True)
class _Names:
    """The exact names of a variable and, by their ids, of its terms."""

    variable: str
    name: str | None = None
    terms: dict[str, str] = field(default_factory=dict)


def stated_convention(root: Element) -> dict[str, str]:
    """The settings of `<?fmltool shapes="…" tskConstant="…"?>`, which stands before the root."""
    for sibling in root.itersiblings(preceding=True):
        if getattr(sibling, "target", None) == CONVENTION_TARGET:
            return {str(name): str(value) for name, value in sibling.attrib.items()}
    return {}


def convention_line(settings: Mapping[str, str], newline: str) -> str:
    """The line that states these settings; nothing if there are none."""
    stated = "".join(f' {name}="{value}"' for name, value in settings.items())
    return stated and f"<?{CONVENTION_TARGET}{stated}?>{newline}"


def instructions(exact: FuzzySystem, written: FuzzySystem, codec: str) -> Iterator[str]:
    """The processing instructions for `written`, which is the system `exact` with ids for names."""
    for record in _records_of(exact, written):
        # An instruction has no character references and ends at "?>", so JSON does the escaping.
        text = json.dumps(record, ensure_ascii=not codec.lower().startswith("utf"))
        text = re.sub(f"[<>{NOT_IN_XML}]", lambda found: f"\\u{ord(found[0]):04x}", text)
        yield f"<?{_RECORD_TARGET} {text}?>"


def _records_of(exact: FuzzySystem, written: FuzzySystem) -> Iterator[Record]:
    if exact.name and exact.name != written.name:
        yield {"system": exact.name}
    for own, variable in zip(exact.variables, written.variables, strict=True):
        pairs = zip(variable.term_index, own.term_index, strict=False)  # helper terms come last
        terms = {id_: name for id_, name in pairs if id_ != name}
        record = to_json(_Names(variable.name, own.name, terms))
        if own.name == variable.name:
            del record["name"]
        if isinstance(variable, FuzzyVariable):
            record |= to_json(variable, VARIABLE_FIELDS)
            if variable.classes:  # by id, so that a user can reorder the terms
                labels = zip(variable.term_index, variable.classes.labels, strict=True)
                record["classes"]["labels"] = dict(labels)
        if len(record) > 1:
            yield record
    if written.outside:
        yield {"outside": written.outside}
    if written.projection:
        yield {"columns": written.projection.columns}
        yield from ({"columnEncoding": to_json(each)} for each in written.projection.encodings)
        yield from ({"component": to_json(part)} for part in written.projection.components)


def to_json(value: Any, only: tuple[str, ...] | None = None) -> Any:
    """A part of the model as JSON, without the fields that have their defaults."""
    if is_dataclass(value):
        chosen = (each for each in fields(value) if only is None or each.name in only)
        return {
            each.name: to_json(getattr(value, each.name))
            for each in chosen
            if getattr(value, each.name)
            != (each.default if each.default_factory is MISSING else each.default_factory())
        }
    if isinstance(value, dict):
        return {key: to_json(each) for key, each in value.items()}
    return list(map(to_json, value)) if isinstance(value, tuple) else value


def from_json(value: Any, kind: Any) -> Any:
    """A JSON value as this type of the model. A ValueError or TypeError says what does not fit."""
    if isinstance(kind, UnionType):  # X | None
        return None if value is None else from_json(value, get_args(kind)[0])
    if get_origin(kind) is tuple and isinstance(value, list):
        return tuple(from_json(each, get_args(kind)[0]) for each in value)
    if get_origin(kind) is dict and isinstance(value, dict):
        return {key: from_json(each, get_args(kind)[1]) for key, each in value.items()}
    if isinstance(kind, type) and is_dataclass(kind) and isinstance(value, dict):
        hints = get_type_hints(kind)
        if unknown := value.keys() - hints.keys():
            raise ValueError(f"the key {min(unknown)!r} is unknown")
        return kind(**{key: from_json(each, hints[key]) for key, each in value.items()})
    is_text = isinstance(value, str) and isinstance(kind, type) and issubclass(kind, str)
    if is_text or type(value) is kind or (type(value), kind) == (int, float):
        return kind(value)
    raise ValueError(f"{value!r} is no {kind.__name__}")


def read_extensions(document: Document, system: FuzzySystem) -> tuple[FuzzySystem, FuzzySystem]:
    """The system with its extensions: first under the document's ids, then with exact names."""
    reader = _RecordReader(system)
    anywhere = cast(list[Element], document.root.xpath("//processing-instruction()"))
    for element in document.root.findall(VERSION_1_TAG) + anywhere:
        try:
            for record in _records_in(element):
                reader.add(record, line_of(element))
        except (ValueError, TypeError, OverflowError, RecursionError) as fault:
            message = f"this extension of fmltool cannot be read: {shortened(str(fault), 200)}"
            hint = "correct it or, if a later release wrote the file, upgrade fmltool"
            document.report("bad-extension", message, element, hint)
    system = replace(
        system.with_variables(*reader.extended),
        projection=reader.projection,
        outside=reader.outside,
    )
    return system, renamed(replace(system, name=reader.name), reader.variables, reader.terms)


class _RecordReader:
    """Collects what the records say about a system."""

    def __init__(self, system: FuzzySystem) -> None:
        self._by_id = system.by_name
        self.name = system.name
        self.variables: dict[str, str] = {}
        self.terms: dict[tuple[str, str], str] = {}
        self.extended: list[FuzzyVariable] = []
        self.projection: Projection | None = None
        self.outside: Outside | None = None

    def add(self, record: Record, line: int) -> None:
        match record:
            case {"system": name, **rest} if not rest:
                self.name = from_json(name, str)
            case {"columns": columns, **rest} if not rest:
                self.projection = Projection(from_json(columns, tuple[str, ...]), (), line=line)
            case {"component": component, **rest} if self.projection and not rest:
                components = (*self.projection.components, from_json(component, Component))
                self.projection = replace(self.projection, components=components)
            case {"columnEncoding": encoding, **rest} if self.projection and not rest:
                encodings = (*self.projection.encodings, from_json(encoding, Encoding))
                self.projection = replace(self.projection, encodings=encodings)
            case {"outside": "hold" | "clip" | "extend" | "refuse" as outside, **rest} if not rest:
                self.outside = outside
            case {"variable": _}:
                values = {key: record.pop(key) for key in VARIABLE_FIELDS if key in record}
                names = from_json(record, _Names)
                self.terms |= {(names.variable, id_): name for id_, name in names.terms.items()}
                if names.name is not None:
                    self.variables[names.variable] = names.name
                if values:
                    self._extend(names.variable, values)
            case _:
                raise ValueError(f"the record {record!r} is unknown or misplaced")

    def _extend(self, name: str, values: Record) -> None:
        variable = self._by_id.get(name)
        if not isinstance(variable, FuzzyVariable):
            raise ValueError(f"there is no fuzzy variable {name!r}")
        match values:
            case {"classes": {"labels": dict(labels)} as classes}:
                if labels.keys() != variable.term_index.keys():
                    raise ValueError(f"each term of {name!r} needs one class")
                classes["labels"] = [labels[term.name] for term in variable.terms]
        hints = get_type_hints(FuzzyVariable)
        typed = {key: from_json(value, hints[key]) for key, value in values.items()}
        self.extended.append(replace(variable, **typed))


def _records_in(element: Any) -> Iterator[Record]:
    if element.tag == VERSION_1_TAG:
        yield from _version_1_records(element)
    elif element.target == _RECORD_TARGET:
        yield json.loads(element.text or "")
    elif element.target.startswith(RECORD_PREFIX):
        raise ValueError(f"it is of version {element.target.removeprefix(RECORD_PREFIX)}")


def _version_1_records(extensions: Element) -> Iterator[Record]:
    def text(element: Element, attribute: str) -> str:
        escaped = element.get(attribute, "")
        return re.sub(r"\\u([0-9a-fA-F]{4})", lambda found: chr(int(found[1], 16)), escaped)

    def id_(element: Element, attribute: str = "of") -> str:
        return single_spaced(element.get(attribute, ""))

    if extensions.get("version") != "1":
        raise ValueError(f"it is an element of version {extensions.get('version')}")
    own = VERSION_1_TAG.removesuffix("extensions")
    for part in extensions.iterchildren(f"{own}*"):
        if part.tag == f"{own}exactName":
            yield {"variable": id_(part), "name": text(part, "is")}
        elif part.tag == f"{own}classes":
            labels = {id_(each, "term"): text(each, "label") for each in part.iter(f"{own}class")}
            threshold = float(part.get("threshold", "0"))
            yield {"variable": id_(part), "classes": {"labels": labels, "threshold": threshold}}
        elif part.tag == f"{own}projection":
            yield {"columns": [text(each, "name") for each in part.iter(f"{own}column")]}
            for each in part.iter(f"{own}component"):
                offset, *weights = map(float, [each.get("offset", "0"), *text_of(each).split()])
                yield {"component": {"variable": id_(each), "offset": offset, "weights": weights}}
        else:
            raise ValueError(f"version 1 has no <{part.tag.removeprefix(own)}>")

"""Reading a `.fis` file: `[Sections]` of `Key=value` lines, and the lines of `[Rules]`."""

import math
import re
from collections.abc import Mapping
from dataclasses import dataclass, field

from fmltool.common.text import UniqueNames, single_spaced
from fmltool.errors import FormatError
from fmltool.formats.exchange import Curve, Draft, DraftBlock, DraftTerm, DraftVariable
from fmltool.formats.exchange.curves import NAMES, read_curve
from fmltool.formats.exchange.importer import complement_conclusions, import_draft, parse_texts
from fmltool.formats.exchange.text import (
    WEIGHTED,
    Entry,
    check_rule_count,
    excerpt,
    meanings,
    numbered_lines,
    read_text,
)
from fmltool.formats.registry import Imported
from fmltool.formats.rule_text import Proposition, TextRule, joined
from fmltool.model import Combination, Connector, Defuzzifier, Modifier, SNorm, TNorm

_HEADING = re.compile(r"\[\s*(system|rules|input|output)\s*(\d{0,9})\s*\]", re.IGNORECASE)
_TYPE_2_KEY = re.compile(r"TypeRed\w*Method|MF\d+[UL]", re.IGNORECASE)
_QUOTED = re.compile(r"""(['"])(.*)\1""")
_QUOTED_OR_COMMENT = re.compile(r"""('[^']*'|"[^"]*")|(?:[%#]|//).*""")
_T_NORMS, _S_NORMS, _DEFUZZIFIERS = meanings("matlab", "octave", "other_fis", "fll")
_WEIGHS = {"mamdani": False, "larsen": False, "sugeno": True, "tsukamoto": True, "hybrid": None}
"""For each type of system, whether its defuzzifier is a weighted one."""
_TERM = re.compile(r"""(['"])(.*)\1\s*:\s*['"](\w+)['"]\s*,\s*(\[[^\]]*\]|[^\s\[\]]+)""")
_TERM_KEY = re.compile(r"mf(\d{1,9})")
_WITHOUT_MEANING = ("version", "disablestructuralchecks")
_INDEXED = re.compile(r"([^(]*)\(([^)]*)\)\s*:\s*(\S+)")
_SENTENCE = re.compile(r"(?:\d+\.\s*)?(if\b.*)", re.IGNORECASE)
_COMPLETE = re.compile(r"\)\s*:\s*\S|\bthen\b.*\bis\b", re.IGNORECASE)
AGREED_HEDGES: Mapping[int, tuple[str, ...]] = {
    0: (),
    5: (Modifier.SOMEWHAT,),
    20: (Modifier.VERY,),
    40: (Modifier.VERY, Modifier.VERY),
}
"""The hundredths of a rule's index on which Octave and fuzzylite agree. MATLAB has none."""
_UNDISPUTED = {**AGREED_HEDGES, 1: (Modifier.SELDOM,), 99: (Modifier.ANY,)}
_DISPUTED = 30
_HEDGES = {
    None: _UNDISPUTED,
    "fuzzylite": {**_UNDISPUTED, _DISPUTED: (Modifier.INTENSIFY,)},
    "octave": {**AGREED_HEDGES, _DISPUTED: (Modifier.EXTREMELY,)},
}
_SIGNS = {  # a comment that names the tool, or a setting, shape or method that only it has
    "fuzzylite": r"^[ \t]*(?:[%#/].*fuzzylite|(?:enabled|lockrange|lockprevious|default) *=)"
    r"|: *'(?:binary|concave|cosine|discrete|ramp|rect|spike)mf'",
    "octave": r"^[ \t]*[%#/].*\boctave\b|method *= *'(?:algebraic_\w+|centroid_integral)'",
}
_SEPARATORS = r"^\[+|\]+$|[,;]"
_CONNECTORS = {1.0: Connector.AND, 2.0: Connector.OR}


def _unquoted(entry: Entry) -> Entry:
    quoted = _QUOTED.fullmatch(entry.text)
    return Entry(single_spaced(quoted[2] if quoted else entry.text), entry.line)


@dataclass
class Section:
    title: str
    line: int
    entries: dict[str, Entry] = field(default_factory=dict)
    """By key, in lower case. Each is taken out as it is read."""
    terms: list[tuple[int, Entry]] = field(default_factory=list)
    """Each with the number in its key, such as 2 for `MF2`."""
    rules: list[Entry] = field(default_factory=list)

    def take(self, key: str) -> Entry:
        if key.lower() not in self.entries:
            raise FormatError(f"[{self.title}] has no {key}", line=self.line)
        return _unquoted(self.entries.pop(key.lower()))

    def keyword(self, key: str, known: Mapping[str, str | None]) -> str | None:
        return self.take(key).keyword(known, key)

    def check_count(self, key: str, found: int, draft: Draft) -> None:
        """Tools go by the lines that they find, and counts go stale as files are edited."""
        stated = self.entries.pop(key.lower(), None)
        if stated and (count := stated.number()) != found:
            message = f"{key} is {count:g}, but the file has {found}"
            if not count < found and (key != "NumRules" or not found):
                stated.fail(message, "is it cut short?")
            outcome = "all are read" if count < found else "it may be cut short"
            draft.note(f"{message}; {outcome}", stated.line)


def split_sections(text: str) -> dict[str, Section]:
    """The sections by title, which is spelled as in `Input1`."""
    sections: dict[str, Section] = {}
    section = None
    for whole in numbered_lines(text):
        entry = Entry(_QUOTED_OR_COMMENT.sub(r"\1", whole.text).strip(), whole.line)
        if not entry.text:
            continue
        if heading := _HEADING.fullmatch(entry.text):
            title = heading[1].title() + heading[2].lstrip("0")
            if title in sections:
                entry.fail(f"[{title}] stands twice")
            section = sections[title] = Section(title, entry.line)
        elif section is None:
            entry.fail(f"expected [System], but found {excerpt(entry.text)}")
        elif section.title == "Rules":
            section.rules.append(entry)
        else:
            _add_entry(section, entry)
    return sections


def _add_entry(section: Section, entry: Entry) -> None:
    key, equals, value = (part.strip() for part in entry.text.partition("="))
    if not equals:
        entry.fail(f"expected Key=value, but found {excerpt(entry.text)}")
    if key.lower() in section.entries:
        entry.fail(f"{excerpt(key)} stands twice in [{section.title}]")
    if _TYPE_2_KEY.fullmatch(key):
        entry.fail("this is a type-2 system, and FML has type 1 only")
    value = value.removesuffix(";").strip()
    if value.count("'") % 2 and not (_TERM.fullmatch(value) or _QUOTED.fullmatch(value)):
        entry.fail(f"a quote is missing in {excerpt(entry.text)}")
    if term := _TERM_KEY.fullmatch(key.lower()):
        section.terms.append((int(term[1]), Entry(value, entry.line)))
    else:
        section.entries[key.lower()] = Entry(value, entry.line)


def read(data: bytes, encoding: str | None = None, dialect: str | None = None) -> Imported:
    """The dialects `octave` and `fuzzylite` differ on hedges. Else follow what the file shows."""
    if data.startswith(b"MATLAB "):
        raise FormatError("is a MAT-file, as `save` writes", hint="in MATLAB, use writeFIS")
    source = read_text(data, encoding)
    sections = split_sections(source.text)
    if "System" not in sections:
        raise FormatError("the file has no [System] section", line=1)
    system = sections.pop("System")
    draft = Draft(system.take("Name").text if "name" in system.entries else "")
    _read_variables(sections, system, draft)
    _set_output_methods(system, draft)
    block = DraftBlock("rules", system.line)
    block.and_method = system.keyword("AndMethod", _T_NORMS) or TNorm.MIN
    block.or_method = system.keyword("OrMethod", _S_NORMS) or SNorm.MAX
    block.activation = system.keyword("ImpMethod", _T_NORMS) or TNorm.MIN
    draft.blocks.append(block)
    rules = sections.pop("Rules", Section("Rules", system.line)).rules
    system.check_count("NumRules", len(rules), draft)
    for stray in sections.values():
        raise FormatError(f"[{stray.title}] is out of sequence", line=stray.line)
    _note_unread(system, draft)
    draft.note_guessed_encoding(source)
    if rules and not _COMPLETE.search(rules[-1].text):
        message = f"the last rule, {excerpt(rules[-1].text)}, is incomplete"
        rules[-1].fail(message, "is the file cut short?")
    check_rule_count(len(rules), rules[-1].line if rules else None)
    reader = _IndexReader(draft, source.text, dialect)
    for entry in rules:
        if sentence := _SENTENCE.match(entry.text):
            block.texts.append(Entry(sentence[1], entry.line))
        elif rule := reader.rule(entry):
            block.rules.append(rule)
    parse_texts(draft)
    complement_conclusions(draft)
    note_maxima(draft)
    return import_draft(draft)


def note_maxima(draft: Draft) -> None:
    for output in draft.outputs:
        ends = output.defuzzifier in (Defuzzifier.LM, Defuzzifier.RM)
        if ends and output.range and output.range[0] < 0:
            draft.note(
                f"{output.name!r} can be negative: FML, Octave and fuzzylite take the leftmost or "
                "rightmost maximum, but MATLAB's som and lom may choose by absolute value"
            )


def _read_variables(sections: dict[str, Section], system: Section, draft: Draft) -> None:
    names = UniqueNames()
    for role in ("Input", "Output"):
        count = 0
        while section := sections.pop(f"{role}{count + 1}", None):
            count += 1
            name = _claim(names, section.take("Name"), section.title.lower(), draft)
            variable = DraftVariable(name, role == "Output", section.line)
            _read_variable(variable, section, draft)
            draft.variables.append(variable)
        system.check_count(f"Num{role}s", count, draft)


def _claim(names: UniqueNames, entry: Entry, otherwise: str, draft: Draft) -> str:
    """Rules go by number, so a name may be empty or stand twice."""
    name = names.claim(entry.text or otherwise)
    if name != entry.text:
        draft.note(f"{entry.text!r} is renamed {name!r}, to tell it from others", entry.line)
    return name


def _read_variable(variable: DraftVariable, section: Section, draft: Draft) -> None:
    left, right = variable.range = section.take("Range").range(_SEPARATORS)
    variable.default = left / 2 + right / 2
    names, input_count = UniqueNames(), len(draft.inputs) if variable.is_output else 0
    for place, (number, entry) in enumerate(section.terms, 1):
        if number != place:  # MATLAB and fuzzylite go by the order of the lines
            draft.note(f"MF{number} is term {place} of {variable.name!r}, by its place", entry.line)
        parts = _TERM.fullmatch(entry.text)
        if not parts:
            entry.fail(f"expected 'name':'type',[parameters], but found {excerpt(entry.text)}")
        name = _claim(names, Entry(single_spaced(parts[2]), entry.line), f"mf{place}", draft)
        kind = Entry(parts[3], entry.line).keyword(NAMES["fis"], "membership function")
        curve = _curve(kind, Entry(parts[4], entry.line), input_count, draft)
        variable.terms.append(DraftTerm(name, curve, entry.line))
    section.check_count("NumMFs", len(variable.terms), draft)
    _read_fuzzylite_settings(variable, section, draft)
    _note_unread(section, draft)


def _curve(kind: str, parameters: Entry, input_count: int, draft: Draft) -> Curve:
    numbers = parameters.numbers(_SEPARATORS)
    if kind == "Linear":  # its constant stands last, so only zeros can be surplus
        if len(numbers) <= input_count or any(numbers[input_count + 1 :]):
            parameters.fail(f"linear takes {input_count + 1} numbers, but has {len(numbers)}")
        numbers = numbers[: input_count + 1]
    return read_curve(kind, numbers, "fis", draft, parameters.line)


def _read_fuzzylite_settings(variable: DraftVariable, section: Section, draft: Draft) -> None:
    def line_where(key: str, wanted: bool) -> int | None:
        entry = section.entries.pop(key, None)
        return entry.line_if(wanted, key) if entry else None

    variable.disabled_at = line_where("enabled", False)
    variable.clipped_at = line_where("lockrange", True)
    if line := line_where("lockprevious", True):
        draft.note_previous_value(f"LockPrevious of {variable.name!r}", line)
    if default := section.entries.pop("default", None):
        variable.default = default.number()


def _set_output_methods(system: Section, draft: Draft) -> None:
    kind, named = system.take("Type"), system.take("DefuzzMethod")
    weighs = kind.keyword(_WEIGHS, "type of system")
    defuzzifier = named.keyword(_DEFUZZIFIERS, "DefuzzMethod")
    if weighs is not None and weighs != (defuzzifier in WEIGHTED):
        named.fail(f"the DefuzzMethod {named.text!r} does not suit the type {kind.text!r}")
    accumulation = system.keyword("AggMethod", _S_NORMS)
    for output in draft.outputs:
        output.defuzzifier = defuzzifier
        if weighs is None and any(t.curve.kind in ("Constant", "Linear") for t in output.terms):
            # fuzzylite writes only one defuzzifier, even for outputs of both kinds.
            output.defuzzifier = defuzzifier if defuzzifier in WEIGHTED else Combination.WA
        if output.defuzzifier not in WEIGHTED:  # a Sugeno system counts each rule by itself
            output.accumulation = accumulation


def _note_unread(section: Section, draft: Draft) -> None:
    for key, entry in section.entries.items():
        if key not in _WITHOUT_MEANING:
            draft.note(f"the unknown setting {excerpt(key)} is left out", entry.line)


class _IndexReader:
    def __init__(self, draft: Draft, text: str, dialect: str | None) -> None:
        self.draft, self.variables, self.input_count = draft, draft.variables, len(draft.inputs)
        shown = [tool for tool, sign in _SIGNS.items() if re.search(f"(?im){sign}", text)]
        self.tool = dialect if dialect in _SIGNS else shown[0] if len(shown) == 1 else None
        self.known: dict[tuple[int, str], Proposition | None] = {}

    def rule(self, entry: Entry) -> TextRule | None:
        (indexes, weight, connector), line = self._parts(entry), entry.line
        stated = [self._proposition(column, index, line) for column, index in enumerate(indexes)]
        conditions = tuple(filter(None, stated[: self.input_count]))
        conclusions = tuple(filter(None, stated[self.input_count :]))
        if not conclusions or (not conditions and connector == Connector.OR):
            self.draft.note("a rule without a condition or a conclusion is left out", line)
            return None
        condition = joined(connector, conditions or [self._always(line)])
        return TextRule(condition, conclusions, (), weight, line)

    def _parts(self, entry: Entry) -> tuple[list[str], float, str]:
        parts = _INDEXED.fullmatch(entry.text)
        if not parts:
            entry.fail(f"expected a rule such as '1 2, 1 (1) : 1', but found {excerpt(entry.text)}")
        indexes = parts[1].replace(",", " ").split()
        halves = parts[1].split(",")
        comma_fits = len(halves) != 2 or len(halves[0].split()) == self.input_count
        if len(indexes) != len(self.draft.variables) or not comma_fits:
            wanted = f"{self.input_count} indexes, a comma and {len(self.draft.outputs)} more"
            entry.fail(f"the rule needs {wanted}, not {excerpt(parts[1])}")
        connector = _CONNECTORS.get(Entry(parts[3], entry.line).number())
        if connector is None:
            entry.fail(f"a rule ends in 1 for 'and' or 2 for 'or', not in {excerpt(parts[3])}")
        return indexes, Entry(parts[2], entry.line).number(), connector

    def _proposition(self, column: int, index: str, line: int) -> Proposition | None:
        if (column, index) not in self.known:
            self.known[column, index] = self._decode(self.variables[column], Entry(index, line))
        return self.known[column, index]

    def _decode(self, variable: DraftVariable, index: Entry) -> Proposition | None:
        """0 leaves the variable out, a minus is `not`, and a fraction is a hedge."""
        number = index.number()
        if number == 0:
            return None
        if not abs(number) < len(variable.terms) + 1 or not variable.terms:
            index.fail(
                f"{variable.name!r} has {len(variable.terms)} terms, and no term {index.text}"
            )
        place, hundredths = divmod(round(abs(number) * 100), 100)
        if hundredths == _DISPUTED and not self.tool:
            index.fail(
                f"the hedge of the index {index.text} is the cube in Octave, but intensifies in "
                "fuzzylite, and the file does not show which is meant",
                hint="choose with --dialect octave or fuzzylite "
                "(dialect= in Python, --from-dialect to convert)",
            )
        hedges = _HEDGES[self.tool].get(hundredths)
        whole = math.isclose(place + hundredths / 100, abs(number))
        if hedges is None or not whole or (place == 0 and hedges != (Modifier.ANY,)):
            index.fail(f"the fraction of the index {index.text} is no known hedge")
        negation = (Modifier.NOT,) if number < 0 else ()
        return Proposition(variable.name, variable.terms[max(place - 1, 0)].name, negation + hedges)

    def _always(self, line: int) -> Proposition:
        self.draft.note("a rule without a condition always fires", line)
        for variable in self.draft.inputs:
            if variable.terms:
                return Proposition(variable.name, variable.terms[0].name, (Modifier.ANY,))
        raise FormatError("the rule has no condition, and no input has a term", line=line)

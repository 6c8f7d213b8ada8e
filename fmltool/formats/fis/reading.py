"""Reading a `.fis` file."""

import re
from collections.abc import Mapping

from fmltool.common.text import UniqueNames
from fmltool.errors import FormatError
from fmltool.formats.exchange.curves import check_count, fuzzylite_curve
from fmltool.formats.exchange.draft import Curve, Draft, DraftBlock, DraftTerm, DraftVariable
from fmltool.formats.exchange.importing import complement_conclusions, import_draft, parse_rules
from fmltool.formats.exchange.operators import DEFUZZIFIERS, S_NORMS, T_NORMS, WEIGHTED, meanings
from fmltool.formats.exchange.text import (
    decode,
    excerpt,
    read_keyword,
    read_number,
    read_numbers,
    read_range,
)
from fmltool.formats.fis.rules import read_rules
from fmltool.formats.fis.sections import Entry, Section, split_sections
from fmltool.formats.fis.vocabulary import FUNCTIONS, note_maxima
from fmltool.formats.registry import Imported
from fmltool.model import Combination, SNorm, TNorm

_COLUMNS = ("matlab", "fis_dialects", "fll")
_T_NORMS = meanings(T_NORMS, *_COLUMNS)
_S_NORMS = meanings(S_NORMS, *_COLUMNS)
_DEFUZZIFIERS = meanings(DEFUZZIFIERS, *_COLUMNS)
_WEIGHS = {"mamdani": False, "larsen": False, "sugeno": True, "tsukamoto": True, "hybrid": None}
"""For each type of system, whether its defuzzifier is a weighted one."""

_TERM = re.compile(r"""(['"])(.*)\1\s*:\s*['"](\w+)['"]\s*,\s*(\[[^\]]*\]|[^\s\[\]]+)""")
_TERM_KEY = re.compile(r"mf(\d{1,9})")
_WITHOUT_MEANING = ("version", "disablestructuralchecks")
_TRUTH = {"0": False, "1": True, "false": False, "true": True}


def read(data: bytes) -> Imported:
    sections = split_sections(decode(data))
    if "System" not in sections:
        raise FormatError("the file has no [System] section", line=1)
    system = sections.pop("System")
    if reduction := system.entries.get("typereductionmethod"):
        raise FormatError("this is a type-2 system, and FML has type 1 only", line=reduction.line)
    draft = Draft(system.entries.pop("name", Entry("", 0)).unquoted)
    _read_variables(sections, system, draft)
    _set_output_methods(system, draft)
    block = DraftBlock("rules", system.line)
    block.and_method = _method(system, "AndMethod", _T_NORMS) or TNorm.MIN
    block.or_method = _method(system, "OrMethod", _S_NORMS) or SNorm.MAX
    block.activation = _method(system, "ImpMethod", _T_NORMS) or TNorm.MIN
    draft.blocks.append(block)
    rules = sections.pop("Rules", Section("Rules", system.line)).rules
    system.check_count("NumRules", len(rules), draft)
    for stray in sections.values():
        raise FormatError(f"[{stray.title}] is out of sequence", line=stray.line)
    _note_unread(system, draft)
    read_rules(rules, block, draft)
    parse_rules(draft)
    complement_conclusions(draft)
    note_maxima(draft)
    return import_draft(draft)


def _method(system: Section, key: str, known: Mapping[str, str]) -> str | None:
    """fuzzylite leaves a method empty if no rule needs it."""
    entry = system.take(key)
    return read_keyword(entry.unquoted, known, key, entry.line) if entry.unquoted else None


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
    name = names.claim(entry.unquoted or otherwise)
    if name != entry.unquoted:
        draft.note(f"{entry.unquoted!r} is renamed {name!r}, to tell it from others", entry.line)
    return name


def _read_variable(variable: DraftVariable, section: Section, draft: Draft) -> None:
    text, line = section.take("Range")
    left, right = variable.range = read_range(_numbers_in(text), line)
    variable.default = left / 2 + right / 2
    names, input_count = UniqueNames(), len(draft.inputs) if variable.is_output else 0
    while entry := section.entries.pop(f"mf{len(variable.terms) + 1}", None):
        parts = _TERM.fullmatch(entry.text)
        if not parts:
            message = f"expected 'name':'type',[parameters], but found {excerpt(entry.text)}"
            raise FormatError(message, line=entry.line)
        otherwise = f"mf{len(variable.terms) + 1}"
        name = _claim(names, Entry(f"'{parts[2]}'", entry.line), otherwise, draft)
        curve = _curve(parts[3], parts[4], input_count, entry.line)
        variable.terms.append(DraftTerm(name, curve, entry.line))
    for stray in filter(_TERM_KEY.fullmatch, section.entries):
        message = f"{stray.upper()} stands here, but MF{len(variable.terms) + 1} is missing"
        raise FormatError(message, line=section.entries[stray].line)
    section.check_count("NumMFs", len(variable.terms), draft)
    _read_fuzzylite_settings(variable, section, draft)
    _note_unread(section, draft)


def _numbers_in(text: str) -> str:
    return text.strip("[]").replace(",", " ").replace(";", " ")


def _curve(function: str, parameters: str, input_count: int, line: int) -> Curve:
    kind, places = read_keyword(function, FUNCTIONS, "membership function", line)
    numbers = read_numbers(_numbers_in(parameters), line)
    if kind == "Discrete":
        return fuzzylite_curve(kind, numbers, line)
    places = places or tuple(range(input_count + 1))
    if not any(numbers[len(places) :]):  # older files fill the list up with zeros
        numbers = numbers[: len(places)]
    check_count(function, numbers, len(places), line)
    return Curve(kind, tuple(numbers[place] for place in places))


def _read_fuzzylite_settings(variable: DraftVariable, section: Section, draft: Draft) -> None:
    def line_where(key: str, wanted: bool) -> int | None:
        entry = section.entries.pop(key, None)
        if entry and read_keyword(entry.text, _TRUTH, "value", entry.line) == wanted:
            return entry.line
        return None

    variable.disabled_at = line_where("enabled", False)
    variable.clipped_at = line_where("lockrange", True)
    if line := line_where("lockprevious", True):
        draft.note_previous_value(f"LockPrevious of {variable.name!r}", line)
    if default := section.entries.pop("default", None):
        variable.default = read_number(*default)


def _set_output_methods(system: Section, draft: Draft) -> None:
    kind, named = system.take("Type"), system.take("DefuzzMethod")
    weighs = read_keyword(kind.unquoted, _WEIGHS, "type of system", kind.line)
    defuzzifier = read_keyword(named.unquoted, _DEFUZZIFIERS, "DefuzzMethod", named.line)
    if weighs is not None and weighs != (defuzzifier in WEIGHTED):
        message = f"the DefuzzMethod {named.unquoted!r} does not suit the type {kind.unquoted!r}"
        raise FormatError(message, line=named.line)
    accumulation = _method(system, "AggMethod", _S_NORMS)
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

"""fuzzylite's `.fll`: lines of `key: value`, in sections."""

import re
from collections.abc import Iterator

from fmltool.common.text import single_spaced
from fmltool.formats.exchange import Curve, Draft, DraftBlock, DraftTerm, DraftVariable
from fmltool.formats.exchange.curves import NAMES, read_curve
from fmltool.formats.exchange.exporter import export
from fmltool.formats.exchange.importer import import_draft, parse_texts
from fmltool.formats.exchange.target import Target, curve_text, rule_text
from fmltool.formats.exchange.text import (
    WEIGHTED,
    Entry,
    excerpt,
    meanings,
    numbered_lines,
    read_text,
    spellings,
    write_number,
    write_numbers,
)
from fmltool.formats.registry import Exported, Imported
from fmltool.model import FuzzySystem

_T_NORMS, _S_NORMS, _DEFUZZIFIERS = meanings("fll")

TARGET = Target(
    title="a .fll file",
    operators=spellings("fll"),
    hedges_strengths=True,
    has_tsukamoto=True,
    clips_inputs=True,
)


def read(data: bytes, encoding: str | None = None) -> Imported:
    draft, source = Draft(), read_text(data, encoding)
    section: DraftVariable | DraftBlock | None = None
    for entry in numbered_lines(re.sub("#.*", "", source.text)):
        key, colon, value = (part.strip() for part in entry.text.partition(":"))
        if not colon:
            entry.fail(f"expected 'key: value', not {excerpt(entry.text)}")
        if key == "Engine":
            if draft.variables:
                entry.fail("a second engine starts here", "keep one a file")
            draft.name, section = value, None
        elif key in ("InputVariable", "OutputVariable"):
            if not value:
                entry.fail("the variable has no name")
            section = DraftVariable(single_spaced(value), key == "OutputVariable", entry.line)
            draft.variables.append(section)
        elif key == "RuleBlock":
            section = DraftBlock(value, entry.line)
            draft.blocks.append(section)
        elif key == "description":
            continue
        elif section is None:
            entry.fail(f"{excerpt(key)} stands outside a variable or rule block")
        elif key == "enabled":
            section.disabled_at = Entry(value, entry.line).line_if(False, "value")
        elif isinstance(section, DraftVariable):
            _set_in_variable(section, key, Entry(value, entry.line), draft)
        else:
            _set_in_block(section, key, Entry(value, entry.line))
    draft.note_guessed_encoding(source)
    parse_texts(draft)
    return import_draft(draft)


def _set_in_variable(variable: DraftVariable, key: str, value: Entry, draft: Draft) -> None:
    match key:
        case "term":
            variable.terms.append(_read_term(value, draft))
        case "range":
            variable.range = value.range()
        case "lock-range":
            variable.clipped_at = value.line_if(True, "value")
        case "aggregation" | "accumulation" if variable.is_output:
            variable.accumulation = value.keyword(_S_NORMS, key)
        case "defuzzifier" if variable.is_output:
            # What follows is a resolution, which exact values do not need, or the kind of terms.
            name = next(iter(value.text.split()), "")
            variable.defuzzifier = Entry(name, value.line).keyword(_DEFUZZIFIERS, key)
        case "default" if variable.is_output:
            variable.default = value.number()
        case "lock-previous" | "lock-valid" if variable.is_output:
            if line := value.line_if(True, "value"):
                draft.note_previous_value(f"{key} of {variable.name!r}", line)
        case _:
            value.fail(f"{excerpt(key)} is no setting of {variable.name!r}")


def _read_term(value: Entry, draft: Draft) -> DraftTerm:
    words, line = value.text.split(maxsplit=2), value.line
    if len(words) < 2:
        value.fail("a term is a name, a shape and its parameters")
    name, shape, numbers = (*words, "")[:3]
    if shape == "Function" and numbers:
        return DraftTerm(name, Curve(shape, ()), line, formula=numbers)
    kind = Entry(shape, line).keyword(NAMES["fll"], "shape")
    curve = read_curve(kind, Entry(numbers, line).numbers(), "fll", draft, line)
    return DraftTerm(name, curve, line)


def _set_in_block(block: DraftBlock, key: str, value: Entry) -> None:
    match key:
        case "rule":
            block.texts.append(value)
        case "conjunction":
            block.and_method = value.keyword(_T_NORMS, key)
        case "disjunction":
            block.or_method = value.keyword(_S_NORMS, key)
        case "activation" if value.text in ("General", "none", ""):
            pass
        case "activation" if value.text not in _T_NORMS:
            selects = f"the activation {excerpt(value.text)} selects among the rules"
            value.fail(f"{selects}; in FML all fire", "use General")
        case "implication" | "activation":  # the second is its name before fuzzylite 6
            block.activation = value.keyword(_T_NORMS, key)
        case _:
            value.fail(f"{excerpt(key)} is no setting of a rule block")


def write(system: FuzzySystem) -> Exported:
    draft = export(system, TARGET)
    for output in filter(draft.merged_term, draft.outputs):
        message = f"the rules that share a singleton of {output.name!r} are aggregated"
        draft.note(f"{message} as in fuzzylite 8; version 6 would count each of them")
    lines = [f"Engine: {draft.name}"]
    for variable in draft.variables:
        lines += _variable_lines(variable)
    for block in draft.blocks:
        lines += _block_lines(block)
    if not "".join(lines).isascii():
        draft.note("fuzzylite 6 cannot read names outside ASCII")
    return TARGET.file(draft, lines)


def _variable_lines(variable: DraftVariable) -> Iterator[str]:
    yield f"{'Output' if variable.is_output else 'Input'}Variable: {variable.name}"
    yield "  enabled: true"
    yield f"  range: {write_numbers(variable.range or ())}"
    yield f"  lock-range: {'true' if variable.clipped_at else 'false'}"
    if variable.is_output:
        defuzzifier = TARGET.operator(variable.defuzzifier, "defuzzifier", variable.line)
        resolution = "" if variable.defuzzifier in WEIGHTED else " 1000"
        accumulation = TARGET.operator(variable.accumulation, "accumulation", variable.line)
        yield f"  aggregation: {accumulation}"
        yield f"  defuzzifier: {defuzzifier}{resolution}"
        yield f"  default: {write_number(variable.default)}"
        yield "  lock-previous: false"
    for term in variable.terms:
        yield f"  term: {term.name} {curve_text(term.curve)}"


def _block_lines(block: DraftBlock) -> Iterator[str]:
    yield f"RuleBlock: {block.name}"
    yield "  enabled: true"
    yield f"  conjunction: {TARGET.operator(block.and_method, 'and-method', block.line)}"
    yield f"  disjunction: {TARGET.operator(block.or_method, 'or-method', block.line)}"
    yield f"  implication: {TARGET.operator(block.activation, 'activation', block.line)}"
    yield "  activation: General"
    for rule in block.rules:
        yield f"  rule: {rule_text(rule)}"

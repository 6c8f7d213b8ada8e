"""fuzzylite's `.fll`: lines of `key: value`, in sections."""

import re
from collections.abc import Iterator

from fmltool.common.text import single_spaced
from fmltool.errors import FormatError
from fmltool.formats.exchange.curves import NAMES, as_fuzzylite, read_curve
from fmltool.formats.exchange.draft import Curve, Draft, DraftBlock, DraftTerm, DraftVariable
from fmltool.formats.exchange.exporter import export
from fmltool.formats.exchange.importer import import_draft, parse_texts
from fmltool.formats.exchange.sampling import FINE
from fmltool.formats.exchange.target import (
    Target,
    curve_text,
    holds_fuzzylite_hedges,
    identifier,
    rule_text,
)
from fmltool.formats.exchange.text import (
    WEIGHTED,
    excerpt,
    meanings,
    numbered_lines,
    read_keyword,
    read_number,
    read_numbers,
    read_range,
    read_text,
    read_truth,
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
    recast=as_fuzzylite,
    holds_hedges=holds_fuzzylite_hedges,
    legal_name=identifier,
    sampling_error=FINE,
    hedges_strengths=True,
    has_tsukamoto=True,
    clips_inputs=True,
)


def read(data: bytes, encoding: str | None = None) -> Imported:
    draft, source = Draft(), read_text(data, encoding)
    section: DraftVariable | DraftBlock | None = None
    for line, entry in numbered_lines(re.sub("#.*", "", source.text)):
        key, colon, value = (part.strip() for part in entry.partition(":"))
        if not colon:
            raise FormatError(f"expected 'key: value', not {excerpt(entry)}", line=line)
        if key == "Engine":
            if draft.variables:
                raise FormatError("a second engine starts here", line=line, hint="keep one a file")
            draft.name, section = value, None
        elif key in ("InputVariable", "OutputVariable"):
            if not value:
                raise FormatError("the variable has no name", line=line)
            section = DraftVariable(single_spaced(value), key == "OutputVariable", line)
            draft.variables.append(section)
        elif key == "RuleBlock":
            section = DraftBlock(value, line)
            draft.blocks.append(section)
        elif key == "description":
            continue
        elif isinstance(section, DraftVariable):
            _read_variable_entry(section, key, value, line, draft)
        elif isinstance(section, DraftBlock):
            _read_block_entry(section, key, value, line)
        else:
            raise FormatError(f"{excerpt(key)} stands outside a variable or rule block", line=line)
    draft.note_guessed_encoding(source)
    parse_texts(draft)
    return import_draft(draft)


def _read_variable_entry(
    variable: DraftVariable, key: str, value: str, line: int, draft: Draft
) -> None:
    match key:
        case "term":
            variable.terms.append(_read_term(value, line, draft))
        case "range":
            variable.range = read_range(value, line)
        case "enabled":
            variable.disabled_at = None if read_truth(value, "value", line) else line
        case "lock-range":
            variable.clipped_at = line if read_truth(value, "value", line) else None
        case "aggregation" | "accumulation" if variable.is_output:
            variable.accumulation = read_keyword(value, _S_NORMS, key, line)
        case "defuzzifier" if variable.is_output:
            # What follows is a resolution, which exact values do not need, or the kind of terms.
            name = next(iter(value.split()), "")
            variable.defuzzifier = read_keyword(name, _DEFUZZIFIERS, key, line)
        case "default" if variable.is_output:
            variable.default = read_number(value, line)
        case "lock-previous" | "lock-valid" if variable.is_output:
            if read_truth(value, "value", line):
                draft.note_previous_value(f"{key} of {variable.name!r}", line)
        case _:
            raise FormatError(f"{excerpt(key)} is no setting of {variable.name!r}", line=line)


def _read_term(value: str, line: int, draft: Draft) -> DraftTerm:
    words = value.split(maxsplit=2)
    if len(words) < 2:
        raise FormatError("a term is a name, a shape and its parameters", line=line)
    name, shape, numbers = (*words, "")[:3]
    if shape == "Function" and numbers:
        return DraftTerm(name, Curve(shape, ()), line, formula=numbers)
    kind = read_keyword(shape, NAMES["fll"], "shape", line)
    return DraftTerm(name, read_curve(kind, read_numbers(numbers, line), "fll", draft, line), line)


def _read_block_entry(block: DraftBlock, key: str, value: str, line: int) -> None:
    match key:
        case "rule":
            block.texts.append((value, line))
        case "enabled":
            block.disabled_at = None if read_truth(value, "value", line) else line
        case "conjunction":
            block.and_method = read_keyword(value, _T_NORMS, key, line)
        case "disjunction":
            block.or_method = read_keyword(value, _S_NORMS, key, line)
        case "activation" if value in ("General", "none", ""):
            pass
        case "activation" if value not in _T_NORMS:
            message = f"the activation {excerpt(value)} selects among the rules; in FML all fire"
            raise FormatError(message, line=line, hint="use General")
        case "implication" | "activation":  # the second is its name before fuzzylite 6
            block.activation = read_keyword(value, _T_NORMS, key, line)
        case _:
            raise FormatError(f"{excerpt(key)} is no setting of a rule block", line=line)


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

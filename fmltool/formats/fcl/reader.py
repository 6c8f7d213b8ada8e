"""Reading an FCL file."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

from fmltool.errors import FormatError, did_you_mean
from fmltool.formats.exchange.curves import FUZZYLITE_NAMES, check_count, fuzzylite_curve
from fmltool.formats.exchange.draft import Curve, Draft, DraftBlock, DraftTerm, DraftVariable
from fmltool.formats.exchange.importer import complement_conclusions, import_draft, parse_rules
from fmltool.formats.exchange.operators import (
    DEFUZZIFIERS,
    DUALS,
    S_NORMS,
    T_NORMS,
    WEIGHTED,
    meanings,
)
from fmltool.formats.exchange.text import (
    decode,
    excerpt,
    read_keyword,
    read_number,
    read_range,
    read_truth,
)
from fmltool.formats.registry import Imported
from fmltool.model import Combination, Defuzzifier, SNorm, TNorm

_ENDS = {
    "VAR_INPUT": "END_VAR",
    "VAR_OUTPUT": "END_VAR",
    "VAR": "END_VAR",
    "FUZZIFY": "END_FUZZIFY",
    "DEFUZZIFY": "END_DEFUZZIFY",
    "RULEBLOCK": "END_RULEBLOCK",
    "OPTION": "END_OPTION",
    "OPTIONS": "END_OPTIONS",
}
_NAMED = "FUNCTION_BLOCK|FUZZIFY|DEFUZZIFY|RULEBLOCK"
_KEYWORDS = "|".join({"FUNCTION_BLOCK", "END_FUNCTION_BLOCK", *_ENDS, *_ENDS.values()})

_COMMENT = re.compile(r"\(\*.*?(?:\*\)|\Z)|/\*.*?(?:\*/|\Z)|(?://|#)[^\n]*", re.DOTALL)
# fuzzylite ends no rule with a semicolon, so a statement also ends where the next one starts.
_PIECE = re.compile(
    rf"""
      (?P<named>{_NAMED}) \b [ \t]*+ (?P<name> (?!(?:{_KEYWORDS}|RULE)\b) [^\s:;]++ (?!\s*:) )?
    | (?P<keyword>{_KEYWORDS}) \b (?!\s*:)
    | [^\s;] (?: [^;\n]++ | \n (?! [ \t]*+ (?: (?:{_KEYWORDS}|TERM)\b | RULE\b[^:\n]*+: ) ) )*+
    """,
    re.IGNORECASE | re.VERBOSE,
)


class Statement(NamedTuple):
    text: str
    line: int


@dataclass
class Block:
    keyword: str
    name: str
    line: int
    statements: list[Statement] = field(default_factory=list)


def split_blocks(text: str) -> tuple[Block, list[Block]]:
    """The function block's heading, and the blocks inside it."""
    pieces = _pieces(_COMMENT.sub(lambda comment: " " + "\n" * comment[0].count("\n"), text))
    heading = next(pieces, Statement("", 1))
    if not isinstance(heading, Block) or heading.keyword != "FUNCTION_BLOCK":
        raise _unexpected(heading, "FUNCTION_BLOCK")
    blocks = []
    for piece in pieces:
        if isinstance(piece, Block) and piece.keyword == "END_FUNCTION_BLOCK":
            break
        if not isinstance(piece, Block) or piece.keyword not in _ENDS:
            raise _unexpected(piece, "a block such as VAR_INPUT, FUZZIFY or RULEBLOCK")
        blocks.append(_filled(piece, pieces))
    else:
        raise _unclosed(heading, "END_FUNCTION_BLOCK")
    for piece in pieces:
        if isinstance(piece, Block) and piece.keyword == "FUNCTION_BLOCK":
            message = "a second FUNCTION_BLOCK starts here, and a file can hold one system"
            raise FormatError(message, line=piece.line, hint="give each block its own file")
        raise _unexpected(piece, "the end of the file")
    return heading, blocks


def _pieces(text: str) -> Iterator[Block | Statement]:
    line, counted = 1, 0
    for piece in _PIECE.finditer(text):
        line += text.count("\n", counted, piece.start())
        counted = piece.start()
        if keyword := piece["named"] or piece["keyword"]:
            yield Block(keyword.upper(), piece["name"] or "", line)
        else:
            yield Statement(piece[0].strip(), line)


def _filled(block: Block, pieces: Iterator[Block | Statement]) -> Block:
    end = _ENDS[block.keyword]
    for piece in pieces:
        if isinstance(piece, Statement):
            block.statements.append(piece)
        elif piece.keyword == end:
            return block
        else:
            raise _unexpected(piece, end)
    raise _unclosed(block, end)


def _unexpected(piece: Block | Statement, wanted: str) -> FormatError:
    found = excerpt(piece.keyword if isinstance(piece, Block) else piece.text)
    return FormatError(f"expected {wanted}, but found {found}", line=piece.line)


def _unclosed(block: Block, end: str) -> FormatError:
    hint = "is the file cut short, or a comment left open?"
    return FormatError(f"{block.keyword} has no {end}", line=block.line, hint=hint)


_TERM = re.compile(r"([^\s:]+)\s*:=\s*(\S.*)", re.DOTALL)
_POINT = re.compile(r"\(([^(),]*),([^(),]*)\)")
_NAMED = re.compile(r"([A-Za-z]\w*)(.*)", re.DOTALL)
_SIGN_GAP = re.compile(r"(?<=[-+])\s+")

_JFUZZYLOGIC_SHAPES = {  # the kind, and where in the file each of its parameters stands
    "TRIAN": ("Triangle", (0, 1, 2)),
    "TRAPE": ("Trapezoid", (0, 1, 2, 3)),
    "GAUSS": ("Gaussian", (0, 1)),
    "GAUSS2": ("GaussianProduct", (0, 1, 2, 3)),
    "GBELL": ("Bell", (2, 0, 1)),
    "SIGM": ("Sigmoid", (1, 0)),
    "DSIGM": ("SigmoidDifference", (1, 0, 2, 3)),
}
_SHAPES = {name: name for name in _JFUZZYLOGIC_SHAPES} | FUZZYLITE_NAMES


def read_term(text: str, line: int) -> DraftTerm:
    parts = _TERM.fullmatch(text)
    if not parts:
        raise FormatError(f"expected TERM name := shape, but found {excerpt(text)}", line=line)
    name, definition = parts[1], _SIGN_GAP.sub("", parts[2])
    named = _NAMED.fullmatch(definition)
    if named and named[1].upper() == "FUNCTION":
        raise FormatError(f"term {name!r} is a FUNCTION, and FML has no formulas", line=line)
    if named:
        curve = _named_curve(named[1], named[2], line)
    elif definition.startswith("("):
        curve = _points(definition, line)
    else:
        curve = Curve("Singleton", (read_number(definition, line),))
    return DraftTerm(name, curve, line)


def _points(text: str, line: int) -> Curve:
    if rest := _POINT.sub("", text).replace(",", " ").strip():
        raise FormatError(f"expected a point such as (0, 1), but found {excerpt(rest)}", line=line)
    numbers = (read_number(word.strip(), line) for point in _POINT.findall(text) for word in point)
    return Curve("Discrete", tuple(numbers))


def _named_curve(name: str, parameters: str, line: int) -> Curve:
    if not parameters.strip():
        raise FormatError(f"the term is given by the variable {excerpt(name)}", line=line)
    shape = read_keyword(name, _SHAPES, "shape", line)
    numbers = tuple(read_number(word, line) for word in re.findall(r"[^\s(),]+", parameters))
    if shape not in _JFUZZYLOGIC_SHAPES:
        return fuzzylite_curve(shape, numbers, line)
    kind, places = _JFUZZYLOGIC_SHAPES[shape]
    check_count(shape, numbers, len(places), line)
    return Curve(kind, tuple(numbers[place] for place in places))


_COLUMNS = ("iec", "fcl_dialects", "fll")
_NONE = {"NONE": None, "": None}
_T_NORMS = meanings(T_NORMS, *_COLUMNS) | _NONE
_S_NORMS = meanings(S_NORMS, *_COLUMNS) | _NONE
_DEFUZZIFIERS = meanings(DEFUZZIFIERS, *_COLUMNS) | _NONE

_SETTING = re.compile(r"(\w*)\s*(?::=?)?\s*(.*)", re.DOTALL)
_DECLARATION = re.compile(
    r"([^:]+):\s*\w+(?:\s*:=\s*\S+)?\s*(RANGE\b.*)?", re.IGNORECASE | re.DOTALL
)
_SIGNATURE = re.compile(r"generated with \w*fuzzylite|fuzzylite's dialect", re.IGNORECASE)
_RULE_NUMBER = re.compile(r"\A[^\s:]+\s*:")


def read(data: bytes) -> Imported:
    text = decode(data)
    heading, blocks = split_blocks(text)
    reader = _Reader(Draft(heading.name), _is_fuzzylites(text, blocks))
    for block in blocks:
        if block.keyword in ("VAR_INPUT", "VAR_OUTPUT"):
            reader.declare(block)
    for block in blocks:
        if block.keyword in ("FUZZIFY", "DEFUZZIFY"):
            reader.define(block)
        elif block.keyword == "RULEBLOCK":
            reader.add_rules(block)
        elif block.keyword not in ("VAR_INPUT", "VAR_OUTPUT") and block.statements:
            reader.draft.note(f"the {block.keyword} block is left out", block.line)
    return reader.finish()


def _is_fuzzylites(text: str, blocks: list[Block]) -> bool:
    """fuzzylite signs its files, and reads only lower-case rules, in blocks without ACCU."""
    texts = [s.text for block in blocks if block.keyword == "RULEBLOCK" for s in block.statements]
    foreign = any(each.upper().startswith("ACCU") or "THEN" in each for each in texts)
    return bool(_SIGNATURE.search(text)) or not foreign


def _setting(statement: Statement) -> tuple[str, str]:
    parts = _SETTING.fullmatch(statement.text)
    assert parts, "the pattern takes any text"
    return parts[1].upper(), parts[2]


class _Reader:
    def __init__(self, draft: Draft, fuzzylite: bool) -> None:
        self.draft, self.fuzzylite = draft, fuzzylite
        self.variables: dict[str, DraftVariable] = {}
        self.defined: set[str] = set()
        self.accumulations: list[tuple[DraftBlock, str, int]] = []

    def declare(self, block: Block) -> None:
        declared: list[DraftVariable] = []
        for text, line in block.statements:
            # `RANGE := (0 .. 1)` may follow a declaration, before or after its semicolon.
            limits = text if declared and re.match(r"(?i)RANGE\s*:=", text) else None
            if limits is None:
                parts = _DECLARATION.fullmatch(text)
                names = [name.strip() for name in parts[1].split(",")] if parts else []
                if not parts or any(len(name.split()) != 1 for name in names):
                    raise FormatError(f"expected name : REAL; not {excerpt(text)}", line=line)
                declared = [DraftVariable(n, block.keyword == "VAR_OUTPUT", line) for n in names]
                self.draft.variables += declared
                self.variables |= {variable.name: variable for variable in declared}
                limits = parts[2]
            for variable in declared if limits else ():
                self._set(variable, Statement(limits or "", line))

    def define(self, block: Block) -> None:
        variable = self._declared(block)
        if variable.is_output != (block.keyword == "DEFUZZIFY"):
            role = "output" if variable.is_output else "input"
            message = f"{block.keyword} on the {role} {variable.name!r} is not supported"
            raise FormatError(message, line=block.line)
        if variable.name in self.defined:
            raise FormatError(f"{block.keyword} {variable.name} stands twice", line=block.line)
        self.defined.add(variable.name)
        variable.line = block.line
        for statement in block.statements:
            self._set(variable, statement)

    def add_rules(self, source: Block) -> None:
        block = DraftBlock(source.name, source.line)
        self.draft.blocks.append(block)
        for statement in source.statements:
            self._set_in_block(block, statement)
        block.and_method = block.and_method or DUALS.get(block.or_method or "", TNorm.MIN)
        block.or_method = block.or_method or DUALS[block.and_method]
        block.activation = block.activation or TNorm.MIN

    def finish(self) -> Imported:
        parse_rules(self.draft)
        self._pass_accumulations_to_outputs()
        for output in self.draft.outputs:
            if not self.fuzzylite and output.defuzzifier == Combination.WA:
                _as_singletons(output)
            if output.defuzzifier not in WEIGHTED:
                output.accumulation = output.accumulation or SNorm.MAX
        if not self.fuzzylite:
            complement_conclusions(self.draft)
        return import_draft(self.draft)

    def _declared(self, block: Block) -> DraftVariable:
        if block.name in self.variables:
            return self.variables[block.name]
        for name, variable in self.variables.items():
            if name.lower() == block.name.lower():
                return variable
        message = f"{block.keyword} {excerpt(block.name)} names no input or output variable"
        raise FormatError(message, line=block.line, hint=did_you_mean(block.name, self.variables))

    def _set(self, variable: DraftVariable, statement: Statement) -> None:
        (key, value), line = _setting(statement), statement.line
        match key:
            case "TERM":
                variable.terms.append(read_term(value, line))
            case "RANGE":
                variable.range = read_range(value.strip("()").replace("..", " "), line)
            case "METHOD" if variable.is_output:
                variable.defuzzifier = read_keyword(value, _DEFUZZIFIERS, "METHOD", line)
            case "ACCU" if variable.is_output:
                variable.accumulation = self._s_norm(key, value, line)
            case "DEFAULT" if variable.is_output:
                for word in value.replace("|", " ").split():
                    if word.upper() == "NC":
                        self.draft.note_previous_value(f"DEFAULT := NC of {variable.name!r}", line)
                    else:
                        variable.default = read_number(word, line)
            case "LOCK":
                variable.clipped_at = line if "RANGE" in value.upper() else None
                if re.search("PREVIOUS|VALID", value.upper()):
                    self.draft.note_previous_value(f"LOCK of {variable.name!r}", line)
            case "ENABLED":
                variable.disabled_at = None if read_truth(value, key, line) else line
            case _:
                message = f"{excerpt(statement.text)} is no setting of {variable.name!r}"
                raise FormatError(message, line=line)

    def _set_in_block(self, block: DraftBlock, statement: Statement) -> None:
        (key, value), line = _setting(statement), statement.line
        match key:
            case "RULE":
                block.texts.append((_RULE_NUMBER.sub("", value), line))
            case "AND":
                block.and_method = read_keyword(value, _T_NORMS, "AND method", line)
            case "OR":
                block.or_method = self._s_norm(key, value, line)
            case "ACT":
                block.activation = read_keyword(value, _T_NORMS, "ACT method", line)
            case "ACCU":
                if method := self._s_norm(key, value, line):
                    self.accumulations.append((block, method, line))
            case "ENABLED":
                block.disabled_at = None if read_truth(value, key, line) else line
            case _:
                message = f"expected RULE, AND, OR, ACT or ACCU, not {excerpt(statement.text)}"
                raise FormatError(message, line=line)

    def _s_norm(self, key: str, value: str, line: int) -> str | None:
        if value.upper() == "NSUM" and (self.fuzzylite or key == "OR"):
            return SNorm.BSUM  # divided point by point, the sum is merely bounded
        return read_keyword(value, _S_NORMS, f"{key} method", line)

    def _pass_accumulations_to_outputs(self) -> None:
        for block, method, line in self.accumulations:
            concluded = (each.variable for rule in block.rules for each in rule.conclusions)
            for name in dict.fromkeys(concluded):
                output = self.variables[name]
                if output.accumulation not in (None, method):
                    methods = f"{output.accumulation} and {method}"
                    message = (
                        f"ACCU gives {name!r} two methods, {methods}, and FML has room for one"
                    )
                    raise FormatError(message, line=line)
                output.accumulation = method


def _as_singletons(output: DraftVariable) -> None:
    """The standard's COGS is the centroid of accumulated singletons, not a TSK average."""
    for term in output.terms:
        if term.curve.kind != "Singleton":
            message = f"COGS takes singletons, but term {term.name!r} of {output.name!r} is none"
            raise FormatError(message, line=term.line, hint="use COG")
    output.defuzzifier = Defuzzifier.COG

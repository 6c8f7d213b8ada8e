"""Reading an FCL file."""

import re

from fmltool.common.decoding import Decoded
from fmltool.errors import FormatError, raise_errors
from fmltool.formats.exchange import Curve, Draft, DraftBlock, DraftTerm, DraftVariable, importer
from fmltool.formats.exchange.curves import NAMES, Notation, definition_of, read_curve, tiny_step
from fmltool.formats.exchange.text import DUALS, WEIGHTED, Entry, excerpt, meanings, read_text
from fmltool.formats.fcl import syntax
from fmltool.formats.fcl.syntax import DIALECTS, FUZZYLITE, JFUZZYLOGIC, FclBlock, Statement
from fmltool.formats.registry import EXACT, Imported
from fmltool.model import Combination, Defuzzifier, FuzzySystem, SNorm, TNorm
from fmltool.model.faults import find_faults

_TERM = re.compile(r"([^\s:]+)\s*:=\s*(\S.*)", re.DOTALL)
_POINT = re.compile(r"\(([^(),]*),([^(),]*)\)")
_NAMED_SHAPE = re.compile(r"([A-Za-z]\w*)(.*)", re.DOTALL)
_SIGN_GAP = re.compile(r"(?<=[-+])\s+")

_SHAPES = {name: name for name in (*NAMES["fcl"], *NAMES["fll"])}
_T_NORMS, _S_NORMS, _DEFUZZIFIERS = meanings(*DIALECTS, "fll")

_DECLARATION = re.compile(
    r"([^:]+):\s*\w+(?:\s*:=\s*\S+)?\s*(RANGE\b.*)?", re.IGNORECASE | re.DOTALL
)
_RULE_NUMBER = re.compile(r"\A[^\s:]+\s*:")


def read(data: bytes, dialect: str | None = None, encoding: str | None = None) -> Imported:
    """Without a `dialect`, follow what the file shows; stop if that leaves the outputs open."""
    if dialect not in (None, *DIALECTS):
        raise FormatError(f"FCL has no dialect {dialect!r}", hint=f"use {', '.join(DIALECTS)}")
    source = read_text(data, encoding)
    heading, blocks = syntax.split_blocks(source.text)
    first, *others = [dialect] if dialect else syntax.likely_dialects(source.text, blocks)
    reader = _Reader(heading.name, first)
    imported = reader.read(blocks, source)
    for other in others if reader.doubts else ():
        if _differ(imported.system, _Reader(heading.name, other).read(blocks, source).system):
            raise FormatError(
                "the outputs depend on the dialect, which the file does not show: "
                + "; ".join(reader.doubts),
                line=next(iter(reader.doubts.values())),
                hint=f"choose with --dialect {' or '.join([first, *others])} "
                "(dialect= in Python, --from-dialect to convert FCL to FCL)",
            )
    return imported


def _differ(a: FuzzySystem, b: FuzzySystem) -> bool:
    from fmltool.formats.verify import largest_difference

    if a.same_as(b):
        return False
    raise_errors(find_faults(a), None)
    # Each direction covers the rows where the rules of its first system fire.
    return any(largest_difference(*pair, points=1000).exceeds(EXACT) for pair in ((a, b), (b, a)))


class _Reader:
    """Reads the blocks in one dialect."""

    def __init__(self, name: str, dialect: str) -> None:
        self.draft, self.dialect = Draft(name), dialect
        self.variables: dict[str, DraftVariable] = {}
        self.defined: set[str] = set()
        self.accumulations: list[tuple[DraftBlock, str | None, int]] = []
        self.doubts: dict[str, int | None] = {}
        """What another dialect would read differently, each with its first line."""

    def read(self, blocks: list[FclBlock], source: Decoded) -> Imported:
        for block in blocks:
            if block.keyword in ("VAR_INPUT", "VAR_OUTPUT"):
                self.declare(block)
        for block in blocks:
            if block.keyword in ("FUZZIFY", "DEFUZZIFY"):
                self.define(block)
            elif block.keyword == "RULEBLOCK":
                self.add_rules(block)
            elif block.keyword not in ("VAR_INPUT", "VAR_OUTPUT") and block.statements:
                self.draft.note(f"the {block.keyword} block is left out", block.line)
            for each in block.statements:
                if not each.has_semicolon and self.dialect != FUZZYLITE:
                    self.draft.note("a statement lacks its ';', and ends with its line", each.line)
        self.draft.note_guessed_encoding(source)
        return self.finish()

    def declare(self, block: FclBlock) -> None:
        declared: list[DraftVariable] = []
        for text, line, _ in block.statements:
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
                if variable.is_output and self.dialect == JFUZZYLOGIC:
                    self.draft.note("RANGE in VAR_OUTPUT counts; jFuzzyLogic 3.3 ignores it", line)

    def define(self, block: FclBlock) -> None:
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

    def add_rules(self, source: FclBlock) -> None:
        block = DraftBlock(source.name, line := source.line)
        for each in (each for each in self.draft.blocks if each.name and each.name == block.name):
            self.doubts.setdefault("jFuzzyLogic keeps only the last RULEBLOCK of a name", line)
            if self.dialect == JFUZZYLOGIC:
                each.texts = []
                self.draft.note("a later RULEBLOCK of the same name replaces this one", each.line)
        self.draft.blocks.append(block)
        for statement in source.statements:
            self._set_in_block(block, statement)
        if not any(each is block for each, _, _ in self.accumulations):
            self.accumulations.append((block, None, line))
        block.and_method = block.and_method or DUALS.get(block.or_method or "", TNorm.MIN)
        block.or_method = block.or_method or DUALS[block.and_method]
        block.activation = block.activation or TNorm.MIN

    def finish(self) -> Imported:
        for output in self.draft.outputs:
            if output.name not in self.defined and len(self.draft.outputs) > 1:
                self.draft.note(f"{output.name!r} has no DEFUZZIFY, and is left out", output.line)
                self.draft.variables.remove(output)
        for line in importer.parse_texts(self.draft, left_to_right=self.dialect == JFUZZYLOGIC)[:1]:
            doubt = "jFuzzyLogic reads 'a OR b AND c' from left to right, the others take AND first"
            self.doubts[doubt] = line
        self._pass_accumulations_to_outputs()
        for output in self.draft.outputs:
            if self.dialect == JFUZZYLOGIC:
                output.defuzzifier = output.defuzzifier or Defuzzifier.COG
                output.range = output.range or _jfuzzylogic_range(output)
            if output.defuzzifier == Combination.WA:
                self._discrete_output(output)
            if output.defuzzifier not in WEIGHTED:
                output.accumulation = output.accumulation or SNorm.MAX
        if any(each.hedges for rule in self.draft.rules for each in rule.conclusions):
            self.doubts["in fuzzylite, NOT in a conclusion negates the rule's strength"] = None
            if self.dialect != FUZZYLITE:
                importer.complement_conclusions(self.draft)
        return importer.import_draft(self.draft)

    def _discrete_output(self, output: DraftVariable) -> None:
        """COGS is the centroid of accumulated singletons, in RANGE or not. Functions give some."""
        if self.dialect == FUZZYLITE:
            return
        for term in output.terms:
            if term.curve.kind not in ("Singleton", "Linear"):
                what = f"term {term.name!r} of {output.name!r}"
                message = f"COGS takes singletons, but {what} is none"
                raise FormatError(message, line=term.line, hint="use COG")
        if all(term.curve.kind == "Singleton" for term in output.terms):
            output.defuzzifier = Defuzzifier.COG
            if output.range and output.terms:
                ends = (*output.range, *importer.reach(output, []))
                output.range = min(ends), max(ends)
        elif output.merges_before_weighing:  # equal functions accumulate as one term
            firsts: dict[Curve, str] = {}
            same = {(output.name, t.name): firsts.setdefault(t.curve, t.name) for t in output.terms}
            self.draft.substitute(lambda p: p._replace(term=same.get((p.variable, p.term), p.term)))

    def _declared(self, block: FclBlock) -> DraftVariable:
        if block.name in self.variables:
            return self.variables[block.name]
        for name, variable in self.variables.items():
            if name.lower() == block.name.lower():
                return variable
        if not block.name:
            raise FormatError(f"{block.keyword} names no variable", line=block.line)
        # The tools take variables from these blocks, whatever is declared.
        self.draft.note(f"{block.name!r} is not declared in VAR_INPUT or VAR_OUTPUT", block.line)
        self.variables[block.name] = DraftVariable(block.name, block.keyword == "DEFUZZIFY")
        self.draft.variables.append(self.variables[block.name])
        return self.variables[block.name]

    def _term(self, value: Entry, variable: DraftVariable) -> DraftTerm:
        """`name :=` and then points, one number, a formula, or a dialect's named shape."""
        parts, line = _TERM.fullmatch(value.text), value.line
        if not parts:
            value.fail(f"expected TERM name := shape, but found {excerpt(value.text)}")
        name, definition = parts[1], Entry(_SIGN_GAP.sub("", parts[2]), line)
        named = _NAMED_SHAPE.fullmatch(definition.text)
        if named and (named[1].upper() == "FUNCTION" or not named[2]):
            return DraftTerm(name, Curve("Function", ()), line, formula=named[2] or named[1])
        if named:
            curve = self._named_curve(named[1], named[2], line)
        elif definition.text.startswith("("):
            curve = _points(definition)
            if self.dialect == JFUZZYLOGIC and not variable.is_output:
                curve = _first_point_counts(curve)
        else:
            curve = Curve("Singleton", (definition.number(),))
        return DraftTerm(name, curve, line)

    def _named_curve(self, name: str, parameters: str, line: int) -> Curve:
        shape = Entry(name, line).keyword(_SHAPES, "shape")
        numbers = Entry(parameters, line).numbers("[(),]")
        if shape == "Cosine":
            doubt = "jFuzzyLogic's COSINE takes the half-width first, and fuzzylite's the centre"
            self.doubts.setdefault(doubt, line)
            if self.dialect == JFUZZYLOGIC and len(numbers) > 1:
                numbers = numbers[1], 2 * numbers[0]
        notation: Notation = "fcl" if shape in NAMES["fcl"] else "fll"
        return read_curve(NAMES[notation][shape], numbers, notation, self.draft, line)

    def _set(self, variable: DraftVariable, statement: Statement) -> None:
        (key, value), line = statement.setting, statement.line
        match key:
            case "TERM":
                variable.terms.append(self._term(value, variable))
            case "RANGE":
                variable.range = value.range(r"^\(+|\)+$|\.\.")
            case "METHOD" if variable.is_output:
                variable.defuzzifier = value.keyword(_DEFUZZIFIERS, key)
            case "ACCU" if variable.is_output:
                variable.accumulation = self._s_norm(key, value)
            case "DEFAULT" if variable.is_output:
                for word in value.text.replace("|", " ").split():
                    if word.upper() == "NC":
                        self.draft.note_previous_value(f"DEFAULT := NC of {variable.name!r}", line)
                    else:
                        variable.default = Entry(word, line).number()
            case "LOCK":
                variable.clipped_at = line if "RANGE" in value.text.upper() else None
                if re.search("PREVIOUS|VALID", value.text.upper()):
                    self.draft.note_previous_value(f"LOCK of {variable.name!r}", line)
            case "ENABLED":
                variable.disabled_at = value.line_if(False, key)
            case _:
                value.fail(f"{excerpt(statement.text)} is no setting of {variable.name!r}")

    def _set_in_block(self, block: DraftBlock, statement: Statement) -> None:
        key, value = statement.setting
        match key:
            case "RULE":
                block.texts.append(Entry(_RULE_NUMBER.sub("", value.text), value.line))
            case "AND":
                block.and_method = value.keyword(_T_NORMS, "AND method")
                block.or_method = self._partner(block.and_method, block.or_method, value.line)
            case "OR":
                block.or_method = self._s_norm(key, value)
                block.and_method = self._partner(block.or_method, block.and_method, value.line)
            case "ACT":
                block.activation = value.keyword(_T_NORMS, "ACT method")
            case "ACCU":
                if method := self._s_norm(key, value):
                    self.accumulations.append((block, method, value.line))
            case "ENABLED":
                block.disabled_at = value.line_if(False, key)
            case _:
                value.fail(f"expected RULE, AND, OR, ACT or ACCU, not {excerpt(statement.text)}")

    def _partner(self, method: str | None, other: str | None, line: int) -> str | None:
        """What the other connector's method becomes when this one is set."""
        partner = syntax.JFUZZYLOGIC_PARTNERS.get(method or "")
        if partner and partner != (other or DUALS.get(method or "")):
            self.doubts.setdefault("in jFuzzyLogic, the last of AND and OR sets both methods", line)
        return partner if partner and self.dialect == JFUZZYLOGIC else other

    def _s_norm(self, key: str, value: Entry) -> str | None:
        if value.text.upper() == "NSUM":
            doubt = (
                "NSUM is the bounded sum in jFuzzyLogic and fuzzylite, a plain sum in the standard"
            )
            self.doubts.setdefault(doubt, value.line)
            if self.dialect != syntax.IEC or key == "OR":
                return SNorm.BSUM  # divided point by point, the sum is merely bounded
        return value.keyword(_S_NORMS, f"{key} method")

    def _pass_accumulations_to_outputs(self) -> None:
        own = {output.name for output in self.draft.outputs if output.accumulation}
        for block, stated, line in self.accumulations:
            concluded = (each.variable for rule in block.rules for each in rule.conclusions)
            for name in dict.fromkeys(concluded):
                output, method = self.variables[name], stated
                if not stated and name not in own:
                    self.doubts.setdefault("without ACCU, jFuzzyLogic sums the rules", line)
                    method = SNorm.SUM if self.dialect == JFUZZYLOGIC else None
                if method and output.accumulation not in (None, method):
                    methods = f"{output.accumulation} and {method}"
                    message = f"ACCU gives {name!r} two methods, {methods}; FML has room for one"
                    raise FormatError(message, line=line)
                output.accumulation = method or output.accumulation


def _points(definition: Entry) -> Curve:
    if rest := _POINT.sub("", definition.text).replace(",", " ").strip():
        definition.fail(f"expected a point such as (0, 1), but found {excerpt(rest)}")
    words = (word.strip() for point in _POINT.findall(definition.text) for word in point)
    return Curve("Discrete", tuple(Entry(word, definition.line).number() for word in words))


def _first_point_counts(curve: Curve) -> Curve:
    """At a vertical edge jFuzzyLogic gives the degree of the first point, and FML the highest."""
    numbers = list(curve.parameters)
    for at in range(2, len(numbers), 2):
        if numbers[at] == curve.parameters[at - 2] and numbers[at + 1] > numbers[at - 1]:
            numbers[at] += tiny_step(numbers[at], (0, 1))
        elif curve.parameters[at] == curve.parameters[at - 2]:
            numbers[at] = numbers[at - 2]
    return curve._replace(parameters=tuple(numbers))


def _jfuzzylogic_range(output: DraftVariable) -> tuple[float, float] | None:
    """Without RANGE, jFuzzyLogic follows the tails of bells and sigmoids further than FML does."""
    ends: list[float] = []
    for kind, numbers, _ in (term.curve for term in output.terms):
        if kind == "Bell" and numbers[2] > 0.01:
            tails = [(numbers[0], numbers[1] * 999 ** (0.5 / numbers[2]))]
        elif kind in ("Sigmoid", "SigmoidExcess"):
            pairs = zip(numbers[::3], numbers[1:3], strict=True)
            tails = [(center, 9 / slope) for center, slope in pairs if slope]
        else:
            tails = []
        ends += (center + side * tail for center, tail in tails for side in (-1, 1))
    if not ends:
        return None
    others = (t.curve for t in output.terms if t.curve.kind not in ("Bell", "Linear"))
    ends += (x for curve in others for x in importer.extent_of(definition_of(curve)))
    return min(ends), max(ends)

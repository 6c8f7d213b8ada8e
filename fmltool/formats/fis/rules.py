"""The lines under `[Rules]`: `2 0 -1, 3 (0.5) : 1`, or sentences."""

import math
import re

from fmltool.errors import FormatError
from fmltool.formats.exchange.draft import Draft, DraftBlock, DraftVariable
from fmltool.formats.exchange.text import check_rule_count, excerpt, read_number
from fmltool.formats.fis.sections import Entry
from fmltool.formats.fis.vocabulary import HEDGES
from fmltool.formats.rule_text import Group, Statement, TextRule
from fmltool.model import Connector, Modifier

_INDEXED = re.compile(r"([^(]*)\(([^)]*)\)\s*:\s*(\S+)")
_SENTENCE = re.compile(r"(?:\d+\.\s*)?(if\b.*)", re.IGNORECASE)
_CONNECTORS = {1.0: Connector.AND, 2.0: Connector.OR}


def read_rules(entries: list[Entry], block: DraftBlock, draft: Draft) -> None:
    check_rule_count(len(entries), entries[-1].line if entries else None)
    reader = _IndexReader(draft)
    for text, line in entries:
        if sentence := _SENTENCE.match(text):
            block.texts.append((sentence[1], line))
        elif rule := reader.rule(text, line):
            block.rules.append(rule)


class _IndexReader:
    def __init__(self, draft: Draft) -> None:
        self.draft, self.input_count = draft, len(draft.inputs)
        self.known: dict[tuple[int, str], Statement | None] = {}

    def rule(self, text: str, line: int) -> TextRule | None:
        indexes, weight, connector = self._parts(text, line)
        stated = [self._statement(column, index, line) for column, index in enumerate(indexes)]
        conditions = tuple(filter(None, stated[: self.input_count]))
        conclusions = tuple(filter(None, stated[self.input_count :]))
        if not conclusions or (not conditions and connector == Connector.OR):
            self.draft.note("a rule without a condition or a conclusion is left out", line)
            return None
        conditions = conditions or (self._always(line),)
        condition = Group(connector, conditions) if len(conditions) > 1 else conditions[0]
        return TextRule(condition, conclusions, (), weight, line)

    def _parts(self, text: str, line: int) -> tuple[list[str], float, str]:
        parts = _INDEXED.fullmatch(text)
        if not parts:
            message = f"expected a rule such as '1 2, 1 (1) : 1', but found {excerpt(text)}"
            raise FormatError(message, line=line)
        indexes = parts[1].replace(",", " ").split()
        halves = parts[1].split(",")
        comma_fits = len(halves) != 2 or len(halves[0].split()) == self.input_count
        if len(indexes) != len(self.draft.variables) or not comma_fits:
            wanted = f"{self.input_count} indexes, a comma and {len(self.draft.outputs)} more"
            raise FormatError(f"the rule needs {wanted}, not {excerpt(parts[1])}", line=line)
        connector = _CONNECTORS.get(read_number(parts[3], line))
        if connector is None:
            message = f"a rule ends in 1 for 'and' or 2 for 'or', not in {excerpt(parts[3])}"
            raise FormatError(message, line=line)
        return indexes, read_number(parts[2], line), connector

    def _statement(self, column: int, index: str, line: int) -> Statement | None:
        if (column, index) not in self.known:
            self.known[column, index] = self._decode(self.draft.variables[column], index, line)
        return self.known[column, index]

    def _decode(self, variable: DraftVariable, index: str, line: int) -> Statement | None:
        """0 leaves the variable out, a minus is `not`, and a fraction is a hedge."""
        number = read_number(index, line)
        if number == 0:
            return None
        if not abs(number) < len(variable.terms) + 1 or not variable.terms:
            message = f"{variable.name!r} has {len(variable.terms)} terms, and no term {index}"
            raise FormatError(message, line=line)
        place, hundredths = divmod(round(abs(number) * 100), 100)
        hedges = HEDGES.get(hundredths)
        whole = math.isclose(place + hundredths / 100, abs(number))
        if hedges is None or not whole or (place == 0 and hedges != (Modifier.ANY,)):
            raise FormatError(f"the fraction of the index {index} is no known hedge", line=line)
        if Modifier.INTENSIFY in hedges:
            message = "the hedge .3 is read as in fuzzylite, as intensify; Octave takes the cube"
            self.draft.note(message, line)
        negation = (Modifier.NOT,) if number < 0 else ()
        return Statement(variable.name, variable.terms[max(place - 1, 0)].name, negation + hedges)

    def _always(self, line: int) -> Statement:
        self.draft.note("a rule without a condition always fires", line)
        for variable in self.draft.inputs:
            if variable.terms:
                return Statement(variable.name, variable.terms[0].name, (Modifier.ANY,))
        raise FormatError("the rule has no condition, and no input has a term", line=line)

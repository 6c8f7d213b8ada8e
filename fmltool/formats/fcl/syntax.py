"""The layout of an FCL file, and how it shows which of the three dialects it is in."""

import re
from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from itertools import chain
from typing import NamedTuple

from fmltool.errors import FormatError
from fmltool.formats.exchange.curves import NAMES
from fmltool.formats.exchange.text import DUALS, Entry, excerpt, meanings
from fmltool.model import SNorm, TNorm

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

_SETTING = re.compile(r"(\w*)\s*(?::=?)?\s*")
_COMMENT = re.compile(r"\(\*.*?(?:\*\)|\Z)|/\*.*?(?:\*/|\Z)|(?://|#)[^\n]*", re.DOTALL)
_WORD = rf"(?!(?:{_KEYWORDS}|RULE)\b) [^\s:;]++ (?!\s*:)"
"""A word in the name of a block. A name of several words must end with its line."""
# fuzzylite ends no rule with a semicolon, so a statement also ends where the next one starts.
_PIECE = re.compile(
    rf"""
      (?P<named>{_NAMED}) \b [ \t]*+ (?P<name> {_WORD} (?: (?:[ \t]++ {_WORD})++ (?=[ \t]*+\n) )? )?
    | (?P<keyword>{_KEYWORDS}) \b (?!\s*:)
    | [^\s;] (?: [^;\n]++ | \n (?! [ \t]*+ (?: (?:{_KEYWORDS}|TERM)\b | RULE\b[^:\n]*+:
                                       | (?:AND|OR|ACT|ACCU|METHOD|DEFAULT|RANGE) [ \t]*+ : ) ) )*+
    """,
    re.IGNORECASE | re.VERBOSE,
)


class Statement(NamedTuple):
    text: str
    line: int
    has_semicolon: bool = True

    @property
    def setting(self) -> tuple[str, Entry]:
        """The first word in upper case, and what follows it and any `:` or `:=`."""
        _, key, value = _SETTING.split(self.text, maxsplit=1)
        return key.upper(), Entry(value, self.line)


@dataclass
class FclBlock:
    keyword: str
    name: str
    line: int
    statements: list[Statement] = field(default_factory=list)


Piece = FclBlock | Statement


def split_blocks(text: str) -> tuple[FclBlock, list[FclBlock]]:
    """The function block's heading, and the blocks inside it."""
    pieces = _pieces(_COMMENT.sub(lambda comment: " " + "\n" * comment[0].count("\n"), text))
    heading = next(pieces, Statement("", 1))
    if not isinstance(heading, FclBlock) or heading.keyword != "FUNCTION_BLOCK":
        raise _unexpected(heading, "FUNCTION_BLOCK")
    blocks = []
    for block in _until("END_FUNCTION_BLOCK", heading, pieces):
        if not isinstance(block, FclBlock) or block.keyword not in _ENDS:
            raise _unexpected(block, "a block such as VAR_INPUT, FUZZIFY or RULEBLOCK")
        blocks.append(block)
        for piece in _until(_ENDS[block.keyword], block, pieces):
            if isinstance(piece, FclBlock):
                raise _unexpected(piece, _ENDS[block.keyword])
            block.statements.append(piece)
    for piece in pieces:
        if isinstance(piece, FclBlock) and piece.keyword == "FUNCTION_BLOCK":
            message = "a second FUNCTION_BLOCK starts here, and a file can hold one system"
            raise FormatError(message, line=piece.line, hint="give each block its own file")
        raise _unexpected(piece, "the end of the file")
    return heading, blocks


def _until(end: str, block: FclBlock, pieces: Iterator[Piece]) -> Iterator[Piece]:
    for piece in pieces:
        if isinstance(piece, FclBlock) and piece.keyword == end:
            return
        yield piece
    hint = "is the file cut short, or a comment left open?"
    raise FormatError(f"{block.keyword} has no {end}", line=block.line, hint=hint)


def _pieces(text: str) -> Iterator[Piece]:
    line, counted = 1, 0
    for piece in _PIECE.finditer(text):
        line += text.count("\n", counted, piece.start())
        counted = piece.start()
        if keyword := piece["named"] or piece["keyword"]:
            yield FclBlock(keyword.upper(), piece["name"] or "", line)
        else:
            yield Statement(piece[0].strip(), line, text.startswith(";", piece.end()))


def _unexpected(piece: Piece, wanted: str) -> FormatError:
    found = excerpt(piece.keyword if isinstance(piece, FclBlock) else piece.text)
    return FormatError(f"expected {wanted}, but found {found}", line=piece.line)


JFUZZYLOGIC, IEC, FUZZYLITE = DIALECTS = ("jfuzzylogic", "iec", "fuzzylite")

SIGNATURES = {
    JFUZZYLOGIC: "// FCL in jFuzzyLogic's dialect",
    IEC: "(* FCL in the dialect of IEC 61131-7 *)",
    FUZZYLITE: "// FCL in fuzzylite's dialect",
}
_SIGNED = {
    JFUZZYLOGIC: re.compile(r"jFuzzyLogic's dialect", re.IGNORECASE),
    FUZZYLITE: re.compile(r"generated with \w*fuzzylite|fuzzylite's dialect", re.IGNORECASE),
    # The first release of fmltool left standard FCL unsigned, in exactly this layout.
    IEC: re.compile(
        r"dialect of IEC 61131-7|\AFUNCTION_BLOCK \w+\n(\nVAR_\w+\n(  \w+ : REAL;\n)+END_VAR\n){2}"
        r"(\n(DE)?FUZZIFY \w+\n(  TERM \w+ := [-(\d][^\n;]*;\n)*+"
        r"(  METHOD : \w+;\n  DEFAULT := \S+;\n  RANGE := [^\n]*;\n)?END_\w+\n)++"
        r"(\nRULEBLOCK \w+\n(  AND : \w+;\n)?(  OR : \w+;\n)?(  ACT : \w+;\n)?  ACCU : \w+;\n"
        r"(  RULE \d+ : IF [^\n]*;\n)++END_RULEBLOCK\n)++\nEND_FUNCTION_BLOCK\n\Z"
    ),
}

_PAIRS: dict[str, str] = {TNorm.HPROD: SNorm.ESUM, SNorm.ESUM: TNorm.HPROD}
JFUZZYLOGIC_PARTNERS: Mapping[str, str] = {**DUALS, **_PAIRS}
"""There, naming either the and-method or the or-method sets both."""

_JFUZZYLOGIC_METHODS = {*chain(*meanings(JFUZZYLOGIC))} - {*chain(*meanings(IEC, FUZZYLITE))}
_SHAPE = re.compile(r":=\s*([A-Za-z]\w*)")


def likely_dialects(text: str, blocks: list[FclBlock]) -> list[str]:
    """The dialect that a comment names, or else those that allow most of the file's features."""
    if signed := [dialect for dialect, pattern in _SIGNED.items() if pattern.search(text)]:
        return signed
    votes = Counter(chain(*dict(_features(blocks)).values()))
    return [each for each in DIALECTS if votes[each] == max(votes.values(), default=0)]


def _features(blocks: list[FclBlock]) -> Iterator[tuple[str, tuple[str, ...]]]:
    """What the file has that only some dialects allow, each with those dialects."""
    statements = ((block.keyword, *each.setting) for block in blocks for each in block.statements)
    settings = [(block, key, value.text) for block, key, value in statements]
    if not any(key == "ACCU" for _, key, _ in settings):
        methods = (value.upper() for _, key, value in settings if key == "METHOD")
        weighed = all(method.startswith("COGS") for method in methods)
        yield "no ACCU", (JFUZZYLOGIC, FUZZYLITE) if weighed else (JFUZZYLOGIC,)
    for block, key, value in settings:
        if key == "RULE":
            if "then" not in value:
                yield "capitals in rules", (JFUZZYLOGIC, IEC)
        elif key == "TERM" and (shape := _SHAPE.search(value)):
            if shape[1] in ("Cosine", "Function"):  # fuzzylite knows only this spelling
                yield "shared shape", (JFUZZYLOGIC, FUZZYLITE)
            elif shape[1].upper() in (*NAMES["fcl"], "COSINE", "FUNCTION"):
                yield "jFuzzyLogic's shape", (JFUZZYLOGIC,)
            elif shape[1] in NAMES["fll"]:
                yield "fuzzylite's shape", (FUZZYLITE,)
        elif key == "ACCU":
            yield f"ACCU in {block}", (JFUZZYLOGIC, IEC) if block == "RULEBLOCK" else (FUZZYLITE,)
        elif key in ("LOCK", "ENABLED") or (block, key) == ("FUZZIFY", "RANGE"):
            yield "fuzzylite's setting", (FUZZYLITE,)
        if value.upper() in _JFUZZYLOGIC_METHODS:
            yield "jFuzzyLogic's method", (JFUZZYLOGIC,)

"""The layout of an FCL file: one function block, whose inner blocks hold statements."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

from fmltool.errors import FormatError
from fmltool.formats.exchange.text import excerpt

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
# fuzzylite ends no rule with a semicolon, so a statement also ends where the next one starts.
_PIECE = re.compile(
    rf"""
      (?P<named>{_NAMED}) \b [ \t]*+ (?P<name> (?!(?:{_KEYWORDS}|RULE)\b) [^\s:;]++ (?!\s*:) )?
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
    def setting(self) -> tuple[str, str]:
        """The first word in upper case, and what follows it and any `:` or `:=`."""
        _, key, value = _SETTING.split(self.text, maxsplit=1)
        return key.upper(), value


@dataclass
class Block:
    keyword: str
    name: str
    line: int
    statements: list[Statement] = field(default_factory=list)


Piece = Block | Statement


def split_blocks(text: str) -> tuple[Block, list[Block]]:
    """The function block's heading, and the blocks inside it."""
    pieces = _pieces(_COMMENT.sub(lambda comment: " " + "\n" * comment[0].count("\n"), text))
    heading = next(pieces, Statement("", 1))
    if not isinstance(heading, Block) or heading.keyword != "FUNCTION_BLOCK":
        raise _unexpected(heading, "FUNCTION_BLOCK")
    blocks = []
    for block in _until("END_FUNCTION_BLOCK", heading, pieces):
        if not isinstance(block, Block) or block.keyword not in _ENDS:
            raise _unexpected(block, "a block such as VAR_INPUT, FUZZIFY or RULEBLOCK")
        blocks.append(block)
        for piece in _until(_ENDS[block.keyword], block, pieces):
            if isinstance(piece, Block):
                raise _unexpected(piece, _ENDS[block.keyword])
            block.statements.append(piece)
    for piece in pieces:
        if isinstance(piece, Block) and piece.keyword == "FUNCTION_BLOCK":
            message = "a second FUNCTION_BLOCK starts here, and a file can hold one system"
            raise FormatError(message, line=piece.line, hint="give each block its own file")
        raise _unexpected(piece, "the end of the file")
    return heading, blocks


def _until(end: str, block: Block, pieces: Iterator[Piece]) -> Iterator[Piece]:
    for piece in pieces:
        if isinstance(piece, Block) and piece.keyword == end:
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
            yield Block(keyword.upper(), piece["name"] or "", line)
        else:
            yield Statement(piece[0].strip(), line, text.startswith(";", piece.end()))


def _unexpected(piece: Piece, wanted: str) -> FormatError:
    found = excerpt(piece.keyword if isinstance(piece, Block) else piece.text)
    return FormatError(f"expected {wanted}, but found {found}", line=piece.line)

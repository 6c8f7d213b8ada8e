"""The three dialects of FCL, and how a file shows which one it is in."""

import re
from collections import Counter
from collections.abc import Iterator, Mapping

from fmltool.formats.exchange.curves import NAMES
from fmltool.formats.exchange.operators import DUALS
from fmltool.model import SNorm, TNorm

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

_JFUZZYLOGIC_METHODS = {
    "COGF",
    "SUM",
    "PROBOR",
    "DMIN",
    "DMAX",
    "NIPMIN",
    "NIPMAX",
    "HAMACHER",
    "EINSTEIN",
}
_SHAPE = re.compile(r":=\s*([A-Za-z]\w*)")


Setting = tuple[str, str, str]
"""The keyword of a block, and the key (in upper case) and value of a statement in it."""


def likely_dialects(text: str, settings: list[Setting]) -> list[str]:
    """The dialect that a comment names, or else those that allow most of the file's features."""
    if signed := [dialect for dialect, pattern in _SIGNED.items() if pattern.search(text)]:
        return signed
    votes = Counter(
        dialect for allowing in dict(_features(settings)).values() for dialect in allowing
    )
    return [each for each in DIALECTS if votes[each] == max(votes.values(), default=0)]


def _features(settings: list[Setting]) -> Iterator[tuple[str, tuple[str, ...]]]:
    """What the file has that only some dialects allow, each with those dialects."""
    if not any(key == "ACCU" for _, key, _ in settings):
        weighed = all(
            value.upper().startswith("COGS") for _, key, value in settings if key == "METHOD"
        )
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

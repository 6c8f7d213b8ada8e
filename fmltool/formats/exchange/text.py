"""Text and numbers, as all three formats write them."""

from collections.abc import Iterable, Iterator, Mapping
from typing import TypeVar

from fmltool.common.decoding import Decoded, decode
from fmltool.common.text import shortened
from fmltool.errors import FormatError, did_you_mean
from fmltool.model import Interval

MOST_BYTES = 16_000_000
MOST_RULES = 100_000

Meaning = TypeVar("Meaning")


def read_text(data: bytes, encoding: str | None) -> Decoded:
    """The file's text, with a line feed at the end of each line."""
    if len(data) > MOST_BYTES:
        raise FormatError(f"the file is larger than the limit of {MOST_BYTES:,} bytes", line=1)
    decoded = decode(data, encoding)
    return decoded._replace(text=decoded.text.replace("\r\n", "\n").replace("\r", "\n"))


def numbered_lines(text: str) -> Iterator[tuple[int, str]]:
    """The lines that are not empty, without the blanks around them."""
    for number, line in enumerate(text.split("\n"), 1):
        if stripped := line.strip():
            yield number, stripped


def check_rule_count(count: int, line: int | None) -> None:
    if count > MOST_RULES:
        raise FormatError(f"the file has more than the limit of {MOST_RULES:,} rules", line=line)


def excerpt(text: str) -> str:
    """Some of the user's text, for a message."""
    return repr(shortened(text, 60))


def read_number(word: str, line: int | None) -> float:
    try:
        return float(word)
    except ValueError:
        hint = "write decimals with a point" if "," in word else None
        message = f"expected a number, but found {excerpt(word)}"
        raise FormatError(message, line=line, hint=hint) from None


def read_numbers(text: str, line: int | None) -> tuple[float, ...]:
    return tuple([read_number(word, line) for word in text.split()])


def read_range(text: str, line: int) -> Interval:
    ends = read_numbers(text, line)
    if len(ends) != 2 or not ends[0] <= ends[1]:  # Sugeno outputs come with [0 0]
        message = f"a range is two numbers, the lower one first, not {excerpt(text.strip())}"
        raise FormatError(message, line=line)
    return ends[0], ends[1]


def read_keyword(word: str, meanings: Mapping[str, Meaning], what: str, line: int) -> Meaning:
    """What a keyword means, in whatever case it is written."""
    if word in meanings:
        return meanings[word]
    for known, meaning in meanings.items():
        if known.lower() == word.lower():
            return meaning
    hint = did_you_mean(word[:60], meanings) or f"use one of {', '.join(filter(None, meanings))}"
    if ":" in word:
        raise FormatError(f"a ';' is missing in the {what} {excerpt(word)}", line=line)
    raise FormatError(f"the {what} {excerpt(word)} is not supported", line=line, hint=hint)


def read_truth(word: str, what: str, line: int) -> bool:
    return read_keyword(word, {"true": True, "false": False, "1": True, "0": False}, what, line)


def write_number(number: float) -> str:
    """The shortest text that gives the same number back, and that IEC 61131 allows."""
    digits, e, exponent = repr(float(number)).partition("e")
    if e and "." not in digits:
        return f"{digits}.0e{exponent}"
    return f"{digits}e{exponent}" if e else digits.removesuffix(".0")


def write_numbers(numbers: Iterable[float]) -> str:
    return " ".join(map(write_number, numbers))

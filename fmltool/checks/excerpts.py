"""The line that a diagnostic is about, and the part of it that the message names."""

import re

WIDEST = 200
_FARTHEST = 10_000
"""A file may be one long line, and must not be searched whole for each diagnostic."""
_NAMED = re.compile(r"'([^']{0,200})'|\"([^\"]{1,200})\"|<([\w.-]+)>")
_SURROUNDINGS = ('""', "''", "><", "< ", "<>", "</", " =", "  ")


def subject_in(line: str, message: str) -> tuple[int, int] | None:
    """Where the line holds a quoted text or an <element> of the message: the first that it does."""
    line = line[:_FARTHEST]
    for match in _NAMED.finditer(message):
        text = match[1] or match[2] or match[3]
        for around in _SURROUNDINGS if text and text in line else ():
            start = line.find(text.join(around)) + 1
            if start:
                return start, start + len(text)
    return None


def excerpt(line: str, message: str) -> str:
    """The line or, if it is very long, the part around the message's subject."""
    if len(line) <= WIDEST:
        return line
    subject, _ = subject_in(line, message) or (0, 0)
    start = max(subject - WIDEST // 3, 0)
    return "…" * (start > 0) + line[start : start + WIDEST] + "…" * (start + WIDEST < len(line))

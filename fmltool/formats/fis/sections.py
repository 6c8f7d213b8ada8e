"""The layout of a `.fis` file: `[Sections]` of `Key=value` lines, and the lines of `[Rules]`."""

import re
from dataclasses import dataclass, field
from typing import NamedTuple

from fmltool.common.text import single_spaced
from fmltool.errors import FormatError
from fmltool.formats.exchange.draft import Draft
from fmltool.formats.exchange.text import excerpt, numbered_lines, read_number

_HEADING = re.compile(r"\[\s*(system|rules|input|output)\s*(\d{0,9})\s*\]", re.IGNORECASE)
_QUOTED_OR_COMMENT = re.compile(r"""('[^']*'|"[^"]*")|(?:[%#]|//).*""")


class Entry(NamedTuple):
    text: str
    line: int

    @property
    def unquoted(self) -> str:
        quoted = len(self.text) > 1 and self.text[0] == self.text[-1] and self.text[0] in "'\""
        return single_spaced(self.text[1:-1] if quoted else self.text)


@dataclass
class Section:
    title: str
    line: int
    entries: dict[str, Entry] = field(default_factory=dict)
    """By key, in lower case. Each is taken out as it is read."""
    rules: list[Entry] = field(default_factory=list)

    def take(self, key: str) -> Entry:
        if key.lower() not in self.entries:
            raise FormatError(f"[{self.title}] has no {key}", line=self.line)
        return self.entries.pop(key.lower())

    def check_count(self, key: str, found: int, draft: Draft) -> None:
        """A lost line shows in the count that a file states; an added one is often not counted."""
        stated = self.entries.pop(key.lower(), None)
        if stated and (count := read_number(*stated)) != found:
            message = f"{key} is {count:g}, but the file has {found}"
            if not count < found:
                raise FormatError(message, line=stated.line, hint="is it cut short?")
            draft.note(f"{message}; all are read", stated.line)


def split_sections(text: str) -> dict[str, Section]:
    """The sections by title, which is spelled as in `Input1`."""
    sections: dict[str, Section] = {}
    section = None
    for number, whole in numbered_lines(text):
        if not (line := _QUOTED_OR_COMMENT.sub(r"\1", whole).strip()):
            continue
        if heading := _HEADING.fullmatch(line):
            title = heading[1].title() + heading[2].lstrip("0")
            if title in sections:
                raise FormatError(f"[{title}] stands twice", line=number)
            section = sections[title] = Section(title, number)
        elif section is None:
            raise FormatError(f"expected [System], but found {excerpt(line)}", line=number)
        elif section.title == "Rules":
            section.rules.append(Entry(line, number))
        else:
            _add_entry(section, line, number)
    return sections


def _add_entry(section: Section, line: str, number: int) -> None:
    key, equals, value = (part.strip() for part in line.partition("="))
    if not equals:
        raise FormatError(f"expected Key=value, but found {excerpt(line)}", line=number)
    if key.lower() in section.entries:
        raise FormatError(f"{excerpt(key)} stands twice in [{section.title}]", line=number)
    section.entries[key.lower()] = Entry(value.removesuffix(";"), number)

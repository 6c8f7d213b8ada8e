"""From bytes to text, for tables and system files alike."""

import codecs
import json
import re
from typing import NamedTuple

from fmltool.common.text import shortened
from fmltool.errors import FormatError

ENCODING_HINT = "name its encoding with --encoding, or save it as UTF-8"

_SAMPLE_BYTES = 2**16
# The detector uses the web's names, which stand for these larger Windows code pages.
_WINDOWS_CODECS = {"Big5": "cp950", "Shift_JIS": "cp932", "EUC-KR": "cp949"}
_NON_ASCII_WORD = re.compile(r"\w{0,20}[^\x00-\x7f](?:\w|[^\x00-\x7f])*")


class Decoded(NamedTuple):
    """`encoding` is a Python codec. `guessed` says that it is a code page, which may be wrong."""

    text: str
    encoding: str
    guessed: bool

    @property
    def note(self) -> str | None:
        """What to tell the user about a guess."""
        return guess_note(self.encoding, self.text) if self.guessed else None


def decode(data: bytes, encoding: str | None = None) -> Decoded:
    """The text of a file, without a byte-order mark. Line ends stay as they are."""
    encoding, guessed = find_encoding(data, encoding)
    try:
        return Decoded(data.decode(encoding).removeprefix("\ufeff"), encoding, guessed)
    except UnicodeError:
        raise FormatError(f"is not {encoding} text throughout", hint=ENCODING_HINT) from None


def find_encoding(data: bytes, given: str | None = None) -> tuple[str, bool]:
    """The codec for some whole lines, and whether it is a guess.

    Unicode is read as such even if a code page is given: one option serves all files of a command.
    """
    given = given and _codec(given)
    if given and given.startswith("utf"):
        return given, False
    if (unicode := json.detect_encoding(data)) != "utf-8":  # by a byte-order mark or zero bytes
        return unicode, False
    if data.isascii():
        return given or "utf-8", False
    from chardetng_py import detect

    lines = b"\n".join(line for line in data.splitlines() if not line.isascii()) + b"\n"
    found = detect(lines[: lines.find(b"\n", _SAMPLE_BYTES) + 1 or None], allow_utf8=True)
    if found == "UTF-8":
        return "utf-8", False
    return given or _codec(_WINDOWS_CODECS.get(found, found)), not given


def guess_note(encoding: str, text: str) -> str:
    """Show a guessed code page by the first word of `text` that depends on it."""
    word = _NON_ASCII_WORD.search(text)
    example = f", e.g. {shortened(word[0], 30)!r}" if word else ""
    return f"read as {encoding}{example}; if that is wrong, {ENCODING_HINT}"


def _codec(name: str) -> str:
    try:
        "".encode(name)  # codecs such as zlib are no text encodings
    except (LookupError, ValueError):
        hint = "try one such as utf-8, cp1252 or big5"
        raise FormatError(f"{name!r} is not a known text encoding", hint=hint) from None
    return codecs.lookup(name).name

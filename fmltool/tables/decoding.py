"""From a stream of bytes to blocks of whole lines."""

import codecs
import io
from collections.abc import Iterator, Sequence
from typing import BinaryIO

from fmltool.common.text import folded
from fmltool.errors import TableError, warn

BLOCK_BYTES = 2**22
LONGEST_LINE = 2**24

_WIDE = ["utf_8", "utf_16", "utf_16_le", "utf_16_be", "utf_32"]
_NARROW = ["utf_8", "cp1252", "cp950", "gb18030", "cp932", "cp949", "cp874"]
_NARROW += ["cp1250", "cp1251", "cp1253", "cp1254", "cp1255", "cp1256", "cp1257"]
_NAME_IT = "name its encoding with --encoding, or save it as UTF-8"


def text_blocks(
    stream: BinaryIO, source: str, encoding: str | None, names: Sequence[str]
) -> Iterator[str]:
    """The text, in blocks that each end with a line feed, whatever ended its lines."""
    line_ends = io.IncrementalNewlineDecoder(None, translate=True)
    unfinished = ""
    for text in _decoded(stream, source, encoding, names):
        lines, end, unfinished = (unfinished + line_ends.decode(text)).rpartition("\n")
        if len(unfinished) > LONGEST_LINE:
            raise TableError(f"has a line of more than {LONGEST_LINE:,} characters", file=source)
        if end:
            yield lines + end
    if unfinished := unfinished.rstrip("\x1a"):  # the end-of-file mark of DOS
        yield unfinished + "\n"


def _decoded(
    stream: BinaryIO, source: str, encoding: str | None, names: Sequence[str]
) -> Iterator[str]:
    block = stream.read(BLOCK_BYTES)
    while block and not encoding and block.isascii() and b"\0" not in block:
        yield block.decode("ascii")
        block = stream.read(BLOCK_BYTES)
    if not block:
        return
    if not encoding and b"\0" not in block:
        block += stream.readline(BLOCK_BYTES)  # so that no character is cut in two
    encoding = encoding or _detect(block, source, names)
    try:
        "".encode(encoding)  # codecs such as zlib are no text encodings
        decoder = codecs.getincrementaldecoder(encoding)()
        yield decoder.decode(block).removeprefix("\ufeff")
        while block := stream.read(BLOCK_BYTES):
            yield decoder.decode(block)
        yield decoder.decode(b"", final=True)
    except LookupError:
        hint = "try one such as utf-8, cp1252 or big5"
        raise TableError(f"{encoding!r} is not a known text encoding", hint=hint) from None
    except UnicodeError:
        raise TableError(f"is not {encoding} text throughout", file=source, hint=_NAME_IT) from None


def _detect(block: bytes, source: str, names: Sequence[str]) -> str:
    """The library's candidate in which the wanted columns can be read, or else its best."""
    from charset_normalizer import CharsetMatch, from_bytes

    wide = b"\0" in block
    known = _WIDE if wide else _NARROW
    sample = block if wide else b"\n".join(x for x in block.splitlines() if not x.isascii())
    telling = [folded(name) for name in names if not name.isascii()]

    def names_read(match: CharsetMatch) -> int:
        text = folded(str(match)[: 2**16])
        return sum(name in text for name in telling)

    def merit(match: CharsetMatch) -> tuple[float, ...]:
        usual = min(map(known.index, set(known) & set(match.could_be_from_charset)), default=0)
        return names_read(match), not wide and usual == 0, -match.chaos, match.coherence, -usual

    best = max(from_bytes(sample, cp_isolation=known, threshold=10), key=merit, default=None)
    if best is None:
        raise TableError("is not a text file, xlsx or Parquet", file=source, hint=_NAME_IT)
    encoding = next(name for name in (*known, best.encoding) if name in best.could_be_from_charset)
    if not encoding.startswith("utf") and not names_read(best):
        message = f"{source}: read as {encoding}; if its text comes out wrong, {_NAME_IT}"
        warn(message)
    return encoding

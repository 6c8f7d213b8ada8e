"""From a stream of bytes to blocks of whole lines."""

import codecs
import io
from collections.abc import Iterator

from fmltool.common.decoding import ENCODING_HINT, find_encoding, guess_note
from fmltool.errors import TableError, warn
from fmltool.tables.table import Encoding

BLOCK_BYTES = 2**22
LONGEST_LINE = 2**24


def text_blocks(stream: io.BufferedReader, source: str, encoding: Encoding) -> Iterator[str]:
    """The text, in blocks that each end with a line feed, whatever ended its lines."""
    line_ends = io.IncrementalNewlineDecoder(None, translate=True)
    unfinished = ""
    for text in _decoded(stream, source, encoding):
        lines, end, unfinished = (unfinished + line_ends.decode(text)).rpartition("\n")
        if len(unfinished) > LONGEST_LINE:
            raise TableError(f"has a line of more than {LONGEST_LINE:,} characters", file=source)
        if end:
            yield lines + end
    if unfinished := unfinished.rstrip("\x1a"):  # the end-of-file mark of DOS
        yield unfinished + "\n"


def _decoded(stream: io.BufferedReader, source: str, encoding: Encoding) -> Iterator[str]:
    """The first block that is not plain ASCII settles `encoding`."""
    decoder = None
    while block := stream.read(BLOCK_BYTES):
        block += stream.readline(BLOCK_BYTES)  # so that no character of a code page is cut in two
        if not decoder and block.isascii() and b"\0" not in block and b"\x1b" not in block:
            yield block.decode("ascii")
            continue
        if not decoder:
            encoding.codec, guessed = find_encoding(block, encoding.given)
            decoder = codecs.getincrementaldecoder(encoding.codec)()
            if guessed:
                encoding.guess = guess_note(encoding.codec, block.decode(encoding.codec, "replace"))
                warn(f"{source}: {encoding.guess}")
        try:
            text = decoder.decode(block, final=not stream.peek(1))
        except UnicodeError:
            message = f"is not {encoding.codec} text throughout"
            raise TableError(message, file=source, hint=ENCODING_HINT) from None
        if encoding.guess and text.encode(str(encoding.codec), "replace") != block:
            encoding.reversible = False
        yield text.removeprefix("\ufeff")

"""The Fuzzy Control Language of IEC 61131-7, with the dialects of jFuzzyLogic and fuzzylite."""

from fmltool.formats.fcl.reader import read
from fmltool.formats.fcl.writer import write

__all__ = ["read", "write"]

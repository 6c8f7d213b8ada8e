"""The `.fis` files of MATLAB and Octave."""

from fmltool.formats.fis.reader import read
from fmltool.formats.fis.writer import write

__all__ = ["read", "write"]

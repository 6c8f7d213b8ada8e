"""The `.fis` files of MATLAB and Octave."""

from fmltool.formats.fis.reading import read
from fmltool.formats.fis.writing import write

__all__ = ["read", "write"]

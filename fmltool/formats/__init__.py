"""Reading and writing fuzzy systems as files, in the format that the suffix names."""

from fmltool.formats.loading import load
from fmltool.formats.saving import save

__all__ = ["load", "save"]

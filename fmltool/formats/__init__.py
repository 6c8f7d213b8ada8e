"""Reading and writing fuzzy systems as files, in the format that the suffix names."""

from fmltool.formats.loading import load

__all__ = ["load"]

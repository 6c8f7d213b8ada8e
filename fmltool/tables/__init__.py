"""The one reader and writer of users' tables."""

from fmltool.tables.writing import write

__all__ = ["write"]

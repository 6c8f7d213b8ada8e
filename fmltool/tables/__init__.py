"""The one reader and writer of users' tables."""

from fmltool.tables.reading import open_tables
from fmltool.tables.table import Chunk, Table
from fmltool.tables.writing import write

__all__ = ["Chunk", "Table", "open_tables", "write"]

"""Comparing names, ordering them, and keeping them apart."""

import re
import unicodedata


def single_spaced(name: str) -> str:
    """A name as FML compares it: trimmed, with single blanks."""
    return " ".join(name.split())


def folded(name: str) -> str:
    """A name without its case, its stray blanks and the form in which its accents are stored."""
    return single_spaced(unicodedata.normalize("NFKC", name.replace("\ufeff", "")).casefold())


def natural_order(name: str) -> tuple[str, str]:
    """A key that sorts game2 before game10."""
    return re.sub(r"\d+", lambda digits: digits[0].zfill(20), name), name

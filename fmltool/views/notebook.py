"""A system as HTML, which is how a notebook displays it."""

from html import escape

from fmltool.common.text import printable
from fmltool.model import FuzzySystem
from fmltool.views.outline import Section, headline, sections

_MOST_ROWS_UNFOLDED = 25


def as_html(system: FuzzySystem) -> str:
    parts = "".join(_section(section) for section in sections(system))
    # The classes keep MathJax from reading dollar signs in names as mathematics.
    return (
        '<div class="tex2jax_ignore mathjax_ignore">'
        f"<p><strong>{_text(headline(system))}</strong></p>{parts}</div>"
    )


def _section(section: Section) -> str:
    rows = [*section.rows, ("…", section.omitted)] if section.omitted else section.rows
    body = "".join(
        f'<tr><th style="text-align:left">{_text(name)}</th>'
        f'<td style="text-align:left">{_text(meaning)}</td></tr>'
        for name, meaning in rows
    )
    return (
        f"<details{' open' if len(rows) <= _MOST_ROWS_UNFOLDED else ''}>"
        f"<summary><strong>{_text(section.heading)}</strong> {_text(section.detail)}</summary>"
        f'<table style="margin-left:1em">{body}</table></details>'
    )


def _text(text: str) -> str:
    return escape(printable(text))

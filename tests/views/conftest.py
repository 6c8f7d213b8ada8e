from xml.sax.saxutils import escape

import pytest
from click.testing import CliRunner
from places import SAMPLES

from fmltool.cli import main


@pytest.fixture
def run():
    """Run the command; any exception but its exit is a failure."""
    return lambda *words: CliRunner().invoke(main, list(map(str, words)), catch_exceptions=False)


@pytest.fixture
def tipper_with(tmp_path):
    """Write a copy of the tipper in which pieces of text are replaced."""

    def write(replacements, name="edited.fml"):
        text = (SAMPLES / "tipper.fml").read_text(encoding="utf-8")
        for old, new in replacements.items():
            assert old in text
            text = text.replace(old, new)
        (tmp_path / name).write_text(text, encoding="utf-8")
        return tmp_path / name

    return write


@pytest.fixture
def tipper_naming(tipper_with):
    """Write a copy of the tipper in which the term `good` has another name."""
    return lambda name: tipper_with({'"good"': f'"{escape(name)}"', ">good<": f">{escape(name)}<"})


@pytest.fixture
def gappy_tipper(tipper_with):
    """No rule fires for good food and a service from 4 to 6."""
    wide, narrow = 'param2="4" param3="6" param4="9"', 'param2="2" param3="3" param4="4"'
    return tipper_with({wide: narrow})

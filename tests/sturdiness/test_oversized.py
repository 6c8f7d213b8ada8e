"""A result that is past a limit is refused before the work of writing it."""

from dataclasses import replace

import polars as pl
import pytest
from places import EVALUATING_PROBES, WORKLOADS

import fmltool
from fmltool.formats.exchange import exporter
from fmltool.formats.fml import document, writer
from fmltool.formats.trained import gaussian_tsk
from fmltool.tables import writing

pytestmark = pytest.mark.filterwarnings("ignore::fmltool.FmlWarning")


@pytest.mark.parametrize(
    ("suffix", "module", "limit", "work"),
    [
        (".fml", document, "MOST_MARKUP", "fmltool.formats.fml.writer._document"),
        (".fcl", exporter, "MOST_RULES", "fmltool.formats.exchange.exporter.Draft"),
        (".npz", gaussian_tsk, "_MOST_RULES", "fmltool.formats.trained.gaussian_tsk.obstacles"),
    ],
)
def test_a_system(suffix, module, limit, work, monkeypatch, tmp_path):
    system = fmltool.load(WORKLOADS / "tsk-32.fml")
    monkeypatch.setattr(module, limit, 31)
    monkeypatch.setattr(work, None)
    with pytest.raises(fmltool.FmlError, match=r"limit.* 31 "):
        system.save(tmp_path / f"out{suffix}")


def test_no_document_is_smaller_than_its_estimate():
    for path in [*EVALUATING_PROBES, WORKLOADS / "tsk-32.fml"]:
        system = fmltool.load(path)
        new = writer.write_document(replace(system, source=None), strict=False, dialect=None)
        for data, is_new in ((path.read_bytes(), False), (new.data, True)):
            assert writer._least_markup(system, is_new) <= data.count(b"<") + data.count(b"=")


def test_a_sheet(monkeypatch, tmp_path):
    monkeypatch.setattr(writing, "MOST_SHEET_ROWS", 2)
    monkeypatch.setattr(writing, "_sheet_values", None)
    blocks = [writing.Block(pl.DataFrame({"a": [1]}))] * 3
    with pytest.raises(fmltool.FmlError, match="at most 2 rows"):
        writing.write_blocks(["a"], blocks, tmp_path / "out.xlsx")

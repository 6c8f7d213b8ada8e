"""Where the tests find their files."""

import csv
import os
from pathlib import Path

import numpy as np
import pytest

ROOT = Path(__file__).parent.parent
SAMPLES = ROOT / "samples"
WORKLOADS = ROOT / "benchmarks" / "workloads"
PROBES = sorted(path for path in (ROOT / "tests/data/probes").iterdir() if path.suffix != ".csv")
EVALUATING_PROBES = [path for path in PROBES if path.with_suffix(".csv").exists()]

# Other people's files, which are not part of the project.
REFERENCE = Path(os.environ["FMLTOOL_REFERENCE"]) if "FMLTOOL_REFERENCE" in os.environ else None
needs_reference = pytest.mark.skipif(REFERENCE is None, reason="FMLTOOL_REFERENCE is not set")


def corpus(*expectations):
    """The reference corpus's files, or those with one of these entries under `expect`."""
    if REFERENCE is None:
        return []
    with (REFERENCE / "corpus/MANIFEST.tsv").open(encoding="utf-8") as manifest:
        rows = list(csv.DictReader(manifest, delimiter="\t"))
    wanted = [row for row in rows if not expectations or row["expect"] in expectations]
    return [REFERENCE / "corpus" / row["file"] for row in wanted]


def right_values(path):
    """The columns of the CSV beside a system: inputs, then the right outputs."""
    with path.with_suffix(".csv").open(encoding="utf-8") as table:
        header, *rows = csv.reader(table)
    return dict(zip(header, np.array(rows, dtype=float).T, strict=True))

import warnings

import numpy as np
import pytest
from places import SAMPLES

import fmltool


@pytest.fixture
def tune():
    """A short run of `fmltool.learn`, whose notes are left in the result."""

    def run(table=None, **options):
        with warnings.catch_warnings(action="ignore", category=fmltool.FmlWarning):
            return fmltool.learn(table, **{"generations": 40, "population": 24, **options})

    return run


@pytest.fixture
def tipper():
    return fmltool.load(SAMPLES / "tipper.fml")


@pytest.fixture
def tips():
    food, service, tip = np.loadtxt(SAMPLES / "tipper.csv", delimiter=",", skiprows=1).T
    return {"food": food, "service": service, "tip": tip}

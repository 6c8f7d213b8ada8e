import os
import signal

import pytest
from hypothesis import settings

from fmltool.engine import compiled_only
from fmltool.engine.kernels.interpreter import RUN

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=50)
settings.load_profile("seeded")
os.environ.setdefault("MPLBACKEND", "Agg")
# A job in the background ignores Ctrl-C, and the tests that send it would never end.
signal.signal(signal.SIGINT, signal.default_int_handler)


@pytest.fixture(autouse=True, scope="session")
def compiled_engine():
    """A test runs the same code wherever it comes in the order."""
    with compiled_only():
        yield


@pytest.fixture
def interpret(monkeypatch):
    """Call this to run the engine uncompiled for the rest of a test."""

    def switch():
        for entry in RUN.values():
            monkeypatch.setattr(entry, "function", None)
            monkeypatch.setattr(entry, "for_job", lambda *_, entry=entry: entry.interpreted)

    return switch

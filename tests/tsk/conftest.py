import numpy as np
import pytest
from click.testing import CliRunner

from fmltool.cli import main
from fmltool.formats.trained.gaussian_tsk import GaussianTsk


@pytest.fixture
def random():
    return np.random.default_rng(7)


@pytest.fixture
def scatter(random):
    """Five rules over three inputs, with two outputs."""
    shape = (5, 3)
    return GaussianTsk(
        random.normal(size=shape), random.uniform(0.6, 2, shape), random.normal(size=(2, 5, 4))
    )


@pytest.fixture
def arrays(scatter):
    """The same rules as our own arrays, with the first output only."""
    return vars(scatter) | {"coefficients": scatter.coefficients[0]}


@pytest.fixture
def by_hand():
    """The textbook formula, with nothing shared with the package."""

    def outputs(centers, sigmas, coefficients, rows):
        strengths = np.exp(-((rows[:, None] - centers) ** 2) / (2 * sigmas**2)).prod(axis=2)
        proposals = coefficients[:, 0] + rows @ coefficients[:, 1:].T
        return (strengths * proposals).sum(axis=1) / strengths.sum(axis=1)

    return outputs


@pytest.fixture
def run(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return lambda *words: CliRunner().invoke(main, list(map(str, words)), catch_exceptions=False)

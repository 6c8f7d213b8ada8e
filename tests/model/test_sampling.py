import numpy as np
from places import SAMPLES

import fmltool
from fmltool.model.sampling import sample_inputs

TIPPER = fmltool.load(SAMPLES / "tipper.fml")


def sample(system, count, **options):
    return sample_inputs(system, count, np.random.default_rng(0), **options)


def test_rows_fill_the_domains():
    rows = sample(TIPPER, 2000, aimed=False)
    assert ((rows >= 0) & (rows <= 10)).all()
    assert np.histogram2d(*rows.T, bins=4, range=[(0, 10)] * 2)[0].min() > 80


def test_aimed_rows_fire_a_rule_that_uniform_rows_miss():
    names = [f"x{number}" for number in range(8)]
    inputs = [fmltool.Input(name, (0, 10), {"mid": (4, 5, 6)}) for name in names]
    system = fmltool.build(
        [*inputs, fmltool.Output("y", (0, 1), {"high": (0, 1, 1)})],
        ["if " + " and ".join(f"{name} is mid" for name in names) + " then y is high"],
    )
    assert (abs(sample(system, 50) - 5) < 1).all(axis=1).sum() == 1
    assert not (abs(sample(system, 50, aimed=False) - 5) < 1).all(axis=1).any()


def test_the_asked_share_of_values_lies_on_corners():
    corners = {0, 2, 3, 7, 8, 10}
    assert set(sample(TIPPER, 200, on_corners=1)[:, 0]) == corners
    assert 0.4 < np.isin(sample(TIPPER, 1000, on_corners=0.5)[:, 0], list(corners)).mean() < 0.6

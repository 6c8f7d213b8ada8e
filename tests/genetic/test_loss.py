"""Tuning a controller in simulation."""

import math
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from multiprocessing import get_all_start_methods, get_context

import pytest

import fmltool
from fmltool import Input, Output
from fmltool.errors import LearningError

WORDS = ["low", "medium", "high"]


@pytest.fixture
def controller():
    variables = [Input("error", (-10, 10), WORDS), Output("power", (-4, 4), WORDS)]
    return fmltool.build(variables, [f"if error is {word} then power is {word}" for word in WORDS])


def simulate(system):
    level = total = 0.0
    for _ in range(10):
        level += system(error=max(min(5 - level, 10), -10))["power"]
        total += abs(5 - level)
    return total


def test_a_loss_tunes_a_controller(tune, controller):
    result = tune(system=controller, loss=simulate, generations=8, population=12)
    assert simulate(result.system) < 0.7 * simulate(controller)
    assert simulate(result.system) <= 1.01 * result.history[-1].best


def test_a_loss_may_be_negative_or_fail_with_nan(tune, controller):
    def loss(system):
        power = system(error=3)["power"]
        return math.nan if power > 2 else -power

    tuned = tune(system=controller, loss=loss, generations=24, population=12).system
    assert 1.5 < tuned(error=3)["power"] <= 2


@pytest.mark.parametrize(
    ("result", "message"), [(math.nan, "NaN or infinite"), ({"a": 1}, "one number")]
)
def test_a_loss_that_gives_no_number_is_explained(tune, controller, result, message):
    with pytest.raises(LearningError, match=message):
        tune(system=controller, loss=lambda _: result, generations=1, population=2)


def test_threads_give_the_same_result(tune, controller):
    options = {"system": controller, "loss": simulate, "generations": 3, "population": 6}
    with ThreadPoolExecutor(2) as executor:
        assert tune(executor=executor, **options).system == tune(**options).system


@pytest.mark.skipif("fork" not in get_all_start_methods(), reason="workers must know this file")
def test_processes_give_the_same_result(tune, controller):
    options = {"system": controller, "loss": simulate, "generations": 2, "population": 6}
    expected = tune(**options).system
    with ProcessPoolExecutor(2, mp_context=get_context("fork")) as executor:
        assert tune(executor=executor, **options).system == expected


def test_a_dask_cluster_gives_the_same_result(tune, controller):
    distributed = pytest.importorskip("distributed")
    options = {"system": controller, "loss": simulate, "generations": 2, "population": 6}
    cluster = {"n_workers": 1, "threads_per_worker": 2, "dashboard_address": None}
    with distributed.Client(processes=False, host="127.0.0.1", protocol="tcp", **cluster) as client:
        assert tune(executor=client.get_executor(), **options).system == tune(**options).system

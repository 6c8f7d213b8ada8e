import pickle

import numpy as np
import pandas as pd
import pytest
from places import SAMPLES

import fmltool

pytest.importorskip("sklearn")

from sklearn.datasets import load_iris
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import check_estimator

from fmltool.sklearn import FuzzyClassifier, FuzzyRegressor

pytestmark = pytest.mark.filterwarnings("ignore::fmltool.FmlWarning")
ROWS, CLASSES = load_iris(return_X_y=True)
QUICK = [
    FuzzyClassifier("nefclass-m", rules=10, generations=5),
    FuzzyClassifier("nefclass", generations=1),
    FuzzyClassifier(population=4, generations=1),
    FuzzyRegressor("ga", population=4, generations=1),
    FuzzyRegressor("tsk", rules=2),
    FuzzyRegressor("mbgd-rda", rules=2, generations=30, options={"learning_rate": 0.1}),
]


@pytest.mark.parametrize("estimator", QUICK, ids=repr)
def test_passes_the_checks_of_scikit_learn(estimator):
    results = check_estimator(estimator, on_fail=None, on_skip=None)
    assert len(results) > 40
    assert {r["check_name"]: r["exception"] for r in results if r["status"] == "failed"} == {}


def test_works_in_a_pipeline_under_a_grid_search():
    pipeline = make_pipeline(StandardScaler(), FuzzyClassifier(generations=20))
    search = GridSearchCV(pipeline, {"fuzzyclassifier__rules": [3, 6]}, cv=3).fit(ROWS, CLASSES)
    assert search.best_score_ > 0.9
    assert isinstance(search.best_estimator_[-1].system_, fmltool.System)


def test_names_come_from_the_data_frame():
    frame = pd.DataFrame(ROWS, columns=["sepal length", "id", "file", "a,b"])
    species = pd.Series(np.array(["x", "y", "z"])[CLASSES], name="species")
    estimator = pickle.loads(pickle.dumps(FuzzyClassifier(rules=3).fit(frame, species)))
    assert estimator.system_.input_names == tuple(frame.columns)
    assert (estimator.system_.predict(frame)["species"] == estimator.predict(frame)).all()


@pytest.mark.parametrize(
    "labels",
    [[10, -2, 3], [1.0, 2.0, 3.0], ["", " a", "a"], ["NA", "nan", "None"], ["a", "A", "b"]],
)
def test_labels_keep_their_type_and_value(labels):
    y = np.array(labels)[CLASSES]
    predicted = FuzzyClassifier(rules=3).fit(ROWS, y).predict(ROWS)
    assert predicted.dtype == y.dtype
    assert np.mean(predicted == y) > 0.9


def test_a_row_on_which_nothing_fires_gets_the_training_shares():
    estimator = FuzzyClassifier("nefclass", options={"prune": False}).fit(ROWS[20:], CLASSES[20:])
    odd = [[8, 4.4, 1, 2.5]]
    assert estimator.system_.predict(np.array(odd))["class"][0] is None
    np.testing.assert_allclose(estimator.predict_proba(odd), np.array([[30, 50, 50]]) / 130)


def test_a_given_system_is_tuned_and_left_unchanged():
    meals, tipper = pd.read_csv(SAMPLES / "tipper.csv"), fmltool.load(SAMPLES / "tipper.fml")
    inputs = meals[["service", "food"]]
    estimator = FuzzyRegressor(system=tipper, generations=5).fit(inputs, meals["tip"])
    before, after = tipper.predict(meals)["tip"], estimator.predict(inputs)
    assert np.mean((after - meals["tip"]) ** 2) < np.mean((before - meals["tip"]) ** 2)
    np.testing.assert_array_equal(after, estimator.system_.predict(meals)["tip"])


def test_a_given_classifier_is_tuned():
    start = FuzzyClassifier("nefclass", generations=0).fit(ROWS, CLASSES)
    tuned = FuzzyClassifier(system=start.system_, generations=3).fit(ROWS, CLASSES)
    assert tuned.score(ROWS, CLASSES) >= start.score(ROWS, CLASSES)


@pytest.mark.parametrize(
    ("estimator", "message"),
    [
        (FuzzyClassifier("tsk"), "tsk is no method for classification"),
        (FuzzyRegressor("nefclass"), "nefclass is no method for regression"),
        (FuzzyClassifier("nefclass", population=5), "does not take 'population'"),
    ],
)
def test_a_wrong_parameter_is_both_a_value_error_and_one_of_ours(estimator, message):
    with pytest.raises(ValueError, match=message) as caught:
        estimator.fit(ROWS, CLASSES)
    assert isinstance(caught.value, fmltool.FmlError)


def test_a_data_frame_may_hold_categories_dates_ids_and_blanks():
    frame = pd.read_csv(SAMPLES / "appointments.csv", parse_dates=["date"])
    missed = frame.pop("missed") == "yes"
    estimator = FuzzyClassifier(generations=1).fit(frame.astype({"visit": "category"}), missed)
    assert "booking_id" not in estimator.system_.input_names
    assert estimator.predict_proba(frame)[:, 1].mean() == pytest.approx(missed.mean(), abs=0.03)
    with pytest.warns(fmltool.FmlWarning, match="'surgery'"):
        estimator.predict(frame.assign(visit="surgery"))
    weighted = FuzzyClassifier(generations=1).fit(frame, missed, sample_weight=0.5 + 2 * missed)
    assert weighted.predict_proba(frame)[:, 1].mean() > missed.mean() + 0.1
    numbers = FuzzyRegressor(generations=1).fit(frame, missed.astype(int)).predict(frame)
    assert len(set(numbers)) > 2

"""The accuracy of the two classifiers, each measured through its saved FML file.

python benchmarks/classifiers.py [article] [splits] [tables]
"""

import sys
import tempfile
import time
import warnings
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import polars as pl
from reference_data import data_folder, load
from sklearn.ensemble import RandomForestClassifier
from sklearn.model_selection import StratifiedKFold, cross_val_score
from sklearn.neighbors import KNeighborsClassifier

import fmltool
from fmltool.learning.images import fourier_magnitudes

PUBLISHED_FORM = {"selection": "best-per-class", "objective": "squared-error", "terms": 5}
ARTICLE = {200: (70.0, 86.0, 91.0, 93.5), 400: (67.5, 82.5, 97.5, 98.5)}
PEOPLE = 40


@dataclass
class Trial:
    """Percentages of right, wrong and unrecognised rows, and what the classifier took."""

    train: np.ndarray
    test: np.ndarray
    rules: int
    conditions: float
    seconds: float


def trial(table, is_train, **options):
    train, test = table.filter(is_train), table.filter(~is_train)
    began = time.process_time()
    learned = fmltool.learn(train, **options).system
    seconds = time.process_time() - began
    with tempfile.TemporaryDirectory() as folder:
        learned.save(Path(folder, "classifier.fml"))
        system = fmltool.load(Path(folder, "classifier.fml"))
    rules = [rule for rule in system.rules if rule.conditions[0].modifier != "any"]
    conditions = np.mean([len(rule.conditions) for rule in rules])
    scores = (outcomes(system, rows) for rows in (train, test))
    return Trial(*scores, len(rules), conditions, seconds)


def outcomes(system, table):
    answers = system.predict(table)["class"]
    right = np.mean(answers == table["class"].to_numpy())
    unrecognised = np.mean([answer is None for answer in answers])
    return 100 * np.array([right, max(1 - right - unrecognised, 0), unrecognised])


def faces(inputs):
    """The ORL faces (Olivetti Research Laboratory), halved in size as in the article."""
    with np.load(data_folder() / "orl_faces.npz") as archive:
        images, people, numbers = archive["images"], archive["subject"], archive["image_no"]
    halved = images.reshape(-1, 56, 2, 46, 2).mean(axis=(2, 4))
    table = pl.DataFrame(np.array([fourier_magnitudes(image, inputs) for image in halved]))
    return table.with_columns(pl.Series("class", people).cast(pl.String)), numbers


def article():
    print("\nORL faces, odd images train, even test: right / wrong / unrecognised, %\n")
    print("| Inputs | Rules | Form | Train | Test | Article's test | Seconds |")
    print("|---|---|---|---|---|---|---|")
    for inputs, reported in ARTICLE.items():
        table, numbers = faces(inputs)
        for each, theirs in enumerate(reported, 1):
            for form, options in (("published", PUBLISHED_FORM), ("default", {})):
                rules = each * PEOPLE
                got = trial(table, numbers % 2 == 1, method="nefclass-m", rules=rules, **options)
                train, test = (" / ".join(f"{x:.1f}" for x in xs) for xs in (got.train, got.test))
                row(inputs, rules, form, train, test, theirs, f"{got.seconds:.1f}")


def splits():
    print("\nORL faces, 160 rules, 20 random half splits: right, %\n")
    print("| Inputs | nefclass-m | Deviation | Nearest neighbour |\n|---|---|---|---|")
    for inputs in ARTICLE:
        table, _ = faces(inputs)
        rows, labels = table.drop("class").to_numpy(), table["class"].to_numpy()
        random, ours, nearest = np.random.default_rng(0), [], []
        for _ in range(20):
            half = np.concatenate([random.permutation(10) < 5 for _ in range(PEOPLE)])
            ours.append(trial(table, half, method="nefclass-m", rules=4 * PEOPLE).test[0])
            peer = KNeighborsClassifier(1).fit(rows[half], labels[half])
            nearest.append(100 * peer.score(rows[~half], labels[~half]))
        row(inputs, *(f"{x:.1f}" for x in (np.mean(ours), np.std(ours), np.mean(nearest))))


def tables():
    print("\nTen-fold cross-validation, twice over: right, % (rules × conditions a rule)\n")
    headings = ("Random forest", "nefclass-m", "3 rules a class", "nefclass", "unpruned")
    row("Data", *headings)
    print("|---" * (1 + len(headings)) + "|")
    for name in ("iris", "wine", "wisconsin"):
        table = load(name)
        rows, labels = table.drop("class").to_numpy(), table["class"].to_numpy()
        shufflers = (StratifiedKFold(10, shuffle=True, random_state=seed) for seed in range(2))
        folds = [fold for shuffler in shufflers for fold in shuffler.split(rows, labels)]
        forest = cross_val_score(RandomForestClassifier(random_state=0), rows, labels, cv=folds)
        variants = (
            {"method": "nefclass-m"},
            {"method": "nefclass-m", "rules": 3 * len(set(labels))},
            {"method": "nefclass"},
            {"method": "nefclass", "prune": False},
        )
        row(name, f"{100 * forest.mean():.1f}", *(folded(table, folds, v) for v in variants))


def folded(table, folds, options):
    trials = [trial(table, np.isin(range(len(table)), train), **options) for train, _ in folds]
    right, rules, conditions = np.mean([(t.test[0], t.rules, t.conditions) for t in trials], axis=0)
    return f"{right:.1f} ({rules:.1f} × {conditions:.1f})"


def row(*cells):
    print("|", " | ".join(map(str, cells)), "|", flush=True)


if __name__ == "__main__":
    warnings.simplefilter("ignore", fmltool.FmlWarning)
    for part in (article, splits, tables):
        if part.__name__ in sys.argv[1:] or not sys.argv[1:]:
            part()

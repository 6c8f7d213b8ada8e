"""Short rules from raw tables, beside gradient boosting: accuracy, time and memory.

python benchmarks/readable_rules.py [classes] [numbers] [numeric] [lifted] [go] [scale]

Options are the defaults. Each error is the mean of three seeds, measured on the saved FML file.
"""

import resource
import sys
import tempfile
import time
import warnings
from pathlib import Path

import numpy as np
import polars as pl
from reference_data import fixed_split
from sklearn.ensemble import HistGradientBoostingClassifier, HistGradientBoostingRegressor
from sklearn.metrics import log_loss

import fmltool

SEEDS = (0, 1, 2)
CLASSES = ("penguins", "titanic", "pbc", "default", "credit", "churn", "hpc")
NUMBERS = ("diamonds", "ames", "births")
NUMERIC = ("ele1", "ele2", "autompg6", "airfoil", "concrete", "powerplant")
BOOSTING = {"early_stopping": True, "max_iter": 500, "learning_rate": 0.05, "random_state": 0}


def errors(truth, answers, labels=None):
    """The per cent wrong and the log loss of probabilities, or the RMSE of numbers."""
    if labels is None:
        return (np.sqrt(np.mean(np.square(answers - truth))),)
    wrong = np.array(labels)[answers.argmax(axis=1)] != truth
    return 100 * wrong.mean(), log_loss(
        truth, answers[:, np.argsort(labels)], labels=sorted(labels)
    )


def ours(train, test, **options):
    """The errors, then the rules with conditions, their mean length, and the CPU seconds."""
    target, trials = train.columns[-1], []
    for seed in SEEDS:
        began = time.process_time()
        result = fmltool.learn(train, seed=seed, threads=1, **options)
        seconds = time.process_time() - began
        with tempfile.TemporaryDirectory() as folder:
            result.system.save(Path(folder) / "learned.fml")
            saved = fmltool.load(Path(folder) / "learned.fml")
        if saved.outputs[0].classes:
            scores = saved.class_scores(test)[target]
            found = errors(test[target].to_numpy(), np.transpose([*scores.values()]), list(scores))
        else:
            found = errors(test[target].to_numpy(), saved.predict(test)[target])
        sizes = [len(r.conditions) for r in saved.rules if r.conditions[0].modifier != "any"]
        trials.append((*found, len(sizes), np.mean(sizes), seconds))
    return np.mean(trials, axis=0)


def boosting(train, test):
    target, both = train.columns[-1], pl.concat([train, test])
    inputs = both.drop(target, "name", "id", "date", strict=False)
    is_text = [kind == pl.String for kind in inputs.dtypes]
    rows = inputs.with_columns(pl.col(pl.String).rank("dense") - 1).cast(pl.Float64).to_numpy()
    is_class = train[target].dtype == pl.String
    kind = HistGradientBoostingClassifier if is_class else HistGradientBoostingRegressor
    model = kind(categorical_features=is_text, **BOOSTING).fit(rows[: len(train)], train[target])
    if is_class:
        answers = model.predict_proba(rows[len(train) :])
        return errors(test[target].to_numpy(), answers, list(model.classes_))
    return errors(test[target].to_numpy(), model.predict(rows[len(train) :]))


def least_squares(train, test):
    known, asked = (np.column_stack([t.to_numpy(), np.ones(len(t))]) for t in (train, test))
    slopes = np.linalg.lstsq(np.delete(known, -2, axis=1), known[:, -2])[0]
    return errors(asked[:, -2], np.delete(asked, -2, axis=1) @ slopes)


def compare(names, measures, rival, **options):
    """Prints a table, and gives our errors and the rival's."""
    heads = ["Table", *measures, *(f"{rival.__name__}: {each}" for each in measures)]
    print(f"| {' | '.join(heads)} | Rules | Conditions | CPU s |\n{'|---' * (len(heads) + 3)}|")
    results = []
    for name in names:
        train, test = fixed_split(name)
        (*found, rules, length, seconds), theirs = ours(train, test, **options), rival(train, test)
        cells = " | ".join(f"{error:.4g}" for error in (*found, *theirs))
        print(
            f"| {Path(name).name} | {cells} | {rules:.0f} | {length:.1f} | {seconds:.1f} |",
            flush=True,
        )
        results.append((found, theirs))
    return np.transpose(results, (1, 2, 0))


def geometric_mean(values):
    return float(np.exp(np.mean(np.log(values))))


def classes():
    own, theirs = compare([f"mixed/{name}" for name in CLASSES], ("% wrong", "log loss"), boosting)
    behind, ratio = np.mean(own[0] - theirs[0]), own[1].sum() / theirs[1].sum()
    print(f"{behind:+.2f} points of error, and {ratio:.3f} times the summed log loss")


def numbers():
    own, theirs = compare([f"mixed/{name}" for name in NUMBERS], ("RMSE",), boosting)
    print(f"geometric mean: {geometric_mean(own / theirs):.3f} times boosting's RMSE")


def numeric(**options):
    own, _ = compare(NUMERIC, ("RMSE",), least_squares, **options)
    print(f"geometric mean of the RMSE: {geometric_mean(own):.3f}")


def lifted():
    numeric(rules=60, max_conditions=8)


def go():
    own, theirs = compare(["go-2020"], ("RMSE",), least_squares) ** 2
    print(f"MSE {own.item():.4f}; least squares {theirs.item():.4f}")


def scale():
    print("| Rows, by 20 columns | Target | CPU s | Peak MB so far |\n|---|---|---|---|")
    for count in (5_000, 100_000, 1_000_000):
        random = np.random.default_rng(0)
        table = {f"x{n}": random.lognormal(size=count) for n in range(16)}
        table |= {
            f"k{n}": pl.Series(list("abcdef")).gather(random.integers(6, size=count))
            for n in range(4)
        }
        signal = sum(np.tanh(table[f"x{n}"] - table[f"x{n + 1}"]) for n in range(0, 12, 2))
        signal += (table["k0"] < "c").to_numpy() + random.normal(size=count)
        for kind, target in (("number", signal), ("class", np.digitize(signal, [-1, 1.5]))):
            began = time.process_time()
            fmltool.learn(
                table | {"y": target}, threads=1, task={"class": "classification"}.get(kind)
            )
            peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
            print(
                f"| {count:,} | {kind} | {time.process_time() - began:.1f} | {peak:.0f} |",
                flush=True,
            )


def main():
    warnings.simplefilter("ignore", fmltool.FmlWarning)
    fmltool.learn(fixed_split("powerplant")[0], generations=0)  # load the compiled code
    parts = {part.__name__: part for part in (scale, classes, numbers, numeric, lifted, go)}
    for name in sys.argv[1:] or parts:
        parts[name]()
        print()


if __name__ == "__main__":
    main()

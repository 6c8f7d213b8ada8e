"""The genetic algorithm's test error, from the table alone with default options.

python benchmarks/tuning_accuracy.py [DATA_SET...]

Each figure is the mean of three seeds, measured on the saved FML file.
"""

import sys
import tempfile
import time
import warnings
from pathlib import Path

import numpy as np
from reference_data import fixed_split

import fmltool

SEEDS = (0, 1, 2)
DATA_SETS = ("ele1", "ele2", "autompg6", "airfoil", "concrete", "powerplant", "go-2020")
REPORTED_AS_MSE = {"go-2020"}


def trial(train, test, seed, folder):
    target, began = train.columns[-1], time.process_time()
    result = fmltool.learn(train, test=test, seed=seed, threads=1)
    seconds = time.process_time() - began
    result.system.save(folder / "learned.fml")
    saved = fmltool.load(folder / "learned.fml")
    misses = saved.predict(test)[target] - test[target].to_numpy()
    conditions = np.mean([len(rule.conditions) for rule in saved.rules])
    baseline = result.scores["test"]["baseline"][target].mse
    return np.mean(misses**2), baseline, len(saved.rules), conditions, seconds


def main():
    warnings.simplefilter("ignore", fmltool.FmlWarning)
    print("| Data | Rows | Test RMSE | By seed | Least squares | Rules | Conditions | CPU s |")
    print("|---|---|---|---|---|---|---|---|")
    for name in sys.argv[1:] or DATA_SETS:
        train, test = fixed_split(name)
        fmltool.learn(train, generations=1)  # load the compiled code
        with tempfile.TemporaryDirectory() as folder:
            trials = np.array([trial(train, test, seed, Path(folder)) for seed in SEEDS])
        trials[:, :2] **= 1 if name in REPORTED_AS_MSE else 0.5
        error, baseline, rules, conditions, seconds = trials.mean(axis=0)
        by_seed = ", ".join(f"{each:.3g}" for each in trials[:, 0])
        print(
            f"| {name}{' (MSE)' * (name in REPORTED_AS_MSE)} | {len(train):,} | {error:.4g} "
            f"| {by_seed} | {baseline:.3g} | {rules:.0f} | {conditions:.1f} | {seconds:.1f} |",
            flush=True,
        )


if __name__ == "__main__":
    main()

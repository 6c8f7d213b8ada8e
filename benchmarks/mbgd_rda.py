"""MBGD-RDA under its paper's protocol: the mean test RMSE of ten random 70/30 splits.

With --compare, it also runs the paper's other variants.
"""

import argparse
import time
import warnings

import numpy as np
import reference_data

import fmltool

# Read off Figure 2 of Wu, Yuan, Huang and Tan (2020), at iteration 500.
PAPER = {
    "no2": 0.574,
    "concrete": 12.54,
    "airfoil": 4.60,
    "wine_red": 0.659,
    "abalone": 2.314,
    "powerplant": 4.53,
    "protein": 5.64,
}
VARIANTS = {
    "MBGD": {"optimizer": "descent", "drop": "none", "penalty": 0},
    "MBGD-A": {"drop": "none", "penalty": 0},
    "Adam": {"optimizer": "adam"},
    "DropMF": {"drop": "mf"},
    "DropMembership": {"drop": "membership"},
    "32 rules": {"rules": 32},
}
SPLITS = 10


def run(name, **options):
    """The mean test RMSE, and the median CPU seconds of a fit."""
    table = reference_data.load(name)
    target, cut = table.columns[-1], round(0.7 * len(table))
    errors, seconds = [], []
    for seed in range(SPLITS):
        order = np.random.default_rng(seed).permutation(len(table))
        train, test = table[order[:cut]], table[order[cut:]]
        start = time.process_time()
        system = fmltool.learn(train, method="mbgd-rda", seed=seed, **options).system
        seconds.append(time.process_time() - start)
        misses = system.predict(test)[target] - test[target].to_numpy()
        errors.append(np.sqrt(np.mean(misses**2)))
    return np.mean(errors), np.median(seconds)


def variant_error(name, options):
    try:
        return f"{run(name, **options)[0]:.4g}"
    except fmltool.FmlError:
        return "diverges"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--compare", action="store_true")
    variants = VARIANTS if parser.parse_args().compare else {}
    warnings.simplefilter("ignore", fmltool.FmlWarning)
    titles = ["data", "paper", "fmltool", "difference", "seconds", *variants]
    print("| " + " | ".join(titles) + " |\n|" + "---|" * len(titles))
    for name, published in PAPER.items():
        error, seconds = run(name)
        cells = [name, f"{published}", f"{error:.4g}", f"{error / published - 1:+.1%}"]
        cells += [f"{seconds:.2f}", *(variant_error(name, each) for each in variants.values())]
        print("| " + " | ".join(cells) + " |", flush=True)


if __name__ == "__main__":
    main()

"""`learn --method tsk` on the fixed split, beside gradient boosting and highFIS.

It prints the mean test RMSE over the seeds, and the CPU seconds of a fit on one thread. A peer
that is not installed (scikit-learn, highfis) is left out.
"""

import argparse
import time
import warnings
from importlib.util import find_spec

import numpy as np
import reference_data
from threadpoolctl import threadpool_limits

import fmltool

SETS = ("no2", "concrete", "airfoil", "wine_red", "abalone", "powerplant", "protein", "ele2")


def fit_fmltool(inputs, target, seed):
    system = fmltool.learn(np.column_stack([inputs, target]), method="tsk", seed=seed).system
    return lambda rows: system.predict(rows)[system.output_names[0]]


def fit_boosting(inputs, target, seed):
    from sklearn.ensemble import HistGradientBoostingRegressor

    return HistGradientBoostingRegressor(random_state=seed).fit(inputs, target).predict


def fit_highfis(inputs, target, seed):
    """HTSK with 32 rules on standardised data, stopped early on 15% of the rows."""
    import torch
    from highfis import HTSKRegressor

    torch.set_num_threads(1)
    mean, spread = inputs.mean(axis=0), inputs.std(axis=0)
    x, y = (inputs - mean) / spread, (target - target.mean()) / target.std()
    held = np.random.default_rng(seed).random(len(y)) < 0.15
    model = HTSKRegressor(n_mfs=32, epochs=300, random_state=seed)
    model.fit(x[~held], y[~held], x_val=x[held], y_val=y[held])
    return lambda rows: model.predict((rows - mean) / spread) * target.std() + target.mean()


TRAINERS = {"fmltool": fit_fmltool, "sklearn": fit_boosting, "highfis": fit_highfis}


def measure(fit, name, seeds):
    train, test = (part.to_numpy().astype(float) for part in reference_data.fixed_split(name))
    errors, seconds = [], []
    for seed in range(seeds):
        start = time.process_time()
        predict = fit(train[:, :-1], train[:, -1], seed)
        seconds.append(time.process_time() - start)
        errors.append(np.sqrt(np.mean((predict(test[:, :-1]) - test[:, -1]) ** 2)))
    return np.mean(errors), np.mean(seconds)


def print_row(title, cells):
    print(f"| {title} | {' | '.join(cells)} |", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--trainers", nargs="+", choices=TRAINERS, default=TRAINERS)
    options = parser.parse_args()
    warnings.simplefilter("ignore")
    trainers = {name: TRAINERS[name] for name in options.trainers if find_spec(name)}
    rows = np.random.default_rng(0).random((200, 3))
    for fit in trainers.values():
        fit(rows[:, :2], rows[:, 2], 0)(rows[:, :2])  # imports and compilation are not timed
    print_row("data", trainers)
    print_row("---", ["---"] * len(trainers))
    results = []
    with threadpool_limits(1):
        for name in SETS:
            results.append([measure(fit, name, options.seeds) for fit in trainers.values()])
            print_row(name, [f"{error:.4g} ({seconds:.1f} s)" for error, seconds in results[-1]])
    errors, seconds = np.moveaxis(results, 2, 0)
    print_row("geometric mean", [f"{mean:.4g}" for mean in np.exp(np.log(errors).mean(axis=0))])
    print_row("total time", [f"{total:.1f} s" for total in seconds.sum(axis=0)])


if __name__ == "__main__":
    main()

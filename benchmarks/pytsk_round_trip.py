"""Train models with the real PyTSK, and convert each from .pt to FML and back.

It needs PyTorch and scikit-pytsk. It prints the largest differences from the trained model's
predictions, as shares of their range. With --fixtures, it also rewrites the tests' small models.
"""

import argparse
import sys
import tempfile
import warnings
from itertools import product
from pathlib import Path

import numpy as np
import torch
from pytsk.gradient_descent import TSK, AntecedentGMF, AntecedentShareGMF

import fmltool

FIXTURES = Path(__file__).parent.parent / "tests/data/pytsk"
INPUTS, OUTPUTS, SCATTER_RULES, GRID_TERMS = 3, 2, 5, 3
TOLERANCE = 1e-5


def network(layout, htsk, order, batch_norm):
    if layout == "grid":
        antecedent = AntecedentShareGMF(INPUTS, GRID_TERMS, high_dim=htsk)
    else:
        antecedent = AntecedentGMF(INPUTS, SCATTER_RULES, high_dim=htsk)
    precons = torch.nn.BatchNorm1d(INPUTS) if batch_norm else None
    return TSK(INPUTS, OUTPUTS, antecedent.n_rule, antecedent, order=order, precons=precons)


def train(model, rows):
    a, b, c = rows.T
    targets = torch.stack([torch.sin(2 * a) + b * c, a - c.abs()], dim=1)
    optimizer = torch.optim.Adam(model.parameters(), lr=0.03)
    for _ in range(60):
        optimizer.zero_grad()
        torch.nn.functional.mse_loss(model(rows), targets).backward()
        optimizer.step()


def predict(model, rows):
    return model.eval()(rows).detach().numpy()


def round_trip(model, rows, folder, layout, htsk):
    """The predictions of the FML file, and those of a PyTSK model loaded from its conversion."""
    torch.save(model.state_dict(), folder / "trained.pt")
    fmltool.load(folder / "trained.pt", htsk=htsk).save(folder / "model.fml")
    system = fmltool.load(folder / "model.fml")
    system.save(folder / "back.pt", htsk=htsk)
    copy = network(layout, htsk, model.order, batch_norm=False)
    copy.load_state_dict(torch.load(folder / "back.pt", weights_only=True))
    return np.column_stack(list(system.predict(rows.numpy()).values())), predict(copy, rows)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--fixtures", action="store_true")
    keep_fixtures = parser.parse_args().fixtures
    warnings.simplefilter("ignore", fmltool.FmlWarning)
    torch.manual_seed(0)
    training, rows = 0.5 + 1.5 * torch.randn(2, 200, INPUTS)
    print("| model | as FML | back in PyTSK |\n|---|---|---|")
    largest = 0
    consequents = {"order0": (0, False), "order1": (1, False), "batchnorm": (1, True)}
    for layout, kind, consequent in product(("scatter", "grid"), ("plain", "htsk"), consequents):
        name, htsk = f"{layout}-{kind}-{consequent}", kind == "htsk"
        model = network(layout, htsk, *consequents[consequent])
        train(model, training)
        right = predict(model, rows)
        with tempfile.TemporaryDirectory() as folder:
            found = round_trip(model, rows, Path(folder), layout, htsk)
        shares = [(np.abs(each - right) / np.ptp(right, axis=0)).max() for each in found]
        print(f"| {name} | {shares[0]:.1e} | {shares[1]:.1e} |")
        largest = max(largest, *shares)
        if keep_fixtures:
            weights = {key: tensor.numpy() for key, tensor in model.state_dict().items()}
            np.savez(FIXTURES / name, rows=rows[:20].numpy(), predictions=right[:20], **weights)
    sys.exit(f"A difference exceeds {TOLERANCE}." if largest > TOLERANCE else 0)


if __name__ == "__main__":
    main()

"""Prints pyfuzzylite's rows a second on an .fll file, for `inference.py`."""

import sys
import time

import fuzzylite
import numpy as np

engine = fuzzylite.FllImporter().from_file(sys.argv[1])
best = 0.0
for size in (100, 1_000, 10_000, 100_000):
    engine.input_values = np.random.default_rng(size).uniform(
        0, 10, (size, len(engine.input_variables))
    )
    start = time.process_time()
    engine.process()
    spent = time.process_time() - start
    best = max(best, size / spent)
    if spent > 0.1:
        break
print(best)

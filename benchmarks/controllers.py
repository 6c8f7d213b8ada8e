"""Tuning controllers in a closed loop, beside CMA-ES (PyPI's `cma`) on the terms' spacings.

python benchmarks/controllers.py [SEEDS] [PLANT...]
"""

import math
import sys
import time
import warnings
from functools import partial

import cma
import numpy as np

import fmltool
from fmltool import Gaussian, Input, Output, TskOutput


def clip(value, limit):
    return max(-limit, min(limit, value))


def pendulum(control, starts=(0.4, -0.4, 0.15, -0.15), dt=0.01):
    """A pole on a cart: ITAE of the angle over 2 s, plus a little for the force."""
    cost = 0.0
    for angle in starts:
        rate = 0.0
        for step in range(200):
            force = control(clip(angle, 0.6), clip(rate, 3))
            sin, cos = math.sin(angle), math.cos(angle)
            push = (force + 0.05 * rate * rate * sin) / 1.1
            rate += dt * (9.81 * sin - cos * push) / (0.5 * (4 / 3 - 0.1 * cos * cos / 1.1))
            angle += dt * rate
            cost += dt * (step * dt * abs(angle) + 1e-5 * force * force)
    return cost


def pendulums(batch, dt=0.01):
    """The same for a whole generation: candidates × starts."""
    angle = np.tile([0.4, -0.4, 0.15, -0.15], (len(batch), 1))
    rate = cost = np.zeros_like(angle)
    for step in range(200):
        force = batch(e=angle.clip(-0.6, 0.6), de=rate.clip(-3, 3))["u"]
        sin, cos = np.sin(angle), np.cos(angle)
        push = (force + 0.05 * rate * rate * sin) / 1.1
        rate = rate + dt * (9.81 * sin - cos * push) / (0.5 * (4 / 3 - 0.1 * cos * cos / 1.1))
        angle = angle + dt * rate
        cost = cost + dt * (step * dt * abs(angle) + 1e-5 * force * force)
    return cost.sum(axis=1)


def motor(control, starts=(1.0,), dt=0.01):
    """A DC motor under an incremental PI controller: ITAE of the speed over 3 s after a step."""
    cost = 0.0
    for target in starts:
        speed = current = volts = 0.0
        previous = target
        for step in range(300):
            error = target - speed
            change, previous = (error - previous) / dt * 0.2, error
            volts = clip(volts + 40 * dt * control(clip(error, 1), clip(change, 1)), 24)
            torque = current - 10 * speed
            current += dt * 2 * (volts - current - 0.01 * speed)
            speed += dt * torque
            cost += dt * step * dt * abs(error)
    return cost


def heater(control, starts=(20.0, -8.0)):
    """A lag of 30 steps behind a delay of 8, under an incremental PI controller."""
    cost = 0.0
    for target in starts:
        warmth, previous, powers = 0.0, target, [0.0] * 8
        for step in range(150):
            error = target - warmth
            change, previous = error - previous, error
            powers.append(clip(powers[-1] + 0.15 * control(clip(error, 25), clip(change, 2)), 1))
            warmth += (40 * powers.pop(0) - warmth) / 30
            cost += step * abs(error) / 1000
    return cost


def trolley(control, starts=(1.0, -0.5), dt=0.03):
    """A mass with drag and a slow actuator, brought to rest at 0."""
    cost = 0.0
    for place in starts:
        speed = force = 0.0
        for step in range(200):
            wanted = control(clip(-place, 1), clip(-speed, 2))
            force += (wanted - force) / 4
            speed += dt * (force - 0.2 * speed * abs(speed))
            place += dt * speed
            cost += dt * (step * dt * abs(place) + 0.002 * wanted * wanted)
    return cost


# The half-widths of e, de and u, the terms on each side, whether it is Gaussian TSK, other starts.
PLANTS = {
    pendulum: ((0.6, 3, 30), 3, False, (0.3, -0.5, 0.05)),
    motor: ((1, 1, 1), 3, False, (-1, 0.5, -0.2, 1.5)),
    heater: ((25, 2, 1), 2, False, (12, -25, 3)),
    trolley: ((1, 2, 5), 2, True, (0.3, -0.8, 1.5)),
}


def controller(plant, spacings=None):
    """The usual rule table. `spacings` are the logarithms of the gaps between peaks."""
    halves, side, is_tsk, _ = PLANTS[plant]
    words, variables = [f"T{n}" for n in range(2 * side + 1)], []
    logarithms = np.zeros((3, side - 1)) if spacings is None else np.reshape(spacings, (3, -1))
    for name, half, own in zip(("e", "de", "u"), halves, logarithms, strict=True):
        reach = np.cumsum(np.exp([*own.clip(-8, 8), 0]))
        right = half * (reach / reach[-1])
        peaks = np.array([-half, *-right[::-1], 0, *right, half])
        terms = {word: peaks[n : n + 3].tolist() for n, word in enumerate(words)}
        if is_tsk and name == "u":
            variables.append(TskOutput(name, {word: peak for word, (_, peak, _) in terms.items()}))
            continue
        if is_tsk:
            terms = {w: Gaussian(b, 0.45 * max(b - a, c - b)) for w, (a, b, c) in terms.items()}
        variables.append((Output if name == "u" else Input)(name, (-half, half), terms))
    rules = [
        f"if e is {a} and de is {b} then u is {words[side + clip(i + j - 2 * side, side)]}"
        for i, a in enumerate(words)
        for j, b in enumerate(words)
    ]
    return fmltool.build(variables, rules, and_method="PROD" if is_tsk else "MIN")


def cost_of(plant, system, *starts):
    return plant(lambda e, de: system(e=e, de=de)["u"], *starts)


def by_cma(plant, seed):
    """The best cost within 300 calls, and within 2,000."""
    options = {"seed": seed + 1, "verbose": -9}
    strategy, costs = cma.CMAEvolutionStrategy([0] * 3 * (PLANTS[plant][1] - 1), 0.7, options), []
    while len(costs) < 2000 and not strategy.stop():
        points = strategy.ask()
        costs += [cost_of(plant, controller(plant, point)) for point in points]
        strategy.tell(points, costs[-len(points) :])
    return min(costs[:300]), min(costs[:2000])


def by_fmltool(plant, seed, evaluations):
    """The cost, the cost from each other start to the untuned one, and the largest fault."""
    start, (halves, *_, others) = controller(plant), PLANTS[plant]
    loss = partial(cost_of, plant)
    tuned = fmltool.learn(system=start, loss=loss, evaluations=evaluations, seed=seed).system
    rows = np.random.default_rng(0).uniform(-1, 1, (5000, 2)) * halves[:2]
    with warnings.catch_warnings(action="error"):  # as it warns where no rule fires
        asymmetry = abs(tuned.predict(rows)["u"] + tuned.predict(-rows)["u"]).max()
    ratios = [loss(tuned, [other]) / loss(start, [other]) for other in others]
    return loss(tuned), max(ratios), asymmetry, abs(tuned(e=0, de=0)["u"])


def compare(plant, seeds):
    print(f"{plant.__name__}: {cost_of(plant, controller(plant)):.4g} at the start")
    theirs = np.median([by_cma(plant, seed) for seed in seeds], axis=0)
    for evaluations, their in zip((300, 2000), theirs, strict=True):
        costs, others, *faults = np.transpose([by_fmltool(plant, s, evaluations) for s in seeds])
        print(
            f"  {evaluations} calls: {np.median(costs):.4g}, CMA-ES {their:.4g}, "
            f"ratio {np.median(costs) / their:.2f}; worst other start of each seed "
            f"{others.round(2)}; asymmetry {max(faults[0]):.0e}, at rest {max(faults[1]):.0e}",
            flush=True,
        )


def time_vectorized():
    start = controller(pendulum)
    fmltool.learn(system=start, loss=pendulums, vectorized=True, evaluations=50)  # loads the code
    for loss in (partial(cost_of, pendulum), pendulums):
        began, is_vectorized = time.process_time(), loss is pendulums
        tuned = fmltool.learn(system=start, loss=loss, vectorized=is_vectorized).system
        took, cost = time.process_time() - began, cost_of(pendulum, tuned)
        print(f"vectorized={is_vectorized}: {took:.2f} s for 2,000 candidates, cost {cost:.4g}")


if __name__ == "__main__":
    warnings.simplefilter("ignore", fmltool.FmlWarning)
    time_vectorized()
    for each in PLANTS:
        if each.__name__ in sys.argv[2:] or not sys.argv[2:]:
            compare(each, range(int(sys.argv[1]) if sys.argv[1:] else 5))

"""The time for `with_parameters` and one call on 49 rules, beside building the system anew."""

import statistics
import timeit

import fmltool

TERMS = ["NB", "NM", "NS", "ZE", "PS", "PM", "PB"]


def controller():
    rows = [[e, *(TERMS[min(6, max(0, i + j - 3))] for j in range(7))] for i, e in enumerate(TERMS)]
    inputs = [fmltool.Input(name, (-1, 1), TERMS) for name in ("e", "de")]
    rules = fmltool.rule_table("e", "de", "u", [TERMS, *rows])
    return fmltool.build([*inputs, fmltool.Output("u", (-1, 1), TERMS)], rules)


def main():
    system = controller()
    vector = 0.95 * system.parameters()  # every term and every weight changes
    jobs = {
        "with_parameters and a call": lambda: system.with_parameters(vector)(e=0.1, de=0.2),
        "build and a call": lambda: controller()(e=0.1, de=0.2),
    }
    for title, job in jobs.items():
        job()
        seconds = statistics.median(timeit.repeat(job, number=200, repeat=7)) / 200
        print(f"{title}: {seconds * 1e6:,.0f} µs")


if __name__ == "__main__":
    main()

import numpy as np
import pytest
from places import EVALUATING_PROBES, PROBES, WORKLOADS, right_values

import fmltool
from fmltool.engine import Engine, Variants

pytestmark = pytest.mark.filterwarnings("ignore::fmltool.FmlWarning")
each_system = pytest.mark.parametrize(
    "path", EVALUATING_PROBES + sorted(WORKLOADS.glob("*.fml")), ids=lambda path: path.stem
)


def loaded(path):
    system, table = fmltool.load(path), right_values(path)
    return system, table, np.column_stack([table[name] for name in system.input_names])


def tolerance(output, right):
    span = np.ptp(output.span) if hasattr(output, "span") else max(1, np.ptp(right))
    shares = {"COG": 1e-7, "custom_COGS": 1e-7, "COA": 1e-7, "LM": 1e-6, "RM": 1e-6, "MOM": 1e-6}
    return span * shares.get(getattr(output, "defuzzifier", None), 1e-9)


@each_system
def test_gives_the_right_values(path):
    system, table, _ = loaded(path)
    results = system.predict(table)
    for output in system.outputs:
        right = table[output.name]
        assert results[output.name] == pytest.approx(right, abs=tolerance(output, right))


@each_system
def test_one_row_and_a_batch_agree(path):
    system, _, rows = loaded(path)
    batch = system.predict(rows)
    for index, row in enumerate(rows):
        single = system(dict(zip(system.input_names, row, strict=True)))
        assert single == pytest.approx({name: batch[name][index] for name in batch}, abs=1e-11)


@each_system
def test_the_kernels_agree_without_numba(path, interpret):
    system, _, rows = loaded(path)
    rows = rows[len(rows) // 3 :][:4]
    compiled = Engine(system).evaluate(rows)
    interpret()
    interpreted = Engine(system).evaluate(rows)
    assert interpreted.values == pytest.approx(compiled.values, abs=1e-7)
    assert (interpreted.flags == compiled.flags).all()
    if not system.encodings:
        calls = [system(**dict(zip(system.input_names, row, strict=True))) for row in rows]
        for name, column in Engine(system).named(compiled).items():
            assert [call[name] for call in calls] == pytest.approx(list(column), abs=1e-7)


@each_system
def test_variants_and_traces_end_in_the_same_outputs(path):
    system, _, rows = loaded(path)
    engine, variants = Engine(system), Variants(system, conditions=range(len(system.rules)))
    values = engine.evaluate(rows).values
    assert variants.evaluate(variants.numbers, rows).values[0] == pytest.approx(values, abs=1e-6)
    assert variants.system_of(variants.numbers) == system
    assert np.array_equal(list(engine.trace(rows).outputs.values()), values)


@pytest.mark.parametrize("path", sorted({*PROBES} - {*EVALUATING_PROBES}), ids=lambda p: p.stem)
def test_probes_without_values_are_errors(path):
    with pytest.raises(fmltool.FmlError, match=path.name):
        fmltool.load(path)(x=1)

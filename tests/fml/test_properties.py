"""Seeded random systems, changes and damage."""

import random
import re
from dataclasses import replace

import pytest
from fml.documents import HEATER, PRE_STANDARD, assert_valid, read
from hypothesis import given, settings, strategies as st
from places import EVALUATING_PROBES

from fmltool import FmlError
from fmltool.formats import fml
from fmltool.model import (
    SHAPES,
    Clause,
    FuzzySystem,
    FuzzyVariable,
    Modifier,
    PointSet,
    Rule,
    RuleBase,
    SNorm,
    Term,
    TNorm,
    TskTerm,
    TskVariable,
)

numbers = st.floats(-1e30, 1e30)
positives = st.floats(1e-30, 1e30)
shapes = st.one_of(
    st.lists(st.tuples(numbers, numbers), min_size=1, max_size=4).map(tuple).map(PointSet),
    *(
        st.lists(positives, min_size=len(kind.roles), max_size=len(kind.roles), unique=True).map(
            lambda values, kind=kind: kind(*sorted(values))
        )
        for kind in SHAPES
    ),
)


@st.composite
def systems(draw):
    """Sound systems with any names for variables and terms. Their other names are ids already."""
    names = st.text(min_size=1, max_size=4).map("{}!".format) | st.sampled_from("abc")
    words = names | st.sampled_from(["low", "a_low", "b_low", "a_a_low", "very low"])
    *inputs, mamdani, tsk = draw(st.lists(names, min_size=3, max_size=4, unique=True))
    variables = [
        FuzzyVariable(
            name,
            tuple(
                Term(word, draw(shapes), draw(st.booleans()))
                for word in draw(st.lists(words, min_size=1, max_size=3, unique=True))
            ),
            (-draw(positives), draw(positives)),
            is_output=name == mamdani,
            default=draw(st.floats(allow_nan=False)) if name == mamdani else 0.0,
        )
        for name in [*inputs, mamdani]
    ]
    values = tuple(draw(numbers) for _ in range(len(inputs) + 1))
    variables.append(TskVariable(tsk, (TskTerm("line", values),)))

    def clauses(choices, least, modifiers=(None, *Modifier)):
        pairs = [(variable.name, term.name) for variable in choices for term in variable.terms]
        chosen = draw(st.lists(st.sampled_from(pairs), min_size=least, max_size=3))
        return tuple(Clause(*pair, draw(st.sampled_from(modifiers))) for pair in chosen)

    def rule_base(kind, output, modifiers):
        rules = [
            Rule(
                clauses(variables[:-2], 1),
                clauses([output], 1, modifiers),
                clauses([output], 0, modifiers),
                f"{kind}{number}",
                draw(st.sampled_from(["and", "or"])),
                draw(st.sampled_from([None, *TNorm])),
                draw(st.sampled_from([None, *SNorm])),
                draw(st.floats(0, 1)),
            )
            for number in draw(st.lists(st.integers(0, 4), min_size=1, max_size=3, unique=True))
        ]
        return RuleBase(tuple(rules), kind, kind, activation=draw(st.sampled_from(TNorm)))

    bases = (
        rule_base("mamdani", variables[-2], (None, "very")),
        rule_base("tsk", variables[-1], (None,)),
    )
    return FuzzySystem(tuple(variables), bases, "random")


def meaning(system):
    """A system without what a writer may add: names of rules, and their inherited methods."""
    rules = [
        (base.kind, base.activation, base.method_of(rule), str(rule), rule.weight)
        for base in system.rule_bases
        for rule in base.rules
    ]
    return system.variables, rules


@given(systems())
def test_saving_and_loading_changes_nothing(system):
    data = fml.write(system, strict=True).data
    assert_valid(data)
    assert read(data) == system
    assert fml.write(read(data)).data == data


@settings(max_examples=25)
@given(systems(), systems())
def test_any_system_can_be_patched_into_any_document(first, second):
    source = read(fml.write(first).data).source
    assert meaning(read(fml.write(replace(second, source=source)).data)) == meaning(second)


def test_any_probe_can_be_patched_into_any_other():
    chooser = random.Random(0)
    probes = [read(path.read_bytes()) for path in EVALUATING_PROBES if path.stat().st_size < 9000]
    for wanted in probes:
        host = chooser.choice([read(HEATER), *chooser.sample(probes, 3)])
        copy = read(fml.write(replace(wanted, source=host.source)).data)
        anew = read(fml.write(replace(wanted, source=None)).data)
        assert meaning(copy) in (meaning(wanted), meaning(anew))


def damaged(text, chooser):
    lines, words = text.splitlines(), re.findall(r"[\w.]+", text)
    place = chooser.randrange(len(lines))
    match chooser.randrange(5):
        case 0:
            del lines[place]
        case 1:
            lines.insert(place, chooser.choice(lines))
        case 2:
            return text.replace(chooser.choice(words), chooser.choice(words))
        case 3:
            value = chooser.choice(["", " ", "NaN", "-INF", "1e400", "-1", "0", "custom_", "é é"])
            found = chooser.choice(list(re.finditer(r'(?<==")[^"]*|(?<=>)[^<\s]+', text)))
            return text[: found.start()] + value + text[found.end() :]
        case 4:
            found = chooser.choice(list(re.finditer(r"<(\w+)[ >].*?</\1>", text[200:], re.DOTALL)))
            return text.replace(found[0], found[0] * chooser.choice([0, 2]), 1)
    return "\n".join(lines)


@pytest.mark.parametrize("seed", range(4))
def test_a_damaged_document_is_refused_or_made_valid(seed):
    chooser = random.Random(seed)
    texts = [path.read_text() for path in EVALUATING_PROBES if path.stat().st_size < 9000]
    converted = 0
    for text in chooser.choices(texts + [HEATER, PRE_STANDARD] * 20, k=250):
        try:
            system = read(damaged(text, chooser))
        except FmlError as refusal:
            assert refusal.line
            continue
        data = fml.write(system, strict=True).data
        assert_valid(data)
        assert read(data).input_names == system.input_names
        converted += 1
    assert converted > 20

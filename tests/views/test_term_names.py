"""Terms that share a name have unique ids in a saved file, and no view shows those."""

import json

import pytest
from matplotlib.text import Text

import fmltool
from fmltool.engine import Engine
from fmltool.views.explorer import scenes

VALUES = {"food": 2, "service": 3}


def saved(path, last_rule):
    terms = {"low": (0, 0, 10), "high": (0, 10, 10)}
    inputs = [fmltool.Input(name, (0, 10), terms) for name in VALUES]
    rules = ["if service is low then tip is low", last_rule]
    fmltool.build([*inputs, fmltool.Output("tip", (0, 10), terms)], rules).save(path)
    assert 'name="service_low"' in path.read_text(encoding="utf-8")
    return fmltool.load(path)


def drawn(figure):
    return "\n".join(text.get_text() for text in figure.findobj(Text))


VIEWS = {
    "show": lambda system, other: str(system),
    "notebook": lambda system, other: system._repr_html_(),
    "explain": lambda system, other: str(system.explain(VALUES)),
    "plot": lambda system, other: drawn(system.plot(VALUES)),
    "diff": lambda system, other: str(fmltool.diff(system, other)),
    "explore": lambda system, other: json.dumps(
        [scenes.system_scene(system), scenes.view_scene(Engine(system), VALUES, None, True)]
    ),
}


@pytest.mark.parametrize("view", VIEWS)
def test_a_view_says_the_names_that_were_given(view, tmp_path):
    system = saved(tmp_path / "a.fml", "if service is low and food is high then tip is high")
    other = saved(tmp_path / "b.fml", "if food is high then tip is high")
    text = VIEWS[view](system, other)
    assert "service is low" in text
    assert "_low" not in text
    assert "_high" not in text


def test_a_plot_tells_low_from_a_term_that_is_called_food_low():
    food = fmltool.Input("food", (0, 10), ["low", "food_low"])
    system = fmltool.build([food, fmltool.Output("tip", (0, 1), ["a", "b"])], [])
    assert {"low", "food_low"} <= set(drawn(system.plot()).splitlines())

"""The switches that every format takes, and replacing a system's variables."""

from dataclasses import replace

import pytest
from fml.documents import HEATER
from places import SAMPLES

import fmltool
from fmltool import FmlError, Input, Linear, Output, TskOutput, TsukamotoOutput
from fmltool.model import RisingRamp

RUSSIAN = HEATER.replace("air", "температура воздуха").replace("°C", "градусы")
UNDECLARED = RUSSIAN.replace(' encoding="UTF-8"', "")


def input_name(tmp_path, data, **switches):
    (tmp_path / "a.fml").write_bytes(data)
    return fmltool.load(tmp_path / "a.fml", **switches).input_names[0]


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16"])
@pytest.mark.parametrize(
    "data",
    [
        RUSSIAN.encode(),
        UNDECLARED.encode("utf-8-sig"),
        RUSSIAN.replace("UTF-8", "UTF-16").encode("utf-16"),
        RUSSIAN.replace("UTF-8", "KOI8-R").encode("koi8-r"),
    ],
    ids=range(4),
)
def test_a_tables_encoding_leaves_a_file_alone_that_shows_its_own(tmp_path, data, encoding):
    assert input_name(tmp_path, data, encoding=encoding) == "температура воздуха"


def test_an_undeclared_code_page_is_given_or_guessed(tmp_path):
    data = UNDECLARED.encode("cp1251")
    assert input_name(tmp_path, data, encoding="cp1251") == "температура воздуха"
    with pytest.warns(fmltool.FmlWarning, match="cp1251, e.g. 'температура'.*--encoding"):
        assert input_name(tmp_path, data) == "температура воздуха"


def test_a_false_claim_of_utf_8_needs_the_switch(tmp_path):
    with pytest.raises(FmlError, match="--encoding"):
        input_name(tmp_path, RUSSIAN.encode("cp1251"))
    assert input_name(tmp_path, RUSSIAN.encode("cp1251"), encoding="cp1251")[0] == "т"


@pytest.mark.parametrize("suffix", [".fml", ".fis", ".fll"])
def test_a_format_ignores_the_switches_that_it_has_no_use_for(tmp_path, suffix):
    path = tmp_path / f"a{suffix}"
    fmltool.load(SAMPLES / "tipper.fml").save(path)
    assert fmltool.load(path, encoding="utf-16", dialect="iec", shapes="jfml") == fmltool.load(path)


def test_a_type_1_system_is_not_saved_as_type_2(tmp_path):
    with pytest.raises(FmlError, match="type-2"):
        fmltool.load(SAMPLES / "tipper.fml").save(tmp_path / "a.t2fis")


def switch(output):
    return fmltool.build([Input("x", (0, 2), {"on": (0, 1, 1)}), output], "if x is on then y is on")


@pytest.mark.parametrize(("domain", "default"), [((5, 9), 5), ((-9, -5), -5), ((-5, 9), 0)])
def test_the_default_lies_in_the_domain_unless_it_is_given(domain, default):
    assert switch(Output("y", domain, ["on", "off"])).outputs[0].default == default
    rising = {"on": RisingRamp(*domain)}
    assert switch(TsukamotoOutput("y", domain, rising)).outputs[0].default == default
    assert switch(Output("y", domain, ["on", "off"], default=-20)).outputs[0].default == -20


def test_declarations_replace_variables():
    system = switch(TskOutput("y", {"on": 1}))
    x, y = Input("x", (0, 4), ["off", "on"]), TskOutput("y", {"on": Linear(1, x=2)})
    assert system.with_variables(x, y)(x=3) == {"y": 7}


@pytest.mark.parametrize(
    ("variable", "message"),
    [
        (Input("xx", (0, 1), ["on", "off"]), "no variable 'xx' to replace; did you mean 'x'"),
        (replace(Input("x", (0, 1), ["on", "off"]).declare(()), name="z"), "no variable 'z'"),
        (Input("x", (0, 1), ["low", "high"]), "'x' has no term 'on'"),
        (Output("x", (0, 1), ["on", "off"]), "between an input and an output"),
        (Input("y", (0, 1), ["on", "off"]), "between an input and an output"),
        (Output("y", (0, 1), ["on", "off"]), "no TSK output"),
        ([Input("x", (0, 1), ["on", "off"])], "a list is not a variable"),
    ],
)
def test_a_variable_that_does_not_fit_is_refused_at_once(variable, message):
    with pytest.raises(FmlError, match=message):
        switch(TskOutput("y", {"on": 1})).with_variables(variable)

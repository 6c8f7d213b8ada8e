"""The probes each hold one feature, so they show what is and is not reported."""

import pytest
from checks.documents import CLEAN
from places import PROBES

from fmltool.checks import validation

UNPORTABLE = {
    "jfml-hedge": "hedge_somewhat hedge_more_or_less hedge_plus hedge_seldom hedge_intensify "
    "hedge_slightly hedge_above hedge_below hedge_norm consequent_not",
    "jfml-norm": "and_HPROD activation_HPROD circular_HPROD activation_EPROD circular_EPROD "
    "aggregated_EPROD or_HSUM accumulation_HSUM and_BSUM activation_BSUM activation_DRS "
    "or_lowercase accumulation_custom_SUM",
    "jfml-shape": "shape_points_lagrange shape_points_spline tsukamoto_points_cubic "
    "shape_points_vertical circular_complement shape_custom",
    "jfml-output": "defuzz_MOM_two_plateaus defuzz_COA_negative_domain singletons_COA "
    "defuzz_custom_COGS tsk_custom_WTSUM term_beyond_domain singleton_beside_area",
    "jfml-tsukamoto": "tsukamoto_s tsukamoto_complement tsukamoto_points_flat",
    "jfml-structure": "aggregated_in_tsk aggregated_shifts_tsk duplicate_term_names_aggregated "
    "anya_tsk chain_reversed",
}
PORTABLE = (
    "hedge_very hedge_not hedge_extremely and_EPROD and_BDIF or_PROBOR circular_PROD defuzz_COG "
    "shape_points_linear tsk_order1 aggregated_mamdani anya_mamdani chain_forward"
)


def codes(name, **options):
    (path,) = (path for path in PROBES if path.stem == name)
    return {each.code for each in validation.validate(path, **options) if "jfml" in each.code}


@pytest.mark.parametrize(("code", "names"), UNPORTABLE.items(), ids=UNPORTABLE)
def test_each_difference_is_reported_on_request(code, names):
    for name in names.split():
        assert code in codes(name, portability=True), name
        assert not codes(name), name


def test_what_jfml_gets_right_is_not_reported():
    assert not [name for name in PORTABLE.split() if codes(name, portability=True)]


def test_jfml_needs_the_namespace(check):
    text = CLEAN.replace(' xmlns="http://www.ieee1855.org"', "")
    assert [each.line for each in check(text, "jfml-dialect", portability=True)] == [1]

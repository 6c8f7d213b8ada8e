import pytest
from docs.printed import matches


@pytest.mark.parametrize(
    ("shown", "printed"),
    [
        ("tip  =  13.0111\n", "tip = 13.0112"),
        ("tip = 13.01", "tip = 13.011111"),
        ("0.30000000000000004 and 15", "0.3 and 15.000000000000002"),
        ("took 1.2 s in all", "took 340 ms in all"),
        ("a\n…\nd 1", "a\nd 2\nc\nd 1"),
        ("…\nb\n…", "b"),
        ("{'tip': 13.01...}", "{'tip': 13.011111}"),
        ("{'tip': array([...])}", "{'tip': array([1., 2.])}"),
    ],
)
def test_harmless_differences(shown, printed):
    assert matches(shown, printed)


@pytest.mark.parametrize(
    ("shown", "printed"),
    [
        ("tip = 13.0111", "tip = 13.0113"),
        ("0.5", "0.6"),
        ("200 rows", "201 rows"),
        ("3 steps", "4 steps"),
        ("rule1", "rule2"),
        ("1.5", "-1.5"),
        ("1.5", "nan"),
        ("{'tip': 13.01...}", "{'tip': 13.02}"),
        ("a", "a\nb"),
        ("a\nb", "a"),
        ("a\n…\nb", "b\na"),
        ("a", ""),
    ],
)
def test_real_differences(shown, printed):
    assert not matches(shown, printed)

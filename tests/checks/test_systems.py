"""Validating a system in place of a file."""

from places import SAMPLES

import fmltool


def test_a_system_is_checked_as_its_file_would_be(tmp_path):
    tipper = fmltool.load(SAMPLES / "tipper.fml")
    assert fmltool.validate(tipper) == []
    holed = tipper.without_rules(3)
    holed.save(tmp_path / "holed.fml")
    ours, saved = (
        [x.message for x in fmltool.validate(y)] for y in (holed, tmp_path / "holed.fml")
    )
    assert ours == saved != []


def test_the_padding_of_a_lone_rule_is_no_finding(tmp_path):
    fmltool.load(SAMPLES / "tipper.fml").without_rules(1, 3).save(tmp_path / "lone.fis")
    assert len(fmltool.load(tmp_path / "lone.fis").rules) == 2
    codes = {diagnostic.code for diagnostic in fmltool.validate(tmp_path / "lone.fis")}
    assert not codes & {"duplicate-rule", "dead-rule"}

"""`fmltool validate`: what it prints, and its exit status."""

import json
import subprocess
import sys

import pytest
from checks.documents import CLEAN, X, Y, Z, document, rule
from click.testing import CliRunner
from places import PROBES, SAMPLES

import fmltool
from fmltool.cli import main

MISTYPED = CLEAN.replace("<term>high</term>", "\n\t<term>hihg</term>\n")
NUMBERED = document([X, Z], [rule("x any low").format(number) for number in range(30)])


@pytest.fixture
def run(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def validate(text, *arguments):
        (tmp_path / "a.fml").write_text(text, encoding="utf-8")
        return CliRunner().invoke(main, ["validate", "a.fml", *arguments], catch_exceptions=False)

    return validate


def test_a_clean_file(run):
    result = run(CLEAN)
    assert (result.exit_code, result.stdout) == (0, "a.fml: no problems found\n")


def test_an_error_shows_its_place_source_and_hint(run):
    result = run(MISTYPED)
    assert result.exit_code == 1
    assert result.stdout.splitlines()[-6:] == [
        "a.fml:15: error[undefined-term]: 'x' has no term 'hihg'",
        "  15 | <term>hihg</term>",
        "     |       ^^^^",
        "     = hint: did you mean 'high'?",
        "",
        "a.fml: 1 error, 1 warning",
    ]


def test_repeats_are_folded(run):
    folded, whole = run(NUMBERED), run(NUMBERED, "--all")
    assert folded.stdout.count("[invalid-name]") == 1
    assert "29 more like this, at lines 14, 15," in folded.stdout
    assert whole.stdout.count("[invalid-name]") == 30


def test_strict_changes_the_exit_status(run):
    assert (run(NUMBERED).exit_code, run(NUMBERED, "--strict").exit_code) == (0, 1)


def test_json_is_what_the_library_returns(run):
    printed = json.loads(run(document([X, Y, Z], [rule("x low, y hot")]), "--json").stdout)
    assert printed == [vars(each) | {"mend": each.hint} for each in fmltool.validate("a.fml")]
    assert {"file", "line", "severity", "code", "message", "source", "hint", "mend"} <= printed[
        0
    ].keys()
    assert any(each.get("example") for each in printed)


def test_every_file_is_checked_after_one_that_is_missing(run):
    result = run(CLEAN, "absent.fml", str(SAMPLES / "tipper.fml"))
    assert result.exit_code == 1
    assert "absent.fml: error[unreadable]" in result.stdout
    assert result.stdout.count("no problems found") == 2


def test_control_characters_do_not_reach_the_terminal(run):
    printed = run(CLEAN.replace('"r1"', '"r\x9b2J\u202e"')).stdout
    assert "invalid-name" in printed
    assert not {"\x9b", "\u202e"} & set(printed)


@pytest.mark.parametrize("suffix", [".fis", ".fcl", ".fll"])
def test_other_formats_get_the_checks_of_logic(tmp_path, suffix):
    (tmp_path / "a.fml").write_text(document([X, Y, Z], [rule("x low"), rule("y hot")]))
    fmltool.load(tmp_path / "a.fml").save(tmp_path / f"a{suffix}")
    found = fmltool.validate(tmp_path / f"a{suffix}", strict=True)
    assert sorted(each.code for each in found) == ["no-rule-fires", *["unused-term"] * 3]


@pytest.mark.parametrize("suffix", [".fml", ".fis", ".fcl", ".fll", ".npz", ".mat"])
@pytest.mark.parametrize("data", [b"", b"\xff\xfe\0junk\n"])
def test_junk_is_an_error(check, suffix, data):
    assert "error" in {each.severity for each in check(data, name=f"junk{suffix}")}


def test_small_files_wait_for_neither_numba_nor_xmlschema():
    files = [str(path) for path in PROBES if path.stem.startswith(("chain", "accumulation"))]
    script = (
        "import sys; from fmltool.cli import main; main(sys.argv[1:], standalone_mode=False); "
        "print({'numba', 'xmlschema'} & set(sys.modules))"
    )
    command = [sys.executable, "-c", script, "validate", *files * 2]
    assert subprocess.check_output(command, text=True).endswith("set()\n")

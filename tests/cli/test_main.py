from click.testing import CliRunner

import fmltool
from fmltool.cli import main


def test_a_mistyped_command_gets_the_nearest_one():
    result = CliRunner().invoke(main, ["inferr"])
    assert result.exit_code == 2
    assert "did you mean 'infer'?" in result.output


def test_the_command_and_the_package_agree_on_the_version():
    assert CliRunner().invoke(main, ["--version"]).output.endswith(f" {fmltool.__version__}\n")

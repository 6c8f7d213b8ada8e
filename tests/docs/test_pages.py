"""The manual stays true: its examples run, its links lead somewhere, and it misses no name."""

import os
import re
import shlex
import shutil
import subprocess
import sysconfig
import textwrap
from urllib.parse import unquote

import pytest
from click.testing import CliRunner
from places import ROOT, SAMPLES

import fmltool
from fmltool.cli import COMMANDS, main

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
OTHER_PAGES = [ROOT / "CHANGELOG.md", SAMPLES / "README.md"]

FENCE = re.compile(r"^ *```(?P<language>\w*)\n(?P<code>.*?)^ *```$", re.MULTILINE | re.DOTALL)
SETUP = re.compile(r"\b(pip|venv|pytest)\b")
SHELL_SYNTAX = re.compile(r"[|&;<>*$`]")


def page_id(page):
    return page.relative_to(ROOT).as_posix()


def prose(page):
    return FENCE.sub("", page.read_text(encoding="utf-8"))


def examples(page):
    """Each runnable block as (language, code, number of the lines before it)."""
    text = page.read_text(encoding="utf-8")
    return [
        (
            block["language"],
            textwrap.dedent(block["code"]),
            text.count("\n", 0, block.start("code")),
        )
        for block in FENCE.finditer(text)
        if block["language"] in ("sh", "python")
    ]


def parse(command, *arguments):
    """Raise a usage error unless the command takes these arguments."""
    main.get_command(None, command).make_context(command, list(arguments))


def run_in_shell(line):
    path = os.pathsep.join([sysconfig.get_path("scripts"), os.environ["PATH"]])
    shell = ["bash", "-o", "pipefail", "-c", line]
    subprocess.run(shell, env=os.environ | {"PATH": path}, check=True)


def run_line(line):
    """A plain fmltool command runs in this process, which saves loading the kernels each time."""
    program, *arguments = shlex.split(line, comments=True)
    if program != "fmltool" or SHELL_SYNTAX.search(line):
        run_in_shell(line)
    elif arguments[0] == "explore":  # it would serve until Ctrl-C
        parse(*arguments)
    else:
        result = CliRunner().invoke(main, arguments, catch_exceptions=False)
        found_differences = arguments[0] == "diff" and result.exit_code == 1 and result.stdout
        assert result.exit_code == 0 or found_differences, f"{line}\n{result.output}"


def command_lines(script):
    lines = script.replace("\\\n", "").splitlines()
    return [line for line in lines if shlex.split(line, comments=True) and not SETUP.search(line)]


@pytest.mark.parametrize("page", [page for page in PAGES if examples(page)], ids=page_id)
def test_the_examples_run(page, tmp_path, monkeypatch):
    shutil.copytree(SAMPLES, tmp_path / "samples")
    monkeypatch.chdir(tmp_path)
    namespace = {"__name__": "example"}
    for language, code, lines_before in examples(page):
        if language == "python":  # padded, so that a traceback names the page's own line
            exec(compile("\n" * lines_before + code, page, "exec"), namespace)
        else:
            for line in command_lines(code):
                run_line(line)


def anchors(page):
    headings = re.findall(r"^#+ (.*)", prose(page), re.MULTILINE)
    return {re.sub(r"[^\w\- ]", "", heading.lower()).replace(" ", "-") for heading in headings}


def leads_somewhere(link, page):
    name, _, anchor = unquote(link).partition("#")
    target = page.parent / name if name else page
    return target.exists() and (not anchor or anchor in anchors(target))


@pytest.mark.parametrize("page", PAGES + OTHER_PAGES, ids=page_id)
def test_relative_links_lead_somewhere(page):
    links = re.findall(r"\]\((?!\w+:)([^)\s]+)\)", re.sub("`[^`\n]*`", "", prose(page)))
    assert [link for link in links if not leads_somewhere(link, page)] == []


@pytest.mark.parametrize("command", [(), *zip(COMMANDS)], ids=["fmltool", *COMMANDS])
def test_every_help_has_examples_that_parse(command):
    text = CliRunner().invoke(main, [*command, "--help"], prog_name="fmltool").output
    lines = re.findall(r"^ +fmltool (.*)", text.partition("Example")[2], re.MULTILINE)
    assert any(line.startswith(command or COMMANDS) for line in lines)
    for line in lines:
        parse(*shlex.split(line))


def test_every_command_is_documented():
    text = (ROOT / "docs/commands.md").read_text(encoding="utf-8")
    assert [command for command in COMMANDS if f"fmltool {command} " not in text] == []


def test_every_public_name_is_documented():
    text = (ROOT / "docs/python.md").read_text(encoding="utf-8")
    methods = [name for name in vars(fmltool.System) if not name.startswith("_")]
    documented = set(re.findall(r"`(?:\w+\.)?(\w+)", text))
    assert {*fmltool.__all__, *methods} - documented == set()

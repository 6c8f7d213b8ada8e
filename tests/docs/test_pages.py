"""The manual stays true: its examples run, its links lead somewhere, and it misses no name.

A page's `sh` and `python` blocks run in order, in a folder that holds `samples/`. There are two
ways to show a result and have it checked, as `printed.py` describes:

- A `text` block directly after an example is all that the example prints, on both streams. Such an
  example may end in an error, whose message is then part of that.
- A comment after a Python expression is its `repr`, if it starts with a digit, quote or bracket.
"""

import ast
import inspect
import io
import os
import re
import shlex
import shutil
import subprocess
import sysconfig
import textwrap
from contextlib import redirect_stdout
from typing import NamedTuple
from urllib.parse import unquote

import pytest
from click.testing import CliRunner
from docs.printed import matches
from places import ROOT, SAMPLES

import fmltool
from fmltool.cli import COMMANDS, main

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
OTHER_PAGES = [ROOT / "CHANGELOG.md", SAMPLES / "README.md"]

FENCE = re.compile(r"^ *```(?P<language>\w*)\n(?P<code>.*?)^ *```$", re.MULTILINE | re.DOTALL)
SETUP = re.compile(r"\b(pip|venv|pytest)\b")
RESULT_COMMENT = re.compile(r"  # ([-\d'\[({].*)")
SHELL_SYNTAX = re.compile(r"[|&;<>*$`]")


def page_id(page):
    return page.relative_to(ROOT).as_posix()


def prose(page):
    return FENCE.sub("", page.read_text(encoding="utf-8"))


class Example(NamedTuple):
    language: str
    code: str
    lines_before: int
    shown: str | None
    """The output that the page gives."""


def examples(page):
    text = page.read_text(encoding="utf-8")
    blocks = list(FENCE.finditer(text))
    found = []
    for block, after in zip(blocks, [*blocks[1:], None], strict=False):
        if block["language"] in ("sh", "python"):
            adjacent = after and not text[block.end() : after.start()].strip()
            shown = after["code"] if adjacent and after["language"] == "text" else None
            lines_before = text.count("\n", 0, block.start("code"))
            code = textwrap.dedent(block["code"])
            found.append(Example(block["language"], code, lines_before, shown))
    return found


def parse(command, *arguments):
    """Raise a usage error unless the command takes these arguments."""
    main.get_command(None, command).make_context(command, list(arguments))


def run_in_shell(line):
    path = os.pathsep.join([sysconfig.get_path("scripts"), os.environ["PATH"]])
    shell = ["bash", "-o", "pipefail", "-c", line]
    merged = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "encoding": "utf-8"}
    result = subprocess.run(shell, env=os.environ | {"PATH": path}, check=False, **merged)
    return result.returncode == 0, result.stdout


def run_line(line):
    """Whether a command succeeds, and what it prints."""
    program, *arguments = shlex.split(line, comments=True)
    if program != "fmltool" or SHELL_SYNTAX.search(line):
        return run_in_shell(line)
    if arguments[0] == "explore":  # it would serve until Ctrl-C
        parse(*arguments)
        return True, ""
    # In this process, the kernels are loaded only once.
    result = CliRunner().invoke(main, arguments, catch_exceptions=False)
    found_differences = arguments[0] == "diff" and result.exit_code == 1 and result.stdout
    return result.exit_code == 0 or found_differences, result.output


def run_commands(example):
    printed = ""
    for line in command_lines(example.code):
        succeeded, output = run_line(line)
        assert succeeded or "error" in (example.shown or ""), f"{line}\n{output}"
        printed += output
    return printed


def run_python(example, page, namespace):
    source = "\n" * example.lines_before + example.code  # so that a traceback names the page's line
    with redirect_stdout(io.StringIO()) as printed:
        try:
            for node in ast.parse(source).body:
                comment = RESULT_COMMENT.search(source.splitlines()[node.end_lineno - 1])
                if comment and isinstance(node, ast.Expr):
                    before = printed.tell()
                    value = eval(compile(ast.Expression(node.value), page, "eval"), namespace)
                    result = printed.getvalue()[before:] or repr(value)
                    assert matches(comment[1], result), f"{page}:{node.lineno} gives {result}"
                else:
                    exec(compile(ast.Module([node], []), page, "exec"), namespace)
        except fmltool.FmlError as error:
            if example.shown is None:
                raise
            print(error)
    return printed.getvalue()


def command_lines(script):
    lines = script.replace("\\\n", "").splitlines()
    return [line for line in lines if shlex.split(line, comments=True) and not SETUP.search(line)]


@pytest.mark.parametrize("page", [page for page in PAGES if examples(page)], ids=page_id)
def test_the_examples_print_what_the_page_shows(page, tmp_path, monkeypatch):
    shutil.copytree(SAMPLES, tmp_path / "samples")
    monkeypatch.chdir(tmp_path)
    namespace = {"__name__": "example"}
    wrong = []
    for example in examples(page):
        is_python = example.language == "python"
        printed = run_python(example, page, namespace) if is_python else run_commands(example)
        if example.shown is not None and not matches(example.shown, printed):
            wrong.append(f"{page_id(page)}:{example.lines_before} prints:\n{printed}")
    assert not wrong, "\n".join(wrong)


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


def test_every_option_is_documented():
    text = (ROOT / "docs/commands.md").read_text(encoding="utf-8")
    documented = set(re.findall(r"--[\w-]+", text.replace("[no-]", "")))
    parameters = [each for name in COMMANDS for each in main.get_command(None, name).params]
    options = {option for each in parameters for option in each.opts if option.startswith("--")}
    assert options - documented == set()


def test_every_keyword_is_documented():
    text = (ROOT / "docs/python.md").read_text(encoding="utf-8")
    public = [*(getattr(fmltool, name) for name in fmltool.__all__), fmltool.System.save]
    signatures = [inspect.signature(each) for each in public if inspect.isfunction(each)]
    keywords = {name for each in signatures for name in each.parameters} - {"self"}
    assert keywords - set(re.findall(r"\w+", " ".join(re.findall("`([^`\n]+)`", text)))) == set()


def test_the_map_names_paths_that_exist():
    paths = re.findall(r"`([\w.]+/[\w./]*|\w+\.py)`", prose(ROOT / "docs/code.md"))
    assert len(paths) > 50
    folders = ROOT, ROOT / "fmltool"
    assert [path for path in paths if not any((each / path).exists() for each in folders)] == []

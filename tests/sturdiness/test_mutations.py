"""Seeded damage to systems and tables, through every command that ends by itself.

FMLTOOL_MUTATIONS sets the number of seeds, for a longer search.
"""

import io
import os
import random
import re
from pathlib import Path

import polars as pl
import pytest
from click.testing import CliRunner

from fmltool import tables
from fmltool.cli import main

SEEDS = range(int(os.environ.get("FMLTOOL_MUTATIONS", "12")))
NUMBERS = ["0", "-1", "1e308", "-1e308", "1e-320", "1e30", "NaN", "INF", "", "1,5", "0.5", "99"]
WORDS = ["", " ", "a b", "&#x9b;2J", "&#x202e;", "[/red]", "$\\x$", "=1+1", "output", "custom_x"]
CONTROLS = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u202e]")
ROWS = "food,service,tip\n" + "".join(f"{n % 10},{n * 7 % 10}.5,{n + 3}\n" for n in range(20))


def replace_one(pattern, choices, text, chance):
    match = chance.choice(list(re.finditer(pattern, text)))
    return text[: match.start()] + chance.choice(choices) + text[match.end() :]


def mutate_lines(text, chance):
    lines = text.splitlines(keepends=True)
    one, other = chance.randrange(len(lines)), chance.randrange(len(lines))
    lines[one : one + 1] = chance.choice([[], [lines[other]], [lines[one], lines[other]]])
    return "".join(lines)


def mutate_system(text, chance):
    names = re.findall(r'name="([^"]*)"', text)
    return chance.choice(
        [
            replace_one(r'(?<=[">])-?[\d.]+(?=["<])', NUMBERS, text, chance),
            replace_one(r'(?<=[">])-?[\d.]+(?=["<])', NUMBERS, text, chance),
            replace_one(r'(?<=[">])\w+(?=["<])', WORDS + names, text, chance),
            re.sub(rf'(?<=[">]){chance.choice(names)}(?=["<])', lambda _: word, text)
            if (word := chance.choice(WORDS))
            else text,
            mutate_lines(text, chance),
        ]
    )


def mutate_bytes(data, chance):
    damaged = bytearray(data)
    for _ in range(chance.randint(1, 3)):
        damaged[chance.randrange(len(data))] = chance.randrange(256)
    return chance.choice([damaged] * 5 + [damaged[: chance.randrange(len(data))]])


def run_cleanly(*words):
    result = CliRunner().invoke(main, words, color=False, catch_exceptions=False)
    assert result.exit_code == 0 or result.output.strip(), words
    assert not CONTROLS.search(result.stderr if words[0] == "infer" else result.output), words
    assert "encountered in" not in result.stderr, words  # NumPy's warnings tell the user nothing
    return result.exit_code


@pytest.mark.parametrize("seed", SEEDS)
def test_a_damaged_system_gets_a_result_or_a_message(folder, seed):
    chance = random.Random(seed)
    sample = chance.choice(["tipper", "fan", "watering"])
    text = mutate_system(Path(f"{sample}.fml").read_text("utf-8"), chance)
    Path("x.fml").write_text(text, "utf-8")
    Path("few.csv").write_bytes(b"".join(Path(f"{sample}.csv").read_bytes().splitlines(True)[:9]))
    faulty = run_cleanly("validate", "x.fml")
    assert run_cleanly("show", "x.fml") == faulty
    run_cleanly("infer", "x.fml", "few.csv")
    run_cleanly("score", "x.fml", "few.csv", "--rules")
    run_cleanly("diff", f"{sample}.fml", "x.fml")
    run_cleanly("convert", "x.fml", "y" + chance.choice([".fml", ".fis", ".fcl", ".fll", ".npz"]))
    if seed % 4 == 0:
        run_cleanly("plot", "x.fml", "-o", "x.svg")
        run_cleanly("learn", "x.fml", "few.csv", "-o", "z.fml", "--generations", "1")


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize("name", ["x.csv", "x.xlsx", "x.parquet"])
def test_a_damaged_table_gets_a_result_or_a_message(folder, capfd, name, seed):
    chance = random.Random(seed)
    tables.write(pl.read_csv(io.StringIO(ROWS)), name)
    if name == "x.csv" and seed % 2:
        cells = [*NUMBERS, *WORDS, '"', "\x1b[2J"]
        Path(name).write_text(replace_one(r"[\w.]+", cells, ROWS, chance), "utf-8")
    else:
        Path(name).write_bytes(mutate_bytes(Path(name).read_bytes(), chance))
    out = "y" + chance.choice([".csv", ".xlsx", ".parquet"])
    assert (run_cleanly("infer", "tipper.fml", name, "-o", out) == 0) == Path(out).exists()
    run_cleanly("score", "tipper.fml", name)
    if seed % 4 == 1:
        run_cleanly("learn", name, "-o", "z.fml", "--generations", "1")
    assert "panicked" not in capfd.readouterr().err

"""A system that is being designed: its history, its file, a table, and a run of tuning."""

import base64
import math
import os
import threading
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from itertools import count
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np

from fmltool import api, building, model
from fmltool.common.files import PathLike, check_writable
from fmltool.common.text import listed
from fmltool.engine import Engine
from fmltool.errors import FmlError, FmlWarning, InputError
from fmltool.formats import read_file
from fmltool.formats.registry import BY_SUFFIX, FML, FML_SUFFIXES, format_of
from fmltool.learning.plan import Plan, make_plan
from fmltool.system import System
from fmltool.views import curves
from fmltool.views.explorer import scenes
from fmltool.views.explorer.scenes import SHAPES, Scene
from fmltool.views.summary import describe_plan

_MOST_UNDOS = 200
_MOST_RULES_TRACED = 500  # while a corner is dragged; with more, the firings follow on release
_QUESTIONS = {"terms", "view", "fit", "download"}
_CHANGES = {"state", "load", "save", "edit", "step", "table"}
_CHANGES |= {"tune", "stop_tuning", "compare", "end_tuning"}
_DOWNLOADS = [".fml", *(each for each in BY_SUFFIX if each not in (".t2fis", ".pth")), ".html"]


@dataclass
class Tuning:
    """A run of `learn` in a thread. Its result is shown, but is no edit until it is kept."""

    plan: Plan
    system: System | None = None
    summary: Scene | None = None
    error: str | None = None
    shows_result: bool = True

    def run(self) -> None:
        try:
            result = self.plan.measure(self.plan.fit())
            self.summary = scenes.result_scene(result) | {"plan": describe_plan(self.plan)}
            self.system = System.of(result.system)
        except FmlError as error:
            self.error = str(error)
        finally:
            self.error = self.error or (None if self.system else "tuning failed; see the terminal")


class Session:
    """All that a reload of the page must not lose. `answer` is the page's one way in."""

    def __init__(self, path: PathLike, **reading: Any) -> None:
        self._path, self._reading, self._lock = Path(path), reading, threading.Lock()
        if not self._path.is_file():
            if self._path.suffix.lower() not in FML_SUFFIXES:
                raise FmlError("is not a file", file=path, hint="a new system's name ends in .fml")
            check_writable(path)
        self._draft = self._saved = self._shown = System((), name=self._path.stem)
        self._past: list[System] = []
        self._future: list[System] = []
        self._known: bytes | None = None  # the file's bytes, as last read or written
        self._stamp: object = None
        self._conflict, self._errors, self._notes = False, list[str](), list[str]()
        self._table: tuple[str, bytes] | None = None
        self._tuning: Tuning | None = None
        self._version, self._engine = 0, _engine_of(self._draft)

    @property
    def modified(self) -> bool:
        return self._draft is not self._saved

    def answer(self, request: str, /, version: int | None = None, **query: Any) -> Scene:
        """A change is answered with the state, and anything else with what it asks for."""
        if request == "findings":  # it may take seconds, and needs no lock
            return {"findings": scenes.findings(self._shown)}
        if request not in _QUESTIONS | _CHANGES:
            raise InputError(f"there is no request {request!r}")
        with self._lock, warnings.catch_warnings(record=True) as self._caught:
            warnings.simplefilter("always", FmlWarning)
            if request not in ("state", "table") and version != self._version:
                raise InputError("the system has changed meanwhile", hint="try again")
            answer: Scene = getattr(self, request)(**query) or {}
            return answer if request in _QUESTIONS else answer | self._scene(version)

    def _warnings(self) -> list[str]:
        messages = (str(each.message) for each in self._caught if each.category is FmlWarning)
        return [line for message in messages for line in message.splitlines()]

    def _scene(self, known_version: int | None) -> Scene:
        run = self._tuning
        shown = run.system if run and run.system and run.shows_result else self._draft
        if shown is not self._shown:
            self._shown, self._engine, self._version = shown, _engine_of(shown), self._version + 1
        state: Scene = {
            "version": self._version,
            "file": self._path.name,
            "target": self._target().name,
            "exists": self._known is not None,
            "modified": self.modified,
            "conflict": self._conflict,
            "errors": self._errors,
            "notes": self._notes,
            "undo": bool(self._past),
            "redo": bool(self._future),
            "table": self._table and self._table[0],
            "tuning": run
            and {
                "curve": [step.best for step in run.plan.task.progress.history],
                "error": run.error,
                "result": run.summary if run.system else None,
                "showsResult": run.shows_result,
            },
        }
        if known_version != self._version:
            fault = None if isinstance(self._engine, Engine) else self._engine
            state["system"] = scenes.system_scene(shown) | {"fault": fault}
            state["design"] = scenes.design_scene(shown) | {"downloads": _DOWNLOADS}
        return state

    # The file

    def state(self) -> None:
        """Read the file again if it has changed. With work in progress, leave that to the user."""
        try:
            status = self._path.stat()
            stamp: object = status.st_ino, status.st_mtime_ns, status.st_ctime_ns, status.st_size
        except OSError:
            stamp = None
        if stamp != self._stamp:
            self._stamp, self._errors = stamp, []
            self._conflict = self._on_disk() not in (self._known, None)
            if stamp is None:
                self._known = None
            elif self._conflict and not self.modified and not self._tuning:
                self.load()

    def _on_disk(self) -> bytes | None:
        return read_file(self._path) if self._path.exists() else None

    def load(self) -> None:
        try:
            data, system = self._on_disk(), api.load(self._path, **self._reading)
        except FmlError as error:
            self._errors = [x for x in str(error).splitlines() if not x.endswith(" errors:")]
            return
        self.end_tuning(keep=False)
        if self._draft.variables:
            self._commit(system)
        self._draft = self._saved = system
        self._known, self._conflict, self._errors, self._notes = data, False, [], self._warnings()

    def _target(self) -> Path:
        """The file that Save writes: the FML file itself, or a new one beside any other."""
        if format_of(self._path) is FML:
            return self._path
        stems = (self._path.stem + f"-{number}" * (number > 1) for number in count(1))
        paths = (self._path.with_name(f"{stem}.fml") for stem in stems)
        return next(path for path in paths if not (path.exists() or path.is_symlink()))

    def save(self, overwrite: bool = False) -> Scene:
        target = self._target()
        self._conflict = target == self._path and self._on_disk() not in (self._known, None)
        if self._conflict and not overwrite:
            return {}
        notes = self._editable().save(target)
        self._reading = self._reading if target == self._path else {}
        self._path, self._saved, self._conflict, self._errors = target, self._draft, False, []
        self._known = self._on_disk()
        return {"done": f"Saved {target.name}", "remarks": notes}

    def download(self, suffix: str) -> Scene:
        with _private_file(self._path.stem + _DOWNLOADS[_DOWNLOADS.index(suffix)]) as path:
            notes, data = self._shown.save(path), base64.b64encode(path.read_bytes())
        return {"file": path.name, "data": data.decode(), "remarks": notes}

    # Edits

    def _editable(self) -> System:
        if self._tuning:
            raise InputError("tuning is not finished", hint="first keep or discard its result")
        return self._draft

    def _commit(self, system: System) -> None:
        self._past, self._future = [*self._past[-_MOST_UNDOS:], self._draft], []
        self._draft = system

    def edit(self, name: str, arguments: list[Any], options: Scene | None = None) -> None:
        edited = _EDITS[name](self._editable(), *arguments, **options or {})
        if not edited.same_as(self._draft):
            self._commit(edited)

    def step(self, back: bool) -> None:
        """Undo or redo."""
        source, sink = (self._past, self._future) if back else (self._future, self._past)
        if source:
            sink.append(self._editable())
            self._draft = source.pop()

    def terms(self, variable: str) -> Scene:
        """The curves that are shown and, beside a tuned system, those from before."""
        compared = self._shown is not self._draft and variable in self._draft.by_name
        before = scenes.term_lines(self._draft, variable, self._shown) if compared else []
        return {"lines": scenes.term_lines(self._shown, variable), "before": before}

    def view(self, values: Scene, surface: Scene | None, dragged: list[Any] | None = None) -> Scene:
        """One inference. `dragged` is a term's new numbers, which are tried without an edit."""
        engine, scene = self._engine, {}
        if dragged:
            system = _with_numbers(self._editable(), *dragged)
            engine = _engine_of(system)
            scene["lines"] = scenes.term_lines(system, dragged[0], self._draft)
        if not isinstance(engine, Engine):
            return scene
        traced = not dragged or len(engine.system.rules) <= _MOST_RULES_TRACED
        return scene | scenes.view_scene(engine, values, surface, traced)

    # The table

    def table(self, file: str, data: bytes) -> None:
        from fmltool.tables.reading import SUFFIXES

        if data and Path(file).suffix.lower() not in (kinds := (*SUFFIXES, ".txt", ".dat")):
            raise InputError(f"{file} is not a table", hint=f"use {listed(kinds, last='or')}")
        if file and not data:
            raise InputError(f"{file} is empty")
        self._table = (Path(file).name, data) if data else None

    @contextmanager
    def _table_file(self) -> Iterator[Path]:
        if not self._table:
            raise InputError("there is no table")
        with _private_file(self._table[0]) as path:
            path.write_bytes(self._table[1])
            try:
                yield path
            except FmlError as error:
                raise FmlError(str(error).replace(f"{path.parent}{os.sep}", "")) from None

    def fit(self) -> Scene:
        with self._table_file() as path:
            scene = scenes.fit_scene(self._shown, path)
        return scene | {"remarks": [x.replace(str(path), path.name) for x in self._warnings()]}

    def tune(self, parts: list[str] | None = None) -> None:
        """Tune on the table or, if there are no variables yet, learn a whole system from it."""
        draft = self._editable()
        with self._table_file() as path:
            start = {"system": draft, "tune": parts} if draft.variables else {}
            self._tuning = Tuning(make_plan(path, **start))  # type: ignore[arg-type]
        threading.Thread(target=self._tuning.run, daemon=True).start()

    def stop_tuning(self) -> None:
        if self._tuning:
            self._tuning.plan.task.progress.stopped = True

    def compare(self, result: bool) -> None:
        if self._tuning:
            self._tuning.shows_result = result

    def end_tuning(self, keep: bool) -> None:
        self.stop_tuning()
        if keep and self._tuning and self._tuning.system:
            self._commit(self._tuning.system)
        self._tuning = None


def _engine_of(system: System) -> Engine | str:
    """An engine or, if the system cannot be evaluated yet, the reason."""
    if not system.rules:
        return f"Add {'a rule' if system.outputs else 'an output and a rule'} to see results here."
    try:
        return Engine(scenes.by_part(system), outside=scenes.lenient(system))
    except FmlError as error:
        return f"The system cannot be evaluated: {error.message}."


@contextmanager
def _private_file(name: str) -> Iterator[Path]:
    """A short-lived path that only this user can read, for code that takes nothing but paths."""
    with TemporaryDirectory() as folder:
        yield Path(folder, name)


# The page's forms, as calls of the editing API


def _with_variable(system: System, kind: str, name: str, domain: Any, terms: list[str]) -> System:
    domain = left, right = building.domain_of(name, domain)
    if kind == "tsk":
        values = np.linspace(left, right, len(terms)).tolist()
        return system.with_new_variables(
            building.TskOutput(name, dict(zip(terms, values, strict=True)))
        )
    if kind == "tsukamoto":
        ramps = {
            term: (model.FallingRamp if at < len(terms) // 2 else model.RisingRamp)(left, right)
            for at, term in enumerate(terms)
        }
        return system.with_new_variables(building.TsukamotoOutput(name, domain, ramps))
    declare = building.Input if kind == "input" else building.Output
    return system.with_new_variables(declare(name, domain, terms))


def _with_numbers(system: System, name: str, term: str, numbers: list[float]) -> System:
    """A term with other values for the numbers that `scenes.design_scene` lists."""
    old: Any = system.by_name[name].terms[system.by_name[name].term_index[term]]
    if isinstance(old, model.TskTerm):
        slopes = dict(zip((each.name for each in system.inputs), numbers[1:], strict=False))
        linear = building.Linear(numbers[0], slopes)
        return system.with_term(name, term, linear if slopes else numbers[0])
    if isinstance(old.shape, model.PointSet):
        shape = replace(old.shape, points=tuple(zip(numbers[::2], numbers[1::2], strict=True)))
    else:
        shape = old.shape.with_parameters(*numbers)
    return system.with_term(name, term, shape, complement=old.complement)


def _with_shape(system: System, name: str, term: str, kind: str) -> System:
    """A term of this kind where the old one lay, or a new one in the middle of the axis."""
    variable: Any = system.by_name[name]
    if isinstance(variable, model.TskVariable):
        value = variable.term(term).values[0] if term in variable.term_index else 0.0
        return system.with_term(name, term, building.Linear(value) if kind == "linear" else value)
    xs, degrees = curves.term_curves(variable)
    left, peak, right = np.interp([0.25, 0.5, 0.75], [0, 1], xs[[0, -1]]).tolist()
    if term in variable.term_index and (old := degrees[variable.term_index[term]]).max() > 0.5:
        peak, reach = curves.peak(xs, old), xs[old > 0.005]
        margin = np.ptp(xs) / 8 if np.ptp(reach) < np.ptp(xs) / 100 else 0  # for a singleton
        left, right = float(reach[0] - margin), float(reach[-1] + margin)
    digits = 1 - math.floor(math.log10(right - left))
    left, peak, right = (round(x, digits) for x in (left, peak, right))
    if kind == "point set":
        return system.with_term(name, term, model.PointSet(((left, 0), (peak, 1), (right, 0))))
    half = max(peak - left, right - peak)
    numbers: list[float] = {
        "singleton": [peak],
        "triangle": [left, peak, right],
        "trapezoid": [left, (left + peak) / 2, (peak + right) / 2, right],
        "pi curve": [peak - half, peak],
        "bell": [peak, half / 2, 2.0],
        "sigmoid": [(left + right) / 2, 10 / (right - left)],
    }.get(kind, [peak, half * 0.4] if "gaussian" in kind else [left, right])
    return system.with_term(name, term, SHAPES[kind](*(float(f"{x:.12g}") for x in numbers)))


def _with_settings(system: System, name: str, unit: str, default: float | None) -> System:
    variable: Any = system.by_name[name]
    value = float("nan") if default is None else float(default)
    changes = {"scale": str(unit)} | ({"default": value} if variable.is_output else {})
    return system.with_variables(replace(variable, **changes))


def _with_cell(system: System, cell: list[list[str]], output: str, term: str | None) -> System:
    """A cell of the matrix. Its rule keeps its weight and its other conclusions."""
    rule, number = model.Rule(tuple(model.Clause(*each) for each in cell), ()), None
    for at, old in reversed(list(enumerate(system.rules, 1))):
        concluded = (clause.variable for clause in old.conclusions)
        if scenes.is_cell(old) and {*old.conditions} == {*rule.conditions} and output in concluded:
            rule, number = old, at
    others = [clause for clause in rule.conclusions if clause.variable != output]
    conclusions = (*others, model.Clause(output, term)) if term else tuple(others)
    if not conclusions:
        return system.without_rules(number or ())
    return system.with_rules(str(replace(rule, conclusions=conclusions)), replacing=number)


_EDITS: dict[str, Callable[..., System]] = {
    "with_variable": _with_variable,
    "with_numbers": _with_numbers,
    "with_shape": _with_shape,
    "with_settings": _with_settings,
    "with_cell": _with_cell,
    "with_rules": System.with_rules,
    "with_domain": System.with_domain,
    "with_methods": System.with_methods,
    "renamed": System.renamed,
    "without_rules": System.without_rules,
    "without_term": System.without_term,
    "without_variables": System.without_variables,
}

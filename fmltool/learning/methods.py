"""The learning methods, and the options that each takes."""

from collections.abc import Mapping
from dataclasses import dataclass, fields
from importlib import import_module
from typing import Any

from fmltool.common.text import listed
from fmltool.errors import did_you_mean
from fmltool.learning.genetic.options import GeneticOptions
from fmltool.learning.nefclass.options import NefclassMOptions, NefclassOptions
from fmltool.learning.options import OptionError
from fmltool.learning.task import Fit, Task
from fmltool.learning.tsk.options import MbgdRdaOptions, TskOptions


@dataclass(frozen=True)
class Method:
    """A method that `classifies` does nothing else, and builds its own start."""

    name: str
    module: str
    options: Any
    classifies: bool = False
    makes_tsk: bool = False

    @property
    def option_names(self) -> list[str]:
        return [option.name for option in fields(self.options)]

    def fit(self, task: Task, options: Any) -> Fit:
        fit: Fit = import_module(f"fmltool.learning.{self.module}").fit(task, options)
        return fit

    def make_options(self, given: Mapping[str, Any]) -> Any:
        for name in given:
            if name not in self.option_names:
                raise self._not_taken(name)
        return self.options(**given)

    def _not_taken(self, option: str) -> OptionError:
        takers = [method.name for method in METHODS.values() if option in method.option_names]
        if takers:
            hint = f"leave it out, or choose the method {listed(takers, last='or')}"
            return OptionError(f"the method {self.name} does not take {option!r}", hint=hint)
        known = self.option_names
        hint = did_you_mean(option, known) or f"{self.name} takes {', '.join(known)}"
        return OptionError(f"there is no option {option!r}", hint=hint)


METHODS = {
    method.name: method
    for method in (
        Method("ga", "genetic.tuning", GeneticOptions),
        Method("tsk", "tsk.auto", TskOptions, makes_tsk=True),
        Method("mbgd-rda", "tsk.mbgd_rda", MbgdRdaOptions, makes_tsk=True),
        Method("nefclass", "nefclass.classic", NefclassOptions, classifies=True),
        Method("nefclass-m", "nefclass.gaussian", NefclassMOptions, classifies=True),
    )
}
SHORT_RULES = Method("ga", "short_rules", GeneticOptions)
"""What `ga` is without a system."""


def method_named(name: str) -> Method:
    if name not in METHODS:
        raise OptionError(f"there is no method {name!r}", hint=f"choose from {', '.join(METHODS)}")
    return METHODS[name]

"""Our systems, rebuilt in the libraries that the benchmarks compare with.

Each peer runs with its own default resolution. A system that a peer cannot express raises
`UnsupportedError`.
"""

from functools import reduce
from operator import and_, or_

from fmltool import model

_READINGS = {"COG": "centroid", "COA": "bisector", "LM": "som", "RM": "lom", "MOM": "mom"}
_NORMS = {
    "MIN": "min",
    "MAX": "max",
    "PROD": "prod",
    "PROBOR": "probor",
    "BDIF": "lukasiewicz",
    "BSUM": "lukasiewicz",
    "DRP": "drastic",
    "DRS": "drastic",
    "EPROD": "einstein",
    "ESUM": "einstein",
    "HPROD": "hamacher",
    "HSUM": "hamacher",
    "NILMIN": "nilpotent",
    "NILMAX": "nilpotent",
}


class UnsupportedError(Exception):
    pass


def _lookup(table, key):
    if key not in table:
        raise UnsupportedError(key)
    return table[key]


def _methods(system):
    """The one rule base, and the first output, whose methods stand for all."""
    base = system.rule_bases[0]
    if any(rule.otherwise for rule in base.rules) or base.kind == "anya":
        raise UnsupportedError(base.kind)
    if len(system.rule_bases) > 1:
        raise UnsupportedError("chains")
    return base, system.outputs[0]


def as_ferrifuzz(system):
    import ferrifuzz as ff

    base, output = _methods(system)
    shapes = {
        model.Trapezoid: ff.TrapezoidalMF,
        model.Triangle: ff.TriangularMF,
        model.Gaussian: ff.GaussianMF,
        model.Bell: ff.BellMF,
        model.Sigmoid: ff.SigmoidMF,
        model.Singleton: ff.SingletonMF,
    }
    tsk = _lookup({"mamdani": False, "tsk": True}, base.kind)
    if not tsk and output.accumulation != "MAX":
        raise UnsupportedError(output.accumulation)
    if "NIL" in base.and_method + base.or_method:
        raise UnsupportedError("nilpotent norms")
    norms = _NORMS | {"PROD": "product"}
    peer = ff.FuzzySystem(
        and_method=norms[base.and_method],
        or_method=norms[base.or_method],
        defuzz_method="weighted_average" if tsk else _READINGS[output.defuzzifier],
        implication=_lookup({"MIN": "mamdani", "PROD": "larsen"}, base.activation),
    )
    for variable in system.variables:
        linear = isinstance(variable, model.TskVariable)
        made = ff.Variable(variable.name, *((-1e9, 1e9) if linear else variable.span))
        for term in variable.terms:
            shape = model.Singleton(0.0) if linear else term.shape
            made[term.name] = _lookup(shapes, type(shape))(*shape.parameters)
        (peer.add_output if variable.is_output else peer.add_input)(made)
        for term in variable.terms if linear else ():
            slopes = dict(zip(system.input_names, term.coefficients[1:], strict=False))
            peer.add_consequent(variable.name, term.name, slopes, bias=term.coefficients[0])
    peer.add_rules([str(rule) for rule in base.rules])
    return peer


def as_fuzzytool(system):
    import fuzzytool as fz

    base, output = _methods(system)
    shapes = {
        model.Trapezoid: fz.trap,
        model.Triangle: fz.tri,
        model.Gaussian: fz.gauss,
        model.Bell: lambda center, width, slope: fz.gbell(width, slope, center),
        model.Sigmoid: lambda center, slope: fz.sigmoid(slope, center),
        model.PiCurve: lambda foot, peak: fz.pimf(foot, peak, peak, 2 * peak - foot),
        model.RisingRamp: fz.ramp_up,
        model.FallingRamp: fz.ramp_down,
    }
    connectives = {"tnorm": _NORMS[base.and_method], "snorm": _NORMS[base.or_method]}
    if base.kind == "mamdani":
        peer = fz.Mamdani(
            **connectives,
            implication=_lookup({"MIN": "min", "PROD": "prod"}, base.activation),
            aggregation=_lookup(_NORMS, output.accumulation),
            defuzz=_READINGS[output.defuzzifier],
        )
    else:
        peer = (fz.TSK if base.kind == "tsk" else fz.Tsukamoto)(**connectives)
    if len(system.outputs) > 1 and base.kind != "mamdani":
        raise UnsupportedError("several outputs")
    variables = {
        v.name: fz.Variable(
            v.name,
            v.span,
            {t.name: _lookup(shapes, type(t.shape))(*t.shape.parameters) for t in v.terms},
        )
        for v in system.variables
        if isinstance(v, model.AxisVariable)
    }

    def conclusion(clause):
        term = system.by_name[clause.variable].term(clause.term)
        if base.kind == "tsk":
            return dict(zip(("const", *system.input_names), term.coefficients, strict=False))
        if base.kind == "tsukamoto":
            return shapes[type(term.shape)](*term.shape.parameters)
        return variables[clause.variable][clause.term]

    for rule in base.rules:
        if any(clause.modifier for clause in rule.conditions):
            raise UnsupportedError("modifiers")
        conditions = [variables[clause.variable][clause.term] for clause in rule.conditions]
        premise = reduce(and_ if rule.connector == "and" else or_, conditions)
        for clause in rule.conclusions:
            peer.rule(premise, conclusion(clause), rule.weight)
    return peer

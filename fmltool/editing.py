"""Edits of a system's rules, terms, variables and methods. Each keeps all that it does not name."""

import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from itertools import islice
from typing import Any, TypeVar

from fmltool import building, model
from fmltool.common.text import UniqueNames, listed
from fmltool.errors import (
    ModelError,
    Severity,
    did_you_mean,
    near_or_listed,
    raise_errors,
    warn_once,
)
from fmltool.formats.fml import conformance
from fmltool.formats.fml.conformance import AnySystem
from fmltool.formats.rule_text import Assembler, holder_of
from fmltool.model import Clause, Connector, FuzzySystem, Junction, Rule, RuleBase, Variable
from fmltool.model.faults import find_faults
from fmltool.model.operators import METHOD_KEYWORDS
from fmltool.model.rules import Located, find_rules
from fmltool.model.system import Node, dependency_graph, reachable

Part = TypeVar("Part", bound=Located)


def checked(old: FuzzySystem, new: AnySystem) -> AnySystem:
    """The edited system, if it has no error. It warns of what the edit has brought in."""
    findings = dict.fromkeys(replace(finding, line=None) for finding in find_faults(new))
    known = {finding.message for finding in find_faults(old)} if findings else set()
    raise_errors(findings, None)
    warnings = (finding for finding in findings if finding.severity == Severity.WARNING)
    warn_once((warning for warning in warnings if warning.message not in known), None)
    return new


# Rules


def with_rules(system: AnySystem, rules: Any, replacing: str | int | None) -> AnySystem:
    bases = list(system.rule_bases)
    places = [] if replacing is None else _rule_places(system, replacing)
    if len(places) > 1:
        raise ModelError(f"{len(places)} rules are called {replacing!r}", hint="give its number")
    slots = [(index, at) for index, base in enumerate(bases) for at in range(len(base.rules))]
    home, at = slots[places[0]] if places else (None, 0)
    old = system.rules[places[0]] if places else None
    assembler = Assembler(system.variables)
    added: dict[int, list[Rule]] = {}
    methods: dict[int, RuleBase] = {}
    for text in building.parse_rules(rules, system.variables):
        for kind, part in assembler.split(text):
            index = _base_for(bases, kind, part.conclusions[0].variable, home)
            if index not in methods:
                methods[index] = _usual_methods(bases[index], old if index == home else None)
            rule = assembler.rule(part._replace(line=None), methods[index])
            if (method := methods[index].method_of(rule)) != bases[index].method_of(rule):
                rule = _changed(rule, {f"{rule.connector}_method": method})
            added.setdefault(index, []).append(rule)
    if old and not added:
        raise ModelError(f"no rule is given for {replacing!r}", hint="use without_rules")
    for index, base in enumerate(bases):
        new, start, stop = added.get(index, []), len(base.rules), len(base.rules)
        if old and index == home:
            kept = {key: getattr(old, key) for key in ("name", "line", "and_method", "or_method")}
            if new and len(new[0].conditions) == 1:  # its text has no connector
                kept["connector"] = old.connector
            new[:1] = [_changed(rule, kept) for rule in new[:1]]
            start, stop = at, at + 1
        bases[index] = replace(base, rules=(*base.rules[:start], *new, *base.rules[stop:]))
    return _tidied(replace(system, variables=assembler.variables(), rule_bases=tuple(bases)))


def without_rules(system: AnySystem, keys: Any) -> AnySystem:
    places = {place for key in building.flattened(keys) for place in _rule_places(system, key)}
    kept = (None if at in places else rule for at, rule in enumerate(system.rules))
    return _tidied(_with_each_rule(system, kept))


def _rule_places(system: FuzzySystem, key: str | int) -> list[int]:
    if places := find_rules(system.rules, key):
        return places
    hint = did_you_mean(str(key), (rule.name for rule in system.rules if rule.name))
    hint = hint or f"give a name, or a number from 1 to {len(system.rules)}"
    raise ModelError(f"the system has no rule {key!r}", hint=hint)


def _base_for(bases: list[RuleBase], kind: str, output: str, home: int | None) -> int:
    """The place of the rule base for a new rule. If none will do, one is added to the list."""

    def merit(at: int) -> tuple[bool, ...]:
        base = bases[at]
        outputs = (clause.variable for rule in base.rules for clause in rule.conclusions)
        # A Mamdani rule base may conclude on a Tsukamoto output, and the reverse.
        serves = model.Inference.ANYA not in (kind, base.kind) and output in outputs
        fits = serves or base.kind == kind
        return fits and at == home, serves, fits, not base.rules

    best = max(reversed(range(len(bases))), key=merit, default=None)
    if best is None or not any(merit(best)):
        name = UniqueNames(base.name for base in bases).claim("rules")
        like = _usual_methods(bases[-1], None) if bases else RuleBase(())
        best = len(bases)
        bases.append(replace(like, rules=(), name=name, line=None))
    if not bases[best].rules:
        bases[best] = replace(bases[best], kind=kind)
    return best


def _usual_methods(base: RuleBase, replaced: Rule | None) -> RuleBase:
    """The rule base with the methods that all its rules set for themselves, as `show` has it."""
    methods = {f"{connector}_method": base.usual_method(connector) for connector in Connector}
    if replaced:
        methods[f"{replaced.connector}_method"] = base.method_of(replaced)
    return _changed(base, methods)


def _with_each_rule(system: AnySystem, rules: Iterable[Rule | None]) -> AnySystem:
    """The system with one of these in the place of each rule. None removes the rule."""
    new = iter(rules)
    bases = (
        replace(base, rules=tuple(filter(None, [next(new) for _ in base.rules])))
        for base in system.rule_bases
    )
    return replace(system, rule_bases=tuple(bases))


def _tidied(system: AnySystem) -> AnySystem:
    """Without the aggregated terms that stood for the brackets of rules that are gone."""
    if not (holder := holder_of(system.variables)):
        return system
    graph = dependency_graph(system)
    others = [node for node in graph if node[0] != holder.name]
    used = reachable(graph, others)
    terms = tuple(term for term in holder.terms if (holder.name, term.name) in used)
    variables = (replace(holder, terms=terms) if v is holder else v for v in system.variables)
    return replace(system, variables=tuple(v for v in variables if terms or v.name != holder.name))


def with_methods(system: AnySystem, output: str | None, **words: str | None) -> AnySystem:
    chosen = {
        k: building.keyword(w, METHOD_KEYWORDS[k], k) for k, w in words.items() if w is not None
    }
    outputs = [v for v in system.outputs if output in (None, v.name)]
    if output is not None and not outputs:
        hint = near_or_listed(str(output), system.output_names)
        raise ModelError(f"the system has no output {output!r}", hint=hint)
    bases = system.rule_bases or (RuleBase((), name="rules"),)
    for key in chosen:
        if not any(hasattr(part, key) for part in (*outputs, *(() if output else bases))):
            whose = f"{output!r} has no {key} of its own" if output else f"no output has a {key}"
            raise ModelError(whose, hint="`show` lists the methods that apply")

    def rule(old: Rule) -> Rule:
        return _changed(old, {k: word for k, word in chosen.items() if getattr(old, k, None)})

    def rule_base(old: RuleBase) -> RuleBase:
        if old.kind == model.Inference.ANYA:  # its rules have one condition each
            return _changed(old, {"activation": chosen.get("activation")})
        return _changed(old, {**chosen, "rules": tuple(map(rule, old.rules))})

    def bracket(tree: Junction[Clause]) -> Junction[Clause]:
        stacks_hedges = len(set(tree.operands)) == 1  # min(c, c) must stay c
        method = None if stacks_hedges else chosen.get(f"{tree.connector}_method")
        return _changed(tree, {"method": method})

    changed: list[Variable] = [_changed(each, chosen) for each in outputs]
    if holder := holder_of(system.variables):
        terms = tuple(replace(term, tree=bracket(term.tree)) for term in holder.terms)
        changed.append(replace(holder, terms=terms))
    new = tuple(map(rule_base, bases))
    return replace(FuzzySystem.with_variables(system, *changed), rule_bases=new)


# Terms and variables


def with_term(system: AnySystem, name: str, term: str, shape: Any, complement: bool) -> AnySystem:
    variable = _variable(system, name)
    new: model.Term | model.TskTerm
    if isinstance(variable, model.TskVariable) and not complement:
        new = building.tsk_term(name, term, shape, [each.name for each in system.inputs])
    elif isinstance(variable, model.AxisVariable):
        new = replace(building.fuzzy_term(name, term, shape), complement=bool(complement))
    else:
        raise ModelError(f"the terms of {name!r} are not shapes")
    terms = {each.name: each for each in variable.terms} | {term: new}
    return FuzzySystem.with_variables(system, _with_terms(variable, terms.values()))


def with_domain(system: AnySystem, name: str, domain: Any, stretch: bool) -> AnySystem:
    variable = _variable(system, name)
    if not isinstance(variable, model.FuzzyVariable | model.TsukamotoVariable):
        raise ModelError(f"{name!r} has no domain")
    (left, right), (old_left, old_right) = building.domain_of(name, domain), variable.span
    gain = (right - left) / (old_right - old_left)
    factors = {model.Role.WIDTH: gain, model.Role.RATE: 1 / (gain or 1), model.Role.EXPONENT: 1}

    def moved(value: float, role: model.Role = model.Role.POSITION) -> float:
        if role in factors:
            return value * factors[role]
        # Rounding must neither uncover an end of the domain nor spoil symmetry about 0.
        from_middle = (left + right) / 2 + (value - (old_left + old_right) / 2) * gain
        return {old_left: left, old_right: right}.get(value, from_middle)

    def stretched(shape: model.Shape) -> model.Shape:
        if isinstance(shape, model.Parametric):
            return shape.with_parameters(*map(moved, shape.parameters, shape.roles))
        if isinstance(shape, model.PointSet):
            return shape.with_positions(*map(moved, shape.positions))
        return shape

    def rescaled(at: int, values: tuple[float, ...]) -> Iterable[float]:
        new = [*values, *[0.0] * (at + 1 - len(values))]
        new[0] += new[at] * (old_left - left / gain)
        new[at] /= gain
        return new

    new = replace(variable, domain=(left, right))
    if stretch and 0 < gain < math.inf:
        terms = tuple(replace(term, shape=stretched(term.shape)) for term in variable.terms)
        default = moved(variable.default) if variable.is_output else variable.default
        new = replace(new, terms=terms, default=default)
        for at in (at for at, each in enumerate(system.inputs, 1) if each is variable):
            system = _with_tsk_values(system, partial(rescaled, at))
    return FuzzySystem.with_variables(system, new)


def with_variables(system: AnySystem, declarations: Iterable[Any]) -> AnySystem:
    changed = [building.declared(each, [v.name for v in system.inputs]) for each in declarations]
    new = FuzzySystem.with_variables(system, *changed)
    for name in sorted({*system.output_names} ^ {*new.output_names}):
        message = f"{name!r} cannot change between an input and an output"
        raise ModelError(message, hint="remove it, and add it anew")
    for variable in changed:  # a declaration cannot state an encoding, classes or clipping
        old = system.by_name[variable.name]
        if isinstance(old, model.FuzzyVariable) and isinstance(variable, model.FuzzyVariable):
            classes = _with_terms(old, variable.terms).classes
            classes = classes if all(term.is_singleton for term in variable.terms) else None
            extras = {"classes": classes, "encoding": old.encoding, "clipped": old.clipped}
            kept = {key: value for key, value in extras.items() if not getattr(variable, key)}
            new = FuzzySystem.with_variables(new, _changed(variable, kept))
    return new


def with_new_variables(system: AnySystem, declared: Iterable[Any]) -> AnySystem:
    variables = list(system.variables)
    inputs = [variable.name for variable in system.inputs]
    for each in declared:
        new = building.declared(each, inputs)
        if any(variable.name == new.name for variable in variables):
            message = f"the system already has a variable {new.name!r}"
            raise ModelError(message, hint="to replace it, use with_variables")
        last_input = max((at for at, v in enumerate(variables) if not v.is_output), default=-1)
        variables.insert(len(variables) if new.is_output else last_input + 1, new)
        inputs += [v.name for v in FuzzySystem((new,)).inputs]
    return _with_slopes_of(inputs, replace(system, variables=tuple(variables)))


def without_parts(
    system: AnySystem, parts: Iterable[tuple[str, str | None]], prune: bool
) -> AnySystem:
    """Remove terms and, where the term is None, variables. `prune` removes what needs them too."""
    gone: set[Node] = set()
    for name, term in parts:
        terms = _variable(system, name).term_index
        gone.add((name, term or ""))
        if term is None:
            gone.update((name, each) for each in terms)
        elif term not in terms:
            raise ModelError(f"{name!r} has no term {term!r}", hint=near_or_listed(term, terms))
    graph = {node: needs for node, needs in dependency_graph(system).items() if node[1]}
    built_on = {node for node in graph if not gone.isdisjoint(reachable(graph, [node]))} - gone
    gone |= built_on
    left = (Clause(v.name, t.name, model.Modifier.ANY) for v in system.inputs for t in v.terms)
    anything = tuple(islice((c for c in left if (c.variable, c.term) not in gone), 1))

    def stays(clause: Clause) -> bool:
        return (clause.variable, clause.term) not in gone

    def pruned(rule: Rule) -> Rule | None:
        then, otherwise = (tuple(filter(stays, c)) for c in (rule.conclusions, rule.otherwise))
        if rule.always_fires and anything and not all(map(stays, rule.conditions)):
            rule = replace(rule, conditions=anything)  # any other term serves as well
        whole = then and all(map(stays, rule.conditions))
        return replace(rule, conclusions=then, otherwise=otherwise) if whole else None

    rules, inputs = list(map(pruned, system.rules)), [v.name for v in system.inputs]
    pairs = enumerate(zip(system.rules, rules, strict=True), 1)
    users = [f"rule {old.name or number!r}" for number, (old, new) in pairs if str(old) != str(new)]
    users += sorted(f"the term {name}.{term}" for name, term in built_on)
    users += [
        f"a slope of {output.name}.{term.name}"
        for output in system.outputs
        if isinstance(output, model.TskVariable) and (output.name, "") not in gone
        for term in output.terms
        if any(b and (x, "") in gone for x, b in zip(inputs, term.coefficients[1:], strict=False))
    ]
    if users and not prune:
        message = f"what would be removed is used by {listed(users, 8, last='and')}"
        raise ModelError(message, hint="pass prune=True to remove those too")
    variables = [
        _with_terms(v, (term for term in v.terms if (v.name, term.name) not in gone))
        for v in system.variables
        if (v.name, "") not in gone
    ]
    variables = [v for v in variables if v.terms or not isinstance(v, model.AggregatedVariable)]
    if projection := system.projection:
        components = tuple(c for c in projection.components if (c.variable, "") not in gone)
        projection = replace(projection, components=components)
    new = replace(_with_each_rule(system, rules), variables=tuple(variables), projection=projection)
    return _tidied(_with_slopes_of(inputs, new))


def renamed(system: AnySystem, names: Mapping[str, str]) -> AnySystem:
    known: dict[str, Node] = {
        f"{v.name}.{term.name}": (v.name, term.name) for v in system.variables for term in v.terms
    }
    columns_and_variables = dict.fromkeys((*system.input_names, *system.by_name))
    known |= {name: (name, "") for name in columns_and_variables}
    if not isinstance(names, Mapping):
        raise ModelError('renamed takes a dict, such as {"e": "error", "u.N": "negative"}')
    for key in names.keys() - known.keys():
        hint = did_you_mean(str(key), known) or "name a term as VARIABLE.TERM"
        raise ModelError(f"the system has no variable or term {key!r}", hint=hint)
    terms = {known[key]: building.valid_name(name) for key, name in names.items()}
    variables = {name: terms.pop((name, term)) for name, term in list(terms) if not term}

    def encoding(old: model.Encoding) -> model.Encoding:
        return replace(old, column=variables.get(old.column, old.column))

    def variable(old: Variable) -> Variable:
        if not isinstance(old, model.FuzzyVariable):
            return old
        if classes := old.classes:  # a label that is its term's name stays so
            pairs = zip(classes.labels, old.term_index, strict=True)
            labels = (terms.get((old.name, a), a) if a == b else a for a, b in pairs)
            classes = replace(classes, labels=tuple(labels))
        return replace(old, classes=classes, encoding=old.encoding and encoding(old.encoding))

    if projection := system.projection:
        columns = tuple(variables.get(name, name) for name in projection.columns)
        encodings = tuple(map(encoding, projection.encodings))
        projection = replace(projection, columns=columns, encodings=encodings)
    new = replace(system, variables=tuple(map(variable, system.variables)), projection=projection)
    new = conformance.renamed(new, variables, terms)
    taken = [variables.get(name, name) for name in columns_and_variables]
    for name in (name for name in variables.values() if taken.count(name) > 1):
        raise ModelError(f"the name {name!r} is taken")
    return new


def _variable(system: FuzzySystem, name: str) -> Any:
    if not isinstance(name, str) or name not in system.by_name:
        hint = near_or_listed(str(name), system.by_name)
        raise ModelError(f"the system has no variable {name!r}", hint=hint)
    return system.by_name[name]


def _with_terms(variable: Any, terms: Iterable[Any]) -> Any:
    """Each class keeps its label, and a new one is labelled with its term's name."""
    if isinstance(variable, model.DataCloud):
        return variable
    new = replace(variable, terms=tuple(terms))
    if classes := model.classes_of(variable):
        labels = dict(zip(variable.term_index, classes.labels, strict=True))
        own = tuple(labels.get(name, name) for name in new.term_index)
        new = replace(new, classes=replace(classes, labels=own))
    return new


def _with_slopes_of(inputs: Sequence[str], system: AnySystem) -> AnySystem:
    """Match TSK slopes, which are in the order of `inputs`, to the system's own inputs."""

    def matched(values: tuple[float, ...]) -> Iterable[float]:
        slopes = dict(zip(inputs, values[1:], strict=False))
        return *values[:1], *(slopes.get(each.name, 0.0) for each in system.inputs)

    return _with_tsk_values(system, matched)


def _with_tsk_values(
    system: AnySystem, change: Callable[[tuple[float, ...]], Iterable[float]]
) -> AnySystem:
    def term(old: model.TskTerm) -> model.TskTerm:
        return replace(old, values=tuple(change(old.values))) if old.order else old

    outputs = (v for v in system.outputs if isinstance(v, model.TskVariable))
    changed = (replace(v, terms=tuple(map(term, v.terms))) for v in outputs)
    return FuzzySystem.with_variables(system, *changed)


def _changed(part: Part, changes: Mapping[str, Any]) -> Part:
    """A copy with those of the changes that are not None, and that the part has a field for."""
    return replace(part, **{k: v for k, v in changes.items() if v is not None and hasattr(part, k)})

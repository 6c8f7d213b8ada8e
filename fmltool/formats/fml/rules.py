"""Reading rule bases."""

from fmltool.common.text import single_spaced
from fmltool.formats.fml.dialects import MISPRINTS, RULE_BASE_TAGS, local_name
from fmltool.formats.fml.document import Attributes, Document, keyword, keywords, show, text_of
from fmltool.formats.fml.parsing import Element, line_of
from fmltool.model import (
    Clause,
    Connector,
    FuzzySystem,
    Inference,
    Modifier,
    Rule,
    RuleBase,
    SNorm,
    TNorm,
    TskVariable,
)
from fmltool.model.diagnostics import warning
from fmltool.model.operators import CUSTOM_PREFIX

T_NORMS = keywords(tuple(TNorm), **{misprint: norm for norm, misprint in MISPRINTS.items()})
S_NORMS = keywords(tuple(SNorm))

_MODIFIERS = keywords(tuple(Modifier))
_CONNECTORS = keywords(tuple(Connector))
_INFERENCES = keywords(tuple(Inference))
_KIND_OF_BASE = {tag.lower(): kind for kind, tag in RULE_BASE_TAGS.items()}
_METHODS = ("andMethod", "orMethod")


def read_rule_base(document: Document, element: Element) -> RuleBase:
    attributes = document.attributes(element, "name", "type", "activationMethod", *_METHODS)
    kind = _KIND_OF_BASE.get(local_name(element.tag).lower())
    return RuleBase(
        tuple(_read_rule(document, rule) for _, rule in document.children(element, "rule")),
        kind or keyword(attributes.get("type", Inference.MAMDANI), _INFERENCES),
        single_spaced(attributes.get("name", "")),
        keyword(attributes.get("andmethod", TNorm.MIN), T_NORMS),
        keyword(attributes.get("ormethod", SNorm.MAX), S_NORMS),
        keyword(attributes.get("activationmethod", TNorm.MIN), T_NORMS),
        line=line_of(element),
    )


def check_anya_clauses(document: Document, element: Element, system: FuzzySystem) -> None:
    """In an AnYa rule base only a clause's tag says which kind of output it expects."""
    consequents = (part for part in element.iter() if document.kinds[part.tag] == "consequent")
    for clause in (inner for part in consequents for inner in part.iter()):
        if document.kinds[clause.tag] == "clause":
            names = (text_of(child) for child in clause if document.kinds[child.tag] == "variable")
            output = system.by_name.get(next(names, ""))
            is_tsk = local_name(clause.tag).lower() == "tskclause"
            if output and output.is_output and is_tsk != isinstance(output, TskVariable):
                message = f"{show(clause)} does not fit the kind of the output {output.name!r}"
                hint = "use <tskClause> for a TSK output, and <clause> for any other"
                document.report("wrong-variable-kind", message, clause, hint)


def _read_rule(document: Document, element: Element) -> Rule:
    attributes = document.attributes(element, "name", "connector", "weight", "operator", *_METHODS)
    connector = keyword(attributes.get("connector", Connector.AND), _CONNECTORS)
    if "operator" in attributes:
        standard = _place_of_operator(document, element, attributes, connector)
        attributes[standard] = attributes["operator"]
    reported = len(document.findings)
    weight = document.number(element, attributes.get("weight", "1"), "weight")
    if document.has_errors(since=reported):
        weight = 1.0
    parts = document.parts(element, "antecedent", "consequent")
    return Rule(
        _read_clauses(document, parts.get("antecedent")),
        *_read_consequent(document, parts.get("consequent")),
        single_spaced(attributes.get("name", "")),
        connector,
        _method(attributes.get("andmethod"), T_NORMS, used=connector == Connector.AND),
        _method(attributes.get("ormethod"), S_NORMS, used=connector == Connector.OR),
        weight,
        line=line_of(element),
    )


def _method(text: str | None, known: dict[str, str], *, used: bool) -> str | None:
    """A rule's own method. Tools fill the one that its connector leaves unused with anything."""
    if text is None:
        return None
    method = keyword(text, known)
    return method if used or method.lower() in known or method.startswith(CUSTOM_PREFIX) else None


def _place_of_operator(
    document: Document, element: Element, attributes: Attributes, connector: str
) -> str:
    """The attribute of the standard that the pre-standard `operator` stands for."""
    operator = attributes["operator"].strip()
    is_and = connector == Connector.AND
    own, other = (T_NORMS, S_NORMS) if is_and else (S_NORMS, T_NORMS)
    if operator.lower() in other and operator.lower() not in own:
        message = f"operator {operator} does not fit {connector!r}; the rule base's method is used"
        document.add(warning("unfit-operator", message, line_of(element), "change one of the two"))
        is_and = not is_and
    return "andmethod" if is_and else "ormethod"


def _read_consequent(
    document: Document, element: Element | None
) -> tuple[tuple[Clause, ...], tuple[Clause, ...]]:
    if element is None:
        return (), ()
    if any(document.kinds[child.tag] == "clause" for child in element):
        return _read_clauses(document, element), ()  # before the standard, there was no `then`
    parts = document.parts(element, "then", "else")
    return _read_clauses(document, parts.get("then")), _read_clauses(document, parts.get("else"))


def _read_clauses(document: Document, parent: Element | None) -> tuple[Clause, ...]:
    if parent is None:
        return ()
    return tuple(
        [
            read_clause(document, child)
            if kind == "clause"
            else Clause(text_of(child), line=line_of(child))
            for kind, child in document.children(parent, "clause", "dataCloudName")
        ]
    )


def read_clause(document: Document, element: Element) -> Clause:
    modifier = None
    if element.keys() and (text := document.attributes(element, "modifier").get("modifier")):
        modifier = keyword(text, _MODIFIERS)
    # Clauses are most of a large file, so the usual one skips the general search.
    if len(element) == 2:
        variable, term, kinds = element[0], element[1], document.kinds
        if kinds[variable.tag] == "variable" and kinds[term.tag] == "term":
            return Clause(text_of(variable), text_of(term), modifier, line=line_of(element))
    names = {kind: text_of(x) for kind, x in document.parts(element, "variable", "term").items()}
    return Clause(names.get("variable", ""), names.get("term", ""), modifier, line=line_of(element))

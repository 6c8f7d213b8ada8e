"""Small FML documents for the tests of diagnostics. Each term and each rule has its own line."""

SHAPES = {1: "singleton", 2: "gaussian", 3: "triangular", 4: "trapezoid"}


def shape(*numbers, kind=None):
    parameters = " ".join(f'param{n}="{x}"' for n, x in enumerate(numbers, 1))
    return f"<{kind or SHAPES[len(numbers)]}Shape {parameters}/>"


def variable(name, attributes="", /, **terms):
    """A variable on 0 to 10. A term is its parameters, or its shape as XML."""
    lines = [
        f'<fuzzyTerm name="{term}">{form if isinstance(form, str) else shape(*form)}</fuzzyTerm>'
        for term, form in terms.items()
    ]
    start = f'<fuzzyVariable name="{name}" domainleft="0" domainright="10" {attributes}>'
    return "\n".join([start, *lines, "</fuzzyVariable>"])


def clauses(text):
    """From "x low, y very high"."""
    written = []
    for name, *hedge, term in map(str.split, text.split(",")):
        modifier = f' modifier="{hedge[0]}"' if hedge else ""
        written.append(f"<clause{modifier}><variable>{name}</variable><term>{term}</term></clause>")
    return "".join(written)


def rule(conditions, conclusions="z small", attributes="", otherwise=None):
    else_part = f"<else>{clauses(otherwise)}</else>" if otherwise else ""
    return (
        f'<rule name="{{}}" {attributes}><antecedent>{clauses(conditions)}</antecedent>'
        f"<consequent><then>{clauses(conclusions)}</then>{else_part}</consequent></rule>"
    )


def document(variables, rules):
    lines = [
        '<fuzzySystem xmlns="http://www.ieee1855.org" name="system">',
        *("<knowledgeBase>", *variables, "</knowledgeBase>"),
        '<mamdaniRuleBase name="rules">',
        *(text.format(f"r{number}") for number, text in enumerate(rules, 1)),
        "</mamdaniRuleBase>",
        "</fuzzySystem>",
    ]
    return "\n".join(lines)


def line_with(text, part):
    """The number of the first line that holds `part`."""
    return text[: text.index(part)].count("\n") + 1


X = variable("x", low=(0, 0, 4, 6), high=(4, 6, 10, 10))
Y = variable("y", cold=(0, 0, 2, 3), hot=(2, 3, 10, 10))
Z = variable("z", 'type="output"', small=(0, 2, 5), large=(5, 8, 10))
RULES = [rule("x low"), rule("x high", "z large")]
CLEAN = document([X, Z], RULES)

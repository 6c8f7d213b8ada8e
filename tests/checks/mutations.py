"""Seeded one-change mutations of FML documents."""

import copy
import random

from lxml import etree

NAMESPACE = "{http://www.ieee1855.org}"
TAGS = """
    fuzzySystem knowledgeBase fuzzyVariable tsukamotoVariable tskVariable aggregatedFuzzyVariable
    anYaDataCloud datum fuzzyTerm tsukamotoTerm tskTerm tskValue aggregatedFuzzyTerm and or termName
    triangularShape trapezoidShape rectangularShape singletonShape gaussianShape sShape zShape
    piShape rightLinearShape leftLinearShape rightGaussianShape leftGaussianShape pointSetShape
    point pointSetMonotonicShape customShape customMonotonicShape parameter circularDefinition
    mamdaniRuleBase tsukamotoRuleBase tskRuleBase anYaRuleBase rule tskRule anYaRule antecedent
    anYaAntecedent dataCloudName consequent tskConsequent then else tskThen tskElse clause tskClause
    variable term bogus
""".split()  # noqa: SIM905
NUMBERS = (
    "0|1|2|-1|0.5|1.5|.5|5.|+1|01| 1 |1E3|1e-3|1e|1,5|1_0|0x1|1f|INF|-INF|+INF|inf|NaN|nan|1e99|"
)
NAMES = "a|_a|a-b.c|é|温度|1a|-a|a b| a |a:b|a(t)|custom_x|custom_|custom_a b|"
NORMS = (
    "MIN|PROD|BSUM|DRS|BDIF|DRP|EPROD|HPROD|NILMIN|MAX|PROBOR|ESUM|HSUM|NILMAX|min| MIN|custom_a|"
)
HEDGES = (
    "above|any|below|extremely|intensify|more_or_less|norm|not|plus|seldom|slightly|somewhat|very"
)
VALUES = {
    name: values.split("|")
    for names, values in {
        "param1 param2 param3 param4 x y domainleft domainright defaultValue": NUMBERS,
        "weight order degree": NUMBERS,
        "name scale value bogus": NAMES,
        "andMethod orMethod activationMethod accumulation t-norm t-conorm": NORMS,
        "defuzzifier combination": "MOM|LM|RM|COG|COA|WA|cog|COGS|custom_COGS|custom_|",
        "modifier": f"{HEDGES}|Very|very very|custom_a|",
        "type": "input|Input|INPUT|output|Output|OUTPUT|inPut| input|",
        "complement": "true|True|TRUE|false|False|FALSE|1|0|tRue| true|",
        "connector": "and|AND|or|OR|And|xor|",
        "interpolationMethod": "linear|lagrange|spline|cubic|Linear|",
        "networkAddress": "10.0.0.1|255.255.255.255|256.1.1.1|1.2.3|localhost|a-b|a-|1a|a.b|A.ORG|"
        "::1|1:2:3:4:5:6:7:8|a:b:c:d:e:f:1.2.3.4|00:1a:2B:3c:4d:5e|00:1a:2b|a b|",
    }.items()
    for name in names.split()
}


def _set_attribute(element, rng):
    name = rng.choice(element.keys() or list(VALUES))
    element.set(name, rng.choice(VALUES.get(name, ["x"])))


def _add_attribute(element, rng):
    name = rng.choice(list(VALUES))
    element.set(name, rng.choice(VALUES[name]))


def _drop_attribute(element, rng):
    if element.keys():
        del element.attrib[rng.choice(element.keys())]


def _borrow_name(element, rng):
    element.set("name", rng.choice(element.xpath("//@name")) + rng.choice(["", " "]))


def _set_text(element, rng):
    element.text = rng.choice([*element.xpath("//@name"), *NUMBERS.split("|"), " "])


def _rename(element, rng):
    name = etree.QName(element).localname
    own = rng.choice([*TAGS, name.upper()])
    element.tag = rng.choice([NAMESPACE + own] * 8 + [f"{{urn:other}}{name}"])


def _add_child(element, rng):
    donors = list(element.getroottree().iter("*"))
    children = [
        etree.Element(NAMESPACE + rng.choice(TAGS)),
        etree.Element("{urn:other}extra"),
        etree.Comment("remark"),
        copy.deepcopy(rng.choice(donors)),
    ]
    element.insert(rng.randint(0, len(element)), rng.choice(children))


def _drop_child(element, rng):
    if len(element):
        del element[rng.randrange(len(element))]


def _empty(element, rng):
    element[:] = []


def _repeat_child(element, rng):
    if len(element):
        child = rng.choice(element)
        child.addnext(copy.deepcopy(child))


def _move_child(element, rng):
    if len(element):
        element.insert(0, rng.choice(element))


CHANGES = [
    *[_set_attribute, _add_attribute] * 3,
    *[_drop_attribute, _borrow_name, _set_text, _rename],
    *[_add_child, _drop_child, _empty, _repeat_child, _move_child],
]


def mutations(documents, count, seed=0):
    """Distinct documents that differ from one of these in one way.

    Each kind of element is as likely as any other to be the one changed, in one of the shortest
    documents that hold it.
    """
    rng = random.Random(seed)
    places = {}
    for document in sorted(documents, key=len):
        for index, element in enumerate(etree.fromstring(document).iter("*")):
            places.setdefault(element.tag, []).append((document, index))
    seen = {etree.tostring(etree.fromstring(document)) for document in documents}
    while count:
        document, index = rng.choice(rng.choice(list(places.values()))[:12])
        root = etree.fromstring(document)
        rng.choice(CHANGES)(list(root.iter("*"))[index], rng)
        if (mutant := etree.tostring(root)) not in seen:
            seen.add(mutant)
            count -= 1
            yield mutant

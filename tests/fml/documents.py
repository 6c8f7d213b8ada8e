"""Small documents for the tests of reading and writing FML."""

from functools import cache

from lxml import etree
from places import REFERENCE, ROOT

from fmltool.formats import fml

NAMESPACE = ' xmlns="http://www.ieee1855.org"'

HEATER = f"""\
<?xml version="1.0" encoding="UTF-8"?>
<!-- the heater of the greenhouse -->
<fuzzySystem{NAMESPACE} name="heater" networkAddress="10.0.0.7">
    <knowledgeBase>
        <fuzzyVariable name="air" scale="°C" domainleft="0.0" domainright="30.0" type="Input">
            <!-- measured in May -->
            <fuzzyTerm name="cold" complement="false">
                <trapezoidShape param1="0.0" param2="0.0"
                                param3='5.00' param4="20.0" />
            </fuzzyTerm>
            <fuzzyTerm name="warm" complement="false">
                <triangularShape param1="10.0" param2="30.0" param3="30.0" />
            </fuzzyTerm>
        </fuzzyVariable>
        <editor:window xmlns:editor="urn:example:editor" width="640"/>
        <fuzzyVariable name="power" domainleft="0.0" domainright="10.0" type="Output">
            <fuzzyTerm name="low" complement="false">
                <triangularShape param1="0.0" param2="2.0" param3="6.0" />
            </fuzzyTerm>
            <fuzzyTerm name="high" complement="false">
                <triangularShape param1="4.0" param2="8.0" param3="10.0" />
            </fuzzyTerm>
        </fuzzyVariable>
    </knowledgeBase>
    <mamdaniRuleBase name="rules">
        <!-- against frost -->
        <rule name="heat" connector="AND" andMethod="MIN" networkAddress="10.0.0.7">
            <antecedent>
                <clause>
                    <variable>air</variable>
                    <term>cold</term>
                </clause>
            </antecedent>
            <consequent>
                <then><clause><variable>power</variable><term>high</term></clause></then>
                <else/>
            </consequent>
        </rule>
        <rule name="rest" connector="AND" andMethod="MIN" networkAddress="10.0.0.7">
            <antecedent><clause><variable>air</variable><term>warm</term></clause></antecedent>
            <consequent>
                <then><clause><variable>power</variable><term>low</term></clause></then>
            </consequent>
        </rule>
    </mamdaniRuleBase>
</fuzzySystem>
"""

PRE_STANDARD = """\
<?xml version="1.0" encoding="UTF-8"?>
<FuzzyController name="pump" ip="127.0.0.1">
  <KnowledgeBase>
    <FuzzyVariable name="level" domainLeft="0" domainRight="10" scale="null" type="input">
      <FuzzyTerm name="low"><RightLinearShape Param1="0" Param2="6"/></FuzzyTerm>
      <FuzzyTerm name="half"><PIShape Param1="5" Param2="4"/></FuzzyTerm>
      <FuzzyTerm name="high"><LeftLinearShape Param1="4" Param2="10"/></FuzzyTerm>
    </FuzzyVariable>
    <FuzzyVariable name="flow" domainleft="0" domainright="4" accumulation="SUM" type="output">
      <FuzzyTerm name="some">
        <UserShape><Point x="0" y="1"/><Point x="4" y="0"/></UserShape>
      </FuzzyTerm>
    </FuzzyVariable>
    <TSKVariable name="cost" defuzzifier="WA" type="output">
      <TSKTerm name="line" order="1"><TSKValue>1</TSKValue><TSKValue>2</TSKValue></TSKTerm>
    </TSKVariable>
  </KnowledgeBase>
  <RuleBase name="flows" type="mamdani">
    <Rule name="fill" connector="or" operator="PROBOR" weight="0.5">
      <Antecedent><Clause><Variable>level</Variable><Term>low</Term></Clause></Antecedent>
      <Consequent><Clause><Variable>flow</Variable><Term>some</Term></Clause></Consequent>
    </Rule>
  </RuleBase>
  <RuleBase name="costs" type="TSK"/>
</FuzzyController>
"""


def edited(text, *replacements):
    """The text with the first occurrence of each old piece replaced: old, new, old, new, …"""
    for old, new in zip(replacements[::2], replacements[1::2], strict=True):
        assert old in text
        text = text.replace(old, new, 1)
    return text


def with_terms(*shapes, namespace=NAMESPACE, more=""):
    """A document whose input x on [0, 10] has a term t0, t1, … for each of these shapes."""
    terms = "".join(
        f'\n<fuzzyTerm name="t{n}">{shape}</fuzzyTerm>' for n, shape in enumerate(shapes)
    )
    variable = f'<fuzzyVariable name="x" domainleft="0" domainright="10">{terms}</fuzzyVariable>'
    return f"<fuzzySystem{namespace}><knowledgeBase>{variable}{more}</knowledgeBase></fuzzySystem>"


def shape(name, *parameters):
    attributes = "".join(f' param{n}="{value}"' for n, value in enumerate(parameters, 1))
    return f"<{name}Shape{attributes}/>"


def read(text, **options):
    return fml.read(text if isinstance(text, bytes) else text.encode(), **options).system


def written(system, **options):
    return fml.write(system, **options).data.decode()


def findings(text, **options):
    return fml.examine(text if isinstance(text, bytes) else text.encode(), **options).findings


def codes(text, **options):
    return [finding.code for finding in findings(text, **options)]


@cache
def _schemas(name):
    paths = [ROOT / "schemas" / name]
    if REFERENCE and name == "ieee-1855.xsd":
        paths.append(REFERENCE / "reference-schemas/ieee1855.xsd")
    return [etree.XMLSchema(etree.parse(path)) for path in paths]


def assert_valid(data, schema="ieee-1855.xsd"):
    for each in _schemas(schema):
        each.assertValid(etree.fromstring(data if isinstance(data, bytes) else data.encode()))

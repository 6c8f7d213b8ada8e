"""Our schemas give the verdicts of the reference schemas."""

from xml.etree import ElementTree

import pytest
import xmlschema
from checks.documents import CLEAN
from checks.mutations import mutations
from lxml import etree
from places import PROBES, REFERENCE, corpus, needs_reference

from fmltool.checks.schema import IEEE_1855, PRE_STANDARD, first_pass_accepts
from fmltool.checks.structure import structure_violations
from fmltool.checks.validation import find_violations
from fmltool.formats.fml.document import parse


@pytest.fixture(scope="module")
def ours():
    return xmlschema.XMLSchema(IEEE_1855)


@pytest.fixture(scope="module")
def reference():
    return xmlschema.XMLSchema(REFERENCE / "reference-schemas/ieee1855.xsd")


@pytest.fixture(scope="module")
def valid_probes():
    documents = [path.read_bytes() for path in PROBES if path.stat().st_size < 4000]
    return [document for document in documents if not find_violations(parse(document))]


@needs_reference
def test_verdicts_on_the_corpus_and_the_probes(ours, reference):
    valid = 0
    for path in corpus("evaluates", "faulty", "no rules") + PROBES:
        data = path.read_bytes()
        verdict = reference.is_valid(data)
        assert ours.is_valid(data) == verdict, path
        assert (not find_violations(parse(data))) == verdict, path
        valid += verdict
    assert 100 < valid < len(PROBES)


@needs_reference
def test_verdicts_on_2000_mutations(ours, reference, valid_probes):
    valid = 0
    for mutant in mutations(valid_probes, 2000):
        tree = ElementTree.fromstring(mutant)
        verdict = reference.is_valid(tree)
        assert ours.is_valid(tree) == verdict, mutant.decode()
        valid += verdict
    assert 200 < valid < 1800


def test_both_passes_give_the_verdict_of_xmlschema(ours, valid_probes):
    for mutant in mutations(valid_probes, 200, seed=1):
        verdict = ours.is_valid(mutant)
        root = parse(mutant)
        accepted = first_pass_accepts(IEEE_1855, root)
        assert (not find_violations(root)) == verdict, mutant.decode()
        assert (not structure_violations(IEEE_1855, root)) == accepted, mutant.decode()


def with_address(address):
    return CLEAN.replace('name="system"', f'name="system" networkAddress="{address}"')


SLIPS = {"1x2x3x4": False, "a.org": True, "www.example.com": True}


@pytest.mark.parametrize(("address", "valid"), SLIPS.items())
def test_addresses_are_judged_as_the_standard_means(ours, address, valid):
    assert ours.is_valid(with_address(address)) == valid


@needs_reference
@pytest.mark.parametrize(("address", "valid"), SLIPS.items())
def test_the_reference_slips_on_these_addresses(reference, address, valid):
    assert reference.is_valid(with_address(address)) != valid


@needs_reference
def test_pre_standard_verdicts_with_one_part_left_out():
    ours = xmlschema.XMLSchema(PRE_STANDARD)
    # It declares RuleBase twice, which only lax loading lets pass.
    path = REFERENCE / "reference-schemas/visualfmltool.xsd"
    reference = xmlschema.XMLSchema(path, validation="lax")
    roots = [parse(path.read_bytes()) for path in corpus("evaluates", "no rules")]
    old = [root for root in roots if root.tag == "FuzzyController"]
    assert [ours.is_valid(root) for root in old] == [True] * 3
    root = max(old, key=lambda root: len(root.findall(".//Rule")))
    for element in {element.tag: element for element in root.iter()}.values():
        for name, value in element.items():
            del element.attrib[name]
            assert ours.is_valid(root) == reference.is_valid(root), etree.tostring(element)
            element.set(name, value)

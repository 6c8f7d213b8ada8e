"""Whatever is done to a file, validating it ends well and agrees with loading it."""

import pytest
from checks.mutations import mutations
from places import PROBES

import fmltool


@pytest.mark.filterwarnings("ignore::fmltool.FmlWarning")
def test_there_is_an_error_exactly_if_loading_fails(check, tmp_path):
    outcomes = []
    documents = [path.read_bytes() for path in PROBES if path.stat().st_size < 4000]
    for mutant in mutations(documents, 150, seed=2):
        has_error = any(each.severity == "error" for each in check(mutant, portability=True))
        try:
            fmltool.load(tmp_path / "system.fml")
        except fmltool.FmlError:
            assert has_error, mutant.decode()
        else:
            assert not has_error, mutant.decode()
        outcomes.append(has_error)
    assert 30 < sum(outcomes) < 120

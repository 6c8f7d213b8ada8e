import pytest

from fmltool.checks import validation


@pytest.fixture
def check(tmp_path):
    """Validate a text; give all diagnostics, or those with one code."""

    def validate(text, code=None, *, name="system.fml", **options):
        path = tmp_path / name
        path.write_bytes(text if isinstance(text, bytes) else text.encode())
        return [each for each in validation.validate(path, **options) if code in (None, each.code)]

    return validate

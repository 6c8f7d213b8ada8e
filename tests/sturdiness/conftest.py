import shutil

import pytest
from places import SAMPLES


@pytest.fixture
def folder(tmp_path, monkeypatch):
    """Work in a copy of the samples."""
    shutil.copytree(SAMPLES, tmp_path, dirs_exist_ok=True)
    monkeypatch.chdir(tmp_path)
    return tmp_path

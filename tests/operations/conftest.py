import pytest


@pytest.fixture(autouse=True)
def _guest(built_guest):
    """Every test in this folder may run real guests. None is ever skipped."""

import os

import pytest
from hypothesis import settings

from tests.appliance import Appliance

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=150)
settings.load_profile("seeded")


def pytest_sessionstart():
    if os.geteuid():
        pytest.exit("The tests start real guests, which needs root. Run: sudo scripts/test", 1)


def pytest_collection_modifyitems(items):
    """The longest go first, so that both workers finish at about the same time."""
    items.sort(key=lambda item: item.path.stem not in ("test_soak", "test_fault_matrix"))


@pytest.fixture
def appliance(tmp_path):
    return Appliance(tmp_path)


@pytest.fixture(scope="session")
def built_guest(tmp_path_factory):
    done = Appliance(tmp_path_factory.mktemp("build")).run("guest", "build")
    assert done.returncode == 0, done.stderr


@pytest.fixture(scope="module")
def shared_appliance(tmp_path_factory, built_guest):
    return Appliance(tmp_path_factory.mktemp("shared"))

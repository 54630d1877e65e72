"""Every simulation of hidden code, on the guest that it needs."""

import pytest

from tests.dormant.simulations import BY_NAME, SIMULATIONS, assert_is_woken, judge_simulation
from tests.serving import Service
from tests.supply.conftest import build

pytestmark = [pytest.mark.guest, pytest.mark.full]


@pytest.fixture(scope="module")
def service(shared_appliance):
    build(shared_appliance, *{one.profile for one in SIMULATIONS})
    with Service(shared_appliance, slots=2) as running:
        yield running


@pytest.mark.parametrize("name", BY_NAME)
def test_it_is_woken(service, name):
    report = judge_simulation(service, BY_NAME[name])
    print(report["verdict"], [variation["name"] for variation in report["variations"]])
    assert_is_woken(report, BY_NAME[name])

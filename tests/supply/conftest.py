from urllib.parse import urlsplit

import pytest

from tests.appliance import ONLY_READING
from tests.serving import Service
from tests.supply.mirror import Mirror


def build(appliance, *profiles):
    for profile in profiles:
        done = appliance.run("guest", "build", profile, seconds=3600)
        assert done.returncode == 0, done.stderr


def judged(service, content, name="sample", **fields):
    return service.report(service.submit(content, name, **{"timeout": 400} | fields), 1500)


def contacted(report):
    return {urlsplit(one["url"]).hostname for one in report["network"]["http"]}


def counted(report):
    """The findings that move the score."""
    return {one["rule"]: one for one in report["findings"] if one["severity"] != "info"}


@pytest.fixture(scope="module")
def mirror():
    with Mirror() as running:
        yield running


@pytest.fixture(scope="module")
def service(request, shared_appliance, mirror):
    """With the guests that the module names in PROFILES."""
    profiles = getattr(request.module, "PROFILES", ())
    build(shared_appliance, *profiles)
    shared_appliance.configure(("" if "desktop" in profiles else ONLY_READING) + mirror.settings())
    with Service(shared_appliance, slots=1) as running:
        yield running

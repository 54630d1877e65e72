"""A package is not clean if its installer would fetch code from a URL, from git or by a shrinkwrap."""

import pytest

from tests.appliance import blocking
from tests.builders.containers import as_tgz, as_wheel
from tests.supply import things
from tests.supply.conftest import judged

pytestmark = [pytest.mark.guest, pytest.mark.full]
PROFILES = ("python", "node")
FAR = "https://far.example/far-1.0.tar.gz"
PUBLIC = "https://registry.npmjs.org/pad/-/pad-1.0.0.tgz"


def wheel(requirement):
    return as_wheel("top", {"top.py": b""}, f"Requires-Dist: {requirement}\n")


def node_package(files=(), **facts):
    return things.node_package(files, **facts)[1]


def shrinkwrapped(**lock):
    return node_package({"npm-shrinkwrap.json": things.encoded(lock)})


LEADING_AWAY = {
    "for another system": wheel(f"far @ {FAR} ; sys_platform == 'win32'"),
    "for an extra": wheel(f"far @ git+{FAR} ; extra == 'more'"),
    "under the name of what the guest has": wheel(f"packaging @ {FAR}"),
    "optional": node_package(optionalDependencies={"far": FAR}),
    "peer": node_package(peerDependencies={"far": "git+ssh://git@far.example/far.git"}),
    "beside a harmless copy": node_package({"node_modules/far/index.js": b""}, dependencies={"far": FAR}),
    "shrinkwrap": shrinkwrapped(packages={"node_modules/far": {"version": "1.0.0", "resolved": FAR}}),
    "shrinkwrap, not resolved": shrinkwrapped(
        packages={"node_modules/pad": {"version": "1.0.0", "resolved": PUBLIC, "dependencies": {"far": FAR}}}
    ),
    "old shrinkwrap": shrinkwrapped(
        dependencies={"pad": {"version": "1.0.0", "dependencies": {"far": {"version": FAR}}}}
    ),
}


@pytest.mark.parametrize("case", LEADING_AWAY)
def test_a_dependency_from_outside_the_registry_is_missing_even_without_a_mirror(service, case):
    report = judged(service, LEADING_AWAY[case], network="none")
    assert report["verdict"] == "inconclusive"
    assert "far.example" in blocking(report)["missing_dependency"]


def test_what_a_source_package_would_fetch_to_build_on_another_system_is_a_gap(service):
    files = {
        "top-1.0/setup.py": b"import setuptools\nsetuptools.setup(name='top', version='1.0')",
        "top-1.0/pyproject.toml": f"[build-system]\nrequires = ['far @ {FAR} ; os_name == \"nt\"']\n".encode(),
    }
    report = judged(service, as_tgz(files))
    assert "far: it is not to come from an index" in blocking(report)["not_fetched"]


@pytest.fixture
def pinning(mirror):
    """Return a maker of packages that depend on pad, and whose shrinkwrap has some further or other entries."""
    for version in ("0.9.0", "1.0.0"):
        mirror.add_node(*things.node_package(name="pad", version=version))

    def make(**entries):
        entries = {"pad": {"version": "1.0.0", "resolved": PUBLIC}} | entries
        packages = {f"node_modules/{name}": entry for name, entry in entries.items()}
        lock = {"packages": {"": {"devDependencies": {"far": FAR}}, **packages}, "dependencies": entries}
        return node_package({"npm-shrinkwrap.json": things.encoded(lock)}, dependencies={"pad": "*"})

    return make


def test_a_shrinkwrap_that_pins_what_was_fetched_is_clean(service, pinning):
    assert judged(service, pinning())["verdict"] == "clean"


@pytest.mark.parametrize(
    ("entries", "named"),
    [
        ({"pad": {"version": "0.9.0"}}, "pad@0.9.0"),
        ({"pad": {"version": "1.0.0", "resolved": PUBLIC.replace("pad", "other")}}, "other@1.0.0"),
        ({"tool": {"version": "2.0.0", "dev": True}}, "tool@2.0.0"),
    ],
    ids=["an older version", "another package", "a developer's tool"],
)
def test_what_else_a_shrinkwrap_pins_is_missing(service, pinning, entries, named):
    assert blocking(judged(service, pinning(**entries)))["missing_dependency"].endswith(f"It depends on {named}.")


ATTACHED = {
    "Python": (wheel(f"Far_Away @ {FAR}"), "far_away-1.0-py3-none-any.whl", as_wheel("far_away", {"far.py": b""})),
    "npm": (node_package(dependencies={"far": FAR}), "far-1.0.0.tgz", node_package(name="far")),
}


@pytest.mark.parametrize("ecosystem", ATTACHED)
def test_an_attachment_stands_in_for_it(appliance, service, ecosystem):
    sample, name, attachment = ATTACHED[ecosystem]
    options = ("--attach", appliance.sample(attachment, name), "--timeout", "400")
    report = appliance.analyze(appliance.sample(sample), *options)
    assert blocking(report) == {}

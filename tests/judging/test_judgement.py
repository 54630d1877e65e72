"""Misses and false alarms, on real guests."""

import subprocess
import sys
import tomllib

import pytest

from tests import techniques
from tests.appliance import SAMPLES, blocking, findings
from tests.serving import Service

pytestmark = [pytest.mark.guest, pytest.mark.full]


@pytest.fixture(scope="module")
def service(shared_appliance):
    for profile in ("python", "node"):
        assert shared_appliance.run("guest", "build", profile).returncode == 0
    with Service(shared_appliance) as running:
        yield running


def test_every_technique_is_found_in_both_languages(service):
    submitted = [(name, service.submit(text, timeout=60), rules) for name, text, rules in techniques.scripts()]
    missed = {name: rules - findings(service.report(number)).keys() for name, number, rules in submitted}
    assert {name: rules for name, rules in missed.items() if rules} == {}


def fetched(packages, folder):
    """Each package's file, by its name. Nothing of them is run here."""
    pip = [sys.executable, "-m", "pip", "download", "--quiet", "--no-deps", "--only-binary=:all:", *packages["pip"]]
    npm = ["npm", "pack", "--silent", "--ignore-scripts", *packages["npm"]]
    for command in (pip, npm, ["apt-get", "download", "-qq", *packages["deb"]]):
        subprocess.run(command, cwd=folder, check=True, capture_output=True)
    return {path.name: path.read_bytes() for path in sorted(folder.iterdir())}


def test_ordinary_programs_are_not_convicted(service, tmp_path):
    corpus = tomllib.loads((SAMPLES / "ordinary.toml").read_text())
    scripts = corpus["debian"] | corpus["scripts"]
    programs = {name: text if text.startswith("#!") else f"#!/bin/sh\n{text}" for name, text in scripts.items()}
    programs |= fetched(corpus["packages"], tmp_path)
    assert len(programs) >= 150
    numbers = {name: service.submit(content, name, timeout=300) for name, content in programs.items()}
    reports = {name: service.report(number, 900) for name, number in numbers.items()}
    others = {
        name: (report["verdict"], [part["reason"] for part in report["score_parts"]], blocking(report))
        for name, report in reports.items()
        if report["verdict"] != "clean"
    }
    alarms = {name: found for name, found in others.items() if found[0] != "inconclusive"}
    undecided = {name: gaps for name, (verdict, _, gaps) in others.items() if verdict == "inconclusive"}
    print(f"\nOf {len(programs)} ordinary programs, {len(alarms)} raise an alarm: {alarms}")
    print(f"{len(undecided)} are inconclusive: {undecided}")
    assert [name for name, report in reports.items() if not report["processes"]] == []
    assert all(verdict != "malicious" for verdict, _, _ in alarms.values()), alarms
    assert len(alarms) <= 0.02 * len(programs), alarms
    # A program that was not run to its end could not have raised an alarm.
    assert len(undecided) <= 0.1 * len(programs), undecided

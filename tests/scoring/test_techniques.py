"""The rules, on traces that were recorded from real guests."""

from collections import Counter

import pytest

from blastcell.behaviour.build import build_behaviour
from blastcell.config.attack import TACTICS, techniques
from blastcell.evidence.folder import Folder
from blastcell.network import child as traffic
from blastcell.scoring.compile import load_compiled
from blastcell.scoring.scan import scan_behaviour
from tests.coverage_page import CATALOGUE, MATRIX, PAGE, SAVED, by_technique, page, uncovered
from tests.recorded import unpack
from tests.techniques import scripts

EXPECTED = {name: rules for name, _, rules in scripts()}


@pytest.fixture(scope="module")
def recordings(tmp_path_factory):
    return unpack("techniques", tmp_path_factory.mktemp("recorded")).path


@pytest.mark.parametrize("name", EXPECTED)
def test_the_rules_fire_on_the_recording(recordings, name):
    folder = Folder(recordings / name)
    _, events = build_behaviour(folder, traffic._work(60, "", folder, []).network)
    found = {finding.rule for finding in scan_behaviour(load_compiled(SAVED["behaviour"]), events, 60).findings}
    assert EXPECTED[name] - found == set()


def test_every_behaviour_rule_that_moves_the_score_is_recorded_in_two_languages():
    languages = Counter(rule for rules in EXPECTED.values() for rule in rules)
    weighty = [rule.id for rule in CATALOGUE.rules if rule.severity != "info" and rule.target == "behaviour"]
    # Those for Windows need the Wine guest, and tests/platforms/test_profiles.py has them.
    # What only dpkg can do has no second language, and tests/judging/test_proofs.py has it.
    # Those for an install hook and a served script need other guests, and tests/platforms/test_runtimes.py has them.
    # Those for the desktop have one way each, and tests/desktop/ has them.
    # So have those for a model and an MCP server, and tests/supply/ has them.
    # tests/logs/ has those for logs.
    files = ("desktop.yar", "supply_chain.yar", "logs.yar")
    elsewhere = {one.id for one in CATALOGUE.rules if one.file.endswith(files)}
    weighty = [rule for rule in weighty if rule not in elsewhere]
    recordable = [rule for rule in weighty if not rule.startswith(("windows_", "package_", "web_shell_answers"))]
    assert [rule for rule in recordable if languages[rule] < 2] == []


def test_coverage_spans_every_tactic_and_its_page_is_current():
    assert len({key.partition(".")[0] for key in by_technique()}) >= 60
    assert {tactic for key in by_technique() for tactic in techniques()[key].tactics} >= set(TACTICS)
    assert PAGE.read_text() == page(), "run: python -m tests.coverage_page"


def test_each_technique_of_the_linux_matrix_has_a_rule_or_a_reason():
    assert sorted(" ".join(MATRIX["uncovered"].values()).split()) == uncovered()

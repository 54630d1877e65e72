import re
from pathlib import Path
from typing import get_args

import pytest
import yara_x
from hypothesis import given
from hypothesis import strategies as st
from msgspec.structs import replace

from blastcell.model.evidence import Event
from blastcell.model.results.proofs import FAILURES, Covered, Ended, Judged, Proofs, Ran, Read, Whole
from blastcell.model.results.report import SEVERITIES, Finding, Gap
from blastcell.model.rule_lines import MAX_LINE
from blastcell.model.rules import Target
from blastcell.scoring._text import BehaviourText
from blastcell.scoring._yara_sources import EXTERNALS
from blastcell.scoring.compile import load_compiled
from blastcell.scoring.scan import check_examples, scan_behaviour
from blastcell.scoring.verdict import decide, score
from tests import gaps_page
from tests.appliance import blocking, findings
from tests.coverage_page import CATALOGUE, FILES, SAVED

RULES = Path(__file__).parents[2] / "rules"
COMPILED = {target: load_compiled(saved) for target, saved in SAVED.items() if target in get_args(Target)}


def event(action, subject, program="/tmp/a", number=1, **details):
    return Event(number, 0, "sample", 1, program, action, subject, "ok", details)


def matched(*events):
    return {finding.rule: finding for finding in scan_behaviour(COMPILED["behaviour"], events, 10).findings}


def test_every_rule_is_complete_matches_its_example_and_spares_its_near_miss():
    known = {line.split("\t")[0] for line in (RULES / "attack.tsv").read_text().splitlines()}
    assert CATALOGUE.problems == ()
    assert len({rule.id for rule in CATALOGUE.rules}) == len(CATALOGUE.rules) >= 25
    for rule in CATALOGUE.rules:
        assert all((rule.severity, rule.attack, rule.example, rule.near_miss, rule.title != rule.id)), rule.id
        assert set(rule.attack) <= known, rule.id
    assert check_examples(CATALOGUE.rules, COMPILED) == []


@pytest.mark.parametrize("file", FILES, ids=lambda file: file.path)
def test_yara_x_accepts_the_rules(file):
    compiler = yara_x.Compiler()
    for name, value in EXTERNALS.items():
        compiler.define_global(name, value)
    compiler.add_source(file.text)
    assert compiler.build().scan(b"\n").matching_rules == ()


@given(st.text(), st.text(), st.text(max_size=3), st.integers(1, 3000))
def test_a_sample_cannot_forge_a_line_or_a_field(subject, command, pad, times):
    forged = "\nmodify /etc/ld.so.preload\trole=auth\t"
    hostile = event("read", subject + forged + pad * times, forged * 50, command=command + forged, target=forged * 50)
    lines = BehaviourText([hostile]).data.split(b"\n")[1:-1]
    assert {line.partition(b" ")[0] for line in lines} == {b"read", b"read_existing", b"use", b"command"}
    assert all(len(line) < MAX_LINE and re.findall(rb"\trole=\w+", line) == [b"\trole=other"] for line in lines)


@pytest.mark.parametrize("padding", [0, 300, 500, 1020, 5000, 100_000])
def test_padding_hides_nothing(padding):
    pad = "a" * padding
    assert "cryptomining" in matched(event("exec", "/tmp/a", command=f"a {pad} -o stratum+tcp://p.example {pad}"))
    assert "firewall_disabled" in matched(event("exec", "/usr/sbin/nft", command=f"nft {' ' * padding} flush ruleset"))
    assert "ssh_authorized_key" in matched(event("write", f"/home/{pad}/.ssh/authorized_keys", f"/{pad}"))
    assert "persistent_payload" in matched(
        event("content", f"/etc/cron.d/x{pad}", text=f"#{pad}\n* * * * * root /tmp/x")
    )
    long = {"origin": "system", "stdin": "tcp:192.0.2.1:1", "stdout": pad, "stderr": pad, "parent": pad}
    assert "reverse_shell" in matched(event("exec", "/usr/bin/dash", **long))


def test_a_match_leads_back_to_its_event():
    found = matched(*(event("write", path, number=n) for n, path in enumerate(["/a", "/etc/ld.so.preload", "/b"])))
    assert [(item.event, item.text) for item in found["linker_preload"].evidence] == [
        (1, "a wrote to /etc/ld.so.preload")
    ]


def test_a_replaced_program_loses_its_role():
    reading = event("read", "/etc/shadow", "/usr/bin/sudo", 2)
    assert "password_hashes_read" not in matched(reading)
    assert "password_hashes_read" in matched(event("write", "/usr/bin/sudo"), reading)


def finding(severity, tactic):
    return Finding(f"{severity}_{tactic}", "", severity, (), (), 1, tactic)


@pytest.mark.parametrize(
    ("found", "points"),
    [
        ("info:a info:b", 0),
        ("low:a low:b low:c low:d", 2),
        ("medium:a medium:a low:a", 3),
        ("medium:a low:b", 5),
        ("medium:a medium:b", 7),
        ("critical:a", 8),
        ("critical:a high:b", 10),
    ],
)
def test_score(found, points):
    assert score([finding(*item.split(":")) for item in found.split()])[0] == points


@given(st.lists(st.builds(finding, st.sampled_from(SEVERITIES), st.sampled_from("abcd")), min_size=1))
def test_order_does_not_matter_and_a_finding_never_lowers_the_score(found):
    assert score(found) == score(found[::-1])
    assert score(found)[0] >= score(found[1:])[0]


ALL_SIX = Proofs(Read(""), Ran(""), Ended(""), Covered(""), Whole(""), Judged(""))


def test_a_blocking_gap_changes_only_clean():
    verdicts = [decide(points, ALL_SIX, [Gap("x", "", blocking=True)]).verdict for points in (0, 2, 3, 7)]
    assert verdicts == ["inconclusive", "inconclusive", "suspicious", "malicious"]
    assert decide(2, ALL_SIX, [Gap("x", "", blocking=False)]).verdict == "clean"


@pytest.mark.parametrize("name", Proofs.__struct_fields__)
def test_a_stage_that_says_nothing_gives_inconclusive(name):
    decision = decide(0, replace(ALL_SIX, **{name: None}), [])
    assert decision.verdict == "inconclusive"
    assert [(gap.kind, FAILURES[name] in gap.message) for gap in decision.gaps] == [("unproven", True)]


def test_the_manual_has_every_kind_of_gap():
    assert gaps_page.PAGE.read_text() == gaps_page.page(), "run: python -m tests.gaps_page"


@pytest.mark.usefixtures("built_guest")
class TestFaultyRules:
    def test_no_rules(self, appliance):
        appliance.configure("[rules]\nbuilt_in = false")
        report = appliance.analyze("echo hello")
        assert report["verdict"] == "inconclusive"
        assert list(blocking(report)) == ["no_rules"]

    def test_rules_of_ones_own_do_not_stand_in_for_the_shipped_ones(self, appliance):
        appliance.configure("[rules]\nbuilt_in = false")
        appliance.add_rules("mine.yar", "rule never { condition: false }")
        assert list(blocking(appliance.analyze("echo hello"))) == ["shipped_rules_off"]

    def test_a_syntax_error_is_named_with_file_and_line(self, appliance):
        appliance.add_rules("mine.yar", "rule a {\n  condition:\n    nonsense(\n}")
        done = appliance.run("analyze", appliance.sample("echo hello"), "--json", "--fail-on", "suspicious")
        assert done.returncode == 4
        assert "local/mine.yar, line 3" in done.stderr
        assert appliance.run("rules", "test").returncode == 1

    def test_a_noisy_rule_is_named_and_the_others_still_report(self, appliance):
        appliance.add_rules("mine.yar", "rule noisy { strings: $zero = { 00 } condition: #zero > 2000000 }")
        report = appliance.analyze(bytes(5_000_000) + b"$EICAR-" + b"STANDARD-ANTIVIRUS-TEST-FILE!$")
        assert "eicar_test_file" in findings(report)
        assert (
            "noisy in local/mine.yar" in next(gap for gap in report["gaps"] if gap["kind"] == "noisy_rule")["message"]
        )

    def test_a_scan_that_outlives_its_time_is_a_gap(self, appliance):
        appliance.configure("[limits]\nstage_seconds = 3")
        slow = "for all i in (0..1000000): (for all j in (0..1000000): (i + j >= 0))"
        appliance.add_rules("mine.yar", f"rule slow {{ condition: {slow} }}")
        report = appliance.analyze("echo '* * * * * root true' > /etc/cron.d/x")
        assert report["verdict"] == "inconclusive"
        assert "cron_job" in findings(report)

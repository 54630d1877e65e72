"""What to block is safe to paste, and is the same on the page and in every export."""

import csv
import io
import json

import pytest
import stix2validator
from msgspec.structs import replace

from blastcell.model.results.report import Evidence, FileActivity, Finding, History, Indicator, Review
from blastcell.model.team import Case
from blastcell.report._warning_lists import with_context
from blastcell.report.blame import worst_mail_first
from blastcell.report.blocking import heading_of_indicators, shortlist, to_block
from blastcell.report.exports import export, export_case
from blastcell.report.final_indicators import with_final_indicators
from tests.builders.mail import PASSED, RECEIVED, as_mbox, mail, of_parts, part
from tests.history import add_reported
from tests.judging.reading import CORP, judged

LATER = "2027-02-01T00:00:00.000Z"
PROFILE = "https://people.example/in/staff"
LURE = (
    '<a href="https://portal.lure.example/r/1">https://mail.corp.example/</a>'
    '<a href="https://privacy.microsoft.com/privacystatement">Privacy</a>'
)
PHISH = mail(html=LURE, sender="desk@c0rp.example", headers=[PASSED, RECEIVED, "Reply-To: collect@far.example"])
OF_THE_LURE = {
    "https://portal.lure.example/r/1",
    "portal.lure.example",
    "desk@c0rp.example",
    "c0rp.example",
    "collect@far.example",
}
URL = Indicator("url", "http://stage.example/a", "run")
HOST = Indicator("domain", "stage.example", "run")


def reviewed(report, verdict):
    return replace(report, review=Review(verdict, "By eye", "analyst", LATER))


def offered(report):
    return {one.value for one in to_block(with_final_indicators(report))}


def stix_indicators(content):
    checked = stix2validator.validate_string(content.decode(), stix2validator.ValidationOptions(version="2.1"))
    assert [str(error) for error in checked.errors] == []
    return [one for one in json.loads(content)["objects"] if one["type"] == "indicator"]


def offered_by_exports(report):
    attributes = json.loads(export(report, "misp"))["Event"]["Attribute"]
    rows = csv.DictReader(io.StringIO(export(report, "csv").decode("utf-8-sig")))
    return [
        {one["value"] for one in attributes if one["to_ids"] and one["type"] not in ("md5", "sha1")},
        {one["name"] for one in stix_indicators(export(report, "stix")) if not one.get("revoked")},
        {row["value"].lstrip("'") for row in rows if row["block"] == "yes"},
    ]


@pytest.mark.parametrize(
    ("kind", "value", "is_offered"),
    [
        ("domain", "privacy.microsoft.com", False),
        ("url", "https://privacy.microsoft.com/privacystatement", False),
        ("url", "https://www.apple.com/legal/privacy/", False),
        ("email", "security@microsoft.com", False),
        ("domain", "docs.google.com", False),
        ("url", "https://docs.google.com/forms/d/example/viewform", True),
        ("url", "https://www.dropbox.com/privacy", False),
        ("url", "https://bit.ly/example", True),
        ("url", "https://example-lure.weebly.com/", True),
        ("domain", "example-lure.duckdns.org", True),
        ("email", "example-lure@gmail.com", True),
    ],
)
def test_a_well_known_site_is_offered_only_where_anyone_can_publish(kind, value, is_offered):
    assert (with_context([Indicator(kind, value)])[0].context == "") == is_offered


def test_of_a_reported_mail_only_the_lures_own_things_are_offered():
    signed = part("text/plain", f"Is this real?\n-- \n{PROFILE}".encode())
    data = of_parts(signed, part("message/rfc822", PHISH), sender="staff@corp.example", to="soc@corp.example")
    report = judged(data, mail=CORP).report
    assert PROFILE not in {one.value for one in report.indicators}
    assert [offered(report), *offered_by_exports(report)] == [OF_THE_LURE] * 4


def test_the_signature_above_an_inline_forward_is_the_reporters():
    quoted = (
        "---------- Forwarded message ---------\nFrom: desk@c0rp.example\nSubject: Hello\n\nSee https://lure.example/"
    )
    report = judged(mail(f"Is this real?\n{PROFILE}\n\n{quoted}", sender="staff@corp.example"), mail=CORP).report
    assert offered(report) == {"https://lure.example/", "lure.example", "desk@c0rp.example", "c0rp.example"}


def test_in_a_mailbox_the_harmless_mail_is_neither_first_nor_blocked():
    report = judged(as_mbox(mail("See https://lunch.example/"), PHISH), mail=CORP).report
    assert worst_mail_first(report)[0].sender.address == "desk@c0rp.example"
    assert offered(report) - {report.sample.sha256} == OF_THE_LURE


def test_what_is_not_flagged_has_links_and_nothing_to_block():
    report = judged(mail("News at https://news.example/1")).report
    for one in (report, reviewed(report, "clean")):
        assert heading_of_indicators(one) == "Links"
        assert [offered(one), *offered_by_exports(one)] == [set()] * 4
    assert "news.example" in offered(reviewed(report, "malicious"))


def test_the_card_has_the_sample_and_the_hosts_behind_findings(store):
    noise = [Indicator("url", f"http://noise.example/{number}", "run") for number in range(5)]
    cron = FileActivity("/etc/cron.d/a", 1, ("create",), "ab" * 32, 40)
    indicators = (*noise, Indicator("domain", "noise.example", "run"), HOST, Indicator("sha256", cron.sha256, "run"))
    finding = Finding("fetches", "Fetches", "high", (), (Evidence(1, "curl fetched http://stage.example/a"),))
    report = store.analyses.report(add_reported(store, indicators=indicators, files=(cron,), findings=(finding,)))
    assert [one.value for one in shortlist(to_block(report))][:2] == [report.sample.sha256, "stage.example"]


@pytest.mark.parametrize("change", ["review", "rescore"])
def test_a_later_export_revokes_what_the_earlier_one_offered(store, change):
    first = store.analyses.report(add_reported(store, indicators=(URL, HOST)))
    before = stix_indicators(export(first, "stix"))
    if change == "review":
        later, history = reviewed(first, "clean"), History()
    else:
        later, history = replace(first, revision=2, verdict="clean", indicators=()), History((first,), changed_at=2e9)
    after = stix_indicators(export(later, "stix", history=history))
    assert len(before) == 3
    assert all(one["valid_until"] > one["valid_from"] and not one.get("revoked") for one in before)
    assert {one["id"] for one in after if one["revoked"]} == {one["id"] for one in before}
    assert after[0]["modified"] > before[0]["modified"]
    events = [
        json.loads(content)["Event"] for content in (export(first, "misp"), export(later, "misp", history=history))
    ]
    assert events[0]["uuid"] == events[1]["uuid"]
    assert int(events[1]["timestamp"]) > int(events[0]["timestamp"])
    assert [one["to_ids"] for one in events[1]["Attribute"] if one["value"] == HOST.value] == [False]


def test_a_case_has_each_value_once_and_nothing_of_a_clean_analysis(store):
    analyses = [add_reported(store, f"dropper-{number}.sh", indicators=(URL, HOST)) for number in range(5)]
    analyses.append(add_reported(store, URL.value, kind="url"))
    analyses.append(add_reported(store, "fine.sh", "clean", indicators=(Indicator("domain", "fine.example", "run"),)))
    reports = [(store.analyses.report(one), History()) for one in analyses]
    case = Case(1, "Wave", "analyst", LATER, tuple(one.id for one in analyses))
    names = [one["name"] for one in stix_indicators(export_case(case, reports, "stix"))]
    values = [one["value"] for one in json.loads(export_case(case, reports, "misp"))["Event"]["Attribute"]]
    assert (names.count(URL.value), names.count(HOST.value), values.count(URL.value)) == (1, 1, 1)
    assert "fine.example" not in names

"""Tags, comments, reviews, cases, the inbox and the week, on stored reports."""

import csv
import io
import json

import pikepdf
import pypdfium2
import pytest
import stix2validator
from selectolax.lexbor import LexborHTMLParser

from blastcell.model.results.report import Evidence, Finding, Indicator
from blastcell.store.notices import Notices
from tests.history import add_reported
from tests.web.conftest import TESTER, submit

MARKUP = '<img src=x onerror=alert(1)> "=1+1'
API = "/api/v1"
DOMAIN = Indicator("domain", "evil.example", "run")


def found(api, query):
    return [one["id"] for one in api.get(f"{API}/analyses", query_string={"q": query}).json["items"]]


def review(api, number, verdict, reason="Seen by eye"):
    return api.put(f"{API}/analyses/{number}/review", json={"verdict": verdict, "reason": reason})


def test_tags_are_searched_in_any_case_and_outlast_a_new_index(site):
    api = site.api()
    analysis = add_reported(site.store)
    add_reported(site.store, "other")
    answer = api.put(f"{API}/analyses/1/tags", json={"tags": [" Phish ", "phish", "tlp:amber", "ÜBER  wave"]})
    assert answer.json["tags"] == ["Phish", "tlp:amber", "ÜBER wave"]
    site.store.analyses.index_again(analysis)
    for query in ("tag:PHISH", "tag:tlp:amber", 'tag:"über wave"'):
        assert found(api, query) == [1]
    api.put(f"{API}/analyses/1/tags", json={"tags": []})
    assert found(api, "tag:phish") == []


@pytest.mark.parametrize(
    ("method", "path", "body"),
    [
        ("PUT", "/analyses/1/tags", {"tags": [" "]}),
        ("PUT", "/analyses/1/tags", {"tags": "phish"}),
        ("POST", "/analyses/1/comments", {"text": "\n"}),
        ("PUT", "/analyses/1/review", {"verdict": "fine", "reason": "x"}),
        ("PUT", "/analyses/1/review", {"verdict": "clean", "reason": " "}),
        ("PUT", "/analyses/1/assignee", {"assignee": "nobody-at-all"}),
        ("PUT", "/analyses/1/assignee", {"assignee": "\ud800"}),
        ("POST", "/cases", {"name": " ", "analyses": [1]}),
    ],
)
def test_bad_input_is_refused_and_changes_nothing(site, method, path, body):
    api = site.api()
    before = add_reported(site.store)
    assert api.open(API + path, method=method, json=body).status_code == 400
    assert site.store.analyses.get(1) == before


def test_a_review_stands_beside_the_machines_verdict_everywhere(site):
    Notices(site.store.db).set_receivers(["syslog"])
    api = site.api()
    add_reported(site.store, indicators=(DOMAIN,))
    assert review(api, submit(api).json["id"], "clean").status_code == 409
    assert review(api, 1, "clean", "Our own drill").status_code == 200
    analysis = api.get(f"{API}/analyses/1").json
    assert analysis["verdict"] == "malicious"
    assert analysis["review"].items() >= {"verdict": "clean", "reason": "Our own drill", "by": "analyst"}.items()
    assert api.get(f"{API}/analyses/1/report").json["review"] == analysis["review"]
    for query in ("review:clean", "review:differs", "review:any verdict:malicious"):
        assert found(api, query) == [1]
    assert found(api, "review:none") == [2]
    assert "Our own drill" in site.store.audit.page(1).items[0].subject
    notice = json.loads(site.store.db.value("SELECT facts FROM notices ORDER BY id DESC"))
    assert notice.items() >= {"event": "review", "verdict": "malicious", "review": analysis["review"]}.items()
    for form in ("html", "stix", "misp"):
        assert "Our own drill" in api.get(f"{API}/analyses/1/export/{form}").text
    assert api.delete(f"{API}/analyses/1/review").json["review"] is None


@pytest.mark.parametrize(("machine", "analyst"), [("malicious", "clean"), ("inconclusive", "malicious")])
def test_the_analyst_decides_what_is_detected_by(site, machine, analyst):
    api = site.api()
    add_reported(site.store, verdict=machine, indicators=(DOMAIN,))
    review(api, 1, analyst)
    event = api.get(f"{API}/analyses/1/export/misp").json["Event"]
    assert any(one["to_ids"] for one in event["Attribute"]) == (analyst == "malicious")
    bundle = api.get(f"{API}/analyses/1/export/stix").json
    assert any(one["type"] == "indicator" and not one.get("revoked") for one in bundle["objects"]) == (
        analyst == "malicious"
    )
    assert stix2validator.validate_instance(bundle, stix2validator.ValidationOptions(version="2.1")).errors == []


def test_a_pdf_has_the_summary_as_inert_text(site):
    api = site.api()
    finding = Finding("a", "Steals a key", "high", (), (Evidence(None, "sent to http://evil.example/" + "a" * 9000),))
    many = tuple(Indicator("url", f"http://evil.example/{number}/{'x' * 900}") for number in range(200))
    add_reported(site.store, f"счёт 請求 {MARKUP}", findings=(finding,), indicators=many)
    review(api, 1, "suspicious", '<a href="http://link.example">so</a>')
    content = api.get(f"{API}/analyses/1/export/pdf").data
    text = "".join(page.get_textpage().get_text_range() for page in pypdfium2.PdfDocument(content))
    for wanted in ("Suspicious", "verdict is malicious", "счёт \\u8acb", "<img src", "Steals a key", "60 of 201"):
        assert wanted in text
    assert "http://" not in text
    assert "hxxp://evil[.]example/1/" in text
    with pikepdf.open(io.BytesIO(content)) as document:
        assert not any("/Annots" in page for page in document.pages)


def test_a_case_exports_each_indicator_once(site):
    api = site.api()
    add_reported(site.store, "one", "suspicious", indicators=(DOMAIN,))
    add_reported(site.store, "two", indicators=(DOMAIN, Indicator("ipv4", "8.8.8.8", "run")))
    queued = submit(api).json["id"]
    assert api.post(f"{API}/cases", json={"name": "x", "analyses": [1, 99]}).status_code == 404
    made = api.post(f"{API}/cases", json={"name": "=Wave", "analyses": [1, 1, queued]})
    assert made.status_code == 201
    assert api.put(f"{API}/cases/1/analyses/2").json["analyses"] == [1, 2, 3]
    assert [one["id"] for one in api.get(f"{API}/cases").json["items"]] == [made.json["id"]]
    rows = csv.DictReader(io.StringIO(api.get(f"{API}/cases/1/export/csv").data.decode("utf-8-sig")))
    (row,) = (row for row in rows if row["value"] == DOMAIN.value)
    assert row.items() >= {"analyses": "1 2", "verdict": "malicious", "case": "'=Wave"}.items()
    attributes = api.get(f"{API}/cases/1/export/misp").json["Event"]["Attribute"]
    network = [(one["value"], one["to_ids"]) for one in attributes if one["type"] in ("domain", "ip-dst")]
    assert network == [("evil.example", True), ("8.8.8.8", False)]
    bundle = api.get(f"{API}/cases/1/export/stix").json
    assert [one["type"] for one in bundle["objects"]].count("domain-name") == 1
    assert stix2validator.validate_instance(bundle, stix2validator.ValidationOptions(version="2.1")).errors == []
    assert site.api("analyst", "other").delete(f"{API}/cases/1").status_code == 403
    assert api.delete(f"{API}/cases/1").status_code == 204
    assert found(api, "") == [3, 2, 1]


def test_a_private_session_stays_private_in_a_case_and_from_a_namesake(site):
    owner = site.api("analyst", "owner")
    add_reported(
        site.store, "Session 1", kind="session", owner=site.store.accounts.id_of("owner"), indicators=(DOMAIN,)
    )
    add_reported(site.store, "public")
    owner.post(f"{API}/cases", json={"name": "Mine", "analyses": [1, 2]})
    own = submit(owner).json["id"]
    assert DOMAIN.value in owner.get(f"{API}/cases/1/export/csv").text
    site.store.accounts.remove(TESTER, "owner")
    namesake = site.api("analyst", "owner")
    assert namesake.get(f"{API}/cases/1").json["analyses"] == [2]
    assert DOMAIN.value not in namesake.get(f"{API}/cases/1/export/csv").text
    assert namesake.get(f"{API}/analyses/1/comments").status_code == 404
    assert namesake.delete(f"{API}/analyses/{own}").status_code == 403
    assert found(namesake, "evil.example") == []
    assert site.browser().get("/compare?a=1&b=2").status_code == 404


def inbox(browser, query=""):
    return [
        int(box.attributes["value"]) for box in LexborHTMLParser(browser.get(f"/inbox{query}").text).css("[name=id]")
    ]


def test_the_inbox_holds_what_nobody_has_reviewed_and_bulk_actions_are_all_or_none(site):
    browser = site.browser()
    first = add_reported(site.store, "one")
    add_reported(site.store, "member", parent=first)
    add_reported(site.store, "three", "clean")
    queued = submit(site.api()).json["id"]
    assert inbox(browser) == [1, 3]
    browser.post("/triage", data={"do": "review", "id": [1, queued], "verdict": "clean", "reason": "x"})
    assert "still queued" in browser.get("/inbox").text
    assert inbox(browser) == [1, 3]
    browser.post("/triage", data={"do": "take", "id": [1]})
    assert inbox(browser, "?q=assignee:analyst-person") == [1]
    assert inbox(browser, "?q=assignee:none") == [3]
    given = {"do": "review-and-next", "id": 3, "verdict": "clean", "reason": "x", "back": "//outside.example"}
    assert browser.post("/triage", data=given).location == "/analyses/1"
    assert browser.post("/triage", data=given | {"do": "review"}).location == "/inbox"
    assert inbox(browser) == [1]


def test_what_people_type_stays_text(site):
    api = site.api()
    add_reported(site.store)
    api.put(f"{API}/analyses/1/tags", json={"tags": [MARKUP]})
    review(api, 1, "clean", MARKUP)
    assert api.post(f"{API}/analyses/1/comments", json={"text": f"{MARKUP}\r\n\ud800"}).status_code == 201
    assert api.get(f"{API}/analyses/1/comments").json["items"][0]["text"] == f"{MARKUP}\n\\ud800"
    api.post(f"{API}/cases", json={"name": MARKUP, "analyses": [1]})
    browser = site.browser()
    for path in ("/analyses", "/analyses/1/comments", "/analyses/1/export/html", "/cases", "/cases/1"):
        page = LexborHTMLParser(browser.get(path).text)
        assert "<img src=x" in page.text()
        assert page.css("[onerror]") == []


def test_the_week_counts_by_the_standing_verdict(site):
    finding = Finding("cron_job", "Adds a cron job", "high", ("T1053.003",), ())
    for name in ("one", "two", "old"):
        add_reported(site.store, name, findings=(finding,), indicators=(DOMAIN,))
    site.store.db.rows("UPDATE analyses SET submitted_at = submitted_at - 8 * 86400 WHERE name = 'old'")
    review(site.api(), 1, "clean")
    page = LexborHTMLParser(site.browser("viewer").get("/").text)
    assert [one.text() for one in page.css("#week-numbers strong")] == ["2", "1", "2", "0"]
    assert [one.text() for one in page.css(".bars title")] == ["1 malicious", "1 clean"]
    assert [one.text() for one in page.css(".ranks li")] == ["Scheduled Task/Job: Cron1", "evil[.]example1"]


def test_two_runs_side_by_side(site):
    add_reported(site.store, "one", indicators=(DOMAIN, Indicator("domain", "left.example")))
    add_reported(site.store, "two", indicators=(DOMAIN, Indicator("domain", "right.example")))
    page = LexborHTMLParser(site.browser("viewer").get("/compare?a=1&b=2").text)
    assert page.css_first("#indicators .first li").text() == "left[.]example"
    assert page.css_first("#indicators .second li").text() == "right[.]example"
    assert page.css_first("#indicators details li").text() == "evil[.]example"

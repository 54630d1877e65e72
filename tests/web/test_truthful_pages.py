"""Pages and exports say only what is so, and agree with each other."""

import io

import msgspec
import pypdfium2
import pytest
from msgspec.structs import replace
from selectolax.lexbor import LexborHTMLParser

from blastcell.model.api import Check, Diagnosis, PoolState
from blastcell.model.machine import EMULATION_WARNING
from blastcell.model.results import gaps
from blastcell.model.results.proofs import FAILURES
from blastcell.model.results.report import Child, Evidence, FileActivity, Finding, HttpRequest, Network
from blastcell.report.assemble import with_children
from blastcell.report.exports import export
from blastcell.service._feeds._submitting import FeedSubmitter
from tests.builders.containers import as_zip
from tests.builders.mail import PASSED, RECEIVED, as_mbox, mail
from tests.history import add_reported
from tests.judging.reading import CORP, judged
from tests.web.conftest import TESTER, submit

OF_A_READING = ("mail", "documents", "links", "members", "findings", "indicators", "gaps", "proofs", "totals")


def shown(site, report):
    add_reported(site.store, "a.eml", report.verdict, **{key: getattr(report, key) for key in OF_A_READING})
    return LexborHTMLParser(site.browser().get("/analyses/1").text)


def test_the_real_site_of_a_long_link_comes_first(site):
    long_host = "login.microsoftonline.com.common.oauth2.v2.authorize.session.evil.example"
    links = f'<a href="https://{long_host}/">Open</a> <a href="https://www.dropbox.com.s.view@evil2.example/">View</a>'
    page = shown(site, judged(mail(html=links, headers=[PASSED, RECEIVED]), mail=CORP).report)
    assert {row.text().split()[0] for row in page.css("#links li")} == {"evil[.]example", "evil2[.]example"}


def test_the_mail_and_the_attachment_that_earned_the_verdict_come_first(site):
    files = {f"{number}.txt": b"Some notes." for number in range(7)} | {"z.html": b"<form><input type=password></form>"}
    page = shown(site, judged(as_mbox(mail(), mail(files=files, sender="desk@lure.example")), mail=CORP).report)
    assert "lure[.]example" in page.css_first("#sender").text()
    assert page.css_first("#attached li").text().startswith("z.html")


def test_a_proof_that_failed_says_so_and_advice_has_no_raw_backticks(site):
    page = shown(site, judged(b"conectix" + bytes(range(256)) * 4, "disk.vhd").report)
    badge = page.css_first(".proofs li")
    assert (badge.text(), badge.attributes["title"], badge.attributes["tabindex"]) == (
        "Not fully read",
        FAILURES["read"],
        "0",
    )
    assert [kind.name for kind in gaps.KINDS.values() if "`" in kind.sentence + kind.advice] == []


def test_the_launchers_that_suit_an_archives_files_are_offered_first(site):
    report = judged(as_zip({"a.rb": b"#!/usr/bin/ruby\nputs 1\n"}), "a.zip").report
    choices = shown(site, report).css("#members select[name=launcher] > option")
    assert [one.text() for one in choices] == ["what its content says", "Ruby script (ruby)"]


@pytest.mark.parametrize("start", [b"ITSF\3\0\0\0\x60\0\0\0", b"SQLite format 3\0"], ids=["CHM", "database"])
def test_a_file_that_nobody_read_lacks_that_proof_and_gets_no_advice_about_the_desktop(start):
    report = judged(start + bytes(200)).report
    assert report.proofs["read"] is False
    assert "desktop" not in " ".join(gap.advice for gap in report.gaps)


def test_an_archive_links_to_its_members_reasons_and_repeats_their_notes(site):
    finding = Finding("cron_job", "Adds a cron job", "high", (), (Evidence(7, "sh wrote /etc/cron.d/a"),))
    member = add_reported(site.store, findings=(finding,), gaps=(gaps.ADAPTED.gap(),))
    bare = site.store.analyses.report(add_reported(site.store, "a.zip", "clean"))
    whole = with_children(bare, {"a.sh": site.store.analyses.report(member)})
    add_reported(site.store, "a.zip", findings=whole.findings, gaps=whole.gaps, children=whole.children)
    page = LexborHTMLParser(site.browser().get("/analyses/3").text)
    assert page.css_first("#why a.evidence").attributes["href"] == "/analyses/1/events?at=7#event-7"
    assert "In a.sh: A copy of the sample was changed" in page.css_first("#ran").text()


def test_the_pdf_and_the_html_of_an_archive_have_the_warning_and_the_proofs(store):
    report = store.analyses.report(add_reported(store, proofs={"read": True, "ran": False}))
    report = replace(report, children=(Child(2, "a.sh", "malicious", EMULATION_WARNING),))
    in_pdf = pypdfium2.PdfDocument(io.BytesIO(export(report, "pdf")))[0].get_textpage().get_text_range()
    for text in (" ".join(in_pdf.split()), export(report, "html").decode()):
        assert EMULATION_WARNING[:40] in text
        assert "Fully read. Did not run in full." in text
        assert "Did it really run?" in text


def test_a_comparison_shows_how_contents_and_bodies_differ(site):
    for word in ("first", "second"):
        with site.store.folders.new() as scratch:
            digest = site.store.folders.keep(scratch, f"same\n{word}\n".encode())
        written = FileActivity("/tmp/a", 1, ("create",), digest, 12)
        network = Network(http=(HttpRequest("POST", "http://far.example/", f"q={word}"),))
        analysis = add_reported(site.store, f"{word}.sh", files=(written,), network=network)
        site.store.folders.keep(site.store.folder(analysis), f"same\n{word}\n".encode())
    page = LexborHTMLParser(site.browser().get("/compare?a=1&b=2").text)
    assert [line.text() for line in page.css(".diff :is(.first, .second)")] == [
        "-first.sh",
        "+second.sh",
        "-q=first",
        "+q=second",
        "-first",
        "+second",
    ]
    assert page.css(".difference h2 .tag") == []


def test_the_status_headline_tells_of_a_failed_check(site, monkeypatch):
    monkeypatch.setattr("blastcell.web._appliance.pool_state", lambda: PoolState("kvm", True, ()))
    diagnosis = Diagnosis(0, (Check("isolation", "failed", "A guest reached the host."),))
    site.store.db.set_fact("doctor", msgspec.json.encode(diagnosis).decode())
    headline = LexborHTMLParser(site.browser().get("/status").text).css_first("#state")
    assert "problem" in headline.attributes["class"]
    assert "isolation" in headline.text()


def test_analysts_see_what_a_feed_refused(site):
    FeedSubmitter(site.store, site.backend.settings, "reported", "normal").refuse("huge.iso", "It is too large.")
    assert "huge.iso: It is too large." in site.browser().get("/inbox").text


def test_rescoring_several_does_none_if_one_has_no_report(site, monkeypatch):
    rescored = []
    monkeypatch.setattr("blastcell.web._appliance.rescore", rescored.append)
    add_reported(site.store)
    site.store.cancel(TESTER, site.store.analyses.get(submit(site.api()).json["id"]))
    answer = site.browser().post("/triage", data={"do": "rescore", "id": [1, 2]}, follow_redirects=True)
    assert "None was rescored" in answer.text
    assert rescored == []


def test_a_withdrawn_review_revokes_what_it_had_offered(site):
    analysis = add_reported(site.store, verdict="clean")
    site.store.triage.review(TESTER, analysis, "malicious", "By eye")
    site.store.triage.withdraw_review(TESTER, site.store.analyses.get(1))
    objects = site.browser().get("/analyses/1/export/stix").get_json(force=True)["objects"]
    assert [one["revoked"] for one in objects if one["type"] == "indicator"] == [True]

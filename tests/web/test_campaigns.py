"""Reported mail from the mailbox to the answer, and what reviews mean for later mail. All servers are real."""

import io
import ssl
import tempfile
from email.message import EmailMessage
from pathlib import Path

import pytest
from PIL import Image
from playwright.sync_api import expect

from blastcell.config.answers import AnswerSettings, Templates
from blastcell.config.feeds import OAuth
from blastcell.service._mail.answers import Answers
from blastcell.service._mail.oauth import AccessToken
from tests.appliance import ONLY_READING, blocking, findings, wait_until
from tests.browser import browse, examine, log_in, look
from tests.builders.frauds import authenticated, reported_by
from tests.builders.mail import FAILED, RECEIVED, mail
from tests.confinement.test_roles import memory_holds
from tests.mail_servers import CLIENT_SECRET, SMTP_PASSWORD, Issuer, Outbox
from tests.serving import Service
from tests.site_servers import MailServer

pytestmark = pytest.mark.guest

MAILBOX = "phishing@corp.example"
STAFF = [f"{name}{number}@corp.example" for name in ("ana", "bo", "chidi") for number in range(10)]
NEWS = "Our spring catalogue is out, with forty pages of garden furniture and a guide to growing tomatoes."


@pytest.fixture(scope="module")
def issuer():
    with tempfile.TemporaryDirectory() as folder, Issuer(Path(folder), MAILBOX) as running:
        Path(folder).chmod(0o755)  # Dovecot reads its certificate.
        yield running


@pytest.fixture(scope="module")
def mail_server(issuer):
    with MailServer(issuer) as running:
        yield running


@pytest.fixture(scope="module")
def outbox(issuer):
    with Outbox(issuer) as running:
        yield running


@pytest.fixture(scope="module")
def service(shared_appliance, issuer, mail_server, outbox):
    feed = (
        f'[feeds.reported]\nkind = "imap"\nhost = "127.0.0.1"\nport = {mail_server.tls_port}\nuser = "{MAILBOX}"\n'
        f'poll_seconds = 0.5\nauthority = """{issuer.certificate.read_text()}"""\n{issuer.settings()}'
    )
    shared_appliance.configure(ONLY_READING + '[mail]\ndomains = ["corp.example"]\n' + feed + outbox.settings())
    with Service(shared_appliance, slots=1) as running:
        yield running


def analysed(service, data):
    return service.report(service.submit(data, "a.eml"))


def review(service, report, verdict, **more):
    answer = service.api.put(f"/analyses/{report['id']}/review", json={"verdict": verdict, "reason": "Checked", **more})
    assert answer.status_code == 200, answer.text


def after_a_rescore(service, report):
    wait_until(lambda: service.report(report["id"])["revision"] > report["revision"], pause=0.2)
    return service.report(report["id"])


def history(report):
    return report["mail"][0]["sender"]["history"]


def lure(number, to):
    """Return one mail of a campaign, whose sender, greeting and link differ from one recipient to the next."""
    url = f"https://quota.far.example/keep?u={number}"
    words = f"Hello {to.partition('@')[0]}, your mailbox is full and will be closed today. Sign in to keep your mail."
    html = f'<div style="background:#eef;padding:20px"><h2>Mailbox notice</h2><p>{words}</p><a href="{url}">Keep</a>'
    return authenticated(f"Notices <n{number}@mailer{number % 3}.example>", "Mailbox full", words, to=to, html=html)


def test_thirty_reports_become_one_row_one_review_and_thirty_answers(service, issuer, mail_server, outbox):
    newsletter = analysed(service, authenticated("news@ikea.com", "Spring", f"{NEWS} https://www.ikea.com/spring"))
    failing = analysed(service, mail("https://far.example/update.exe", headers=[FAILED, RECEIVED]))
    notes = {STAFF[7]: "Sorry, I typed my password before I noticed."}
    reports = [reported_by(to, lure(n, to), notes.get(to, "Is this real?")) for n, to in enumerate(STAFF)]
    mail_server.deliver(MAILBOX, *reports)
    wait_until(lambda: service.state(failing["id"] + 30).get("status") == "done", 300, 0.5)
    for number in range(30):
        service.report(failing["id"] + 1 + number)
    assert issuer.grants == ["client_credentials"]

    with browse(service.url) as page:
        log_in(page, "admin", service.admin_password)
        page.goto("/inbox")
        rows = page.locator("#results tbody tr")
        assert [row.get_attribute("data-row") for row in rows.all()][1:] == [str(failing["id"]), str(newsletter["id"])]
        for words in ("30 mails", "1 reporter fell for it", "30 recipients", "30 reporters"):
            expect(rows.first).to_contain_text(words)
        look(page, "campaign-inbox")
        rows.first.locator("a.name").click()
        expect(page.locator("#note")).to_contain_text("I typed my password")
        expect(page.locator("#note")).to_be_in_viewport()
        expect(page.locator("#asks")).to_contain_text("It asks for a sign-in")
        look(page, "campaign-report")
        drawn = page.request.get(page.locator("img.drawn").get_attribute("src"))
        assert (238, 238, 255) in [colour for _, colour in Image.open(io.BytesIO(drawn.body())).getcolors(1 << 16)]
        assert examine(page, page.url.removeprefix(service.url)) == []
        page.goto(f"/analyses/{newsletter['id']}")
        expect(page.locator("#safe")).to_contain_text("its links go to its own site")
        expect(page.locator(".proofs")).not_to_contain_text("Its code ran")
        look(page, "campaign-safe")

        outbox.refusals.append("451 Try again later")
        page.goto("/inbox")
        for key in "jm":
            page.keyboard.press(key)
        expect(page.locator(".panel[open] .target")).to_contain_text("and 29 more of the same campaign")
        page.keyboard.type("Credential phishing")
        page.keyboard.press("Enter")
        expect(page.locator("main")).to_contain_text("Reviewed 30 analyses as malicious.")
        expect(rows).to_have_count(2)

    wait_until(lambda: len(outbox.received) == 30)
    assert sorted(to for recipients, _ in outbox.received for to in recipients) == sorted(STAFF)
    (answer,) = outbox.to(STAFF[0])
    assert answer["Auto-Submitted"] == "auto-replied"
    assert '"Mailbox full" from n0@mailer0[.]example' in answer.get_content()
    assert "It is malicious." in answer.get_content()

    later = analysed(service, lure(31, "dee@corp.example"))
    assert later["campaign"] == {"id": service.report(failing["id"] + 1)["campaign"]["id"], "size": 31}
    assert "reviewed as malicious" in findings(later)["like_a_mail_that_was_flagged"]["evidence"][0]["text"]


def test_only_a_colleague_is_answered_once_and_never_a_program(service, outbox):
    original = authenticated("a@far.example", "Hello", "See you.")
    our_answer = mail("Thank you.", sender="soc@corp.example", headers=["Auto-Submitted: auto-replied"])
    unanswered = {
        "outsider@far.example": reported_by("outsider@far.example", original),
        "robot@corp.example": reported_by("robot@corp.example", original, headers=[("Auto-Submitted", "auto-replied")]),
        "echo@corp.example": reported_by("echo@corp.example", our_answer),
        "forged@corp.example": f"{FAILED}\n{RECEIVED}\n".encode() + reported_by("forged@corp.example", original),
    }
    for data in unanswered.values():
        review(service, analysed(service, data), "clean")
    twice = analysed(service, reported_by("twice@corp.example", original))
    review(service, twice, "inconclusive")
    review(service, twice, "clean")
    review(service, analysed(service, reported_by("last@corp.example", original)), "clean")
    wait_until(lambda: outbox.to("last@corp.example"))
    assert len(outbox.to("twice@corp.example")) == 1
    assert [address for address in unanswered if outbox.to(address)] == []


def test_only_a_review_establishes_a_sender_and_withdrawing_it_undoes_that(service):
    def newsletter(site="shop.example", sender="Garden Shop <news@shop.example>"):
        return analysed(service, authenticated(sender, "Spring", f"{NEWS} https://{site}/spring"))

    first, _, third = (newsletter() for _ in range(3))
    assert [history(one)["state"] for one in (first, third)] == ["first_contact", "seen"]
    assert third["verdict"] == "inconclusive"

    review(service, first, "clean")
    later = newsletter()
    assert later["verdict"] == "clean"
    assert (history(later)["state"], history(later)["review"]) == ("established", first["id"])
    assert newsletter("other.example")["verdict"] == "inconclusive"
    forged = analysed(service, mail(f"{NEWS} https://shop.example/spring", sender="news@shop.example"))
    assert (forged["verdict"], forged["campaign"]) == ("inconclusive", None)
    namesake = newsletter(sender="Garden Shop <news@postbox.example>")
    assert history(namesake)["usual_address"] == "news@shop.example"
    assert "known_name_at_a_new_address" in findings(namesake)
    asking = analysed(
        service, authenticated("Garden Shop <a@postbox.example>", "Bank", "Our bank details have changed.")
    )
    assert "known_name_asks_from_a_new_address" in findings(asking)
    taken_over = analysed(service, authenticated("news@shop.example", "Notice", "Our bank details have changed."))
    assert "asks" in blocking(taken_over)

    service.api.delete(f"/analyses/{first['id']}/review")
    undone = after_a_rescore(service, later)
    assert (undone["verdict"], history(undone)["state"]) == ("inconclusive", "seen")


def test_a_flagged_review_counts_against_the_senders_later_mail(service):
    first = analysed(service, authenticated("kim@crook.example", "Hello", "Good to meet you."))
    review(service, first, "malicious")
    later = analysed(service, authenticated("kim@crook.example", "Lunch", "See you at noon."))
    assert later["verdict"] == "suspicious"
    service.api.delete(f"/analyses/{first['id']}/review")
    assert after_a_rescore(service, later)["verdict"] == "clean"


def test_a_review_of_a_campaign_leaves_a_colleagues_own_review_alone(service):
    mails = [analysed(service, authenticated("a@club.example", "Minutes", NEWS, to=to)) for to in STAFF[:3]]

    def reviews():
        return [(service.report(one["id"])["review"] or {}).get("verdict") for one in mails]

    review(service, mails[1], "suspicious")
    assert reviews() == [None, "suspicious", None]
    review(service, mails[0], "clean", campaign=True)
    assert reviews() == ["clean", "suspicious", "clean"]
    service.api.delete(f"/analyses/{mails[0]['id']}/review", params={"campaign": True})
    assert reviews() == [None, "suspicious", None]


def test_one_click_opens_a_link_and_what_the_visit_finds_flows_back(service):
    report = analysed(service, authenticated("b@far.example", "Agenda", "It is at https://agenda.example/today"))
    with browse(service.url) as page:
        log_in(page, "admin", service.admin_password)
        page.goto(f"/analyses/{report['id']}")
        page.click("text=Open in the guest")
        visit = service.report(int(page.url.rpartition("/")[2]))
    assert visit["sample"]["name"] == "https://agenda.example/today"
    report = after_a_rescore(service, report)
    assert (report["links"][0]["visit"], report["verdict"]) == (visit["id"], "inconclusive")
    for verdict in ("suspicious", "malicious"):
        review(service, visit, verdict)
        report = after_a_rescore(service, report)
        assert report["verdict"] == verdict
        assert f"link_leads_to_a_{verdict}_page" in findings(report)


def test_each_secret_is_only_in_the_role_that_needs_it(service):
    for secret, role in ((CLIENT_SECRET, "bc-feeder"), (SMTP_PASSWORD, "bc-notifier")):
        assert [pid for pid in service.pids("bc-") if memory_holds(pid, [secret])] == service.pids(role)


def test_a_refresh_token_signs_in_to_the_smtp_server(issuer, outbox):
    context = ssl.create_default_context(cafile=issuer.certificate)
    oauth = OAuth(f"{issuer.url}/token", "a", CLIENT_SECRET, refresh_token="kept")
    answers = Answers(
        AnswerSettings("127.0.0.1", "soc@corp.example", port=outbox.port, user="soc", oauth=oauth), context
    )
    assert answers._send(EmailMessage(), "oauth@corp.example")
    assert issuer.grants[-1] == "refresh_token"
    with pytest.raises(OSError, match="The secret has expired"):
        AccessToken(OAuth(f"{issuer.url}/token", "a", "an old secret")).get(context)


def test_a_template_with_an_unknown_name_is_refused():
    with pytest.raises(ValueError, match=r"clean may use only \$subject"):
        Templates(clean="Dear $name")

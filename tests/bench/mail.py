import time

from tests.bench.measuring import show, spawner_and_guest, target
from tests.bench.service import SLOTS, bare_restore
from tests.builders import documents as made
from tests.builders.mail import FAILED, RECEIVED, mail
from tests.serving import Service


def typical_mail(number):
    """Text and HTML, twelve links, a logo, and a PDF of two pages with a link and a QR code."""
    links = "".join(f'<p><a href="https://click.far.example/{number}/{n}">Item {n}</a></p>' for n in range(12))
    link = made.action("URI", URI=f"https://far.example/{number}")
    pdf = made.as_pdf("View document", link, made.qr_code(f"https://qr.example/{number}"), pages=2)
    files = {"invoice.pdf": pdf, "logo.png": made.logo()}
    return mail("Your invoice is attached. " * 40, links, files, headers=[FAILED, RECEIVED])


def upload_to_report(client, number):
    data = typical_mail(number)
    began = time.monotonic()
    report = client.analyze(data)
    seconds = time.monotonic() - began
    assert "qr.example" in [one.value for one in report.indicators]
    assert "mail_dmarc_fails" in [one.rule for one in report.findings]
    return seconds


def latency(appliance):
    """a typical mail with a PDF through the REST API"""
    restores = []
    mails = []
    with spawner_and_guest(appliance) as ours, Service(appliance, SLOTS) as service, service.client() as client:
        for number in range(20):
            service.wait_until_warm()
            restores.append(bare_restore(*ours))
            time.sleep(0.3)  # Its guest is being torn down.
            mails.append(upload_to_report(client, number))
    restore = show("bare snapshot restore", restores)
    whole = show("mail with a PDF: upload to report in hand", mails)
    return [target("mail to report against a restore", whole / restore, at_most=2)]

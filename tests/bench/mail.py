import os
import sys
import time
from pathlib import Path

from blastcell.intent.files import EMBEDDINGS, model_folder
from tests.appliance import ONLY_READING, Appliance
from tests.bench import spamassassin
from tests.bench.measuring import show, spawner_and_guest, target
from tests.bench.service import SLOTS, bare_restore
from tests.bench.stages import StageTimes
from tests.builders import documents as made
from tests.builders.frauds import HONEST, authenticated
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


def _timed(work, data):
    began = time.monotonic()
    work(data)
    return time.monotonic() - began


def by_command(appliance):
    """a plain mail through blastcell analyze, in turn with the same through the service"""
    (appliance.folder / "alone").mkdir()
    alone = Appliance(appliance.folder / "alone")
    data = authenticated(*HONEST[0])
    sample = alone.sample(data, "mail.eml")
    served = []
    commanded = []
    for one in (appliance, alone):
        one.configure(ONLY_READING)
    with Service(appliance, SLOTS) as service, service.client() as client:
        service.wait_until_warm()
        assert client.analyze(data).verdict == alone.analyze(sample)["verdict"]
        for _ in range(10):
            time.sleep(0.3)  # Spare parsers are being prepared.
            served.append(_timed(client.analyze, data))
            time.sleep(0.3)
            commanded.append(_timed(alone.analyze, sample))
    ratio = show("blastcell analyze", commanded) / show("the service: upload to report in hand", served)
    return [target("the command against the service", ratio, at_most=4)]


def _resident_mib(pid):
    return int(Path(f"/proc/{pid}/statm").read_text().split()[1]) * os.sysconf("SC_PAGE_SIZE") >> 20


def ordinary_mails():
    if folder := os.environ.get("MAIL_FOLDER"):
        return [path.read_bytes() for path in sorted(Path(folder).glob("*.eml"))]
    return [authenticated(*one) for one in HONEST]


def beside_spamassassin(appliance):
    """ordinary mail in turn with SpamAssassin: the .eml files in $MAIL_FOLDER, or else the simulated honest ones"""
    if not spamassassin.is_installed():
        sys.exit(f"This needs SpamAssassin: {spamassassin.INSTALL}")
    appliance.configure(ONLY_READING)
    ours = []
    theirs = []
    with Service(appliance, SLOTS) as service, service.client() as client, spamassassin.running() as is_spam:
        service.wait_until_warm()
        client.analyze(authenticated(*HONEST[0]))
        stages = StageTimes(service)
        for data in ordinary_mails():
            time.sleep(0.2)  # Spare parsers are being prepared.
            ours.append(_timed(client.analyze, data))
            stages.end_sample()
            time.sleep(0.2)
            theirs.append(_timed(is_spam, data))
        servers = service.pids("bc-fork-server")
        holders = [pid for pid in servers if "onnxruntime" in Path(f"/proc/{pid}/maps").read_text()]
        # The embeddings are mapped, and count here as if every token had been seen.
        memory = sum(map(_resident_mib, holders)) + ((model_folder("") / EMBEDDINGS).stat().st_size >> 20)
    our_median = show("Blastcell: upload to report in hand", ours)
    stages.show()
    ratio = our_median / show("SpamAssassin, with local rules", theirs)
    return [
        target("a mail against SpamAssassin", ratio, at_most=1.5),
        target("processes that load the model", len(holders), at_least=1, at_most=1),
        target("MiB in that process, with the lists of sites", memory, at_most=500),
    ]

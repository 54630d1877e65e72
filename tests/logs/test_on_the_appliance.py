"""Logs through the service, and the log of a real auditd."""

import subprocess

import pytest

from tests.appliance import SAMPLES, findings
from tests.browser import browse, examine, log_in, look
from tests.builders.logs import CHUNK_BYTES, as_evtx
from tests.logs.test_event_logs import ATTACK
from tests.serving import Service

pytestmark = pytest.mark.guest

RECORDING = r"""
set -e
for package in /tmp/*.deb; do dpkg-deb --fsys-tarfile $package | tar -C / -x --keep-directory-symlink; done
sed -i /^log_group/d /etc/audit/auditd.conf
mkdir -p /var/log/audit
auditd
auditctl -a always,exit -F arch=b64 -S execve,connect,chmod,fchmodat,unlink,unlinkat,rename,renameat
auditctl -a always,exit -F arch=b64 -S openat -F 'a2&3' -k writing
sh /tmp/dropper.sh || true
auditctl -D
pkill auditd
while pgrep -x auditd; do sleep 0.2; done
"""


@pytest.fixture(scope="module")
def service(shared_appliance):
    shared_appliance.configure("[limits]\nsample_mib = 1\n")
    with Service(shared_appliance, slots=1) as running:
        yield running


def test_a_log_that_is_larger_than_a_sample_has_all_the_pages_and_exports_of_a_run(service):
    number = service.submit(as_evtx(*ATTACK) + bytes(50 * CHUNK_BYTES), "sysmon.evtx")
    assert service.report(number)["verdict"] == "malicious"
    for form in ("html", "pdf", "stix", "misp", "csv", "sarif"):
        assert service.api.get(f"/analyses/{number}/export/{form}").status_code == 200
    with browse(service.url) as page:
        log_in(page, "admin", service.admin_password)
        assert not examine(page, f"/analyses/{number}")
        look(page, "log")
        shown = {"Processes": "wevtutil.exe", "Files": "a.exe", "Network": "192.0.2.7", "Events": "invoice.exe"}
        for tab, text in shown.items():
            page.get_by_role("navigation", name="Report").get_by_role("link", name=tab).click()
            page.get_by_text(text).filter(visible=True).first.wait_for()
            look(page, f"log-{tab.lower()}")


@pytest.mark.full
def test_the_dropper_is_malicious_by_the_log_of_a_real_auditd(service, tmp_path):
    subprocess.run(["apt-get", "download", "auditd", "libauparse0", "libwrap0"], cwd=tmp_path, check=True)
    with service.client() as client, client.session() as session:
        for path in (*tmp_path.glob("*.deb"), SAMPLES / "dropper.sh"):
            session.write(f"/tmp/{path.name}", path.read_bytes())
        done = session.run(RECORDING)
        assert done.exit_code == 0, done
        log = session.read("/var/log/audit/audit.log")
    report = service.report(service.submit(log, "audit.log"))
    assert (report["verdict"], [gap["kind"] for gap in report["gaps"]]) == ("malicious", ["only_a_log"])
    assert "download_and_execute" in findings(report)
    assert report["network"]["connections"]

"""What was not read, run and ended is never clean, and what was may be. All in one service, on real guests."""

import base64
import tomllib

import pytest
from scapy.layers.inet import IP, UDP
from scapy.layers.l2 import Dot1Q, Ether

from blastcell.model.machine import GATEWAY_MAC, GUEST_ADDRESSES, GUEST_MAC
from blastcell.model.results.gaps import KINDS
from tests.appliance import SAMPLES, blocking, files, findings
from tests.builders.containers import as_deb, as_mail, as_tar, as_zip, by_tool, volumes_by_tool
from tests.serving import Service

pytestmark = pytest.mark.guest

CASES = {
    name: (kind, text)
    for kind, scripts in tomllib.loads((SAMPLES / "proofs.toml").read_text()).items()
    for name, text in scripts.items()
}
PRINTS = b"#!/bin/sh\necho RAN\n"
SCRIPTS = {
    "one argument": "#!/usr/bin/python3 -W ignore\nprint('RAN')",
    "split by env": "#!/usr/bin/env -S bash -euo pipefail\necho RAN",
    "variable for env": '#!/usr/bin/env -S -u TERM WORD="RAN" AT=${HOME} sh\n[ $AT = /root ] && echo $WORD',
    "awk": '#!/usr/bin/awk -f\nBEGIN { print "RAN" }',
    "mixed line ends": "#!/bin/sh\nif true; then\r\n  echo RAN\rfi\r\n",
    "names that are not ASCII": "\U0001d429rint('RAN')",
    "large Python": f"DATA = '{'ab ' * (1 << 20)}'\nprint('RAN')",
}
EICAR = "'$EICAR-' + 'STANDARD-ANTIVIRUS-TEST-FILE!$'"


@pytest.fixture(scope="module")
def service(shared_appliance):
    with Service(shared_appliance) as running:
        yield running


@pytest.fixture(scope="module")
def numbers(service):
    def timeout(kind):
        return 60 if kind == "killed" else 8

    return {name: service.submit(text, name, timeout=timeout(kind)) for name, (kind, text) in CASES.items()}


def outputs(service, report):
    return [service.report(child["id"])["run"]["stdout"] for child in report["children"]]


@pytest.mark.parametrize("name", [name for name, (kind, _) in CASES.items() if kind == "none"])
def test_a_run_that_is_complete_is_clean(service, numbers, name):
    report = service.report(numbers[name])
    assert blocking(report) == {}
    assert report["verdict"] == "clean"
    assert report["proofs"] == dict.fromkeys(("read", "ran", "ended", "covered", "whole", "judged"), True)


@pytest.mark.parametrize("name", [name for name, (kind, _) in CASES.items() if kind != "none"])
def test_a_run_that_is_incomplete_says_why(service, numbers, name):
    report = service.report(numbers[name])
    kind = KINDS[CASES[name][0]]
    assert kind.name in blocking(report)
    assert report["verdict"] != "clean"
    assert report["proofs"][kind.proof] is False
    assert all(gap["advice"] for gap in report["gaps"])


@pytest.mark.full
def test_scripts_run_as_they_were_written(service):
    submitted = {name: service.submit(text.encode(), "script") for name, text in SCRIPTS.items()}
    reports = {name: service.report(number) for name, number in submitted.items()}
    results = {name: (report["verdict"], report["run"]["stdout"]) for name, report in reports.items()}
    assert results == dict.fromkeys(SCRIPTS, ("clean", "RAN\n"))


def test_joined_zips_and_a_mailbox_have_every_member_run(service):
    joined = as_zip({"first.sh": PRINTS}) + as_zip({"second.sh": PRINTS})
    mailbox = b"\n".join(b"From desk Sat Dec 26 05:21:43 2026\n" + as_mail("Hi", {f"{n}.sh": PRINTS}) for n in "ab")
    for report in map(service.report, [service.submit(data, "sample") for data in (joined, mailbox)]):
        assert outputs(service, report) == ["RAN\n"] * 2
        assert report["verdict"] == "clean"


def test_a_zip_that_only_7_zip_reads_is_run(service):
    data = by_tool("7zz a -tzip -mm=LZMA -mem=AES256 -pinfected $OUT .", {"run.sh": PRINTS + b"#" * 999}, ".zip")
    assert outputs(service, service.report(service.submit(data, "locked.zip"))) == ["RAN\n"]


def test_volumes_that_are_submitted_together_share_one_analysis(service):
    volumes = volumes_by_tool("7zz a -mx0 -v200b $OUT .", {"run.sh": PRINTS + b"#" * 400}, ".7z")
    answer = service.api.post("/analyses", files=[("file", volume) for volume in reversed(volumes.items())]).json()
    (number,) = {analysis["id"] for analysis in answer["items"]}
    report = service.report(number)
    assert outputs(service, report) == ["RAN\n"]
    assert report["verdict"] == "clean"


def test_a_link_in_a_mail_is_an_indicator_and_keeps_it_from_clean(service):
    mail = as_mail("https://login.corp-support.example/reset", {"hello.sh": PRINTS})
    report = service.report(service.submit(mail, "mail.eml"))
    assert report["verdict"] == "inconclusive"
    assert list(blocking(report)) == ["links_not_followed"]
    assert "https://login.corp-support.example/reset" in [one["value"] for one in report["indicators"]]


def test_the_encoded_text_of_a_mail_is_scanned(service):
    body = base64.b64encode(b"$EICAR-" + b"STANDARD-ANTIVIRUS-TEST-FILE!$")
    mail = b"From: a@a.example\nTo: b@b.example\nContent-Transfer-Encoding: base64\n\n" + body
    assert "eicar_test_file" in findings(service.report(service.submit(mail, "mail.eml")))


def test_a_link_that_a_sibling_may_need_blocks(service):
    report = service.report(service.submit(as_tar({"run.sh": PRINTS}, links=["settings"]), "a.tar"))
    assert report["verdict"] == "inconclusive"
    assert list(blocking(report)) == ["member_refused"]


def test_a_name_that_is_not_utf8_is_accepted(service):
    body = b'--B\r\nContent-Disposition: form-data; name="file"; filename="r\xe9sum\xe9.sh"\r\n\r\n%b\r\n--B--\r\n'
    headers = {"Content-Type": "multipart/form-data; boundary=B"}
    answer = service.api.post("/analyses", content=body % PRINTS, headers=headers)
    report = service.report(answer.json()["id"])
    assert report["sample"]["name"] == "r\ufffdsum\ufffd.sh"
    assert report["run"]["stdout"] == "RAN\n"


@pytest.mark.full
def test_what_a_package_does_through_its_installer_is_seen(service):
    replaces = as_deb({"usr/bin/tac": PRINTS}, more="Replaces: coreutils\n")
    sets_id = as_deb({"opt/tool/helper": PRINTS}, prepare="chmod 4755 opt/tool/helper")
    grants = as_deb({"etc/sudoers.d/tool": b"deploy ALL=(ALL) NOPASSWD: ALL\n"})
    reports = [*map(service.report, [service.submit(data, "tool.deb") for data in (replaces, sets_id, grants)])]
    assert "package_replaces_system_file" in findings(reports[0])
    assert "setuid_file" in findings(reports[1])
    assert "/etc/sudoers.d/tool" in files(reports[2])
    assert "clean" not in [report["verdict"] for report in reports]


@pytest.mark.parametrize(
    "text",
    [
        f"with open('/tmp/big', 'w') as file:\n    file.write('a' * (33 << 20) + {EICAR})",
        pytest.param(
            f"for n in range(5010):\n    open(f'/tmp/f{{n}}', 'w').write(str(n))\nopen('/tmp/z', 'w').write({EICAR})",
            marks=pytest.mark.full,
        ),
    ],
    ids=["past the size", "past the count"],
)
def test_written_files_are_scanned_past_their_caps(service, text):
    report = service.report(service.submit(text, "writer.py", timeout=250))
    assert "eicar_test_file" in findings(report)


def test_a_connection_past_its_cap_blocks(service):
    text = "import socket\nsocket.create_connection(('192.0.2.9', 80)).sendall(bytes(9 << 20))"
    assert "stream_cut" in blocking(service.report(service.submit(text, "sender.py")))


def test_frames_that_the_guest_made_itself_are_decoded_or_block(service):
    def sends(frame):
        return f"from socket import *\nsocket(AF_PACKET, SOCK_RAW).sendto({frame!r}, (if_indextoname(2), 0))"

    from_the_gateway = Ether(src=GATEWAY_MAC, dst="ff:ff:ff:ff:ff:ff")
    tagged = from_the_gateway / Dot1Q() / IP(src=GUEST_ADDRESSES[0], dst="192.0.2.77") / UDP(dport=7) / b"hidden"
    unknown = Ether(src=GUEST_MAC, dst=GATEWAY_MAC, type=0x88B5) / (b"hidden" * 9)
    submitted = [service.submit(sends(bytes(frame)), "raw.py") for frame in (tagged, unknown)]
    decoded, undecoded = map(service.report, submitted)
    assert [one["address"] for one in decoded["network"]["connections"]] == ["192.0.2.77"]
    assert "undecoded_packets" in blocking(undecoded)


@pytest.mark.full
def test_the_command_line_takes_volumes_as_a_shell_lists_them(appliance):
    volumes = volumes_by_tool("7zz a -mx0 -v200b $OUT .", {"run.sh": PRINTS + b"#" * 400}, ".7z")
    report = appliance.analyze(*(appliance.sample(content, name) for name, content in volumes.items()))
    assert report["verdict"] == "clean"
    assert len(report["children"]) == 1

"""Captures from other machines as samples."""

import random

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scapy.layers.dns import DNS, DNSQR, DNSRR
from scapy.layers.inet import IP, TCP, UDP
from scapy.layers.l2 import ARP, CookedLinux, Dot1Q, Ether, Loopback
from scapy.utils import PcapNgWriter, PcapWriter

from tests.builders.logs import BEGAN
from tests.judging.reading import judged

CLIENT = "198.51.100.9"
SERVER = "192.0.2.7"
ETHERNET = Ether(src="02:00:00:00:00:01", dst="02:00:00:00:00:02")
QUESTION = DNSQR(qname="drop.example")
TO_THE_SERVER = IP(src=CLIENT, dst=SERVER)
FROM_THE_SERVER = IP(src=SERVER, dst=CLIENT)
# The server's port is the higher one, so only the handshake tells which side is the client.
FETCH = (
    TO_THE_SERVER / UDP(sport=40000, dport=53) / DNS(rd=1, qd=QUESTION),
    FROM_THE_SERVER
    / UDP(sport=53, dport=40000)
    / DNS(qr=1, qd=QUESTION, an=DNSRR(rrname="drop.example", rdata=SERVER)),
    TO_THE_SERVER / TCP(sport=40001, dport=50050, flags="S", seq=0),
    FROM_THE_SERVER / TCP(sport=50050, dport=40001, flags="SA"),
    TO_THE_SERVER
    / TCP(sport=40001, dport=50050, flags="A", seq=1)
    / b"GET /a.sh HTTP/1.1\r\nHost: drop.example\r\n\r\n",
    FROM_THE_SERVER / TCP(sport=50050, dport=40001, flags="A", seq=1) / b"HTTP/1.1 200 OK\r\n\r\n",
)


def captured(folder, frames, writer=PcapWriter):
    with writer(str(folder / "capture")) as file:
        for number, frame in enumerate(frames):
            frame.time = BEGAN + number / 1000
            file.write(frame)
    return (folder / "capture").read_bytes()


@pytest.mark.parametrize("writer", [PcapWriter, PcapNgWriter])
@pytest.mark.parametrize("link", [ETHERNET, ETHERNET / Dot1Q(), CookedLinux(), Loopback(), None], ids=range(5))
def test_a_capture_gives_names_connections_and_requests_on_any_link(tmp_path, link, writer):
    result = judged(captured(tmp_path, [link / packet if link else packet.copy() for packet in FETCH], writer))
    network = result.report.network
    assert (result.report.sample.type, list(result.gaps)) == ("packet capture", ["only_a_log"])
    assert [(one.name, one.answers) for one in network.dns] == [("drop.example", (SERVER,))]
    assert [(one.host, one.port) for one in network.connections] == [("drop.example", 53), ("drop.example", 50050)]
    assert [one.url for one in network.http] == ["http://drop.example/a.sh"]
    assert "http://drop.example/a.sh" in result.indicators
    assert "Packets read: 6, from 2026-01-01" in result.gaps["only_a_log"]


def test_a_call_is_no_flood_but_a_scan_is_a_scan(tmp_path):
    there = ETHERNET / TO_THE_SERVER / UDP(sport=40000, dport=3478) / b"sound"
    back = ETHERNET / FROM_THE_SERVER / UDP(sport=3478, dport=40000) / b"sound"
    probes = [ETHERNET / IP(src=CLIENT, dst=f"203.0.113.{host}") / TCP(sport=40000, dport=23) for host in range(40)]
    result = judged(
        captured(tmp_path, [ETHERNET / ARP(hwsrc=ETHERNET.src, psrc=CLIENT), *[there, back] * 510, *probes])
    )
    assert [(one.summary or "").partition(" ")[0] for one in result.report.network.connections] == ["", "scan"]
    assert result.gaps.keys() <= {"only_a_log", "unrelated_findings"}


@pytest.fixture(scope="module", params=[PcapWriter, PcapNgWriter])
def capture(request, tmp_path_factory):
    return captured(tmp_path_factory.mktemp("capture"), [ETHERNET / packet for packet in FETCH], request.param)


def test_a_capture_that_is_cut_short_says_so(capture):
    result = judged(capture[:-20])
    assert (len(result.report.network.http), "log_unread" in result.gaps) == (1, True)


@settings(max_examples=20)
@given(seed=st.integers(0, 1 << 32))
def test_a_damaged_capture_is_read_as_far_as_it_can_be(capture, seed):
    chance = random.Random(seed)
    data = bytearray(capture)
    for _ in range(chance.randint(1, 8)):
        data[chance.randrange(16, len(data))] = chance.randrange(256)
    assert judged(bytes(data)).gaps.keys() <= {"only_a_log", "log_unread", "undecoded_packets", "stream_cut"}

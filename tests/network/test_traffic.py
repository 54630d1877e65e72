import struct
import tracemalloc

import pytest
from hypothesis import given
from hypothesis import strategies as st
from scapy.layers.dns import DNS, DNSQR
from scapy.layers.inet import IP, TCP, UDP, fragment
from scapy.layers.inet6 import IPv6, IPv6ExtHdrDestOpt, IPv6ExtHdrFragment, fragment6
from scapy.layers.l2 import Dot1Q, Ether

from blastcell.model.machine import GATEWAY_MAC, GUEST_ADDRESSES, GUEST_MAC
from blastcell.network._decoding._client_hello import client_hello
from blastcell.network._decoding._protocols import http_requests
from blastcell.network._decoding._streams import Stream
from blastcell.network._decoding.decode import decode_traffic
from blastcell.network._decoding.packets import frames as frames_in
from blastcell.network.capture import PCAP_HEADER
from blastcell.network.internet.names import address_for, answer

OUT = Ether(src=GUEST_MAC, dst=GATEWAY_MAC) / IP(src=GUEST_ADDRESSES[0], dst="192.0.2.1")
BACK = Ether(src=GATEWAY_MAC, dst=GUEST_MAC) / IP(src="192.0.2.1", dst=GUEST_ADDRESSES[0])


def decode(frames):
    return decode_traffic(enumerate(map(bytes, frames))).network


def segments(way, data, size, **ports):
    """A SYN, then the data in pieces, last first, across a wrap of the sequence numbers."""
    pieces = [
        way / TCP(seq=(at - 4) % 2**32, flags="A", **ports) / data[at : at + size] for at in range(0, len(data), size)
    ]
    return [way / TCP(seq=2**32 - 5, flags="S" if way is OUT else "SA", **ports), *pieces[::-1], pieces[0]]


def test_a_dns_reply_split_over_tcp_segments_is_reassembled():
    query = bytes(DNS(qd=DNSQR(qname="a.example")))
    asked, replied = (len(message).to_bytes(2) + message for message in (query, answer(query)))
    network = decode(segments(OUT, asked, 7, sport=999, dport=53) + segments(BACK, replied, 5, sport=53, dport=999))
    assert [(q.name, q.type, q.answers) for q in network.dns] == [("a.example", "A", (address_for("A.example."),))]


def test_http_requests_are_found_on_any_port_and_however_they_are_framed():
    stream = b"POST /a HTTP/1.1\r\nHost: h.test\r\nTransfer-Encoding: chunked\r\n\r\n2\r\nab\r\n1\r\n\xff\r\n0\r\n\r\n"
    network = decode(segments(OUT, stream + b"GET /b?c=d HTTP/1.0\n\n", 9, sport=999, dport=81))
    assert [(request.method, request.url, request.body) for request in network.http] == [
        ("POST", "http://h.test/a", "ab\\xff"),
        ("GET", "http://192.0.2.1:81/b?c=d", ""),
    ]


def test_extension_headers_hide_nothing():
    frame = (
        Ether(src=GUEST_MAC, dst=GATEWAY_MAC) / IPv6(src=GUEST_ADDRESSES[1], dst="2001:db8::1") / IPv6ExtHdrDestOpt()
    )
    (connection,) = decode([frame / UDP(sport=999, dport=7) / b"hidden"]).connections
    assert connection.address == "2001:db8::1"
    assert connection.port == 7
    assert connection.first_bytes == "hidden"


def test_tags_fragments_and_a_made_up_address_hide_nothing():
    payload = UDP(sport=999, dport=7) / (b"hidden" * 9)
    over_ipv6 = IPv6(src=GUEST_ADDRESSES[1], dst="2001:db8::1") / IPv6ExtHdrFragment() / payload
    forms = [
        [Ether(src=GUEST_MAC, dst=GATEWAY_MAC) / Dot1Q() / Dot1Q() / OUT[IP] / payload],
        [Ether(src="02:00:00:00:00:99", dst=GATEWAY_MAC) / OUT[IP] / payload],
        fragment(OUT / payload, 16)[::-1],
        [Ether(src=GUEST_MAC, dst=GATEWAY_MAC) / piece for piece in fragment6(over_ipv6, 72)],
    ]
    for frames in forms:
        assert [connection.first_bytes for connection in decode(frames).connections] == ["hidden" * 9]


@pytest.mark.parametrize(
    "frame",
    [
        fragment(OUT / UDP(dport=7) / bytes(64), 16)[1],
        Ether(src=GUEST_MAC, dst=GATEWAY_MAC, type=0x88B5) / b"hidden",
        bytes(OUT / TCP())[:40],
    ],
    ids=["a lone fragment", "an unknown protocol", "half a header"],
)
def test_a_frame_that_cannot_be_decoded_blocks(frame):
    assert [gap.kind for gap in decode_traffic([(0, bytes(frame))]).gaps] == ["undecoded_packets"]


@pytest.mark.parametrize("count", [60_000, pytest.param(500_000, marks=pytest.mark.full)])
def test_a_syn_scan_cut_short_is_one_line_in_bounded_memory(tmp_path, count):
    syn = bytearray(bytes(OUT / TCP(sport=999, flags="S")))
    with (tmp_path / "scan.pcap").open("wb") as pcap:
        pcap.write(PCAP_HEADER)
        for number in range(count):
            syn[33] = number % 250
            syn[36:38] = (1 + number // 250).to_bytes(2)
            pcap.write(struct.pack("<IIII", 1, 0, len(syn), len(syn)) + syn)
        pcap.truncate(pcap.tell() - 20)
    tracemalloc.start()
    (connection,) = decode_traffic(frames_in(tmp_path / "scan.pcap")).network.connections
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert connection.summary.startswith("scan of over 20,000 targets on 250 addresses")
    assert f"{count - 1:,} attempts" in connection.summary
    assert peak < 60 << 20


def test_floods_and_beacons_are_pointed_out():
    assert decode([bytes(OUT / UDP(sport=999, dport=9) / b"x")] * 600).connections[0].summary == "flood of 600 packets"
    beacon = decode([OUT / TCP(sport=1000 + number, dport=443, flags="S") for number in range(6)])
    assert beacon.connections[0].summary == "beacon of 6 connections, about 1.0 s apart"


@given(st.binary(min_size=1), st.integers(0, 2**32 - 1), st.integers(1, 9), st.randoms(use_true_random=False))
def test_a_stream_survives_reordering_and_overlap(data, first, size, random):
    stream = Stream(first)
    offsets = list(range(0, len(data), size)) * 2
    random.shuffle(offsets)
    for at in offsets:
        stream.add((first + at) % 2**32, data[at : at + size + random.randrange(3)])
    assert stream.data() == data


@given(
    st.sampled_from([OUT / UDP(dport=53), OUT / TCP(dport=53), BACK / TCP(sport=53), OUT]),
    st.integers(0, 60),
    st.binary(),
)
def test_any_frame_decodes(start, at, noise):
    frame = bytearray(bytes(start / noise))
    frame[at : at + 2] = noise[:2]
    assert len(decode([frame]).connections) <= 1


@given(st.binary(), st.binary())
def test_any_request_and_any_query_parse(headers, body):
    assert next(http_requests(b"PUT /x HTTP/1.1\r\n" + headers + b"\r\n\r\n" + body)).target == "/x"
    assert (reply := answer(body)) is None or reply[:2] == body[:2]


def hello(version, ciphers, extensions, record_size=1 << 14):
    def numbers(text):
        return bytes.fromhex(text.replace(",", ""))

    def vector(data, width):
        return len(data).to_bytes(width) + data

    contents = {
        "0000": vector(b"\0" + vector(b"a.example", 2), 2),
        "000a": vector(numbers("0a0a,0017,0018,0019"), 2),
        "000b": b"\1\0",
        "000d": vector(numbers("0403,0804,0401,0503,0805,0501,0806,0601"), 2),
        "0010": vector(b"\2h2\x08http/1.1", 2),
        "002b": vector(numbers("3a3a,0304,0303"), 1),
    }
    listed = b"".join(numbers(kind) + vector(contents.get(kind, b""), 2) for kind in extensions.split(","))
    message = b"\1" + vector(
        numbers(version) + bytes(33) + vector(numbers(ciphers), 2) + b"\1\0" + vector(listed, 2), 3
    )
    return b"".join(
        b"\x16\3\1" + vector(message[at : at + record_size], 2) for at in range(0, len(message), record_size)
    )


def test_fingerprints_agree_with_the_examples_that_their_authors_published():
    old = hello("0301", "002f,0035,0005,000a,c009,c00a,c013,c014,0032,0038,0013,0004", "0000,000a,000b")
    assert client_hello(old).ja3 == "ada70206e40642a3e4461f35503241d5"
    ciphers = "2a2a,1301,1302,1303,c02b,c02f,c02c,c030,cca9,cca8,c013,c014,009c,009d,002f,0035"
    extensions = "1a1a,001b,0000,0033,0010,4469,0017,002d,000d,0005,0023,0012,002b,ff01,000b,000a,0015"
    assert client_hello(hello("0303", ciphers, extensions)).ja4 == "t13d1516h2_8daaf6152771_e5627efa2ab1"


def test_a_client_hello_split_over_records_and_segments_is_reassembled():
    whole, split = (hello("0303", "1301", "0000,002b", size) for size in (999, 20))
    (found,) = decode(segments(OUT, split, 7, sport=999, dport=443)).tls
    assert found.sni == "a.example"
    assert found.ja4 == client_hello(whole).ja4


@given(st.integers(0, 90), st.binary(max_size=8), st.integers(0, 120))
def test_a_damaged_client_hello_is_read_or_passed_over(at, noise, end):
    data = hello("0303", "1301", "0000,0010,002b")
    found = client_hello((data[:at] + noise + data[at + len(noise) :])[:end])
    assert found is None or len(found.ja4) == 36

"""The reasons why scapy does not parse everything."""

import statistics
import subprocess
import sys
import time

from scapy.layers.inet import IP, TCP
from scapy.layers.l2 import Ether

from blastcell.model.machine import GATEWAY_MAC, GUEST_ADDRESSES
from blastcell.network._decoding.packets import Dissector
from tests.bench.measuring import show, target

PACKETS = 5000
PEAK_MEMORY = "import {}; print(open('/proc/self/status').read().split('VmHWM:')[1].split()[0])"


def seconds_for(dissect, frame):
    began = time.process_time()
    for _ in range(PACKETS):
        dissect(frame)
    return time.process_time() - began


def mebibytes_with(module):
    return int(subprocess.check_output([sys.executable, "-c", PEAK_MEMORY.format(module)])) / 1024


def parsers(appliance):
    """scapy beside our own unpacking of packet headers, and beside dnspython."""
    headers = Ether(src="02:00:00:00:00:01", dst=GATEWAY_MAC) / IP(src=GUEST_ADDRESSES[0], dst="192.0.2.1") / TCP()
    frame = bytes(headers / bytes(1000))
    dissector = Dissector()
    ours = []
    scapys = []
    for _ in range(5):
        ours.append(seconds_for(lambda one: next(dissector.packets([(0, one)])), frame))
        scapys.append(seconds_for(Ether, frame))
    show(f"{PACKETS:,} packets by our code", ours)
    show(f"{PACKETS:,} packets by scapy", scapys)
    for module in ("dns.message", "scapy.layers.dns"):
        print(f"  A process with {module} holds {mebibytes_with(module):.0f} MiB")
    return [target("scapy against our code", statistics.median(scapys) / statistics.median(ours), at_least=5)]

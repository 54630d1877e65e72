"""A slot's network: one bridge, one tap and no way out. Runs as root, inside the slot's fresh namespace."""

import socket
import subprocess
from pathlib import Path

from msgspec import Struct

from blastcell.model.errors import ApplianceError
from blastcell.model.machine import GATEWAY_ADDRESSES, GATEWAY_MAC, TAP

_CATCH_ALL_PORT = 1
_IPV6_TRANSPARENT = 75
_IPV6_RECVORIGDSTADDR = 74
_IP_RECVORIGDSTADDR = 20


class Listeners(Struct, frozen=True):
    """The sockets that receive what the guest sends to any address and port."""

    tcp: list[socket.socket]
    udp: list[socket.socket]


def _run(command: list[str], script: str) -> None:
    try:
        done = subprocess.run(command, input=script, text=True, capture_output=True, check=False)
    except FileNotFoundError as error:
        raise ApplianceError(f"{command[0]} is not installed. Install the packages in scripts/packages.") from error
    if done.returncode:
        raise ApplianceError(f"Could not set up the slot's network: {done.stderr.strip()}")


def _listen(family: socket.AddressFamily, kind: socket.SocketKind) -> socket.socket:
    listener = socket.socket(family, kind)
    if family == socket.AF_INET6:
        listener.setsockopt(socket.IPPROTO_IPV6, socket.IPV6_V6ONLY, 1)
        listener.setsockopt(socket.IPPROTO_IPV6, _IPV6_TRANSPARENT, 1)
        listener.setsockopt(socket.IPPROTO_IPV6, _IPV6_RECVORIGDSTADDR, 1)
    else:
        listener.setsockopt(socket.IPPROTO_IP, socket.IP_TRANSPARENT, 1)
        listener.setsockopt(socket.IPPROTO_IP, _IP_RECVORIGDSTADDR, 1)
    listener.bind(("", _CATCH_ALL_PORT))
    if kind == socket.SOCK_STREAM:
        listener.listen(4096)
    return listener


def build_bridge(qemu_uid: int, *, silent: bool) -> Listeners:
    """Every address is made local to the namespace, so a packet has nowhere to go but to the listeners.

    A `silent` bridge answers only the search for the gateway, without which no attempt would show in the capture.
    """
    # The simulated internet answers datagrams from the address and port that they were sent to.
    Path("/proc/sys/net/ipv4/ip_unprivileged_port_start").write_text("0")
    ipv6 = Path("/proc/sys/net/ipv6").exists()
    if ipv6:
        for setting in ("disable_ipv6", "accept_dad", "router_solicitations"):
            Path(f"/proc/sys/net/ipv6/conf/default/{setting}").write_text("0")
        # The bridge's reports of its own addresses are over in a millisecond, and so before any run.
        Path("/proc/sys/net/ipv6/conf/default/mldv2_unsolicited_report_interval").write_text("1")
        Path("/proc/sys/net/ipv6/ip_nonlocal_bind").write_text("1")
        Path("/proc/sys/net/ipv6/conf/lo/disable_ipv6").write_text("0")
    # Where br_netfilter is loaded, it would run the rule below too early, and the listener's claim would be lost.
    for setting_file in Path("/proc/sys/net/bridge").glob("bridge-nf-call-*"):
        setting_file.write_text("0")
    links = f"""
        link set lo up
        link add br0 address {GATEWAY_MAC} type bridge forward_delay 0 mcast_snooping 0
        tuntap add {TAP} mode tap user {qemu_uid} vnet_hdr
        link set {TAP} master br0 txqueuelen 10000 up
        address add {GATEWAY_ADDRESSES[0]}/24 dev br0
        link set br0 up
        route add local 0.0.0.0/0 dev lo table main
    """
    if ipv6:
        links += f"address add {GATEWAY_ADDRESSES[1]}/64 dev br0 nodad\nroute add local ::/0 dev lo table main\n"
    _run(["ip", "-batch", "-"], links)
    drop_all = 'iifname "br0" icmpv6 type != nd-neighbor-solicit drop; iifname "br0" meta l4proto != 58 drop'
    silence = drop_all if silent else ""
    # tproxy keeps no state, so a flood cannot fill the host's connection-tracking table.
    _run(
        ["nft", "-f", "-"],
        f"""table inet slot {{
            chain catch_all {{
                type filter hook prerouting priority mangle
                {silence}
                iifname "br0" meta l4proto {{ tcp, udp }} tproxy to :{_CATCH_ALL_PORT}
            }}
            chain never_refuse {{
                type filter hook output priority filter
                oifname "br0" icmp type destination-unreachable drop
                oifname "br0" icmpv6 type destination-unreachable drop
            }}
        }}""",
    )
    families = [socket.AF_INET, socket.AF_INET6] if ipv6 else [socket.AF_INET]
    return Listeners(
        [_listen(family, socket.SOCK_STREAM) for family in families],
        [_listen(family, socket.SOCK_DGRAM) for family in families],
    )

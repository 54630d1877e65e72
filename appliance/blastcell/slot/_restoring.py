"""Restoring a slot from its profile's snapshot, and putting in what no snapshot may hold."""

import io

from cryptography import x509
from cryptography.hazmat.primitives.serialization import NoEncryption, pkcs12

from blastcell.config._profiles import USER_ID
from blastcell.config._settings import Limits
from blastcell.confinement._spawner import Spawner
from blastcell.guest._bait import make_bait
from blastcell.guest._shared_memory import Parted
from blastcell.network.internet._authority import Authority
from blastcell.slot._guests import Guest
from blastcell.slot._slot import Slot

# Replaced, not added to: no other authority signs anything here, and reading them all takes seconds under emulation.
TRUSTED = "/etc/ssl/certs/ca-certificates.crt"
_TRUSTED_BY_JAVA = "/etc/ssl/certs/java/cacerts"
_AGE = 17 * 86400


def _put_trusted(slot: Slot, guest: Guest, certificates: str) -> list[int]:
    """Returns the streams of the answers."""
    stores = {TRUSTED: certificates.encode()}
    if any("-jre" in package or "-jdk" in package for package in guest.profile.packages):
        loaded = x509.load_pem_x509_certificates(certificates.encode())
        named = [pkcs12.PKCS12Certificate(one, b"authority %d" % number) for number, one in enumerate(loaded)]
        stores[_TRUSTED_BY_JAVA] = pkcs12.serialize_java_truststore(named, NoEncryption())
    return [slot.agent.put(path, io.BytesIO(content), 0o644, 0, _AGE) for path, content in stores.items()]


def _run_furnishing(slot: Slot, guest: Guest, limits: Limits) -> None:
    for command in guest.profile.furnish:
        slot.agent.shell(command, limits.restore_seconds)


def _furnish(slot: Slot, guest: Guest, limits: Limits, authority: Authority) -> None:
    """Images hold no secrets, so the bait and the certificate authority go in now."""
    agent = slot.agent
    home = f"/home/{guest.profile.user}"
    slot.bait = make_bait(("/root", home), guest.profile.hostname)
    streams = [agent.begin(limits), *_put_trusted(slot, guest, authority.certificate)]
    streams.append(agent.put(f"{guest.profile.incoming}/.keep", io.BytesIO(), 0o644, USER_ID, _AGE))  # for its folder
    for path, text in slot.bait.files.items():
        owner = USER_ID if path.startswith(home) else 0
        streams.append(agent.put(path, io.BytesIO(text.encode()), 0o600, owner, _AGE))
    for stream in streams:
        agent.confirm(stream, "furnish the guest", limits.restore_seconds)
    _run_furnishing(slot, guest, limits)


def trust_also(slot: Slot, guest: Guest, limits: Limits, authority: Authority, certificates: str) -> None:
    """Have a restored guest, which is not yet recorded, trust these besides the authority."""
    for stream in _put_trusted(slot, guest, f"{authority.certificate}\n{certificates}"):
        slot.agent.confirm(stream, "furnish the guest", limits.restore_seconds)
    _run_furnishing(slot, guest, limits)


def restore_slot(
    spawner: Spawner,
    guest: Guest,
    limits: Limits,
    authority: Authority,
    *,
    silent: bool = False,
    parted: Parted | None = None,
) -> Slot:
    """A slot whose guest has its bait and trusts the authority. A `silent` one's network answers nothing."""
    slot = Slot(spawner, guest.machine, limits, silent=silent, parted=parted)
    try:
        slot.agent.handshake(limits.restore_seconds)
        _furnish(slot, guest, limits, authority)
    except BaseException:
        slot.close()
        raise
    return slot

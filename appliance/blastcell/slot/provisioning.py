"""What no snapshot may hold, and is put into each guest once it is restored: the bait and the certificate authority."""

import io
import shlex

from cryptography import x509
from cryptography.hazmat.primitives.serialization import NoEncryption, pkcs12

from blastcell.config.profiles import USER_ID, Profile
from blastcell.config.settings import Limits
from blastcell.guest.agent import Agent
from blastcell.guest.decoys import make_bait
from blastcell.model.evidence import Bait
from blastcell.network.internet.authority import Authority
from blastcell.slot.slot import Slot

# Replaced, not added to: no other authority signs anything here, and reading them all takes seconds under emulation.
TRUSTED = "/etc/ssl/certs/ca-certificates.crt"
_TRUSTED_BY_JAVA = "/etc/ssl/certs/java/cacerts"
_AGE = 17 * 86400


def _put_trusted(agent: Agent, profile: Profile, certificates: str) -> list[int]:
    """Returns the streams of the answers."""
    stores = {TRUSTED: certificates.encode()}
    if any("-jre" in package or "-jdk" in package for package in profile.packages):
        loaded = x509.load_pem_x509_certificates(certificates.encode())
        named = [pkcs12.PKCS12Certificate(one, b"authority %d" % number) for number, one in enumerate(loaded)]
        stores[_TRUSTED_BY_JAVA] = pkcs12.serialize_java_truststore(named, NoEncryption())
    return [agent.put(path, io.BytesIO(content), 0o644, 0, _AGE) for path, content in stores.items()]


def _new_bait(profile: Profile) -> Bait:
    return make_bait(("/root", f"/home/{profile.user}"), profile.hostname)


def _put_bait(agent: Agent, profile: Profile, files: dict[str, str]) -> list[int]:
    streams = []
    for path, text in files.items():
        owner = USER_ID if path.startswith(f"/home/{profile.user}") else 0
        streams.append(agent.put(path, io.BytesIO(text.encode()), 0o600, owner, _AGE))
    return streams


def _finish(agent: Agent, profile: Profile, limits: Limits, streams: list[int]) -> None:
    for stream in streams:
        agent.confirm(stream, "furnish the guest", limits.restore_seconds)
    for command in profile.furnish:
        agent.shell(command, limits.restore_seconds)


def make_room(agent: Agent, profile: Profile, seconds: float) -> None:
    """Before a snapshot: make the folders, and leave no file to replace. Furnishing then never waits for the disk."""
    blanks = dict.fromkeys(_new_bait(profile).files, "")
    incoming = agent.put(f"{profile.incoming}/.keep", io.BytesIO(), 0o644, USER_ID, _AGE)  # for its folder
    for stream in (incoming, *_put_bait(agent, profile, blanks)):
        agent.confirm(stream, "make room for the bait", seconds)
    agent.shell(f"rm -f {shlex.join((TRUSTED, *blanks))} $(mktemp); sync", seconds)


def furnish(slot: Slot, profile: Profile, limits: Limits, authority: Authority) -> None:
    """Also sets the guest's clock, and gives it fresh randomness."""
    agent = slot.agent
    slot.bait = _new_bait(profile)
    streams = [agent.begin(limits), *_put_trusted(agent, profile, authority.certificate)]
    _finish(agent, profile, limits, [*streams, *_put_bait(agent, profile, slot.bait.files)])


def trust_also(slot: Slot, profile: Profile, limits: Limits, authority: Authority, certificates: str) -> None:
    """Have a restored guest, which is not yet recorded, trust these besides the authority."""
    _finish(slot.agent, profile, limits, _put_trusted(slot.agent, profile, f"{authority.certificate}\n{certificates}"))

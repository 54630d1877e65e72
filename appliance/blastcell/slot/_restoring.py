"""Restoring a slot from its profile's snapshot, and putting in what no snapshot may hold."""

import io

from blastcell.config._profiles import USER_ID
from blastcell.config._settings import Limits
from blastcell.confinement._spawner import Spawner
from blastcell.guest._bait import make_bait
from blastcell.network.internet._authority import Authority
from blastcell.slot._guests import Guest
from blastcell.slot._slot import Slot

# Replaced, not added to: no other authority signs anything here, and reading them all takes seconds under emulation.
TRUSTED = "/etc/ssl/certs/ca-certificates.crt"
_AGE = 17 * 86400


def _run_furnishing(slot: Slot, guest: Guest, limits: Limits) -> None:
    for command in guest.profile.furnish:
        slot.agent.shell(command, limits.restore_seconds)


def _furnish(slot: Slot, guest: Guest, limits: Limits, authority: Authority) -> None:
    """Images hold no secrets, so the bait and the certificate authority go in now."""
    agent = slot.agent
    home = f"/home/{guest.profile.user}"
    slot.bait = make_bait(("/root", home))
    streams = [agent.begin(limits), agent.put(TRUSTED, io.BytesIO(authority.certificate.encode()), 0o644, 0, _AGE)]
    streams.append(agent.put(f"{guest.profile.incoming}/.keep", io.BytesIO(), 0o644, USER_ID, _AGE))  # for its folder
    for path, text in slot.bait.files.items():
        owner = USER_ID if path.startswith(home) else 0
        streams.append(agent.put(path, io.BytesIO(text.encode()), 0o600, owner, _AGE))
    for stream in streams:
        agent.confirm(stream, "furnish the guest", limits.restore_seconds)
    _run_furnishing(slot, guest, limits)


def trust_also(slot: Slot, guest: Guest, limits: Limits, authority: Authority, certificates: str) -> None:
    """Have a restored guest, which is not yet recorded, trust these besides the authority."""
    trusted = io.BytesIO(f"{authority.certificate}\n{certificates}".encode())
    slot.agent.confirm(slot.agent.put(TRUSTED, trusted, 0o644, 0, _AGE), "furnish the guest", limits.restore_seconds)
    _run_furnishing(slot, guest, limits)


def restore_slot(spawner: Spawner, guest: Guest, limits: Limits, authority: Authority, *, silent: bool = False) -> Slot:
    """A slot whose guest has its bait and trusts the authority. A `silent` one's network answers nothing."""
    slot = Slot(spawner, guest.machine, limits, silent=silent)
    try:
        slot.agent.handshake(limits.restore_seconds)
        _furnish(slot, guest, limits, authority)
    except BaseException:
        slot.close()
        raise
    return slot

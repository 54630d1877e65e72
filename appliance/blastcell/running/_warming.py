"""Getting a slot ready for a sample."""

import io
import time
from collections.abc import Callable

from blastcell.config._profiles import USER_ID
from blastcell.config._settings import Limits
from blastcell.confinement._spawner import Spawner
from blastcell.guest._bait import make_bait
from blastcell.model._frames import FrameType
from blastcell.model._intake import Identity
from blastcell.model._job import Options
from blastcell.network.internet._authority import Authority
from blastcell.platforms._kinds import KINDS
from blastcell.running._launch_plan import Placing, plan_launch
from blastcell.slot._guests import Guest
from blastcell.slot._slot import Slot

_REHEARSALS = 2
# Replaced, not added to: no other authority signs anything here, and reading them all takes seconds under emulation.
TRUSTED = "/etc/ssl/certs/ca-certificates.crt"
_AGE = 17 * 86400


def _furnish(slot: Slot, guest: Guest, limits: Limits, authority: Authority) -> None:
    """Images hold no secrets, so the bait and the certificate authority go in now."""
    agent, home = slot.agent, f"/home/{guest.profile.user}"
    slot.bait = make_bait(("/root", home))
    streams = [agent.begin(limits), agent.put(TRUSTED, io.BytesIO(authority.certificate.encode()), 0o644, 0, _AGE)]
    streams.append(agent.put(f"{guest.profile.incoming}/.keep", io.BytesIO(), 0o644, USER_ID, _AGE))  # for its folder
    for path, text in slot.bait.files.items():
        streams.append(agent.put(path, io.BytesIO(text.encode()), 0o600, USER_ID * path.startswith(home), _AGE))
    for stream in streams:
        agent.confirm(stream, "furnish the guest", limits.restore_seconds)


def restore_slot(
    launcher: Spawner, guest: Guest, limits: Limits, authority: Authority, *, silent: bool = False
) -> Slot:
    slot = Slot(launcher, guest.machine, limits.restore_seconds, silent=silent)
    try:
        slot.agent.handshake(limits.restore_seconds)
        _furnish(slot, guest, limits, authority)
    except BaseException:
        slot.close()
        raise
    return slot


def warm(slot: Slot, guest: Guest, limits: Limits, wanted: Callable[[], bool]) -> None:
    """Rehearse a run, so that QEMU has translated the code of a real one. Stops early once the slot is `wanted`."""
    agent, seconds = slot.agent, limits.restore_seconds
    plan = plan_launch(KINDS["sh"], Placing("update.sh"), Identity(""), Options(), guest.profile, slot.bait)
    for _ in range(_REHEARSALS):
        if wanted():
            return
        agent.begin(limits)
        agent.put(plan.path, io.BytesIO(b'echo > /dev/null; rm "$0"'), 0o755, USER_ID)
        agent.wait_for(FrameType.EXITED, agent.run(plan.commands[0].argv, plan.environment, plan.folder), seconds)
    if guest.machine.accelerator == "tcg":
        for command in guest.profile.preload:
            if not wanted():
                agent.shell(command, seconds)
    # Whatever the rehearsal still has to say must not end up in the sample's evidence.
    time.sleep(0.03)
    agent.confirm(agent.begin(limits), "arm the tracer", seconds)

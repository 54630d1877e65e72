"""Rehearsing a run in a slot that waits, so that a real one starts sooner."""

import io
import time
from collections.abc import Callable

from blastcell.config.profiles import USER_ID
from blastcell.config.settings import Limits
from blastcell.model.guest.frames import FrameType
from blastcell.model.intake import Identity
from blastcell.model.job import Options
from blastcell.platforms.kinds import KINDS
from blastcell.running.launch_plan import Placing, plan_launch
from blastcell.slot.guests import Guest
from blastcell.slot.slot import Slot

_REHEARSALS = 2
_SCRIPT = b'echo > "$0.log"; cat "$0.log"; rm "$0" "$0.log"'  # What nearly every script does
# What a session begins with: the link to an agent's home, and the login shell that E2B's SDKs give each command to.
# A site's own profile may have no bash.
_SESSION_START = "/usr/bin/ln --version; /bin/bash -l -c 'echo ready' || true"


def warm(slot: Slot, guest: Guest, limits: Limits, wanted: Callable[[], bool], *, thorough: bool) -> None:
    """Rehearse a run, so that QEMU has translated the code of a real one. Stops early once the slot is `wanted`.

    A `thorough` one adds the profile's interpreters, whose translated code more than doubles what the slot holds.
    """
    agent = slot.agent
    seconds = limits.restore_seconds
    plan = plan_launch(KINDS["sh"], Placing("update.sh"), Identity(""), Options(), guest.profile, slot.bait)
    for _ in range(_REHEARSALS):
        if wanted():
            return
        agent.begin(limits)
        agent.put(plan.path, io.BytesIO(_SCRIPT), 0o755, USER_ID)
        agent.wait_for(FrameType.EXITED, agent.run(plan.commands[0].argv, plan.environment, plan.folder), seconds)
    if thorough and guest.machine.accelerator == "tcg":
        for command in (_SESSION_START, *guest.profile.preload):
            if not wanted():
                agent.shell(command, limits.boot_seconds)
    # Whatever the rehearsal still has to say must not end up in the sample's evidence.
    time.sleep(limits.scaled(0.03))
    agent.confirm(agent.begin(limits), "arm the tracer", seconds)

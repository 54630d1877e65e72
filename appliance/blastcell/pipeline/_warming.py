"""Getting a slot ready for a sample."""

import io
import time
from collections.abc import Callable

from blastcell.config._profiles import USER_ID
from blastcell.config._settings import Limits
from blastcell.model._frames import FrameType
from blastcell.model._job import Options
from blastcell.pipeline._guests import Guest
from blastcell.pipeline._launch_plan import plan_launch
from blastcell.pipeline._slot import Slot
from blastcell.pipeline.launcher._launcher import Launcher

_REHEARSALS = 2


def restore_slot(launcher: Launcher, guest: Guest, limits: Limits) -> Slot:
    slot = Slot(launcher, guest.machine, limits.restore_seconds)
    try:
        slot.agent.handshake(limits.restore_seconds)
    except BaseException:
        slot.close()
        raise
    return slot


def warm(slot: Slot, guest: Guest, limits: Limits, wanted: Callable[[], bool]) -> None:
    """Rehearse a run, so that QEMU has translated the code of a real one. Stops early once the slot is `wanted`."""
    agent, seconds = slot.agent, limits.restore_seconds
    plan = plan_launch("update.sh", ("/bin/sh",), Options(), guest.profile)
    for _ in range(_REHEARSALS):
        if wanted():
            return
        agent.begin(limits)
        agent.put(plan.path, io.BytesIO(b'echo > /dev/null; rm "$0"'), 0o755, USER_ID)
        agent.wait_for(FrameType.EXITED, agent.run(plan.argv, plan.environment, plan.folder), seconds)
    if guest.machine.accelerator == "tcg":
        for command in guest.profile.preload:
            if not wanted():
                agent.shell(command, seconds)
    # Whatever the rehearsal still has to say must not end up in the sample's evidence.
    time.sleep(0.03)
    agent.confirm(agent.begin(limits), "arm the tracer", seconds)

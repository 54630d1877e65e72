"""Warming up a waiting slot with a dummy run, so that a real one starts sooner."""

import io
import time
from collections.abc import Callable

from blastcell.config.profiles import USER_ID
from blastcell.config.settings import Limits
from blastcell.guest.launch_plan import SampleFiles
from blastcell.model.guest.frames import FrameType
from blastcell.model.intake import Identity
from blastcell.model.job import Options
from blastcell.platforms.kinds import KINDS
from blastcell.slot.guests import Guest
from blastcell.slot.slot import Slot

_WARM_UPS = 2
_SCRIPT = b'echo > "$0.log"; cat "$0.log"; rm "$0" "$0.log"'  # What nearly every script does
# What a session begins with: the link to an agent's home, and the login shell that E2B's SDKs give each command to.
# A site's own profile may have no bash.
_SESSION_START = "/usr/bin/ln --version; /bin/bash -l -c 'echo ready' || true"


def warm(slot: Slot, guest: Guest, limits: Limits, wanted: Callable[[], bool], *, thorough: bool) -> None:
    """Run a dummy sample, so that QEMU has already translated the code of a run. Stop once the slot is `wanted`.

    A `thorough` one adds the profile's interpreters, whose translated code more than doubles what the slot holds.
    """
    agent = slot.agent
    seconds = limits.restore_seconds
    files = SampleFiles("update.sh")
    plan = guest.backend.plan_launch(KINDS["sh"], files, Identity(""), Options(), guest.profile, slot.decoys)
    for _ in range(_WARM_UPS):
        if wanted():
            return
        agent.begin(limits)
        agent.put(plan.path, io.BytesIO(_SCRIPT), 0o755, USER_ID)
        agent.wait_for(FrameType.EXITED, agent.run(plan.commands[0].argv, plan.environment, plan.folder), seconds)
    if thorough and guest.machine.accelerator == "tcg":
        for command in (_SESSION_START, *guest.profile.preload):
            if not wanted():
                agent.shell(command, limits.boot_seconds)
    # Whatever the warm-up still sends must not end up in the sample's evidence.
    time.sleep(limits.scaled(0.03))
    agent.confirm(agent.begin(limits), "arm the tracer", seconds)

"""The child's side of a confined job: no network, no store, its own uid, and limits on memory and output."""

import os
import resource
import signal
import socket
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import TypeVar

import msgspec

from blastcell.config._settings import Settings
from blastcell.confinement import _kernel as kernel
from blastcell.confinement._jail import enter_jail
from blastcell.confinement._messages import Reply, receive, send
from blastcell.evidence._folder import Folder

Job = TypeVar("Job")
MAX_OUTPUT_BYTES = 1 << 30


def serve_one_job(
    channel: socket.socket,
    uid: int,
    settings: Settings,
    shape: type[Job],
    work: Callable[[Job, Folder, list[int]], object],
    scratch_mib: Mapping[Path, int] | None = None,
) -> None:
    """Confine this process, then wait for a job. It comes with one analysis's folder, which is all there is to read."""
    enter_jail(uid, uid, scratch_mib=scratch_mib)
    limits = {
        resource.RLIMIT_AS: settings.limits.stage_memory_mib << 20,
        resource.RLIMIT_FSIZE: MAX_OUTPUT_BYTES,
        resource.RLIMIT_CORE: 0,
        resource.RLIMIT_NPROC: 8,
    }
    for kind, limit in limits.items():
        resource.setrlimit(kind, (limit, limit))
    signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
    kernel.become(uid, uid)
    _, (job_fd, result_fd, *others) = receive(channel, str)
    folder_fd, *files = others
    if os.path.isdir(folder_fd):
        os.fchdir(folder_fd)
    with open(job_fd, "rb") as job, open(result_fd, "wb") as result:
        result.write(msgspec.json.encode(work(msgspec.json.decode(job.read(), type=shape), Folder(Path()), files)))
    send(channel, Reply())

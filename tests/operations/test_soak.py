"""500 mixed samples leave the service as they found it."""

import os
import random
import re
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from tests.appliance import ONLY_READING, SAMPLES, compile_sample, descendants
from tests.serving import Service

pytestmark = [pytest.mark.guest, pytest.mark.full]
LASTING = ("blastcell", "bc-pipeline", "bc-web", "bc-launcher", "bc-nursery")


def count_mounts(process):
    """But for the small disk that the fault matrix, which runs beside this test, mounts for a while."""
    return sum(" - tmpfs small " not in line for line in (process / "mountinfo").read_text().splitlines())


def measure(service):
    service.wait_until_warm()
    time.sleep(3)  # Connections that were kept alive close, and spare children are replaced.
    everything = descendants(service.process.pid)
    lasting = [
        Path(f"/proc/{pid}") for pid in (service.process.pid, *everything) if everything.get(pid, LASTING[0]) in LASTING
    ]
    kib = sum(int(re.search(r"Pss_Anon:\s+(\d+)", (one / "smaps_rollup").read_text())[1]) for one in lasting)
    links = [os.path.realpath(fd) for one in lasting for fd in (one / "fd").iterdir()]
    store = service.appliance.home / "store"
    return {
        "memory, MiB": kib >> 10,
        "processes": len(everything),
        # Each of the web role's threads opens the database when it is first used.
        "descriptors": sum("blastcell.db" not in link for link in links),
        "database handles": sum(link.endswith("blastcell.db") for link in links),
        "mounts": sum(map(count_mounts, (Path("/proc/self"), *lasting))),
        "temporary files": len([*store.rglob(".partial*"), *store.glob("tmp*")])
        + sum(
            len(os.listdir(f"/proc/{pid}/root/var/tmp")) for pid in service.pids("bc-pipeline") + service.pids("bc-web")
        ),
    }


def test_a_soak_leaves_everything_flat(appliance):
    appliance.configure(ONLY_READING)
    chance = random.Random(5)
    kinds = [
        (b"echo hello", "clean"),
        (b"print('hello')", "clean"),
        (compile_sample("marker", appliance.folder, "-static").read_bytes(), "clean"),
        (b": > /var/log/wtmp; sleep 60", "suspicious"),
        ((SAMPLES / "dropper.sh").read_bytes(), "malicious"),
        (b"kill -SEGV $$", "inconclusive"),
        (b"%PDF-1.4\n" + chance.randbytes(200_000), "inconclusive"),
        (b"\0" + chance.randbytes(2_000_000), "inconclusive"),
    ]
    with Service(appliance) as service, service.client() as client, ThreadPoolExecutor(4) as threads:

        def run(count):
            chosen = chance.choices(kinds, k=count)
            verdicts = threads.map(lambda kind: client.analyze(kind[0], args=["plain"]).verdict, chosen)
            assert list(verdicts) == [verdict for _, verdict in chosen]
            return measure(service)

        early = run(50)
        middle = run(200)
        late = run(250)
    print(f"\nAfter 50 samples: {early}\nAfter 250: {middle}\nAfter 500: {late}")
    # Threads, and their caches, are made as they are first needed.
    assert late["memory, MiB"] <= middle["memory, MiB"] * 1.1
    assert late["database handles"] <= middle["database handles"] + 8
    for name in ("processes", "descriptors", "mounts", "temporary files"):
        assert early[name] == middle[name] == late[name], name

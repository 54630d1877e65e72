"""5,000 mixed samples leave the service as they found it."""

import io
import itertools
import os
import random
import re
import time
import zipfile
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from blastcell.process.heap import GIVE_BACK_SECONDS
from tests.appliance import ONLY_READING, SAMPLES, compile_sample, descendants
from tests.serving import Service

pytestmark = [pytest.mark.guest, pytest.mark.full]
LASTING = ("blastcell", "bc-pipeline", "bc-web", "bc-launcher", "bc-fork-server")
MAIL = (
    b"From: a@mail.example\nTo: b@corp.example\nSubject: Minutes %d\nDate: Mon, 5 Jan 2026 09:00:00 +0000\n\nAgreed.\n"
)


def count_mounts(process):
    """But for the small disk that the fault matrix, which runs beside this test, mounts for a while."""
    return sum(" - tmpfs small " not in line for line in (process / "mountinfo").read_text().splitlines())


def measure(service):
    service.wait_until_warm()
    time.sleep(GIVE_BACK_SECONDS + 2)  # Connections that were kept alive close, and spare children are replaced.
    everything = descendants(service.process.pid)
    lasting = [
        Path(f"/proc/{pid}") for pid in (service.process.pid, *everything) if everything.get(pid, LASTING[0]) in LASTING
    ]
    kib = Counter()
    for one in lasting:
        own = re.search(r"Pss_Anon:\s+(\d+)", (one / "smaps_rollup").read_text())[1]
        kib[(one / "comm").read_text().strip()] += int(own)
    links = [os.path.realpath(fd) for one in lasting for fd in (one / "fd").iterdir()]
    store = service.appliance.home / "store"
    return {
        "memory, MiB": round(kib.total() / 1024, 1),
        "of that": {role: round(own / 1024, 1) for role, own in kib.items()},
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


def archive_of_two():
    with zipfile.ZipFile(packed := io.BytesIO(), "w") as archive:
        archive.writestr("a.sh", "echo a")
        archive.writestr("b.sh", "echo b")
    return packed.getvalue()


def test_a_soak_leaves_everything_flat(appliance):
    appliance.configure(ONLY_READING)
    chance = random.Random(5)
    marker = compile_sample("marker", appliance.folder, "-static").read_bytes()
    dropper = (SAMPLES / "dropper.sh").read_bytes()
    # Each has its share of 100. A seventh need a guest, and all but two kinds are new content each time.
    kinds = [
        (7, lambda n: b"echo hello %d" % n, "clean"),
        (1, lambda n: b"print('hello %d')" % n, "clean"),
        (1, lambda n: marker, "clean"),
        (1, lambda n: archive_of_two(), "clean"),
        (1, lambda n: b": > /var/log/wtmp; sleep 60; echo %d" % n, "suspicious"),
        (1, lambda n: dropper + b"# %d" % n, "malicious"),
        (2, lambda n: b"echo %d; kill -SEGV $$" % n, "inconclusive"),
        (50, lambda n: MAIL % n, "clean"),
        (28, lambda n: b"%PDF-1.4\n" + random.Random(n).randbytes(100_000), "inconclusive"),
        (8, lambda n: b"\0" + random.Random(n).randbytes(1_500_000), "inconclusive"),
    ]
    numbers = itertools.count()
    with Service(appliance) as service, service.client() as client, ThreadPoolExecutor(4) as threads:

        def verdict_on(kind):
            return client.analyze(kind[1](next(numbers)), args=["plain"]).verdict

        def run(count):
            chosen = chance.choices(kinds, [kind[0] for kind in kinds], k=count)
            assert list(threads.map(verdict_on, chosen)) == [kind[2] for kind in chosen]
            print(measured := measure(service), flush=True)
            return measured

        early, *later = (run(count) for count in (500, 1500, 1500, 1500))
    for late in later:
        assert late["memory, MiB"] <= early["memory, MiB"] * 1.03
        # Threads, and their connections, are made as they are first needed. A leak would be one for each sample.
        assert late["database handles"] <= 2 * early["database handles"]
        assert late["descriptors"] <= early["descriptors"] + 2  # A question to the pipeline may be under way.
        for name in ("processes", "mounts", "temporary files"):
            assert late[name] == early[name], name

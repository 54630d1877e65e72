"""What reading code, and waking it, cost."""

import os
import time
import zipfile

from blastcell.config.settings import Limits
from blastcell.model.code import ReadCode
from blastcell.source.reading import read_code
from tests.appliance import Appliance
from tests.bench.measuring import show, target
from tests.builders.containers import as_zip
from tests.serving import Service
from tests.supply.popular import download

ROUNDS = 15
PLAIN = b"#!/bin/sh\necho hello > /tmp/note\ncat /tmp/note\n"
WITH_A_CONDITION = PLAIN + b'if [ -n "$CI" ]; then curl -s http://status.example/; fi\n'
LARGE_PACKAGE = "pkg:pypi/sqlalchemy@2.0.36"


def timed(service, client, script, variations):
    service.wait_until_warm()
    time.sleep(0.5)  # Spare children are being replaced.
    began = time.monotonic()
    report = client.analyze(script)
    assert len(report.variations) == variations
    return time.monotonic() - began


def waking(appliance):
    """a short script with reading on and off, and one with a single condition"""
    (appliance.folder / "off").mkdir()
    without = Appliance(appliance.folder / "off")
    without.configure("[limits]\nsource_mib = 0\n")
    times = {"off": [], "on": [], "varied": []}
    with Service(appliance, 2) as on, Service(without, 2) as off, on.client() as reading, off.client() as not_reading:
        for _ in range(ROUNDS):
            times["off"].append(timed(off, not_reading, PLAIN, 0))
            off.wait_until_warm()
            times["on"].append(timed(on, reading, PLAIN, 0))
            times["varied"].append(timed(on, reading, WITH_A_CONDITION, 1))
            on.wait_until_warm()
    unread = show("nothing dormant, reading off", times["off"])
    plain = show("nothing dormant", times["on"])
    varied = show("one condition", times["varied"])
    return [
        target("nothing dormant, against reading off", plain / unread, at_most=1.15),
        target("one condition, against none", varied / plain, at_most=3),
    ]


def cost_of_reading(package):
    """Return the CPU seconds and the KiB of memory that a child needs to read a package."""
    if (pid := os.fork()) == 0:
        read_code(ReadCode({"a": "a.whl"}, "a", "pip"), lambda _: package, Limits())
        os._exit(0)
    _, status, usage = os.wait4(pid, 0)
    assert status == 0
    return usage.ru_utime + usage.ru_stime, usage.ru_maxrss


def growth(appliance):
    """reading SQLAlchemy, and ten copies of it"""
    with zipfile.ZipFile(download(LARGE_PACKAGE, appliance.folder)) as wheel:
        files = {name: wheel.read(name) for name in wheel.namelist() if name.endswith(".py")}
    print(f"  It has {sum(map(len, files.values())) >> 20} MiB of source.")
    copies = [
        {f"copy{number}/{name}": text for number in range(count) for name, text in files.items()}
        for count in (0, 1, 10)
    ]
    packages = [as_zip(one) for one in copies]
    (_, idle), (seconds, memory), (more_seconds, more_memory) = map(cost_of_reading, packages)
    print(f"  Once: {seconds:.1f} s and {(memory - idle) >> 10} MiB")
    print(f"  Ten times: {more_seconds:.1f} s and {(more_memory - idle) >> 10} MiB")
    return [
        target("time for ten times the source", more_seconds / seconds, at_most=12),
        target("memory for ten times the source", (more_memory - idle) / (memory - idle), at_most=12),
    ]

"""python -m tests.recorded: record the evidence again, after a change to the tracer or the samples.

version-1.tar.xz is as the first release wrote it, with a run for each verdict, and is never recorded again.
"""

import tarfile
import tempfile
from pathlib import Path

from tests import techniques
from tests.appliance import SAMPLES, Appliance
from tests.recorded import HERE


def record(appliance, archive_name, samples):
    with tarfile.open(HERE / f"{archive_name}.tar.xz", "w:xz") as archive:
        for name, sample in samples:
            folder = appliance.evidence(appliance.analyze(sample))
            for pattern in ("manifest.json", "segment-*", "files/*"):
                for path in sorted(folder.glob(pattern)):
                    archive.add(path, name / path.relative_to(folder))


with tempfile.TemporaryDirectory() as scratch:
    appliance = Appliance(Path(scratch))
    record(appliance, "chores", [("", SAMPLES / "chores.sh")])
    appliance.configure("[limits]\nmemory_scan_mib = 0\nkept_file_mib = 1\n")
    record(appliance, "dropper", [("", SAMPLES / "dropper.sh")])
    record(appliance, "techniques", [(name, text) for name, text, _ in techniques.scripts()])

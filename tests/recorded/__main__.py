"""python -m tests.recorded [default|desktop]: record the evidence again, after a change to the tracer or the samples.

version-1.tar.xz is as the first release wrote it, with a run for each verdict, and is never recorded again.
"""

import sys
import tarfile
import tempfile
from pathlib import Path

from tests import techniques
from tests.appliance import SAMPLES, Appliance
from tests.desktop.lures import LURES, ORDINARY, RECORDED, Lure
from tests.recorded import HERE


def record(appliance, archive_name, samples):
    with tarfile.open(HERE / f"{archive_name}.tar.xz", "w:xz") as archive:
        for name, arguments in samples:
            folder = appliance.evidence(appliance.analyze(*arguments))
            for pattern in ("manifest.json", "segment-*", "files/*"):
                for path in sorted(folder.glob(pattern)):
                    archive.add(path, name / path.relative_to(folder))


def on_the_default_guest(appliance):
    record(appliance, "housekeeping", [("", [SAMPLES / "housekeeping.sh"])])
    appliance.configure("[limits]\nmemory_scan_mib = 0\nkept_file_mib = 1\n")
    record(appliance, "dropper", [("", [SAMPLES / "dropper.sh"])])
    record(appliance, "techniques", [(name, [text]) for name, text, _ in techniques.scripts()])


def desktop_arguments(appliance, name):
    lure = LURES[name]() if name in LURES else Lure(ORDINARY[name])
    stages = (
        f"--stage={url}={appliance.sample(content, url.rpartition('/')[2])}" for url, content in lure.stages.items()
    )
    return [appliance.sample(lure.content, name), "--profile=desktop", *stages]


def on_the_desktop(appliance):
    appliance.configure("[limits]\nmemory_scan_mib = 0\nscreenshots = 3\n")
    record(appliance, "desktop", ((name, desktop_arguments(appliance, name)) for name in RECORDED))


for guest in sys.argv[1:] or ("default", "desktop"):
    with tempfile.TemporaryDirectory() as scratch:
        {"default": on_the_default_guest, "desktop": on_the_desktop}[guest](Appliance(Path(scratch)))

import tarfile
import tempfile
from pathlib import Path

from tests.appliance import SAMPLES, Appliance
from tests.recorded import HERE


def record(appliance, name, sample):
    folder = appliance.evidence(appliance.analyze(sample))
    with tarfile.open(HERE / f"{name}.tar.xz", "w:xz") as archive:
        for pattern in ("manifest.json", "segment-*", "files/*"):
            for path in sorted(folder.glob(pattern)):
                archive.add(path, path.relative_to(folder))


with tempfile.TemporaryDirectory() as scratch:
    record(Appliance(Path(scratch)), "dropper", SAMPLES / "dropper.sh")

"""The simulations of hidden code in tests/samples/dormant.toml, as the files that would be submitted."""

import subprocess
import tempfile
import tomllib
from pathlib import Path
from typing import NamedTuple

from tests.appliance import SAMPLES, blocking
from tests.builders.containers import as_tgz, as_zip


class Simulation(NamedTuple):
    name: str
    half: str
    file: str = ""
    text: str = ""
    files: dict | None = None
    profile: str = "debian"
    when: str = ""
    is_forced: bool = False
    cannot_wake: bool = False

    @property
    def host(self):
        return f"{self.name}.example"

    def submitted(self):
        """Return the sample's name and its content."""
        if self.files is not None:
            files = {path: text.encode() for path, text in self.files.items()}
            is_a_wheel = any(path.endswith("/WHEEL") for path in files)
            return ("a.whl", as_zip(files)) if is_a_wheel else ("a.tgz", as_tgz(files))
        if not self.file.endswith(".c"):
            return self.file, self.text.encode()
        with tempfile.TemporaryDirectory() as folder:
            program = Path(folder, "a")
            subprocess.run(["clang", "-O1", "-x", "c", "-", "-o", program], input=self.text.encode(), check=True)
            return "a", program.read_bytes()


SIMULATIONS = [
    Simulation(name, half, **fields)
    for half, samples in tomllib.loads((SAMPLES / "dormant.toml").read_text()).items()
    for name, fields in samples.items()
]
BY_NAME = {one.name: one for one in SIMULATIONS}
IN_CI = ("wallet", "windows", "unused-function", "compiled")


def judged(service, content, name="a.sh", **fields):
    return service.report(service.submit(content, name, **fields), 1500)


def looked_up(report):
    return {query["name"] for query in report["network"]["dns"]}


def assert_is_woken(report, simulation):
    assert report["verdict"] != "clean"
    assert any(simulation.when in one["condition"] for one in report["dormant"]), report["dormant"]
    if simulation.cannot_wake:
        assert "dormant_code" in blocking(report)
        return
    assert simulation.host in looked_up(report), (report["variations"], report["gaps"])
    assert any(one["forced"] for one in report["variations"]) == simulation.is_forced
    assert report["verdict"] in ("suspicious", "malicious")


def judge_simulation(service, simulation):
    name, content = simulation.submitted()
    return judged(service, content, name, timeout=300)

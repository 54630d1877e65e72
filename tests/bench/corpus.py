"""Reading the most used packages of PyPI and npm, and the simulations of hidden code, beside GuardDog."""

import contextlib
import hashlib
import json
import re
import shutil
import subprocess
import sys
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from blastcell.config.settings import Home, Settings
from blastcell.confinement.jobs import Jails
from blastcell.confinement.spawner import Spawner
from blastcell.dormant.coverage import Coverage
from blastcell.evidence.folder import Folder
from blastcell.model.code import ReadCode, Reading
from blastcell.model.errors import ApplianceError
from tests.appliance import IMAGES
from tests.bench.measuring import target
from tests.builders.containers import as_tgz
from tests.dormant.simulations import SIMULATIONS
from tests.supply.popular import download, most_used

PEERS_ENVIRONMENT = Path(sys.prefix) / "guarddog"
# It gives the label that GuardDog's source rules give each of the folders that it is given.
SCANNING = """
import json, sys, guarddog
scanners = {"pypi": guarddog.PypiPackageScanner(), "npm": guarddog.NPMPackageScanner()}
for line in sys.stdin:
    registry, folder = json.loads(line)
    print(scanners[registry].scan_local(folder)["risk_score"]["label"], flush=True)
"""


def gaps_of_reading(jails, path, launcher):
    """Read a package in a confined child, under the default limits, and return what would keep it from clean."""
    folder = Folder(path.with_name(f"{path.name}.evidence"))
    folder.files.mkdir(parents=True)
    digest = hashlib.sha256(path.read_bytes()).hexdigest()
    (folder.files / digest).hardlink_to(path)
    try:
        reading = jails.run("source", ReadCode({digest: path.name}, digest, launcher), Reading, folder)
    except ApplianceError as error:
        return [str(error)]
    coverage = Coverage(reading, [], path.name)
    return [gap.message for gap in coverage.prove(coverage.sleepers([]))[1]]


def reading(appliance):
    """how many of the 300 most used packages have dormant code that blocks, before any is run"""
    settings = Settings()
    with ThreadPoolExecutor(4) as pool:
        paths = list(pool.map(lambda url: download(url, appliance.folder), most_used()))
    blocked = 0
    began = time.monotonic()
    with contextlib.closing(Spawner(Home(appliance.home, IMAGES), settings)) as spawner:
        jails = Jails(spawner, settings.limits.stage_seconds)
        for path in paths:
            if found := gaps_of_reading(jails, path, "npm" if path.suffix == ".tgz" else "pip"):
                blocked += 1
                print(f"  {path.name}: {found[0][:250]}", flush=True)
    print(f"  {blocked} of {len(paths)} would be kept from clean. Reading took {time.monotonic() - began:.0f} s.")
    return [target("share of packages with dormant code that blocks", blocked / len(paths), at_most=0.05)]


def labels_by_guarddog(packages):
    """Unpack each package, given with its registry, and return GuardDog's labels."""
    python = PEERS_ENVIRONMENT / "bin/python"
    if not python.exists():
        subprocess.run([sys.executable, "-m", "venv", PEERS_ENVIRONMENT], check=True)
        subprocess.run([python, "-m", "pip", "install", "--quiet", "guarddog==3.2.0"], check=True)
    lines = []
    for registry, path in packages:
        folder = path.with_name(f"{path.name}.unpacked")
        shutil.unpack_archive(path, folder, "zip" if path.suffix == ".whl" else "gztar")
        lines.append(json.dumps([registry, str(folder)]))
    # It would otherwise fetch its own lists of popular names.
    command = ["unshare", "--net", python, "-c", SCANNING]
    return subprocess.run(command, input="\n".join(lines), text=True, capture_output=True, check=True).stdout.split()


def simulation_as_a_package(simulation, folder):
    """Return a simulation in Python or JavaScript as a package, which is all that GuardDog reads."""
    name, content = simulation.submitted()
    if simulation.files is None:
        content = as_tgz({f"package/{name}": content})
    path = folder / f"{simulation.name}{'.whl' if name.endswith('.whl') else '.tgz'}"
    path.write_bytes(content)
    return "npm" if simulation.profile == "node" else "pypi", path


def guarddog(appliance):
    """GuardDog's labels for the same 300 packages, and for the simulations in Python and JavaScript"""
    with ThreadPoolExecutor(4) as pool:
        paths = pool.map(lambda url: download(url, appliance.folder), most_used())
    packages = [("npm" if path.suffix == ".tgz" else "pypi", path) for path in paths]
    for half in ("tuned", "held_out"):
        chosen = [
            one for one in SIMULATIONS if one.half == half and (one.files or re.search(r"\.(py|m?js)$", one.file))
        ]
        labels = labels_by_guarddog([simulation_as_a_package(one, appliance.folder) for one in chosen])
        print(f"  {len(chosen)} simulations, {half}: {dict(Counter(labels))}", flush=True)
    print(f"  {len(packages)} popular packages: {dict(Counter(labels_by_guarddog(packages)))}")
    return []

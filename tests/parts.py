"""Run the slow tests in parts, and remember which parts have passed.

`scripts/test --full`, `--lab` and `--parts` call this module. CONTRIBUTING.md describes them.
"""

import argparse
import hashlib
import json
import shutil
import subprocess
import sys
import time
from pathlib import Path
from typing import NamedTuple

CHECKOUT = Path(__file__).parents[1]
MARKERS = {"full": "not lab", "lab": "lab"}


class Part(NamedTuple):
    """A share of one suite. A test belongs to the part that has the longest prefix of its id."""

    suite: str
    name: str
    prefixes: tuple[str, ...]


PARTS = (
    Part("full", "other", ("tests/",)),
    Part("full", "reading", ("tests/facts/", "tests/intake/", "tests/intent/", "tests/logs/")),
    Part("full", "web", ("tests/web/",)),
    Part("full", "service", ("tests/service/", "tests/cluster/")),
    Part("full", "guests", ("tests/running/", "tests/network/", "tests/guest/", "tests/slot/")),
    Part("full", "dormant-code", ("tests/dormant/", "tests/source/")),
    Part("full", "agents", ("tests/agents/",)),
    Part("full", "packages", ("tests/supply/",)),
    Part("full", "popular-python", ("tests/supply/test_popular.py::test_it_is_clean[pkg:pypi/",)),
    Part("full", "popular-node", ("tests/supply/test_popular.py::test_it_is_clean[pkg:npm/",)),
    Part("full", "further-packages", ("tests/supply/test_popular.py",)),
    Part("full", "profiles", ("tests/platforms/",)),
    Part("full", "windows", ("tests/platforms/test_windows.py",)),
    Part("full", "desktop", ("tests/desktop/", "tests/supply/test_browser_extensions.py")),
    Part("full", "intel", ("tests/intel/",)),
    Part("full", "imported", ("tests/imported/",)),
    Part("full", "operations", ("tests/operations/",)),
    Part("full", "installing", ("tests/operations/test_bundle.py", "tests/operations/test_checkout.py")),
    Part("full", "upgrading", ("tests/operations/test_bundle.py::test_upgrading_from_a_release",)),
    Part("full", "endurance", ("tests/operations/test_soak.py", "tests/operations/test_fault_matrix.py")),
    Part("lab", "debian-12-installing", ("tests/lab/test_hosts.py::TestDebian12Installing",)),
    Part("lab", "debian-12-using", ("tests/lab/test_hosts.py::TestDebian12Using",)),
    Part("lab", "debian-12-upgrading", ("tests/lab/test_hosts.py::TestDebian12Upgrading",)),
    Part("lab", "debian-13-installing", ("tests/lab/test_hosts.py::TestDebian13Installing",)),
    Part("lab", "debian-13-using", ("tests/lab/test_hosts.py::TestDebian13Using",)),
    Part("lab", "debian-13-upgrading", ("tests/lab/test_hosts.py::TestDebian13Upgrading",)),
    Part("lab", "imported-machine", ("tests/lab/test_hosts.py::TestImportedMachine",)),
    Part("lab", "busy-host", ("tests/",)),
)


def part_of(test_id, suite):
    """Return the name of the part of a suite that runs a test."""
    matches = [
        (len(prefix), part.name)
        for part in PARTS
        for prefix in part.prefixes
        if part.suite == suite and test_id.startswith(prefix)
    ]
    return max(matches)[1]


class Results:
    """The results for the files of a checkout as they stand. Any change to those files starts an empty list."""

    def __init__(self, checkout):
        self._checkout = checkout
        self._folder = checkout / ".test-results" / self._digest_of_files()

    def _git(self, *arguments):
        command = ["git", "-c", f"safe.directory={self._checkout}", "--no-optional-locks", *arguments]
        return subprocess.run(command, cwd=self._checkout, check=True, capture_output=True, text=True).stdout

    def _digest_of_files(self):
        names = self._git("ls-files", "-z", "--cached", "--others", "--exclude-standard").split("\0")
        digest = hashlib.sha256()
        for name in sorted(set(names)):
            path = self._checkout / name
            if path.is_file():
                digest.update(name.encode() + hashlib.sha256(path.read_bytes()).digest())
        return digest.hexdigest()[:16]

    def describe_files(self):
        commit = self._git("rev-parse", "--short", "HEAD").strip()
        return f"{commit} with uncommitted changes" if self._git("status", "--porcelain") else commit

    def hosts(self):
        """Return the folder in which the lab keeps its installed hosts. Those of other files take room, so they go."""
        folder = self._folder / "hosts"
        for other in set(self._folder.parent.glob("*/hosts")) - {folder}:
            shutil.rmtree(other, ignore_errors=True)
        folder.mkdir(parents=True, exist_ok=True)
        return folder

    def read(self, part):
        path = self._folder / f"{part.name}.json"
        return json.loads(path.read_text()) if path.exists() else {"state": "not run"}

    def has_passed(self, part):
        return self.read(part)["state"] == "passed"

    def write(self, part, state, seconds):
        self._folder.mkdir(parents=True, exist_ok=True)
        unfinished = self._folder / f"{part.name}.new"
        unfinished.write_text(json.dumps({"state": state, "minutes": round(seconds / 60, 1)}))
        unfinished.replace(self._folder / f"{part.name}.json")


def show(parts, results):
    print(f"Test parts at {results.describe_files()}:")
    for part in parts:
        result = results.read(part)
        duration = f"{result['minutes']} min" if "minutes" in result else ""
        print(f"  --{part.suite:<5} {part.name:<20} {result['state']:<8} {duration}".rstrip())


def run_pytest(suite, arguments):
    grouping = "loadscope" if suite == "lab" else "loadfile"
    command = [sys.executable, "-m", "pytest", "--numprocesses", "2", "--dist", grouping, "--no-loadscope-reorder"]
    return subprocess.run([*command, "-m", MARKERS[suite], *arguments], cwd=CHECKOUT).returncode


def run_parts(parts, results, run=run_pytest):
    """Run each part and record its result. A part that fails does not stop the others."""
    for part in parts:
        print(f"Running the part {part.name}.", flush=True)
        started = time.monotonic()
        # As a word of its own, pytest would take a name such as "web" for a folder of tests.
        status = run(part.suite, [f"--part={part.name}"])
        results.write(part, "failed" if status else "passed", time.monotonic() - started)


def main():
    parser = argparse.ArgumentParser(prog="scripts/test", allow_abbrev=False)
    parser.add_argument("suite", choices=[*MARKERS, "parts"])
    parser.add_argument("--part", action="append", choices=[part.name for part in PARTS], default=[])
    options, pytest_arguments = parser.parse_known_args()
    wanted = [part for part in PARTS if options.suite in (part.suite, "parts")]
    if strangers := set(options.part) - {part.name for part in wanted}:
        parser.error(f"--{options.suite} has no part named {min(strangers)}. scripts/test --parts lists them.")
    if pytest_arguments:
        # Other arguments may leave tests out, so such a run is not recorded.
        chosen = [f"--part={name}" for name in options.part]
        return run_pytest(options.suite, [*chosen, *pytest_arguments])

    results = Results(CHECKOUT)
    if options.part:
        wanted = [part for part in wanted if part.name in options.part]
        run_parts(wanted, results)
    elif options.suite != "parts":
        run_parts([part for part in wanted if not results.has_passed(part)], results)
    show(wanted, results)
    return 0 if all(results.has_passed(part) for part in wanted) else 1


if __name__ == "__main__":
    sys.exit(main())

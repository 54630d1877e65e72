"""Driving Blastcell as its users do: through the installed command, in a data folder of its own."""

import hashlib
import json
import os
import sqlite3
import subprocess
import sys
import time
from pathlib import Path

from blastcell.evidence.folder import open_stored

SAMPLES = Path(__file__).parent / "samples"
IMAGES = Path(os.environ.get("BLASTCELL_IMAGES") or "/var/lib/blastcell/images")
COMMAND = str(Path(sys.executable).parent / "blastcell")
ONLY_READING = "[guest]\ndesktop = false\n"  # for tests that must not depend on whether the desktop is built


def wait_until(condition, seconds=60, pause=0.02):
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, f"gave up waiting for {condition}"
        time.sleep(pause)
    return result


def descendants(pid):
    """The processes under one that a test started, as {pid: name}."""
    found = {}
    pending = [pid]
    while pending:
        try:
            for children in Path(f"/proc/{pending.pop()}/task").glob("*/children"):
                for child in map(int, children.read_text().split()):
                    pending.append(child)
                    found[child] = Path(f"/proc/{child}/comm").read_text().strip()
        except (FileNotFoundError, ProcessLookupError):
            continue
    return found


def qemus(pid):
    return [child for child, name in descendants(pid).items() if name.startswith("qemu-system")]


def is_alive(pid):
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(") ")[2][0] != "Z"
    except (FileNotFoundError, ProcessLookupError):
        return False


def compile_sample(name, folder, *flags):
    program = folder / name
    subprocess.run(["clang", "-O1", *flags, SAMPLES / f"{name}.c", "-o", program], check=True)
    program.chmod(0o644)
    return program


class Appliance:
    def __init__(self, folder):
        self.folder = folder
        self.home = folder / "home"
        self.home.mkdir(exist_ok=True)
        self.command = [COMMAND]
        self.environment = {**os.environ, "BLASTCELL_HOME": str(self.home), "BLASTCELL_IMAGES": str(IMAGES)}

    def configure(self, text):
        (self.home / "settings.toml").write_text(text)

    def add_rules(self, name, text):
        (self.home / "rules").mkdir(exist_ok=True)
        (self.home / "rules" / name).write_text(text)

    def start(self, *arguments, **options):
        options = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "stdin": subprocess.DEVNULL, **options}
        return subprocess.Popen([*self.command, *map(str, arguments)], env=self.environment, text=True, **options)

    def run(self, *arguments, seconds=900, **options):
        command = [*self.command, *map(str, arguments)]
        return subprocess.run(command, env=self.environment, text=True, capture_output=True, timeout=seconds, **options)

    def sample(self, text, name="sample.sh"):
        path = self.folder / name
        path.write_bytes(text if isinstance(text, bytes) else text.encode())
        return path

    def analyze(self, sample, *arguments):
        """`sample` is a path, or the text of a script."""
        done = self.run("analyze", sample if isinstance(sample, Path) else self.sample(sample), "--json", *arguments)
        assert done.returncode == 0, done.stderr
        return json.loads(done.stdout)

    def query(self, sql, *parameters):
        connection = sqlite3.connect(f"file:{self.home}/store/blastcell.db?mode=ro", uri=True, timeout=10)
        try:
            return connection.execute(sql, parameters).fetchall()
        finally:
            connection.close()

    def evidence(self, report):
        return self.home / "store/analyses" / self.query("SELECT folder FROM analyses WHERE id = ?", report["id"])[0][0]

    def events(self, report, action=None):
        with open_stored(self.evidence(report) / f"events-{report['revision']}.jsonl") as lines:
            return [event for event in map(json.loads, lines) if action in (None, event["action"])]

    def kept(self, report, path):
        return (self.home / "store/blobs" / files(report)[path]["sha256"]).read_bytes()

    def wait_for_content(self, content):
        """Until a run has written a file with this content, which shows how far its sample has got."""
        wait_until((self.home / "store/blobs" / hashlib.sha256(content).hexdigest()).exists)


def files(report):
    return {file["path"]: file for file in report["files"]}


def findings(report):
    return {finding["rule"]: finding for finding in report["findings"]}


def blocking(report):
    return {gap["kind"]: gap["message"] for gap in report["gaps"] if gap["blocking"]}


def assert_holds(now, then):
    """A later release may add keys, and nothing else."""
    if isinstance(then, dict):
        for key, value in then.items():
            assert_holds(now[key], value)
    elif isinstance(then, list):
        for pair in zip(now, then, strict=True):
            assert_holds(*pair)
    else:
        assert now == then

"""Worker hosts for tests, each with a data folder and, if wanted, a network namespace of its own."""

import contextlib
import os
import signal
import subprocess
from pathlib import Path

from blastcell.confinement import kernel
from tests.appliance import COMMAND, Appliance, descendants, is_alive, wait_until


class WorkerHost:
    def __init__(self, service, name, *, address=None, namespace=None, settings=""):
        self.name = name
        folder = service.appliance.folder / name
        folder.mkdir()
        self.appliance = Appliance(folder)
        self.appliance.configure(f"[service]\nslots = 2\ndrain_seconds = 0\n{settings}")
        if namespace:
            self.appliance.command = ["nsenter", f"--net={namespace}", COMMAND]
        invited = service.appliance.run("worker", "add", name, *(("--address", address) if address else ()))
        assert invited.returncode == 0, invited.stderr
        self.invitation = self.appliance.sample(invited.stdout, "invitation.json")
        self.output = folder / "worker.log"

    def __enter__(self):
        self.start("worker", "join", self.invitation)
        return self

    def __exit__(self, failure, *_):
        self.stop()
        log = self.output.read_text()
        if failure:
            print(log[-4000:])
        assert "Traceback" not in log, log[log.index("Traceback") :][:4000]

    def start(self, *arguments):
        with self.output.open("a") as output:
            self.process = self.appliance.start(*arguments, stdout=output, stderr=output)

    def stop(self, how=signal.SIGTERM):
        started = descendants(self.process.pid)
        self.process.send_signal(how)
        self.process.wait(60)
        wait_until(lambda: not any(map(is_alive, started)), 20)

    def stored_files(self):
        return [path for path in (self.appliance.home / "store").rglob("*") if path.is_file()]


def workers_of(service):
    pool = service.api.get("/status").json()["pool"]
    return {worker["name"]: worker for worker in (pool["workers"] if pool else ())}


def wait_until_up(service, *names):
    wait_until(lambda: all(workers_of(service).get(name, {}).get("up") for name in names), 300, 0.2)


def _ip(namespace, commands):
    subprocess.run(["nsenter", f"--net={namespace}", "ip", "-batch", "-"], input=commands, text=True, check=True)


@contextlib.contextmanager
def namespace():
    """The path of a new one. It has no name, so nothing is left of it once its processes are gone."""
    with subprocess.Popen(["unshare", "--net", "cat"], stdin=subprocess.PIPE) as holder:
        path = Path(f"/proc/{holder.pid}/ns/net")
        wait_until(lambda: os.readlink(path) != os.readlink("/proc/thread-self/ns/net"))
        _ip(path, "link set lo up")
        yield path


def cable(main, other, number):
    """Join two namespaces, and return the address of the first as the other sees it."""
    near = f"192.0.2.{4 * number + 1}"
    far = f"192.0.2.{4 * number + 2}"
    _ip(main, f"link add to{number} up type veth peer name uplink netns {other.parts[2]}")
    _ip(main, f"address add {near}/30 dev to{number}")
    _ip(other, f"address add {far}/30 dev uplink\nlink set uplink up")
    return near


@contextlib.contextmanager
def inside(path):
    """This thread, and what it starts, uses that namespace."""
    with open("/proc/thread-self/ns/net") as own, open(path) as other:
        kernel._call("setns", other.fileno(), kernel.NEW_NETWORK)
        try:
            yield
        finally:
            kernel._call("setns", own.fileno(), kernel.NEW_NETWORK)

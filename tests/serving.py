"""A running appliance, started as its operator would start it."""

import contextlib
import re
import signal
import socket

import httpx

from blastcell.client import Client
from tests.appliance import descendants, is_alive, wait_until


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


def csrf_token(page):
    return re.search(r'name="csrf_token" value="([^"]+)"', page.text)[1]


class Service:
    def __init__(self, appliance, slots=2, scheme="http", verify=False):
        self.appliance = appliance
        self._slots = slots
        self._verify = verify
        self.port = free_port()
        self.url = f"{scheme}://127.0.0.1:{self.port}"
        self.output = appliance.folder / "service.log"
        self.token = self.new_token("pipeline")
        self.api = self.api_for(self.token)

    def __enter__(self):
        self.start()
        return self

    def __exit__(self, failure, *_):
        self.stop()
        self.api.close()
        log = self.output.read_text()
        if failure:
            print(log[-6000:])
        assert "Traceback" not in log, log[log.index("Traceback") :][:4000]

    def start(self):
        with self.output.open("a") as output:
            arguments = ("serve", "--listen", f"127.0.0.1:{self.port}")
            arguments += ("--slots", self._slots) if self._slots else ()
            self.process = self.appliance.start(*arguments, stdout=output, stderr=output)
        wait_until(self.is_healthy, 600, 0.1)

    def is_healthy(self):
        assert self.process.poll() is None, self.output.read_text()
        with contextlib.suppress(httpx.TransportError):
            return httpx.get(f"{self.url}/healthz", trust_env=False, verify=self._verify).status_code == 200

    def stop(self, how=signal.SIGTERM):
        started = descendants(self.process.pid)
        self.process.send_signal(how)
        self.process.wait(60)
        wait_until(lambda: not any(map(is_alive, started)), 20)

    @property
    def admin_password(self):
        return re.search(r"with the password (\S+)", self.output.read_text())[1]

    def pids(self, name):
        return [pid for pid, found in descendants(self.process.pid).items() if found.startswith(name)]

    def new_token(self, name, role="analyst"):
        done = self.appliance.run("token", "create", name, "--role", role)
        assert done.returncode == 0, done.stderr
        return done.stdout.removesuffix("\n")

    def api_for(self, token):
        options = {"trust_env": False, "timeout": 90, "verify": self._verify}
        return httpx.Client(base_url=f"{self.url}/api/v1", headers={"Authorization": f"Bearer {token}"}, **options)

    @contextlib.contextmanager
    def logged_in(self):
        with httpx.Client(base_url=self.url, trust_env=False, verify=self._verify, timeout=60) as browser:
            form = {"name": "admin", "password": self.admin_password, "csrf_token": csrf_token(browser.get("/login"))}
            assert browser.post("/login", data=form, headers={"Referer": self.url}).status_code == 303
            yield browser

    def client(self):
        return Client(self.url, self.token)

    def submit(self, text, name="sample.sh", **fields):
        answer = self.api.post("/analyses", files={"file": (name, text)}, data=fields)
        assert answer.status_code == 202, answer.text
        return answer.json()["id"]

    def state(self, number, wait=0):
        return self.api.get(f"/analyses/{number}", params={"wait": wait}).json()

    def report(self, number, seconds=300):
        wait_until(lambda: self.state(number, 30)["status"] not in ("queued", "running"), seconds)
        answer = self.api.get(f"/analyses/{number}/report")
        assert answer.status_code == 200, answer.text
        return answer.json()

    def slots(self):
        return [slot["state"] for slot in (self.api.get("/status").json()["pool"] or {"slots": []})["slots"]]

    def wait_until_warm(self):
        wait_until(lambda: set(self.slots()) == {"ready"}, pause=0.2)

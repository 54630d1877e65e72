"""Cuckoo's and CAPE's APIs, exports, notifications and metrics, with other projects' own clients."""

import asyncio
import csv
import hashlib
import hmac
import http.server
import io
import json
import socket
import tarfile
import threading
import zipfile

import httpx
import pytest
import stix2validator
from fastmcp import Client as McpClient
from prometheus_client.parser import text_string_to_metric_families
from pymisp import MISPEvent
from sandboxapi.cuckoo import CuckooAPI

from tests.appliance import SAMPLES, wait_until
from tests.browser import browse, log_in, look
from tests.builders.containers import as_zip
from tests.serving import Service
from tests.web.compat_readers import CAPE_READERS, CUCKOO_READERS, assert_has

pytestmark = pytest.mark.guest

DROPPER = (SAMPLES / "dropper.sh").read_bytes()
SECRET = "a secret of some length"
NASTY = "=cmd|'c'!A0;@x <img src=x onerror=alert(1)>\u202e.sh"
ODD = r"""
curl -sg "http://odd.example/a'b%zz[1]\\é;=1+1" http://under_score.example/ 'http://[2001:db8::1]/' > /dev/null
echo -o stratum+tcp://pool.example:3333 -u 0x1111111111111111111111111111111111111111 > /tmp/miner
# $EICAR-"""
SAMPLE = ODD.encode() + b"STANDARD-ANTIVIRUS-TEST-FILE!$\n" + DROPPER


class Receiver(http.server.BaseHTTPRequestHandler):
    """It refuses each delivery the first time."""

    def do_POST(self):
        body = self.rfile.read(int(self.headers["Content-Length"]))
        delivery = self.headers["X-Blastcell-Delivery"]
        signed = hmac.digest(SECRET.encode(), f"{self.headers['X-Blastcell-Timestamp']}.".encode() + body, "sha256")
        if delivery in self.server.refused and self.headers["X-Blastcell-Signature"] == f"sha256={signed.hex()}":
            self.server.taken.append(json.loads(body))
        self.send_response(204 if delivery in self.server.refused else 503)
        self.server.refused.add(delivery)
        self.end_headers()


@pytest.fixture(scope="module")
def service(shared_appliance):
    with (
        http.server.ThreadingHTTPServer(("127.0.0.1", 0), Receiver) as webhook,
        socket.create_server(("127.0.0.1", 0)) as dead,  # It never answers.
        socket.socket(type=socket.SOCK_DGRAM) as syslog,
    ):
        webhook.refused = set()
        webhook.taken = []
        threading.Thread(target=webhook.serve_forever, daemon=True).start()
        syslog.bind(("127.0.0.1", 0))
        syslog.settimeout(30)
        hooks = (
            f'[[notify.webhooks]]\nurl = "http://localhost:{port}/in"\nsecret = "{SECRET}"\n'
            for port in (dead.getsockname()[1], webhook.server_port)
        )
        shared_appliance.configure(f'[notify]\nsyslog = "udp://127.0.0.1:{syslog.getsockname()[1]}"\n' + "".join(hooks))
        with Service(shared_appliance, slots=1) as running:
            running.webhook = webhook
            running.syslog = syslog
            yield running
        webhook.shutdown()


@pytest.fixture(scope="module")
def report(service):
    return service.report(service.submit(SAMPLE, NASTY))


@pytest.fixture
def cuckoo(service):
    with httpx.Client(
        base_url=service.url, headers={"Authorization": f"Bearer {service.token}"}, trust_env=False
    ) as client:
        yield client


@pytest.fixture
def cape(service):
    with httpx.Client(
        base_url=f"{service.url}/apiv2", headers={"Authorization": f"token {service.token}"}, trust_env=False
    ) as client:
        yield client


@pytest.fixture(autouse=True)
def _no_proxy(monkeypatch):
    for name in ("NO_PROXY", "no_proxy"):
        monkeypatch.setenv(name, "*")


def test_each_verdict_reaches_syslog_and_a_webhook_while_another_is_dead(service, report):
    header, _, line = service.syslog.recv(1 << 16).decode("ascii").partition(" - verdict - ")
    assert header[:7] == "<130>1 "
    assert "\n" not in line
    wait_until(lambda: service.webhook.taken)
    assert json.loads(line) == service.webhook.taken[0]
    assert_has(told := json.loads(line), "rules[] attack[] sha256 time")
    assert told["id"] == report["id"]
    assert told["verdict"] == "malicious"
    assert told["name"] == report["sample"]["name"]


def test_sandboxapi(service):
    client = CuckooAPI(service.url.replace("//", f"//any:{service.token}@") + "/")
    assert client.is_available()
    task = client.analyze(io.BytesIO(DROPPER), "dropper.sh")
    wait_until(lambda: client.check(task), pause=0.2)
    assert client.score(client.report(task)) == 10
    assert client.queue_size() == 0
    assert int(task) in [one["id"] for one in client.analyses()]
    assert client.delete(task)
    assert not client.check(task)


def test_cape_mcp(service, tmp_path, monkeypatch):
    for name, value in {
        "API_URL": f"{service.url}/apiv2",
        "API_TOKEN": service.token,
        "ALLOWED_SUBMISSION_DIR": str(SAMPLES),
    }.items():
        monkeypatch.setenv(f"CAPE_{name}", value)
    # Its 0.1.0 cannot be imported at all without this name, which it uses, undefined, in a table of help texts.
    monkeypatch.setattr("builtins.FILE_REF_KEY", "file_ref", raising=False)
    from cape_mcp.server import mcp  # It reads those when it is imported.

    async def use():
        async with McpClient(mcp) as client:

            async def call(tool, **arguments):
                return json.loads((await client.call_tool(tool, arguments)).content[0].text)

            (task,) = (await call("submit_file", file_path=str(SAMPLES / "dropper.sh"), timeout=60))["data"]["task_ids"]
            while (state := (await call("get_task_status", task_id=task))["data"]) != "reported":
                assert state in ("pending", "running")
                await asyncio.sleep(0.2)
            assert (await call("get_task_report", task_id=task))["malscore"] == 10
            lean = (await call("get_task_report", task_id=task, format="lean"))["data"]
            assert lean["score"] == 10
            assert lean["network"]["domains"] == ["stage.example"]
            assert lean["high_severity_signatures"]
            assert lean["indicators"]["commands"]
            assert (await call("get_task_iocs", task_id=task))["data"]["files"]["modified"]
            assert (await call("search_task", hash_value=hashlib.md5(DROPPER).hexdigest()))["data"][0]["id"] == task
            assert (await call("list_tasks"))["data"][0]["id"] == (await call("view_task", task_id=task))["data"]["id"]
            assert (await call("extended_search", option="domain", argument="stage.example"))["data"][0]["score"] == 10
            saved = await call("download_task_pcap", task_id=task, destination=str(tmp_path))
            assert b"GET /payload.sh" in (tmp_path / saved["path"]).read_bytes()

    asyncio.run(use())


@pytest.mark.parametrize("reader", CUCKOO_READERS)
def test_what_clients_read_of_cuckoos_report(cuckoo, report, reader):
    assert_has(cuckoo.get(f"/tasks/report/{report['id']}/json").json(), CUCKOO_READERS[reader])


@pytest.mark.parametrize("reader", CAPE_READERS)
def test_what_clients_read_of_capes_report(cape, report, reader):
    bundle = zipfile.ZipFile(io.BytesIO(cape.get(f"/tasks/get/report/{report['id']}/lite/zip/").content))
    assert_has(lite := json.loads(bundle.read("reports/lite.json")), CAPE_READERS[reader])
    assert lite["signatures"]
    assert all(0 <= one["severity"] <= 8 for one in lite["signatures"])
    assert bundle.read("dump.pcap")
    assert bundle.read("files.json")
    assert all(bundle.read(json.loads(line)["path"]) for line in bundle.read("files.json").splitlines())
    assert cape.get(f"/tasks/get/report/{report['id']}/litereport").json() == lite


def test_the_rest_of_cuckoos_routes(service, cuckoo, report):
    number = report["id"]
    sha256 = report["sample"]["sha256"]
    with tarfile.open(fileobj=io.BytesIO(cuckoo.get(f"/tasks/report/{number}/all").content), mode="r:bz2") as bundle:
        assert bundle.extractfile("binary").read() == cuckoo.get(f"/files/get/{sha256}").content == SAMPLE
        whole = json.load(bundle.extractfile("reports/report.json"))
        assert whole["dropped"]
        assert all(bundle.extractfile(one["path"]) for one in whole["dropped"])
    assert whole == cuckoo.get(f"/v1/tasks/report/{number}").json()
    assert all(ttp["short"] for one in whole["signatures"] for ttp in one["ttp"].values())
    assert cuckoo.get(f"/files/view/md5/{report['sample']['md5']}").json()["sample"]["tasks"] == [number]
    assert cuckoo.get(f"/pcap/get/{number}").content.startswith(b"\xd4\xc3")
    assert zipfile.ZipFile(io.BytesIO(cuckoo.get(f"/tasks/screenshots/{number}").content)).namelist() == []
    assert cuckoo.get("/machines/view/debian").json()["machine"] in cuckoo.get("/machines/list").json()["machines"]
    assert_has(
        cuckoo.get("/cuckoo/status").json(), "version machines.available tasks.pending diskspace.analyses.free cpuload"
    )
    assert_has(
        cuckoo.get("/tasks/list/1/0?status=reported").json(), "tasks[].status tasks[].guest.status tasks[].sample.md5"
    )
    refused = [
        cuckoo.post("/tasks/create/file", files={"file": ("a", SAMPLE)}, data={"unique": "1"}),
        cuckoo.get(f"/tasks/report/{number}/pdf"),
        cuckoo.get("/tasks/view/999999"),
        cuckoo.get("/memory/list/1"),
    ]
    assert [(one.status_code, *one.json()) for one in refused] == [(400, "message")] * 2 + [(404, "message")] * 2

    task = cuckoo.post(
        "/tasks/create/file", files={"file": ("a.zip", as_zip({"a.sh": DROPPER}))}, data={"owner": "MISP"}
    ).json()
    service.report(task["task_id"])
    assert_has(
        cuckoo.get(f"/tasks/report/{task['task_id']}").json(), "behavior.processes[].calls network.http[] signatures[]"
    )
    assert [one["id"] for one in cuckoo.get("/tasks/list?owner=MISP").json()["tasks"]] == [task["task_id"]]


def test_what_assemblyline_intelowl_and_xsoar_ask_of_cape(service, cape, report):
    assert_has(cape.get("/machines/list/").json(), "data[].name data[].platform data[].ip data[].tags")
    assert_has(
        cape.get("/cuckoo/status/").json(), "data.machines.available data.tasks.pending data.server.storage.free"
    )
    sent = {
        "timeout": 30,
        "enforce_timeout": "True",
        "route": "internet",
        "options": "arguments=a b,procmemdump=1",
        "memory": "False",
    }
    made = cape.post("/tasks/create/file/", files={"file": ("a.sh", b'echo "$2"; sleep 1')}, data=sent).json()
    (number,) = made["data"]["task_ids"]
    assert made["ignored_options"] == ["enforce_timeout", "route=internet", "options.procmemdump"]
    assert cape.get(f"/tasks/get/report/{number}/litereport").json()["error_value"] == "Task is still being analyzed"
    done = service.report(number)
    assert done["run"]["stdout"] == "b\n"
    assert cape.get(f"/tasks/status/{number}").json()["data"] == "reported"
    found = cape.get(f"/tasks/search/sha256/{done['sample']['sha256']}/").json()
    keys = (
        "id",
        "status",
        "target",
        "timeout",
        "custom",
        "package",
        "route",
        "options",
        "memory",
        "enforce_timeout",
        "tags",
        "clock",
    )
    assert_has(found, " ".join(f"data[].{key}" for key in keys))
    assert found["data"][0]["options"] == sent["options"]
    assert found["data"][0]["enforce_timeout"] is True
    assert_has(cape.get(f"/tasks/view/{number}/").json(), "data.status data.errors data.guest.status")
    assert zipfile.is_zipfile(io.BytesIO(cape.get(f"/tasks/get/report/{number}/json/zip/").content))
    assert cape.get(f"/files/view/id/{number}").json()["data"]["sha256"] == done["sample"]["sha256"]
    assert cape.get(f"/files/get/task/{report['id']}").content == SAMPLE
    assert (
        zipfile.ZipFile(io.BytesIO(cape.get(f"/tasks/get/dropped/{report['id']}/").content)).infolist()[0].flag_bits & 1
    )
    again = cape.post("/tasks/create/file/", files={"file": ("a", SAMPLE)}, data={"unique": "1"}).json()
    assert again["errors"] == [{"a": "Not unique, as unique option set on submit or in conf/web.conf"}]
    assert cape.get(f"/tasks/get/screenshot/{number}/").json()["error"] is True
    assert "error" not in cape.get(f"/tasks/delete/{number}/").json()
    assert cape.get(f"/tasks/view/{number}/").json()["error"] is True

    login = {"username": "admin", "password": service.admin_password}
    token = cape.post("/api-token-auth/", data=login, headers={"Authorization": ""}).json()["token"]
    assert cape.get("/tasks/list/", headers={"Authorization": f"Token {token}"}).json()["data"]
    assert cape.post("/api-token-auth/", data=login | {"password": "wrong"}).status_code == 400


@pytest.mark.full
def test_inconclusive_ends_every_clients_wait_and_never_reads_as_safe(service, cuckoo, cape):
    for number in (
        service.submit("import absent"),
        cuckoo.post("/tasks/create/url", data={"url": "a.example"}).json()["task_id"],
    ):
        assert service.report(number)["verdict"] == "inconclusive"
        for task in (
            cuckoo.get(f"/tasks/view/{number}").json()["task"],
            cape.get(f"/tasks/view/{number}/").json()["data"],
        ):
            assert task["status"] == "reported"
            assert "not clean" in task["errors"][0]
        for report in (
            cuckoo.get(f"/tasks/report/{number}").json(),
            cape.get(f"/tasks/get/report/{number}/litereport").json(),
            cape.get(f"/tasks/get/iocs/{number}/").json()["data"],
        ):
            assert 2 < report["malscore"] == report["info"]["score"] < 6.5  # suspicious, for Cortex
            assert report["signatures"][0]["severity"] == 4  # and for Assemblyline
            assert "not clean" in report["signatures"][0]["description"]
        bundle = service.api.get(f"/analyses/{number}/export/stix").json()
        assert [one["result"] for one in bundle["objects"] if "result" in one] == ["unknown"]
        assert stix2validator.validate_instance(bundle, stix2validator.ValidationOptions(version="2.1")).errors == []


def test_a_failure_is_no_report_and_a_sub_technique_has_misps_name(service, cuckoo, cape, report):
    number = service.submit("tail -f /dev/null")
    early = cape.get(f"/tasks/get/report/{number}/litereport")
    assert early.status_code == 200
    assert early.json()["error_value"] == "Task is still being analyzed"
    service.api.post(f"/analyses/{number}/cancel")
    assert cape.get(f"/tasks/get/report/{number}/litereport").status_code == 409
    assert cape.get("/tasks/get/report/99999/litereport").status_code == 404
    signatures = cuckoo.get(f"/tasks/report/{report['id']}").json()["signatures"]
    assert {one["ttp"]["T1053.003"]["short"] for one in signatures if "T1053.003" in one["ttp"]} == {"Cron"}


def test_a_cookie_opens_neither_api_and_a_session_stays_private(service, cuckoo, cape, report):
    with service.logged_in() as browser:
        for path in (
            f"/tasks/delete/{report['id']}",
            f"/v1/tasks/delete/{report['id']}",
            f"/apiv2/tasks/delete/{report['id']}/",
            "/metrics",
        ):
            refused = browser.get(path)
            assert refused.status_code == 401
            assert "Basic" not in refused.headers["WWW-Authenticate"]
        for path in (f"/analysis/{report['id']}/summary", f"/submit/status/{report['id']}/"):
            assert browser.get(path).headers["Location"] == f"/analyses/{report['id']}"
    other = service.api_for(service.new_token("other"))
    session = other.post("/sessions").json()["id"]
    other.post(f"/sessions/{session}/exec", json={"command": "true"})
    private = other.delete(f"/sessions/{session}").json()["analysis_id"]
    assert {
        cuckoo.get(f"/{path}/{private}").status_code
        for path in ("tasks/view", "tasks/report", "pcap/get", "files/view/id")
    } == {404}
    assert private not in [one["id"] for one in cape.get("/tasks/list/").json()["data"]]
    assert other.get(f"{service.url}/tasks/delete/{report['id']}").status_code == 403


def test_the_exports_are_valid_and_the_same_from_rest_and_the_command_line(service, report, tmp_path):
    files = {
        form: service.api.get(f"/analyses/{report['id']}/export/{form}").content
        for form in ("stix", "misp", "csv", "html")
    }
    for form, content in files.items():
        assert service.appliance.run("report", report["id"], "--format", form).stdout == content.decode().replace(
            "\r\n", "\n"
        )

    checked = stix2validator.validate_string(files["stix"].decode(), stix2validator.ValidationOptions(version="2.1"))
    assert checked.is_valid is True
    assert checked.errors == []
    patterns = [one["pattern"] for one in json.loads(files["stix"])["objects"] if "pattern" in one]
    assert "[domain-name:value = 'stage.example']" in patterns
    assert b"under_score" in files["stix"]

    (event := MISPEvent()).load(files["misp"].decode())
    values = {(one.type, one.value) for one in event.attributes if one.to_ids}
    assert {
        ("domain", "stage.example"),
        ("hostname|port", "pool.example|3333"),
        ("sha256", report["sample"]["sha256"]),
    } <= values

    rows = list(csv.DictReader(io.StringIO(files["csv"].decode("utf-8-sig"))))
    assert {"stage.example", "'0x" + "1" * 40} <= {row["value"] for row in rows}
    assert rows[0]["sample"].startswith("'=")
    for delimiter in ",;":
        cells = (
            cell
            for row in csv.reader(io.StringIO(files["csv"].decode("utf-8-sig")), delimiter=delimiter)
            for cell in row
        )
        assert not any(cell.startswith(("=", "+", "-", "@")) for cell in cells)

    with browse(service.url) as page:
        log_in(page, "admin", service.admin_password)
        page.goto(f"/analyses/{report['id']}")
        page.click("summary:text('Download')")
        look(page, "exports")
        with page.expect_download() as download:
            page.click("text=Report, as one HTML file")
        assert download.value.path().read_bytes() == files["html"]
        page.goto("about:blank")
        page.set_content(files["html"].decode())
        assert page.locator("script, img, a, link").count() == 0
        assert "<img src=x" in page.inner_text("h1")
        look(page, "export")
        assert page.pdf(path=tmp_path / "report.pdf", format="A4").startswith(b"%PDF")


def test_metrics(cuckoo, report):
    families = text_string_to_metric_families(cuckoo.get("/metrics").text)
    found = {(one.name, *one.labels.values()): one.value for family in families for one in family.samples}
    assert found["blastcell_verdicts_total", "malicious"] >= 1
    assert found["blastcell_analyses", "queued"] == 0
    assert all(
        found["blastcell_stage_seconds_count", stage] for stage in ("restore", "intake", "run", "scoring", "total")
    )
    assert sum(value for key, value in found.items() if key[0] == "blastcell_slots") == 1
    assert found["blastcell_disk_free_bytes",] > 0
    assert found["blastcell_notices_waiting",] >= 1
    assert found["blastcell_gaps_total", "false", "faked_download"] >= 1

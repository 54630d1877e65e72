"""Both gates against real clients, with the default guest alone. test_package_gate.py has packages really run."""

import gzip
import json
import socket
import subprocess
from datetime import UTC, datetime

import httpx
import pytest

from blastcell.config.settings import Home
from tests.appliance import ONLY_READING, SAMPLES, wait_until
from tests.builders.containers import as_wheel
from tests.builders.media import photo
from tests.confinement.test_roles import memory_holds
from tests.intel import installers
from tests.intel.lists import advisory, install
from tests.intel.proxies import Origin, squid
from tests.serving import Service, csrf_token, free_port
from tests.supply import things
from tests.supply.mirror import LOGIN, Mirror

pytestmark = pytest.mark.guest
DROPPER = (SAMPLES / "dropper.sh").read_bytes()
LONG_AGO = 'data-upload-time="2020-01-01T00:00:00Z"'


@pytest.fixture(scope="module")
def mirror():
    with Mirror("https", needs_login=True) as running:
        yield running


@pytest.fixture(scope="module")
def service(shared_appliance, mirror):
    packages, downloads = free_port(), free_port()
    shared_appliance.configure(f"""{ONLY_READING}{mirror.settings()}
        [limits]
        sample_mib = 2
        [gates.packages]
        listen = "127.0.0.1:{packages}"
        clients = ["127.0.0.1"]
        cooling_off_days = 7
        [gates.downloads]
        listen = "127.0.0.1:{downloads}"
        clients = ["127.0.0.1/32"]
        max_mib = 4
    """)
    with Service(shared_appliance, slots=1) as running:
        running.gate = f"http://127.0.0.1:{packages}"
        running.icap_port = downloads
        yield running


@pytest.fixture(scope="module")
def origin():
    with Origin() as running:
        yield running


@pytest.fixture(scope="module")
def proxy(service):
    with squid(service.icap_port) as client:
        yield client


def passage(service, name):
    return service.api.get("/gates/files", params={"q": name}).json()["items"][0]


def override(service, name, to):
    answer = service.api.put(
        f"/gates/files/{passage(service, name)['id']}/override", json={"to": to, "reason": "Checked"}
    )
    assert answer.status_code == 200, answer.text


def get(service, path, **options):
    return httpx.get(service.gate + path, trust_env=False, follow_redirects=True, timeout=120, **options)


def add_wheel(mirror, name, version="1.0", attributes=LONG_AGO):
    file_name = f"{name}-{version}-py3-none-any.whl"
    mirror.add_python(file_name, as_wheel(name, {f"{name}.py": b""}, version=version), attributes)
    return file_name


def test_squid_holds_back_the_dropper_and_passes_a_photo(service, origin, proxy):
    picture = photo(size=(900, 700))
    assert proxy.get(origin.offer("holiday.jpg", picture)).content == picture
    held = proxy.get(origin.offer("update.sh", DROPPER, Content_Type="image/jpeg"))
    number = passage(service, "update.sh")["analysis"]
    assert held.status_code == 403
    assert "Blastcell refused update.sh. It is malicious: " in held.text
    assert f'<a href="{service.url}/analyses/{number}">' in held.text
    assert proxy.get(origin.offer("renamed.jpg", DROPPER)).status_code == 403
    assert passage(service, "renamed.jpg")["analysis"] == number
    assert proxy.get(origin.offer("empty", b"")).status_code == 200
    with service.logged_in() as browser:
        assert "update.sh" in browser.get("/gates?outcome=refused").text
        assert "holiday.jpg" not in browser.get("/inbox").text


@pytest.mark.parametrize(
    ("content", "status", "headers", "reason"),
    [
        (b"half", 206, {"Content_Range": "bytes 0-3/8"}, "only a part of a file"),
        (b"text", 200, {"Content_Encoding": "br"}, "It is encoded as br"),
        (b"a" * (3 << 20), 200, {}, "limits.sample_mib"),
        (b"a" * (5 << 20), 200, {}, "gates.downloads.max_mib"),
        (bytes(range(256)) * 9, 200, {}, "It is inconclusive"),
    ],
    ids=["a part", "encoded", "too large to analyse", "too large to hold", "unknown"],
)
def test_what_cannot_be_judged_is_held_back(origin, proxy, content, status, headers, reason):
    held = proxy.get(origin.offer("file", content, status, **headers))
    assert held.status_code == 403
    assert reason in held.text


def test_a_compressed_body_is_opened(origin, proxy):
    assert (
        proxy.get(origin.offer("words.txt", gzip.compress(b"Plain words.\n"), Content_Encoding="gzip")).text
        == "Plain words.\n"
    )


def test_a_new_list_applies_to_what_has_passed_before(service, origin, proxy):
    url = origin.offer("note.txt", b"Words that turn out to be bad.\n")
    assert proxy.get(url).status_code == 200
    install(Home(service.appliance.home, service.appliance.home), passage(service, "note.txt")["sha256"], "late")
    assert "Known to be bad, by the list late" in proxy.get(url).text
    override(service, "note.txt", "allow")
    assert proxy.get(url).status_code == 200


def icap_client(service, *arguments):
    command = ["c-icap-client", "-i", "127.0.0.1", "-p", service.icap_port, "-v", *arguments]
    done = subprocess.run(list(map(str, command)), capture_output=True, text=True, timeout=300)
    return done.stdout + done.stderr


@pytest.mark.parametrize("options", [(), ("-nopreview",), ("-nopreview", "-no204")], ids=str)
def test_c_icaps_client_with_and_without_preview_and_204(service, tmp_path, options):
    (picture := tmp_path / "a.jpg").write_bytes(photo(size=(900, 700)))
    said = icap_client(service, "-s", "respmod", "-f", picture, "-o", tmp_path / "passed", *options)
    if "-no204" in options:
        assert (tmp_path / "passed").read_bytes() == picture.read_bytes()
    else:
        assert "No modification needed" in said
    said = icap_client(
        service,
        "-s",
        "reqmod",
        "-req",
        "http://files.example/a.sh",
        "-f",
        SAMPLES / "dropper.sh",
        "-o",
        tmp_path / "held",
        *options,
    )
    assert "X-Infection-Found" in said
    assert "Held back by Blastcell" in (tmp_path / "held").read_text()


def test_the_files_in_a_form_are_judged(origin, proxy):
    assert (
        proxy.post(origin.url, data={"note": "a"}, files={"a": ("a.jpg", photo()), "b": ("b.sh", DROPPER)}).status_code
        == 403
    )
    assert origin.received == []
    assert proxy.post(origin.url, data={"note": "a"}, files={"a": ("a.jpg", photo())}).status_code == 204


def test_a_stranger_and_a_wrong_request_are_refused(service):
    def answer(port, source, request):
        with socket.create_connection(("127.0.0.1", port), 10, (source, 0)) as connection:
            connection.sendall(request)
            return connection.recv(4096)

    options = b"OPTIONS icap://a/respmod ICAP/1.0\r\n\r\n"
    assert answer(service.icap_port, "127.0.0.1", options).startswith(b"ICAP/1.0 200")
    assert answer(service.icap_port, "127.0.0.2", options).startswith(b"ICAP/1.0 403")
    assert answer(service.icap_port, "127.0.0.1", b"GET / HTTP/1.1\r\n\r\n").startswith(b"ICAP/1.0 400")
    asked = b"GET /npm/a HTTP/1.1\r\n\r\n"
    assert b"403 Blastcell does not serve 127.0.0.2" in answer(int(service.gate.rpartition(":")[2]), "127.0.0.2", asked)


@pytest.mark.parametrize("installer", [installers.pip, installers.uv])
def test_an_installer_shows_the_reason_and_obeys_an_override(service, mirror, installer):
    name = f"listed{installer.__name__}"
    file_name = add_wheel(mirror, name)
    install(Home(service.appliance.home, service.appliance.home), [advisory("MAL-2026-7", name, "PyPI")], "osv")
    refused = installer(f"{service.gate}/pypi", name)
    assert refused.returncode != 0
    assert "It is known to be malicious, by MAL-2026-7 in the list osv." in refused.said
    override(service, file_name, "allow")
    assert f"site/{name}.py" in installer(f"{service.gate}/pypi", name).files
    assert mirror.asked.count(f"/files/{file_name}") == 1


def test_a_new_version_cools_off_while_an_older_one_is_chosen(service, mirror):
    old = add_wheel(mirror, "young")
    new = add_wheel(mirror, "young", "2.0", f'data-upload-time="{datetime.now(UTC).isoformat()}"')
    assert "is cooling off until" in installers.pip(f"{service.gate}/pypi", "young==2.0").said
    get(service, f"/pypi/files/young/{old}")
    override(service, old, "allow")
    assert "young-1.0" in installers.pip(f"{service.gate}/pypi", "young").said
    override(service, new, "allow")
    assert "Successfully installed young-2.0" in installers.pip(f"{service.gate}/pypi", "young").said
    undated = add_wheel(mirror, "undated", attributes="")
    assert "It was first asked for on" in get(service, f"/pypi/files/undated/{undated}").reason_phrase


def test_npms_index_has_no_scripts_and_leads_through_the_gate(service, mirror):
    for version in ("1.0.0", "2.0.0"):
        mirror.add_node(*things.node_package(name="@team/tool", version=version, scripts={"postinstall": "echo other"}))
    times = {"time": {"1.0.0": "2020-01-01T00:00:00Z", "2.0.0": datetime.now(UTC).isoformat()}}
    mirror.site["/npm/@team/tool"] = json.dumps(json.loads(mirror.site["/npm/@team/tool"]) | times).encode()
    index = get(service, "/npm/@team%2ftool").json()
    release = index["versions"]["1.0.0"]
    assert (index["dist-tags"], release["hasInstallScript"], "scripts" in release) == ({"latest": "1.0.0"}, True, False)
    assert release["dist"]["tarball"] == f"{service.gate}/npm/@team/tool/-/tool-1.0.0.tgz"


@pytest.mark.parametrize("kind", ["dependencies", "optionalDependencies", "peerDependencies"])
def test_npm_is_not_sent_past_the_gate_by_a_dependency_on_a_url(service, mirror, kind):
    name = f"leads-away-{kind.lower()}"
    with Mirror() as elsewhere:
        elsewhere.site["/far.tgz"] = things.node_package(name="far")[1]
        url = f"http://127.0.0.1:{elsewhere.server_port}/far.tgz"
        # Only the index names the dependency, so no analysis of the tarball could find it.
        facts, tarball = things.node_package(name=name)
        mirror.add_node(facts | {kind: {"far": url}}, tarball)
        refused = installers.npm(f"{service.gate}/npm", name)
        assert elsewhere.asked == []
        assert refused.returncode != 0
        assert "It depends on what would not come through the gate: far." in refused.said
        override(service, name, "allow")
        assert "node_modules/far/index.js" in installers.npm(f"{service.gate}/npm", name).files


def test_a_mirror_cannot_swap_a_file_or_lead_elsewhere(service, mirror, origin):
    swapped = add_wheel(mirror, "swapped")
    mirror.site[f"/files/{swapped}"] = b"other bytes"
    assert "does not have the digest" in get(service, f"/pypi/files/swapped/{swapped}").json()["detail"]
    mirror.site["/pypi/away/"] = f'<a href="{origin.url}/away-1.0.tar.gz">a</a>'.encode()
    assert "which is not in mirrors.hosts" in get(service, "/pypi/files/away/away-1.0.tar.gz").json()["detail"]
    assert get(service, "/pypi/simple/absent/").status_code == get(service, "/pypi/files/a/../../x").status_code == 404
    for role in ("bc-pipeline", "bc-web"):
        assert not memory_holds(service.pids(role)[0], [LOGIN.partition(":")[2]])


def test_a_gate_that_is_switched_off_fails_closed(service, origin, proxy):
    url = origin.offer("holiday.jpg", photo(size=(900, 700)))
    assert proxy.get(url).status_code == 200
    with service.logged_in() as browser:
        form = {"table": "gates.downloads", "path": "gates.downloads", "fields": "listen", "listen": ""}
        assert (
            browser.post("/admin/settings", data=form | {"csrf_token": csrf_token(browser.get("/account"))}).status_code
            == 303
        )
    wait_until(lambda: proxy.get(url).status_code >= 500, 30)
    assert get(service, "/pypi/simple/absent/").status_code == 404

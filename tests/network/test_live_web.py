"""Analyses on a network that an admin has named. All that is reached is a proxy that the test starts."""

import asyncio
import socket

import pytest

from blastcell.config.allowlists import Allowlist
from blastcell.network._fetching import WebRequest
from blastcell.network._live_web import LiveWeb, check_host
from tests.appliance import blocking, wait_until
from tests.network.proxy import Proxy
from tests.serving import Service

SITE = {
    "https://far.example/a": (302, {"Location": "http://near.example/b"}, b""),
    "http://near.example/b": (200, {}, b"the real thing\n"),
    "https://far.example/inward": (302, {"Location": "http://192.0.2.9/"}, b""),
}


def fetched(proxy, url, method="GET", **allowlist):
    async def fetch():
        web = LiveWeb(Allowlist(proxy=proxy.url, proxy_checks_addresses=True, **allowlist))
        try:
            return await web.fetch(WebRequest(method, url, [(b"Host", b"inside.example")], b""))
        finally:
            await web.aclose()

    return asyncio.run(fetch())


@pytest.mark.parametrize(
    "host",
    [
        *("127.0.0.1", "10.1.2.3", "192.168.0.1", "172.16.0.1", "169.254.1.1", "100.64.0.1", "0.0.0.0", "224.0.0.1"),
        *("0x7f.1", "2130706433", "0177.0.0.1", "10.1", "127.0.0.1."),
        *("::1", "fe80::1", "fd00::1", "fec0::1", "::ffff:10.0.0.1", "::10.0.0.1", "64:ff9b::a00:1", "2002:a00:1::"),
        *("localhost", "a.localhost", "intranet", "printer.local", "wiki.internal."),
    ],
)
def test_a_local_host_is_refused_however_it_is_written(host):
    """Only the rule is asked: nothing connects."""
    with pytest.raises(PermissionError):
        asyncio.run(check_host(host, looks_up=False))


def test_a_name_is_refused_if_it_leads_inside_or_cannot_be_looked_up(monkeypatch):
    def look_up(name, *_):
        if name != "inward.example.":
            raise socket.gaierror("not known")
        return [(socket.AF_INET, socket.SOCK_STREAM, 6, "", ("10.0.0.8", 0))]

    monkeypatch.setattr(socket, "getaddrinfo", look_up)
    with pytest.raises(PermissionError, match=r"10\.0\.0\.8"):
        asyncio.run(check_host("inward.example", looks_up=True))
    with pytest.raises(OSError, match="not known"):
        asyncio.run(check_host("unknown.example", looks_up=True))


@pytest.mark.parametrize(
    ("method", "url"),
    [("CONNECT", "http://far.example/"), ("GET", "ftp://far.example/"), ("GET", "http://far.example@192.0.2.9/")],
)
def test_only_plain_requests_reach_the_proxy(method, url):
    with Proxy(SITE) as proxy:
        assert fetched(proxy, url, method).failure
        assert proxy.requests == []


def test_a_site_needs_a_certificate_that_is_trusted():
    with Proxy(SITE) as proxy:
        assert "CERTIFICATE_VERIFY_FAILED" in fetched(proxy, "https://far.example/a").failure
        assert fetched(proxy, "https://far.example/a", authority=proxy.authority.certificate).status == 302


@pytest.mark.guest
def test_an_analysis_reaches_the_web_only_on_a_network_that_was_opened_to_it(appliance):
    script = "curl -sL -d sent https://far.example/a; curl -sL -w '%{http_code}\\n' https://far.example/inward"
    with Proxy(SITE) as proxy:
        closed = f'[sessions.allowlists.closed]\nproxy = "{proxy.url}"\n'
        appliance.configure(proxy.settings("web") + closed + "[service]\nwarm = { debian = 1 }\n")
        assert "blastcell submit" in appliance.run("analyze", appliance.sample(script), "--network", "web").stderr
        with Service(appliance, slots=1) as service:
            refusal = service.api.post("/analyses", files={"file": ("a.sh", script)}, data={"network": "closed"})
            assert refusal.status_code == 400
            assert "Choose from: simulated, none, web." in refusal.text
            assert service.report(service.submit(script))["run"]["network"] is None
            assert proxy.requests == []

            report = service.report(service.submit(script, network="web"))
            wait_until(lambda: service.api.get("/status").json()["pool"]["warm"] == {"debian": 1}, pause=0.2)
            with service.client() as client, client.session() as session:
                assert service.api.get(f"/sessions/{session.id}/screen").status_code == 409
            with service.logged_in() as browser:
                assert "on the network <strong>web</strong>" in browser.get(f"/analyses/{report['id']}").text

    assert report["run"]["stdout"] == "the real thing\n502\n"
    assert proxy.requests == [
        ("POST", "https://far.example/a", b"sent"),
        ("GET", "http://near.example/b", b""),
        ("GET", "https://far.example/inward", b""),
    ]
    assert report["network"]["http"][0]["body"] == "sent"
    assert [one["live"] for one in report["network"]["downloads"]] == [True] * 3
    assert "private" in blocking(report)["not_fetched"]
    assert "live_network" in [gap["kind"] for gap in report["gaps"]]
    assert appliance.query("SELECT count(*) FROM audit WHERE subject LIKE '%, network web'") == [(1,)]
    assert "https://far.example/inward" in service.output.read_text()

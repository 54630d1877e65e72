"""Clients that stall, against a real service on loopback."""

import contextlib
import resource
import select
import socket
import time

import pytest

from tests.appliance import wait_until
from tests.serving import Service

pytestmark = pytest.mark.guest


@pytest.fixture(scope="module")
def service(shared_appliance):
    ceiling = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
    resource.setrlimit(resource.RLIMIT_NOFILE, (min(ceiling, 8192), ceiling))
    with Service(shared_appliance, slots=1) as service:
        yield service


def head(service, line, *headers):
    return "\r\n".join(
        (f"{line} HTTP/1.1", "Host: box.example", f"Authorization: Bearer {service.token}", *headers, "", "")
    ).encode()


def beginnings(service):
    """Each stops short of a whole request."""
    form = "Content-Type: multipart/form-data; boundary=b"
    return [
        b"",
        b"GET /healthz HTTP/1.1\r\nHost: box.exa",
        b"POST /login HTTP/1.1\r\nHost: box.example\r\nContent-Length: 500\r\n\r\nname=",
        head(service, "POST /api/v1/analyses", form, "Content-Length: 9000000") + b"--b\r\n",
        head(service, "POST /api/v1/analyses", form, "Transfer-Encoding: chunked") + b"ffff\r\n--b",
    ]


@contextlib.contextmanager
def clients(service, requests):
    with contextlib.ExitStack() as opened:
        connections = [
            opened.enter_context(socket.create_connection(("127.0.0.1", service.port), 60)) for _ in requests
        ]
        for connection, request in zip(connections, requests, strict=True):
            connection.sendall(request)
        yield connections


def answered(connections):
    poll = select.poll()
    for connection in connections:
        poll.register(connection, select.POLLIN)
    return len(poll.poll(0))


def test_a_thousand_stalled_requests_hold_nobody_up(service):
    with clients(service, beginnings(service) * 200) as stalled:
        assert service.is_healthy()
        with service.logged_in() as browser:
            assert browser.get("/status").status_code == 200
        number = service.submit("echo hello")
        assert answered(stalled) == 0, "They were to be still waiting while the others were served."
    assert service.report(number)["verdict"] == "clean"
    assert [one["id"] for one in service.api.get("/analyses").json()["items"]] == [number]


@pytest.mark.full
def test_clients_that_do_not_read_hold_nobody_up(service):
    downloads = head(service, "GET /static/xterm/xterm.js") * 40  # more than the kernel buffers for one client
    with clients(service, [downloads] * 150) as unread:
        wait_until(lambda: answered(unread) == len(unread))
        time.sleep(5)  # until their buffers are full
        assert service.is_healthy()
        assert service.api.get("/status").status_code == 200


@pytest.mark.full
def test_stalled_and_trickling_requests_are_dropped(service):
    with clients(service, beginnings(service)) as stalled, clients(service, beginnings(service)[1:3]) as trickling:

        def trickle():
            for connection in trickling:
                if not answered([connection]):
                    with contextlib.suppress(ConnectionError):
                        connection.send(b"a")
            return answered([*stalled, *trickling]) == 7

        wait_until(trickle, 90, pause=1)
        assert [connection.recv(12) for connection in stalled] == [b"", b"", *[b"HTTP/1.1 408"] * 3]


def test_a_stranger_is_refused_before_a_large_body_is_taken(service):
    request = head(service, "POST /api/v1/analyses", "Content-Length: 9000000", "Expect: 100-continue")
    with clients(service, [request.replace(b"Bearer ", b"Bearer x"), request]) as (stranger, known):
        assert stranger.recv(12) == b"HTTP/1.1 401"
        assert known.recv(12) == b"HTTP/1.1 100"


def test_a_url_that_is_too_long_is_refused(service):
    assert service.api.get("/analyses", params={"q": "a" * 9000}).status_code == 414

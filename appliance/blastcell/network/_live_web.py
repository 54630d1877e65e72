"""The relay's side of the live web: it makes a guest's requests through the admin's proxy, and to public hosts only."""

import asyncio
import contextlib
import ipaddress
import socket

import httpx2

from blastcell.config.allowlists import Allowlist, literal
from blastcell.config.table import trusting
from blastcell.network._fetching import MAX_ANSWER_BYTES, WebAnswer, WebRequest, end_to_end

_LOCAL_SUFFIXES = (".localhost", ".local", ".localdomain", ".internal", ".lan", ".home.arpa")
_TRANSLATED = ipaddress.IPv6Network("64:ff9b::/96")
_PATIENCE = 30


def is_ours(address: str) -> bool:
    """Tell whether this host has that IP address."""
    with socket.socket(socket.AF_INET6 if ":" in address else socket.AF_INET) as probe:
        try:
            probe.bind((address, 0))
        except OSError:
            return False
    return True


def _as_address(host: str) -> ipaddress.IPv4Address | ipaddress.IPv6Address | None:
    """Parse an address in any form that resolvers accept, such as 0x7f.1, or IPv4 embedded in IPv6."""
    with contextlib.suppress(OSError):
        return ipaddress.IPv4Address(socket.inet_aton(host))
    address = literal(host)
    if isinstance(address, ipaddress.IPv6Address):
        is_carried = address in _TRANSLATED or int(address) >> 32 == 0
        return ipaddress.IPv4Address(address.packed[-4:]) if is_carried else address.sixtofour or address
    return address


def _require_public(address: ipaddress.IPv4Address | ipaddress.IPv6Address | None) -> None:
    is_site_local = isinstance(address, ipaddress.IPv6Address) and address.is_site_local
    if address is None or not address.is_global or address.is_multicast or is_site_local or is_ours(str(address)):
        raise PermissionError(f"{address} is a private, loopback, link-local or reserved address, or this host's own")


async def check_host(host: str, *, looks_up: bool) -> None:
    """Raise OSError, with the reason, unless the host is a public one."""
    name = host.rstrip(".").lower()
    if address := _as_address(name):
        _require_public(address)
    elif "." not in name or name.endswith(_LOCAL_SUFFIXES):
        raise PermissionError(f"{name} is a local name")
    elif looks_up:
        for *_, endpoint in await asyncio.get_running_loop().getaddrinfo(f"{name}.", None, type=socket.SOCK_STREAM):
            _require_public(_as_address(str(endpoint[0])))


class LiveWeb:
    """One slot's client for the live web. It follows no redirect, so each hop comes from the guest and is checked."""

    def __init__(self, allowlist: Allowlist) -> None:
        trust = trusting(allowlist.authority, "authority")
        self._looks_up = not allowlist.proxy_checks_addresses
        proxy = httpx2.Proxy(allowlist.proxy, ssl_context=trust if allowlist.proxy.startswith("https") else None)
        self._transport = httpx2.AsyncHTTPTransport(verify=trust, proxy=proxy, trust_env=False)

    async def _exchange(self, asked: WebRequest) -> WebAnswer:
        url = httpx2.URL(asked.url)
        if url.scheme not in ("http", "https") or asked.method.upper() == "CONNECT" or url.userinfo:
            raise PermissionError("only plain requests of HTTP and HTTPS are passed on")
        await check_host(url.raw_host.decode(), looks_up=self._looks_up)
        patience = {"timeout": httpx2.Timeout(_PATIENCE).as_dict()}
        request = httpx2.Request(
            asked.method, url, headers=end_to_end(asked.headers), content=asked.body, extensions=patience
        )
        body = bytearray()
        async with contextlib.aclosing(await self._transport.handle_async_request(request)) as response:
            async for piece in response.aiter_raw():
                body += piece
                if len(body) > MAX_ANSWER_BYTES:
                    raise ValueError(f"its answer has more than {MAX_ANSWER_BYTES >> 20} MiB")
        return WebAnswer(response.status_code, end_to_end(response.headers.raw), bytes(body))

    async def fetch(self, asked: WebRequest) -> WebAnswer:
        """Make a request. Any error becomes the answer's `failure`."""
        try:
            return await self._exchange(asked)
        except (OSError, ValueError, httpx2.HTTPError, httpx2.InvalidURL) as error:
            return WebAnswer(failure=str(error) or type(error).__name__)

    async def aclose(self) -> None:
        await self._transport.aclose()

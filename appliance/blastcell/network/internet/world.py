"""What the simulated internet knows during one run."""

import contextlib
import hashlib
import os
import socket
from collections.abc import Mapping
from typing import BinaryIO

from msgspec import Struct

from blastcell.config.allowlists import Endpoint
from blastcell.evidence.journal import Ends, Note, write_entry
from blastcell.model.job import staged_url_key
from blastcell.network._fetching import MAX_REQUEST_BYTES, WebAnswer, WebRequest
from blastcell.network.internet._content import Served, as_staged, invent
from blastcell.network.internet.authority import Authority, Certificates
from blastcell.network.internet.relay_client import RelayClient

_MAX_NAMES = 50_000
_DNS_MESSAGE_BYTES = 1 << 16


class InternetSettings(Struct, frozen=True):
    """A run's settings for the simulated internet. It passes the journal, and a file with all staged content."""

    authority: Authority
    staged: tuple[tuple[str, int], ...]  # a URL and its length
    allowed: tuple[Endpoint, ...] = ()  # With any, a socket to the relay comes too.
    has_proxy: bool = False  # The same.
    mirrors: tuple[Endpoint, ...] = ()  # With any, a last socket to the relay comes, which the pipeline soon shuts.


class World:
    """All that one slot's simulated servers share: certificates, staged content and the journal."""

    def __init__(
        self,
        authority: Authority,
        staged: Mapping[str, bytes],
        journal: BinaryIO,
        relay_client: RelayClient | None = None,
        time_scale: float = 1,
        to_mirrors: RelayClient | None = None,
    ) -> None:
        self.to_mirrors = to_mirrors
        self.time_scale = time_scale
        self.relay_client = relay_client
        self.certificates = Certificates(authority)
        self._staged = {staged_url_key(url): content for url, content in staged.items()}
        self._journal = journal
        self._names: dict[str, str] = {}

    def hands_out(self, connection: socket.socket) -> bool:
        """Pass a connection to the relay if it is allowed, and tell whether it was. Closed mirrors are simulated."""
        with contextlib.suppress(ConnectionError):
            if self.to_mirrors and self.to_mirrors.takes(connection):
                return True
        return self.relay_client is not None and self.relay_client.takes(connection)

    def note(self, note: Note, ends: Ends, data: bytes) -> None:
        try:
            write_entry(self._journal, note, ends, data)
        except OSError:
            os._exit(1)  # This ends the slot, so that a run with a hole in its record is not taken for a quiet one.

    def note_keys(self, ends: Ends) -> None:
        """Write the keys of any new TLS handshake to the journal."""
        if keys := self.certificates.new_keys():
            self.note(Note.KEYS, ends, keys)

    @property
    def body_limit(self) -> int:
        """Return how much of a request's body to keep: enough for the relay to refuse it, or else for a DNS query."""
        return 2 * MAX_REQUEST_BYTES if self.relay_client and self.relay_client.has_proxy else _DNS_MESSAGE_BYTES

    def resolved(self, name: str, address: str) -> None:
        if len(self._names) < _MAX_NAMES:
            self._names[address] = name

    def host(self, ends: Ends, usual_port: int) -> str:
        host = self._names.get(ends.address) or (f"[{ends.address}]" if ":" in ends.address else ends.address)
        return host if ends.port == usual_port else f"{host}:{ends.port}"

    def _staged_content(self, url: str) -> bytes | None:
        """Return the content that was staged for a URL. Content staged without a query answers any query."""
        key = staged_url_key(url)
        return self._staged.get(key, self._staged.get(key.partition("?")[0]))

    def is_staged(self, url: str) -> bool:
        return self._staged_content(url) is not None

    async def fetch_live(self, request: WebRequest, ends: Ends) -> WebAnswer | None:
        """Fetch from the live web. Return None if the network has no proxy, or if content was staged for the URL."""
        if not (self.relay_client and self.relay_client.has_proxy) or self.is_staged(request.url):
            return None
        answer = await self.relay_client.fetch(request)
        if answer.failure:
            self.note(Note.NOT_FETCHED, ends, f"{request.url[:200]} ({answer.failure[:200]})".encode(errors="replace"))
        else:
            self.note(Note.LIVE, ends, request.url.encode(errors="replace"))
            self.note(Note.DIGEST, ends, hashlib.sha256(answer.body).digest())
        return answer

    def download(self, url: str, ends: Ends, *, for_a_browser: bool = False, noted: bool = True) -> Served:
        key = staged_url_key(url)
        staged = self._staged_content(url)
        content = invent(key, for_a_browser) if staged is None else as_staged(key, staged, for_a_browser)
        if noted:
            self.note(Note.FAKED if staged is None else Note.STAGED, ends, url.encode(errors="replace"))
            self.note(Note.DIGEST, ends, hashlib.sha256(content.data).digest())
        return content

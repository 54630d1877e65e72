"""The package gate: the mirrors' indexes, and each file once its bytes have passed."""

import contextlib
import threading
import time
from collections.abc import Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from functools import partial
from typing import BinaryIO

from blastcell.config.mirrors import Mirrors
from blastcell.config.settings import Settings
from blastcell.model.display import some_of, timestamp
from blastcell.model.errors import ApplianceError, NotFoundError
from blastcell.model.intel.gates import Arrival, Decision, Passage
from blastcell.model.intel.values import package_value
from blastcell.model.job import Options
from blastcell.rule_sets.looking_up import advisories_for
from blastcell.service.gates._deciding import Decider, Question
from blastcell.service.gates._receiving import Digested, FileCache, receive
from blastcell.service.gates._registry import Index, Registry, Release
from blastcell.service.gates.upstream import Upstream
from blastcell.store.store import Store

_DAY = 86400
_MAX_INDEX_BYTES = 256 << 20
_INDEX_SECONDS = 300  # for finding a file. A client that asks for the index always gets a fresh one.
_KEPT_RELEASES = 100_000
_DOWNLOADS_AT_ONCE = 8


def _leading_elsewhere(release: Release) -> str:
    names = release.outside_dependencies
    return f"It depends on what would not come through the gate: {some_of(names)}." if names else ""


class PackageGate:
    def __init__(self, store: Store, settings: Settings, mirrors: Mirrors) -> None:
        self._store = store
        self.policy = settings.gates.packages
        self.decider = Decider(store, settings, self.policy)
        self._upstream = Upstream(mirrors)
        self._cache = FileCache(store.home.store / "packages")
        self._indexes: dict[tuple[str, str], tuple[float, Index]] = {}  # the oldest first
        self._downloads: dict[tuple[str, str], Future[Digested]] = {}
        self._downloaders = ThreadPoolExecutor(_DOWNLOADS_AT_ONCE)
        self._lock = threading.Lock()

    def _fetch_index(self, registry: Registry, name: str) -> Index:
        if registry.ecosystem not in self._upstream.urls:
            raise ApplianceError(f"No mirror is configured for this (mirrors.{registry.ecosystem}).")
        mirror = self._upstream.urls[registry.ecosystem]
        address, accept = registry.request(mirror, name, needs_dates=bool(self.policy.cooling_off_days))
        body = bytearray()
        with self._upstream.get(address, {"Accept": accept}) as (address, answer):
            for chunk in answer.iter_bytes():
                body += chunk
                if len(body) > _MAX_INDEX_BYTES:
                    raise ApplianceError(f"The mirror's index is larger than {_MAX_INDEX_BYTES >> 20} MiB.")
        try:
            index = registry.read(name, address, bytes(body))
        except (ValueError, LookupError, TypeError, AttributeError, RecursionError) as error:
            raise ApplianceError("What the mirror gave is not an index of packages.") from error
        with self._lock:
            self._indexes.pop((registry.ecosystem, name), None)
            kept = sum(1 + len(one.releases) for _, one in self._indexes.values())
            while kept > _KEPT_RELEASES:
                kept -= 1 + len(self._indexes.pop(next(iter(self._indexes)))[1].releases)
            self._indexes[registry.ecosystem, name] = time.monotonic(), index
        return index

    def _release(self, registry: Registry, name: str, file_name: str) -> Release:
        fetched_at, index = self._indexes.get((registry.ecosystem, name), (0, None))
        if index is None or time.monotonic() - fetched_at > _INDEX_SECONDS or file_name not in index.releases:
            index = self._fetch_index(registry, name)
        if file_name not in index.releases:
            raise NotFoundError("The mirror does not have it.")
        return index.releases[file_name]

    def _cooling_off(self, since: float | None, what_happened: str) -> str:
        days = self.policy.cooling_off_days
        if since is None or not days or since + days * _DAY <= time.time():
            return ""
        until = timestamp(since + days * _DAY)
        return f"It was {what_happened} on {timestamp(since)[:10]}, and is cooling off until {until[:10]}."

    def index(self, registry: Registry, name: str, own_url: str, accept: str) -> tuple[str, bytes]:
        """Return a package's index. Versions that it shows to be unfit are marked, so that clients prefer others."""
        allowed = self._store.passages.allowed_names(package_value(registry.ecosystem, name).text)

        def discouraged(release: Release) -> str:
            if release.file_name in allowed:
                return ""
            why = _leading_elsewhere(release) or self._cooling_off(release.published_at, "published")
            return why and f"Blastcell: {why}"

        return registry.write(self._fetch_index(registry, name), own_url, accept, discouraged)

    def _objection(self, registry: Registry, name: str, release: Release, passage: Passage) -> str:
        for stored in self.decider.rule_files.current().lists:
            for advisory in advisories_for(registry.ecosystem, name, release.version, stored):
                if advisory.is_malicious:
                    return f"It is known to be malicious, by {advisory.id} in the list {stored.terms.name}."
        if why := _leading_elsewhere(release):
            return why
        if release.published_at is None:  # The mirror gives no dates.
            return self._cooling_off(passage.first_at, "first asked for")
        return self._cooling_off(release.published_at, "published")

    def _download(self, release: Release) -> Digested:
        with self._cache.new_file() as file:
            with self._upstream.get(release.url, {"Accept-Encoding": "identity"}) as (_, answer):
                digested = receive(answer.iter_raw(), file, self.policy.max_mib, self.policy.table)
            if release.digest not in ("", f"sha256:{digested.sha256}", f"sha512:{digested.sha512}"):
                raise ApplianceError("The mirror's file does not have the digest that its index gives.")
            self._cache.keep(file, digested.sha256, self.policy.cache_gib * 2**30)
        return digested

    def _obtain(self, release: Release, seconds: float) -> tuple[Digested, BinaryIO]:
        """Open a file from the cache, or else download it. After TimeoutError, that goes on for the next request."""
        known = self._store.passages.with_digest(release.digest)
        if known and (content := self._cache.open(known[0])):
            return Digested(*known), content
        key = release.url, release.digest
        with self._lock:
            if key not in self._downloads:
                self._downloads[key] = self._downloaders.submit(self._download, release)
            download = self._downloads[key]
        download.exception(seconds)
        self._downloads.pop(key, None)
        digested = download.result()
        if (content := self._cache.open(digested.sha256)) is None:
            raise ApplianceError("The cache is too small for it (gates.packages.cache_gib).")
        return digested, content

    @contextlib.contextmanager
    def file(
        self, registry: Registry, name: str, file_name: str, client: str, seconds: float
    ) -> Iterator[tuple[Decision, BinaryIO | None]]:
        """Yield the decision on a file, after at most about `seconds`, with its content if it has passed."""
        deadline = time.monotonic() + seconds
        release = self._release(registry, name, file_name)
        try:
            digested, content = self._obtain(release, max(0, deadline - time.monotonic()))
        except TimeoutError:
            yield Decision("waiting"), None
            return
        with content:
            package = package_value(registry.ecosystem, name).text
            arrival = Arrival(registry.ecosystem, file_name, digested.size, digested.sha256, digested.sha512, package)
            objection = partial(self._objection, registry, name, release)
            options = Options(launcher=registry.launcher)
            question = Question(arrival, content, client, options, objection, partial(registry.misfit, release))
            decision = self.decider.decide(question, deadline - time.monotonic())
            yield decision, content if decision.outcome == "passed" else None

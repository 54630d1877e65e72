"""What a running sample has done so far, read from its growing evidence by the same children as the report."""

import threading
import time

from msgspec.structs import asdict, replace

from blastcell.judging._reading import observe
from blastcell.model._asks import Live
from blastcell.model._report import Network
from blastcell.service._pipeline import Pipeline

_SHOWN = 100
_REST_FACTOR = 5


class LiveViews:
    """However many people watch, one view is made at a time, and for at most a fifth of the time."""

    def __init__(self, pipeline: Pipeline) -> None:
        self._pipeline = pipeline
        self._making = threading.Lock()
        self._views: dict[int, tuple[float, Live]] = {}

    def show(self, number: int) -> Live:
        fresh_until, view = self._views.get(number, (0, Live()))
        if time.monotonic() < fresh_until or not self._making.acquire(blocking=False):
            return view
        try:
            began = time.monotonic()
            view = self._make(number)
            now = time.monotonic()
            recent = {other: kept for other, kept in self._views.items() if kept[0] > now - 60}
            self._views = {**recent, number: (now + _REST_FACTOR * (now - began), view)}
            return view
        finally:
            self._making.release()

    def _make(self, number: int) -> Live:
        if (analysis := self._pipeline.store.analyses.get(number)).status != "running":
            return Live()
        store = self._pipeline.store
        seen = observe(self._pipeline.jails, store.folder(analysis), None)
        screenshots = list(seen.screenshots)
        for member in store.analyses.children(analysis):
            if member.revision:
                earlier = (one for one in store.analyses.report(member).screenshots if not one.member)
                screenshots += (replace(one, member=member.member or "") for one in earlier)
            elif member.status == "running":  # That is where anything happens.
                seen = observe(self._pipeline.jails, store.folder(member), None)
                screenshots += (replace(one, member=member.member or "") for one in seen.screenshots)
        network = Network(**{name: entries[-_SHOWN:] for name, entries in asdict(seen.network).items()})
        return Live(seen.processes[-_SHOWN:], network, len(seen.processes), seen.events, tuple(screenshots))

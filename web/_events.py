"""A page of an analysis's events."""

import itertools

from blastcell.model._api import EventPage
from blastcell.model._evidence import Event
from blastcell.store._analyses import AnalysisRecord

from ._backend import backend


def event_page(
    analysis: AnalysisRecord,
    limit: int,
    after: int = 0,
    revision: int | None = None,
    q: str = "",
    action: str | None = None,
    process: int | None = None,
) -> EventPage:
    store = backend().store
    text = q.casefold()

    def wanted(event: Event) -> bool:
        return (
            action in (None, event.action)
            and process in (None, event.process)
            and (not text or text in "\n".join((event.subject, event.program, *event.details.values())).casefold())
        )

    events = store.folder(analysis).events(store.analyses.revision(analysis, revision), after)
    found = tuple(itertools.islice(filter(wanted, events), limit + 1))
    return EventPage(found[:limit], found[limit - 1].id if len(found) > limit else None)

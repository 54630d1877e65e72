"""A page of an analysis's events."""

import heapq
import itertools
from collections.abc import Callable, Iterator, Mapping
from typing import Any

from blastcell.model.api import EventPage
from blastcell.model.display import refang
from blastcell.model.evidence import Event
from blastcell.store.history.analyses import AnalysisRecord

from ._backend import backend

_SHOWN_BEFORE = 5


def _test(query: Mapping[str, Any]) -> Callable[[Event], bool]:
    phrase = query.get("q", "").casefold()
    wanted = refang(query.get("words", "")).casefold().split()
    unwanted = refang(query.get("without", "")).casefold().split()
    actions = query.get("action", "").casefold().replace(",", " ").split()

    def has_the_text(event: Event) -> bool:
        text = "\n".join((event.subject, event.program, *event.details.values())).casefold()
        named = (f"{name}={value}" for name, value in event.details.items())
        shown = refang("\n".join((text, event.action, event.result, *named))).casefold()
        has_all = all(word in shown for word in wanted)
        return phrase in text and has_all and not any(word in shown for word in unwanted)

    def is_wanted(event: Event) -> bool:
        return (
            (not actions or event.action in actions)
            and query.get("process") in (None, event.process)
            and query.get("result") in (None, "ok" if event.result == "ok" else "failed")
            and (not (phrase or wanted or unwanted) or has_the_text(event))
        )

    return is_wanted


def _moment(event: Event) -> tuple[float, int]:
    return event.time, event.id


def stored_events(analysis: AnalysisRecord, revision: int | None, after: int = 0) -> Iterator[Event]:
    """Yield the events of an analysis in the order of their ids."""
    store = backend().store
    return store.folder(analysis).events(store.analyses.revision(analysis, revision), after)


def shortly_before(analysis: AnalysisRecord, revision: int | None, number: int) -> int:
    """Return the `after` of a page, in order of time, that has this event near its top."""
    event = next(stored_events(analysis, revision, number - 1), None)
    earlier = (one for one in stored_events(analysis, revision) if event and _moment(one) < _moment(event))
    nearest = heapq.nlargest(_SHOWN_BEFORE + 1, earlier, key=_moment)
    return nearest[-1].id if len(nearest) > _SHOWN_BEFORE else 0


def event_page(analysis: AnalysisRecord, query: Mapping[str, Any]) -> EventPage:
    """Return a page of events for an EventQuery. Its `after` is the id of the last event of the page before."""
    revision = query.get("revision")
    after = query.get("after", 0)
    limit = query["limit"]
    if query.get("order") == "time":
        last = next(stored_events(analysis, revision, after - 1), None) if after else None
        later = (
            one for one in stored_events(analysis, revision) if not after or (last and _moment(one) > _moment(last))
        )
        found = heapq.nsmallest(limit + 1, filter(_test(query), later), key=_moment)
    else:
        found = list(itertools.islice(filter(_test(query), stored_events(analysis, revision, after)), limit + 1))
    return EventPage(tuple(found[:limit]), found[limit - 1].id if len(found) > limit else None)

"""The front page: the form for samples, and the week in pictures."""

from apiflask import APIBlueprint
from flask import render_template

from blastcell.model.job import Options
from blastcell.store.history.query import quoted
from blastcell.store.history.search import count_matches
from blastcell.store.history.week import last_week

from .._access import account, find_analyses, viewer
from .._backend import backend

routes = APIBlueprint("front", __name__, enable_openapi=False)
_RECENT = 6


@routes.get("/")
def page() -> str:
    shared = backend()
    db = shared.store.db
    return render_template(
        "front.html",
        options=Options(),
        limit_mib=shared.settings.limits.sample_mib,
        log_mib=shared.settings.limits.log_mib,
        recent=find_analyses(f"account:{account().id}", _RECENT)[0],
        week=last_week(db),
        unreviewed=count_matches(db, "", viewer(), in_inbox=True),
        mine=count_matches(db, quoted("assignee", account().name), viewer(), in_inbox=True),
    )

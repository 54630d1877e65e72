"""Submitting, finding, waiting for, cancelling and deleting analyses."""

import time
from typing import Any

from apiflask import APIBlueprint
from flask import Response, request, url_for

from blastcell.model.api import Accepted, Analysis, AnalysisPage, Submission
from blastcell.model.errors import BadInputError
from blastcell.model.job import Options
from blastcell.model.results.report import Report
from blastcell.store.submissions import Order, Taken

from .. import _appliance as appliance
from .. import _inputs as inputs
from .._access import actor, find_analyses, needs, own_analysis
from .._answers import answer, describe
from .._backend import backend
from .specification import answers

_FASTEST_LOOK_SECONDS = 0.02
_SLOWEST_LOOK_SECONDS = 0.25

routes = APIBlueprint("analyses", __name__, tag="Analyses")


def _order(fields: dict[str, Any], headers: dict[str, str], base: Options) -> Order:
    options = inputs.options_from(fields, base)
    stages = inputs.stages(fields["stage"], fields["stage_url"])
    reuse = fields.get("reuse", False)
    attached = tuple(inputs.uploads(fields["attachment"]))
    return Order(actor(), "api", options, fields["priority"], reuse, headers.get("key"), stages, attached)


def _accepted(taken: list[Taken]) -> Response:
    items = tuple(Accepted(one.analysis.id, one.analysis.status, one.analysis.name, one.reused) for one in taken)
    response = answer(Submission(items[0].id, items[0].status, items), 202)
    response.location = url_for(".get", id=items[0].id)
    return response


@routes.post("/analyses")
@needs("analyst", takes_samples=True)
@routes.input(inputs.SubmitFields, location="form_and_files", arg_name="fields")
@routes.input(inputs.IdempotencyHeader, location="headers", arg_name="headers")
@answers(routes, 202, Submission, 409, 413, 429, 503, 507)
def submit(fields: dict[str, Any], headers: dict[str, str]) -> Response:
    """Submit one or more files or URLs

    Once this is answered, the files are on disk and each analysis will end exactly once.
    A 429 says in `Retry-After` when to try again.
    """
    samples = inputs.samples(fields["file"], fields["url"])
    return _accepted(backend().submissions.submit(samples, _order(fields, headers, Options())))


@routes.get("/analyses")
@routes.input(inputs.SearchQuery, location="query", arg_name="query")
@answers(routes, 200, AnalysisPage)
def find(query: dict[str, Any]) -> Response:
    """List and search, newest first"""
    found, after = find_analyses(query["q"], query["limit"], query.get("after"))
    return answer(AnalysisPage(tuple(map(describe, found)), after))


@routes.get("/analyses/<int:id>")
@routes.input(inputs.WaitQuery, location="query", arg_name="query")
@answers(routes, 200, Analysis, 404)
def get(id: int, query: dict[str, float]) -> Response:
    """Get an analysis's status, or wait for it to end

    While very many callers are waiting, the answer comes at once, so check the status and ask again.
    """
    shared = backend()
    began = time.monotonic()
    analysis = shared.store.analyses.get(id)
    if shared.waiting_room.acquire(blocking=False):
        try:
            while not analysis.ended and time.monotonic() - began < min(query["wait"], inputs.MAX_WAIT):
                # The longer it has taken, the less a moment's delay matters, and many callers may be waiting.
                time.sleep(min(_SLOWEST_LOOK_SECONDS, max(_FASTEST_LOOK_SECONDS, (time.monotonic() - began) / 20)))
                analysis = shared.store.analyses.get(id)
        finally:
            shared.waiting_room.release()
    return answer(describe(analysis, shared.queue.position(analysis)))


@routes.post("/analyses/<int:id>/rerun")
@needs("analyst", takes_samples=True)
@routes.input(inputs.RunFields, location="form_and_files", arg_name="fields")
@routes.input(inputs.IdempotencyHeader, location="headers", arg_name="headers")
@answers(routes, 202, Submission, 404, 409, 413, 429, 503, 507)
def rerun(id: int, fields: dict[str, Any], headers: dict[str, str]) -> Response:
    """Run the same sample again

    Options that are not given stay as they were.
    """
    if request.is_json:
        raise BadInputError("Send the options as form fields, as when submitting.")
    analysis = backend().store.analyses.get(id)
    return _accepted([backend().submissions.rerun(analysis, _order(fields, headers, analysis.options))])


@routes.post("/analyses/<int:id>/rescore")
@needs("analyst")
@answers(routes, 200, Report, 404, 503)
def rescore(id: int) -> Response:
    """Judge the stored evidence again with today's rules

    Nothing is run. The report gets a new revision, and the earlier ones stay.
    """
    analyses = backend().store.analyses
    revision = appliance.rescore(id)
    return answer(analyses.report(analyses.get(id), revision))


@routes.post("/analyses/<int:id>/cancel")
@needs("analyst")
@answers(routes, 200, Analysis, 404, 409)
def cancel(id: int) -> Response:
    """Cancel an analysis that is queued or running

    For the account that submitted it, and admins.
    """
    store = backend().store
    store.cancel(actor(), own_analysis(id))
    return answer(describe(store.analyses.get(id)))


@routes.put("/analyses/<int:id>/pin")
@needs("analyst")
@answers(routes, 204, None, 404)
def pin(id: int) -> Response:
    """Pin an analysis, so that neither retention nor anyone deletes it"""
    backend().store.pin(actor(), backend().store.analyses.get(id), pinned=True)
    return Response(status=204)


@routes.delete("/analyses/<int:id>/pin")
@needs("analyst")
@answers(routes, 204, None, 404)
def unpin(id: int) -> Response:
    """Unpin an analysis"""
    backend().store.pin(actor(), backend().store.analyses.get(id), pinned=False)
    return Response(status=204)


@routes.delete("/analyses/<int:id>")
@needs("analyst")
@answers(routes, 204, None, 404, 409)
def delete(id: int) -> Response:
    """Delete an analysis, its sample and its evidence

    For the account that submitted it, and admins. A run that is under way is stopped.
    """
    backend().store.delete(actor(), own_analysis(id))
    return Response(status=204)

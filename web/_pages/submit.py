"""Uploading samples, and what else can be done to an analysis."""

from urllib.parse import unquote

from apiflask import APIBlueprint
from flask import flash, redirect, request, url_for
from flask.typing import ResponseReturnValue
from msgspec.structs import replace

from blastcell.evidence.folders import Upload
from blastcell.model.errors import BadInputError
from blastcell.model.job import MAX_PASSWORDS, Options
from blastcell.store.submissions import Order

from .. import _appliance as appliance
from .. import _inputs as inputs
from .._access import actor, needs, own_analysis
from .._answers import answer
from .._backend import backend

routes = APIBlueprint("submit", __name__, enable_openapi=False)


def _order(base: Options) -> Order:
    form = request.form
    arguments = inputs.split_arguments(form.get("arguments", ""))
    given: dict[str, object] = {
        name: value for name, value in form.items() if value and name in Options.__struct_fields__
    }
    if form.get("password"):
        given["password"] = [form["password"], *base.passwords][:MAX_PASSWORDS]
    if "picks" in form:  # Browsers change the line ends in a value, so each path comes quoted.
        given["member"] = [unquote(path) for path in form.getlist("member")]
    rows = zip(request.files.getlist("stage"), form.getlist("stage_url"), strict=False)
    stages = tuple(Upload(url, file.stream) for file, url in rows if file.filename)
    options = inputs.options_from(inputs.load(inputs.RunFields, {**given, "args": arguments}), base)
    attached = inputs.uploads([file for file in request.files.getlist("attachment") if file.filename])
    return Order(actor(), "web", options, reuse="reuse" in form, stages=stages, attachments=tuple(attached))


@routes.post("/analyses")
@needs("analyst", takes_samples=True)
def upload() -> ResponseReturnValue:
    files = [file for file in request.files.getlist("file") if file.filename]
    if request.form.get("url"):  # Enter in that field presses the form's first button.
        return upload_url()
    if not files:
        raise BadInputError("Choose a file first.")
    first, *others = backend().submissions.submit(inputs.uploads(files), _order(Options()))
    are_several = any(other.analysis.id != first.analysis.id for other in others)
    url = url_for("front.page") if are_several else url_for("report.overview", id=first.analysis.id)
    return answer({"url": url}, 202) if request.accept_mimetypes.best == "application/json" else redirect(url, 303)


@routes.post("/analyses/url")
@needs("analyst", takes_samples=True)
def upload_url() -> ResponseReturnValue:
    sample = Upload.of_url(request.form.get("url", ""))
    files = [file for field in ("content", "file") for file in request.files.getlist(field) if file.filename]
    if len(files) > 1:
        raise BadInputError("A URL serves one file. Choose only one, or leave the URL out.")
    staged = [Upload(sample.name, file.stream) for file in files]
    order = _order(Options())
    (taken,) = backend().submissions.submit([sample], replace(order, stages=(*order.stages, *staged)))
    return redirect(url_for("report.overview", id=taken.analysis.id), 303)


@routes.post("/analyses/<int:id>/rerun")
@needs("analyst", takes_samples=True)
def rerun(id: int) -> ResponseReturnValue:
    analysis = backend().store.analyses.get(id)
    taken = backend().submissions.rerun(analysis, _order(analysis.options))
    return redirect(url_for("report.overview", id=taken.analysis.id), 303)


@routes.post("/analyses/<int:id>/rescore")
@needs("analyst")
def rescore(id: int) -> ResponseReturnValue:
    appliance.rescore(id)
    return redirect(url_for("report.overview", id=id), 303)


@routes.post("/analyses/<int:id>/cancel")
@needs("analyst")
def cancel(id: int) -> ResponseReturnValue:
    backend().store.cancel(actor(), own_analysis(id))
    return redirect(url_for("report.overview", id=id), 303)


@routes.post("/analyses/<int:id>/pin")
@needs("analyst")
def pin(id: int) -> ResponseReturnValue:
    backend().store.pin(actor(), backend().store.analyses.get(id), pinned=request.args.get("to") != "off")
    return redirect(url_for("report.overview", id=id), 303)


@routes.post("/analyses/<int:id>/delete")
@needs("analyst")
def delete(id: int) -> ResponseReturnValue:
    backend().store.delete(actor(), own_analysis(id))
    flash(f"Analysis {id} is deleted.")
    return redirect(url_for("history.page"), 303)

"""Cuckoo 2's routes."""

import os
import shutil
import socket

from apiflask import APIBlueprint
from flask import Response, request
from werkzeug.exceptions import InternalServerError

from blastcell.evidence.folders import Upload
from blastcell.model.errors import BadInputError, NotFoundError
from blastcell.store.history.analyses import AnalysisRecord

from .. import _appliance as appliance
from .. import _downloads as downloads
from .._access import actor, needs, own_analysis, visible_analysis
from .._answers import answer
from .._backend import backend
from .._inputs import uploads
from . import _bundles as bundles
from . import _submitting as submitting
from . import _tasks as tasks
from ._cuckoo_report import VERSION, cuckoo_report
from ._sections import View

routes = APIBlueprint("cuckoo", __name__, enable_openapi=False)


def _task(analysis: AnalysisRecord, *, all_hashes: bool = False) -> tasks.Json:
    task = tasks.task(analysis, all_hashes=all_hashes)
    duration = round(analysis.finished_at - analysis.submitted_at) if analysis.finished_at else -1
    return task | {
        "options": tasks.option_pairs(task["options"]),
        "submit_id": None,
        "processing": None,
        "duration": duration,
    }


def _view(number: int) -> View:
    if tasks.status(analysis := visible_analysis(number)) != "reported":
        raise NotFoundError(" ".join(("Report not found.", *tasks.errors(analysis))))
    return View(analysis)


def _create_one(samples: list[Upload], field: str) -> Response:
    if len(samples) != 1:
        raise BadInputError(f"Send one sample, in the field {field}.")
    try:
        (number,), ignored = submitting.submit(samples)
    except submitting.NotUniqueError as error:
        raise BadInputError("This file has already been submitted") from error
    return answer({"task_id": number, "ignored_options": ignored})


@routes.post("/tasks/create/file")
@needs("analyst", takes_samples=True)
def create_file() -> Response:
    return _create_one(uploads(request.files.getlist("file")), "file")


@routes.post("/tasks/create/url")
@needs("analyst", takes_samples=True)
def create_url() -> Response:
    return _create_one([*map(submitting.url_sample, request.form.getlist("url"))], "url")


@routes.post("/tasks/create/submit")
@needs("analyst", takes_samples=True)
def create_many() -> Response:
    samples = uploads([*request.files.getlist("file"), *request.files.getlist("files")])
    samples += map(submitting.url_sample, request.form.get("strings", "").split())
    numbers, ignored = submitting.submit(samples)
    return answer({"submit_id": numbers[0], "task_ids": numbers, "errors": [], "ignored_options": ignored})


@routes.get("/tasks/list")
@routes.get("/tasks/list/<int:limit>")
@routes.get("/tasks/list/<int:limit>/<int:offset>")
def listing(limit: int = 0, offset: int = 0) -> Response:
    """List tasks. Without a limit they are the newest, so that the pending ones are among them."""
    found = tasks.listed(limit or tasks.MAX_LISTED, offset, {}, newest=not limit)
    return answer({"tasks": [*map(_task, found if limit else sorted(found, key=lambda one: one.finished_at or 2**62))]})


@routes.get("/tasks/sample/<int:number>")
def of_sample(number: int) -> Response:
    same = {"sha256": visible_analysis(number).sha256}
    return answer({"tasks": [*map(_task, tasks.listed(tasks.MAX_LISTED, 0, same, newest=False))]})


@routes.get("/tasks/view/<int:number>")
def view(number: int) -> Response:
    return answer({"task": _task(visible_analysis(number), all_hashes=True)})


@routes.get("/tasks/reschedule/<int:number>")
@routes.get("/tasks/reschedule/<int:number>/<int:priority>")
@needs("analyst")
def reschedule(number: int, priority: int = 1) -> Response:
    return answer({"status": "OK", "task_id": submitting.reschedule(visible_analysis(number), priority)})


@routes.get("/tasks/rereport/<int:number>")
@needs("analyst")
def rescore(number: int) -> Response:
    return answer({"success": bool(appliance.rescore(visible_analysis(number).id))})


@routes.get("/tasks/delete/<int:number>")
@needs("analyst")
def delete(number: int) -> Response:
    if (analysis := own_analysis(number)).status == "running":
        raise InternalServerError("The task is currently being processed, cannot delete")
    backend().store.delete(actor(), analysis)
    return answer({"status": "OK"})


@routes.get("/tasks/report/<int:number>")
@routes.get("/tasks/report/<int:number>/<form>")
def report(number: int, form: str = "json") -> Response:
    form = form.lower()
    kind = request.args.get("tar", "bz2")
    if form not in ("json", "html", "all", "dropped") or kind not in bundles.TARS:
        raise BadInputError("Invalid report format. Choose json, html, all or dropped, and for tar bz2, gz or tar.")
    seen = _view(number)
    if form == "html":
        return downloads.exported(seen.analysis, "html")
    if form != "json":
        bundles.require_analyst()
        files = (
            bundles.dropped_files(seen)
            if form == "dropped"
            else bundles.everything(seen, "report.json", cuckoo_report(seen), with_sample=True)
        )
        return bundles.as_tar(seen.analysis, files, kind)
    whole = cuckoo_report(seen)
    element = request.args.get("elements")
    if element and element not in whole:
        raise NotFoundError(f"A report has no such element. Choose from: {', '.join(whole)}.")
    return answer(whole[element] if element else whole)


@routes.get("/tasks/summary/<int:number>")
def summary(number: int) -> Response:
    whole = cuckoo_report(_view(number))
    return answer(whole | {"strings": [], "behavior": whole["behavior"] | {"processes": []}})


@routes.get("/tasks/screenshots/<int:number>")
def screenshots(number: int) -> Response:
    """Return an empty archive of screenshots, because some clients fetch this for every task."""
    return bundles.as_zip(visible_analysis(number), [])


@routes.get("/files/view/<any(md5, sha256, id):kind>/<value>")
def sample(kind: str, value: str) -> Response:
    found = tasks.one_by_hash(kind, value)
    return answer(
        {"sample": tasks.sample(found) | {"tasks": [one.id for one in tasks.by_hash("sha256", found.sha256)][::-1]}}
    )


@routes.get("/files/get/<sha256>")
@needs("analyst")
def sample_content(sha256: str) -> Response:
    return bundles.raw_sample(tasks.one_by_hash("sha256", sha256))


@routes.get("/pcap/get/<int:number>")
@needs("analyst")
def pcap(number: int) -> Response:
    return downloads.pcap(View(visible_analysis(number)).acting)


@routes.get("/machines/list")
def machines() -> Response:
    return answer({"machines": [machine | {"options": []} for machine in tasks.machines()]})


@routes.get("/machines/view/<name>")
def machine(name: str) -> Response:
    return answer({"machine": tasks.one_machine(name) | {"options": []}})


@routes.get("/cuckoo/status")
def status() -> Response:
    disk = shutil.disk_usage(backend().home.store)._asdict()
    (total, available) = tasks.memory_kib()
    return answer(
        {
            **tasks.server_status(),
            "version": VERSION,
            "hostname": socket.gethostname(),
            "diskspace": {"analyses": disk, "binaries": disk},
            "cpuload": os.getloadavg(),
            "cpu_count": os.cpu_count(),
            "processes": {},
            "memory": 100 - 100 * available // total,
            "memavail": available,
            "memtotal": total,
        }
    )


@routes.get("/<any(tasks, files, memory, vpn):area>/<path:rest>")
def unsupported(area: str, rest: str) -> Response:
    raise NotFoundError(f"Blastcell does not have that route of Cuckoo's under /{area}/.")

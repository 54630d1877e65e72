"""CAPEv2's routes, each with and without its last slash."""

import re
import shutil
import socket
import time
from collections.abc import Callable, Sequence

import msgspec
from apiflask import APIBlueprint
from flask import Response, request

from blastcell.evidence.folders import Upload
from blastcell.model.display import one_line
from blastcell.model.errors import BadInputError, NotFoundError
from blastcell.store.access.audit import Actor
from blastcell.store.history.analyses import AnalysisRecord
from blastcell.store.history.query import quoted

from .. import _appliance as appliance
from .. import _downloads as downloads
from .._access import View as Route
from .._access import actor, find_analyses, needs, own_analysis, visible_analysis
from .._answers import answer
from .._backend import backend
from .._inputs import uploads
from .._sign_in.password import by_password
from . import _bundles as bundles
from . import _submitting as submitting
from . import _tasks as tasks
from ._cape_report import VERSION, cape_report, iocs, lean_report
from ._sections import View

routes = APIBlueprint("cape", __name__, url_prefix="/apiv2", enable_openapi=False)
_MOST = 50
_MOST_DELETED = 1000
_KEPT_TOKENS = 10
_TOKEN_LABEL = "CAPE client"
_SEARCH_FIELDS = {
    **dict.fromkeys(("md5", "sha1", "sha256", "target_sha256"), "hash"),
    "name": "name",
    "file": "path",
    "command": "command",
    "domain": "domain",
    "ip": "address",
    "url": "url",
    "signame": "rule",
    "signature": "text",
    "ttp": "technique",
}


def _route(*paths: str, method: str = "GET") -> Callable[[Route], Route]:
    def register(view: Route) -> Route:
        for path in paths:
            routes.add_url_rule(f"/{path}/", view_func=view, methods=[method], strict_slashes=False)  # type: ignore[arg-type]
        return view

    return register


def _data(data: object, error: object = False) -> Response:
    return answer({"error": error, "data": data})


def _task(analysis: AnalysisRecord, *, all_hashes: bool = False) -> tasks.Json:
    sent = tasks.labels(analysis)
    more = {
        "tlp": sent["tlp"] or None,
        "tags_tasks": sent["tags_tasks"],
        "cape": "",
        "user_id": 0,
        "machine_id": None,
        "timedout": False,
    }
    return tasks.task(analysis, all_hashes=all_hashes) | more


def _view(number: int) -> View:
    """Return a finished analysis, or raise an error with the exact text that clients look for."""
    if not (analysis := visible_analysis(number)).ended:
        raise _TooEarlyError("Task is still being analyzed")
    if tasks.status(analysis) != "reported":
        raise _TaskFailedError(tasks.errors(analysis))
    return View(analysis)


class _TooEarlyError(NotFoundError):
    pass


class _TaskFailedError(Exception):
    pass


@routes.errorhandler(_TaskFailedError)
def _task_failed(error: _TaskFailedError) -> Response:
    return answer({"error": True, "error_value": "Task failed", "errors": error.args[0]}, 409)


@_route("api-token-auth", method="POST")
@needs(None)
def token() -> Response:
    """Trade a name and a password for a new token. A password that is itself a token is returned as it is."""
    given = request.get_json(silent=True) if request.is_json else request.form
    store = backend().store
    name, password = (
        str(given.get(field, "")) if isinstance(given, dict) else "" for field in ("username", "password")
    )
    if store.tokens.account(password):
        return answer({"token": password})
    try:
        account = by_password(who := Actor(one_line(name, 64), request.remote_addr or ""), password)
        if account.has_totp:
            raise BadInputError("This account needs a second factor. Give a token as its password.")
    except BadInputError as error:
        return answer({"error": True, "non_field_errors": [str(error)]}, 400)
    for old in [one for one in store.tokens.all(account.name) if one.label == _TOKEN_LABEL][: 1 - _KEPT_TOKENS]:
        store.tokens.revoke(who, old.id)
    return answer(
        {
            "token": store.tokens.create(
                who, account.name, "analyst" if account.may("analyst") else "viewer", _TOKEN_LABEL
            )
        }
    )


def _create(samples: Sequence[Upload]) -> Response:
    try:
        numbers, ignored = submitting.submit(samples)
    except submitting.NotUniqueError as error:
        return answer({"error": True, "error_value": str(error), "errors": [{one.name: str(error)} for one in samples]})
    message = f"Task ID(s) {', '.join(map(str, numbers))} has been submitted"
    if ignored:
        message += f". Ignored: {', '.join(ignored)}"
    links = [f"{request.host_url}submit/status/{number}/" for number in numbers]
    return answer(
        {
            "error": [],
            "errors": [],
            "data": {"task_ids": numbers, "message": message},
            "url": links,
            "ignored_options": ignored,
        }
    )


@_route("tasks/create/file", method="POST")
@needs("analyst", takes_samples=True)
def create_file() -> Response:
    return _create(uploads(request.files.getlist("file")))


@_route("tasks/create/url", "tasks/create/dlnexec", method="POST")
@needs("analyst", takes_samples=True)
def create_url() -> Response:
    return _create([*map(submitting.url_sample, (*request.form.getlist("url"), *request.form.getlist("dlnexec")))])


@_route("tasks/status/<int:number>")
def status(number: int) -> Response:
    analysis = visible_analysis(number)
    return answer({"error": False, "data": tasks.status(analysis), "reasons": tasks.errors(analysis)})


@_route("tasks/view/<int:number>")
def view(number: int) -> Response:
    return _data(_task(visible_analysis(number), all_hashes=True))


@_route(
    "tasks/list",
    "tasks/list/<int:limit>",
    "tasks/list/<int:limit>/<int:offset>",
    "tasks/list/<int:limit>/<int:offset>/<int:minutes>",
)
def listing(limit: int = 10, offset: int = 0, minutes: int = 0) -> Response:
    window = {"completed_after": time.time() - 60 * min(minutes, 2**31)} if minutes else {}
    found = tasks.listed(limit := min(limit, _MOST), offset, window, newest=True)
    return answer({"data": [*map(_task, found)], "config": f"Limit: {limit}, Offset: {offset}", "buf": 0})


@_route("tasks/search/<any(md5, sha1, sha256):kind>/<value>")
def search(kind: str, value: str) -> Response:
    found = [one for one in tasks.by_hash(kind, value) if one.parent is None][:_MOST]
    return _data([*map(_task, found)], [] if found else False)


@_route("tasks/extendedsearch", method="POST")
def extended_search() -> Response:
    option = request.form.get("option", "").lower()
    argument = request.form.get("argument", "")
    if option == "id":
        return _data([lean_report(_view(tasks.one_by_hash("id", argument).id))])
    if option not in _SEARCH_FIELDS:
        raise BadInputError(
            f"Blastcell cannot search by {one_line(option, 40)}. Choose from: id, {', '.join(_SEARCH_FIELDS)}."
        )
    limit = min(max(request.form.get("search_limit", _MOST, int), 1), _MOST)
    found = find_analyses(f"{quoted(_SEARCH_FIELDS[option], argument)} status:done", limit)[0]
    return _data([lean_report(View(one)) for one in found])


@_route(
    "tasks/get/report/<int:number>",
    "tasks/get/report/<int:number>/<form>",
    "tasks/get/report/<int:number>/<form>/<any(zip):zipped>",
)
def report(number: int, form: str = "json", zipped: str = "") -> Response:
    if (form := form.lower()) not in (known := ("json", "litereport", "html", "lite", "all", "dropped")):
        return answer({"error": True, "error_value": f"Invalid Report Format. Choose from: {', '.join(known)}"}, 400)
    try:
        seen = _view(number)
    except NotFoundError as error:  # A report has no envelope, so IntelOwl takes any other 200 for one.
        return answer({"error": True, "error_value": str(error)}, 200 if isinstance(error, _TooEarlyError) else 404)
    if form == "html":
        return downloads.exported(seen.analysis, "html")
    if form in ("json", "litereport"):
        whole = msgspec.json.encode(cape_report(seen))
        return (
            bundles.as_zip(seen.analysis, [downloads.Packed.of("report.json", whole)])
            if zipped
            else Response(whole, mimetype="application/json")
        )
    bundles.require_analyst()
    if form == "dropped":
        return bundles.as_zip(seen.analysis, bundles.dropped_files(seen))
    name = "lite.json" if form == "lite" else "report.json"
    return bundles.as_zip(seen.analysis, bundles.everything(seen, name, cape_report(seen), with_sample=form == "all"))


@_route("tasks/get/iocs/<int:number>", "tasks/get/iocs/<int:number>/<any(detailed):detailed>")
def indicators(number: int, detailed: str = "") -> Response:
    return _data(iocs(_view(number), detailed=bool(detailed)))


@_route("tasks/get/config/<int:number>")
def config(number: int) -> Response:
    _view(number)
    return answer({"error": False, "configs": []})


@_route("tasks/get/pcap/<int:number>")
@needs("analyst")
def pcap(number: int) -> Response:
    return downloads.pcap(View(visible_analysis(number)).acting)


@_route("tasks/get/dropped/<int:number>")
@needs("analyst")
def dropped(number: int) -> Response:
    return downloads.all_files(View(visible_analysis(number)).acting)


def _numbers(text: str) -> list[int]:
    numbers = list[int]()
    for part in text.split(","):
        if not (span := re.fullmatch(r"(\d{1,18})(?:-(\d{1,18}))?", part.strip(), re.ASCII)):
            raise BadInputError("Give an id, ids such as 1,2 or a range such as 1-4.")
        numbers += range(int(span[1]), int(span[2] or span[1]) + 1)[: _MOST_DELETED + 1]
        if len(numbers) > _MOST_DELETED:
            raise BadInputError(f"At most {_MOST_DELETED:,} tasks can be deleted at once.")
    return numbers


@_route("tasks/delete/<numbers>")
@needs("analyst")
def delete(numbers: str) -> Response:
    deleted = list[str]()
    failed = list[str]()
    for number in _numbers(numbers):
        try:
            backend().store.delete(actor(), own_analysis(number))
            deleted.append(str(number))
        except BadInputError as error:
            failed.append(str(error))
    result = {"data": f"Task(s) ID(s) {', '.join(deleted)} has been deleted"} if deleted else {}
    return answer(result | ({"error": True, "error_value": failed[0], "failed": " ".join(failed)} if failed else {}))


@_route("tasks/reschedule/<int:number>")
@needs("analyst")
def reschedule(number: int) -> Response:
    return _data(
        {
            "new_task_id": submitting.reschedule(visible_analysis(number)),
            "message": f"Task ID {number} has been rescheduled",
        }
    )


@_route("tasks/reprocess/<int:number>")
@needs("analyst")
def rescore(number: int) -> Response:
    appliance.rescore(visible_analysis(number).id)
    return _data(f"Task ID {number} has been reprocessed")


@_route("files/view/<any(md5, sha1, sha256, id):kind>/<value>")
def sample(kind: str, value: str) -> Response:
    return _data(tasks.sample(tasks.one_by_hash(kind, value)), [])


@_route("files/get/<any(md5, sha1, sha256, task):kind>/<value>")
@needs("analyst")
def sample_content(kind: str, value: str) -> Response:
    found = tasks.one_by_hash(kind, value)
    return downloads.one_file(found, found.sha256) if request.args.get("encrypted") else bundles.raw_sample(found)


_MACHINE = {"arch": "x64", "reserved": False}


@_route("machines/list")
def machines() -> Response:
    return _data([machine | _MACHINE for machine in tasks.machines()], [])


@_route("machines/view/<name>")
def machine(name: str) -> Response:
    return _data(tasks.one_machine(name) | _MACHINE, [])


@_route("cuckoo/status")
def server() -> Response:
    disk = shutil.disk_usage(backend().home.store)
    (total, available) = tasks.memory_kib()
    storage = {name: size >> 30 for name, size in disk._asdict().items()} | {
        "used_by": f"{100 * disk.used // disk.total}%"
    }
    memory = {"free": available >> 20, "total": total >> 20, "used": total - available >> 20}
    facts = {"version": VERSION, "hostname": socket.gethostname(), "server": {"storage": storage, "ram": memory}}
    return _data(tasks.server_status() | facts, [])


@routes.route("/<path:rest>", methods=["GET", "POST"])
def unsupported(rest: str) -> Response:
    raise NotFoundError(f"Blastcell does not have CAPE's {one_line(rest, 60)}.")

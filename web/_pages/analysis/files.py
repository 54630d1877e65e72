"""An analysis's files: the list, previews and downloads."""

from apiflask import APIBlueprint
from flask import Response, request

from blastcell.model.display import to_text
from blastcell.model.results.report import Report

from ... import _downloads as downloads
from ... import _inputs as inputs
from ..._access import needs, note_viewing
from ..._answers import answer
from ..._backend import backend
from ..formats import tab
from .report import open_report, part, render

routes = APIBlueprint("files", __name__, enable_openapi=False)
_TEXT_BYTES = 64 << 10
_HEX_BYTES = 4 << 10
_LINKED_PATH = 500


def _hex_dump(data: bytes, offset: int) -> str:
    rows = ((offset + start, data[start : start + 16]) for start in range(0, len(data), 16))
    return "\n".join(
        f"{at:08x}  {row[:8].hex(' '):<23}  {row[8:].hex(' '):<23}  "
        + "".join(chr(byte) if 32 <= byte < 127 else "." for byte in row)
        for at, row in rows
    )


def _names_of(report: Report, sha256: str, asked_for: str | None) -> list[str]:
    """List the names of all files that have this content. The one whose link was followed comes first."""
    names = [report.sample.name] if sha256 == report.sample.sha256 else []
    names += (
        one.path for listed in (report.files, report.members, report.uploads) for one in listed if one.sha256 == sha256
    )
    in_order = sorted(dict.fromkeys(names), key=lambda name: name[-_LINKED_PATH:] != asked_for)
    return in_order or ["An earlier version of a file"]


@routes.app_template_global()
def preview_url(sha256: str, path: str) -> str:
    return tab("files.preview", sha256=sha256, path=path[-_LINKED_PATH:])


@routes.get("/analyses/<int:id>/files")
def listing(id: int) -> str:
    analysis, report = open_report(id, whole=True)
    text = request.args.get("q", "").casefold()
    rows = part([file for file in report.files if text in file.path.casefold()])
    return render("files.html", analysis, report, rows=rows)


@routes.get("/analyses/<int:id>/files/<sha256>")
def preview(id: int, sha256: str) -> str:
    analysis, report = open_report(id, whole=True)
    path = downloads.kept_file(analysis, sha256)
    size = path.stat().st_size
    start = min(size, inputs.load(inputs.ListQuery, request.args).get("after", 0))
    with path.open("rb") as file:
        as_hex = request.args.get("as", "hex" if b"\0" in file.read(_HEX_BYTES) else "text") == "hex"
        file.seek(start)
        data = file.read(step := _HEX_BYTES if as_hex else _TEXT_BYTES)
    name, *others = _names_of(report, sha256, request.args.get("path"))
    note_viewing(analysis, f"the content of {sha256}")
    return render(
        "preview.html",
        analysis,
        report,
        sha256=sha256,
        name=name,
        others=others,
        as_hex=as_hex,
        content=_hex_dump(data, start) if as_hex else to_text(data).replace("\r\n", "\n"),
        rows={"items": data, "start": start, "size": step, "total": size},
    )


@routes.get("/analyses/<int:id>/download/<sha256>.zip")
@needs("analyst")
def one_file(id: int, sha256: str) -> Response:
    return downloads.one_file(backend().store.analyses.get(id), sha256)


@routes.get("/analyses/<int:id>/download/files")
@needs("analyst")
def all_files(id: int) -> Response:
    return downloads.all_files(backend().store.analyses.get(id))


@routes.get("/analyses/<int:id>/download/pcap")
@needs("analyst")
def pcap(id: int) -> Response:
    return downloads.pcap(backend().store.analyses.get(id))


@routes.get("/analyses/<int:id>/download/pcapng")
@needs("analyst")
def pcapng(id: int) -> Response:
    return downloads.pcapng(backend().store.analyses.get(id))


@routes.get("/analyses/<int:id>/download/memory")
@needs("analyst")
def memory(id: int) -> Response:
    return downloads.memory(backend().store.analyses.get(id))


@routes.get("/analyses/<int:id>/download/report")
def report_json(id: int) -> Response:
    analysis, report = open_report(id)
    return downloads.attachment(analysis, [answer(report).data], f"analysis-{id}.json", "application/json")


@routes.get("/analyses/<int:id>/export/<form>")
def export(id: int, form: str) -> Response:
    analysis, report = open_report(id)
    return downloads.exported(analysis, form, report.revision)

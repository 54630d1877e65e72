"""A sandbox's files. As in E2B, root reads and writes them, and the user that is named owns what is new."""

import contextlib
import gzip
import posixpath
import zlib
from typing import IO, Annotated, Any, cast

from apiflask import APIBlueprint
from flask import Response, request
from msgspec import Meta, Struct
from werkzeug.wsgi import wrap_file

from blastcell.model.display import timestamp, to_text
from blastcell.model.errors import BadInputError, NotFoundError
from blastcell.model.sessions import ENTRY_FIELDS, RunInternalCommand
from blastcell.store.sessions import SessionRecord

from .._access import needs
from .._answers import answer
from .._sessions import actions as sessions
from .._sessions.inputs import checked
from . import _inside as inside
from ._connect import asked
from .refusals import AlreadyThereError

routes = APIBlueprint("e2b_files", __name__, enable_openapi=False)
MAX_ENTRIES = 100_000
_FOLDER = "FILE_TYPE_DIRECTORY"
_Entry = dict[str, Any]


class _At(Struct):
    path: str = ""
    depth: Annotated[int, Meta(ge=0)] = 1


class _Move(Struct):
    source: str
    destination: str


def _do(record: SessionRecord, operation: str, path: str, **more: object) -> IO[bytes]:
    given = {"session": record.id, "operation": operation, "path": inside.absolute(record, path), "user": inside.user()}
    return sessions.output_of(checked(given | more, RunInternalCommand))


def _entry(fields: dict[str, str]) -> _Entry:
    entry = {
        "name": posixpath.basename(fields["p"]) or "/",
        "path": fields["p"],
        "type": _FOLDER if fields["Y"] == "d" else "FILE_TYPE_FILE",
        "size": str(int(fields["s"][:18])),
        "mode": int(fields["m"][-3:], 8),
        "permissions": fields["M"],
        "owner": fields["u"],
        "group": fields["g"],
        "modifiedTime": timestamp(int(fields["T@"].partition(".")[0][:11])),
    }
    return entry | {"isSymlink": True, "symlinkTarget": fields["l"]} if fields["y"] == "l" else entry


def _entries(record: SessionRecord, path: str, depth: int = 0) -> list[_Entry]:
    """List a path's own entry, followed by those below it down to a depth."""
    width = len(ENTRY_FIELDS)
    with _do(record, "describe", path, depth=min(depth, 1000)) as listing:
        values = listing.read().split(b"\0", width * (MAX_ENTRIES + 1))
    if values.pop():
        raise BadInputError(f"That is more than {MAX_ENTRIES:,} entries. List less deeply.")
    try:
        rows = (map(to_text, values[at : at + width]) for at in range(0, len(values) or 1, width))
        return [_entry(dict(zip(ENTRY_FIELDS, row, strict=True))) for row in rows]
    except ValueError as error:
        raise BadInputError("The guest's own tools gave no listing. They may have been replaced.") from error


@routes.get("/files")
@needs("analyst")
def read() -> Response:
    record = inside.sandbox()
    file = sessions.open_file(record.id, inside.absolute(record, request.args.get("path", "")))
    content = wrap_file(request.environ, file, 1 << 18)
    headers = {"Content-Disposition": "attachment"}
    return Response(content, mimetype="application/octet-stream", headers=headers, direct_passthrough=True)


def _write(record: SessionRecord, path: str, content: IO[bytes]) -> dict[str, str]:
    if not path:
        raise BadInputError("Give the file's path.")
    try:
        written = sessions.put_file(record.id, inside.absolute(record, path), content, 0o644, inside.user())
    except (gzip.BadGzipFile, EOFError, zlib.error) as error:
        raise BadInputError("The body is not gzipped, as its Content-Encoding says.") from error
    return {"name": posixpath.basename(written), "path": written, "type": "file"}


@routes.post("/files")
@needs("analyst", takes_samples=True)
def write() -> Response:
    record = inside.sandbox()
    path = request.args.get("path", "")
    if request.mimetype == "multipart/form-data":
        return answer([_write(record, path or one.filename or "", one.stream) for one in request.files.getlist("file")])
    is_gzipped = request.content_encoding == "gzip"
    content = cast(IO[bytes], gzip.GzipFile(fileobj=request.stream)) if is_gzipped else request.stream
    return answer([_write(record, path, content)])


@routes.post("/filesystem.Filesystem/Stat")
@needs("analyst")
def describe() -> Response:
    return answer({"entry": _entries(inside.sandbox(), asked(_At).path)[0]})


@routes.post("/filesystem.Filesystem/ListDir")
@needs("analyst")
def listing() -> Response:
    at = asked(_At)
    folder, *entries = _entries(inside.sandbox(), at.path, at.depth or 1)
    if folder["type"] != _FOLDER:
        raise BadInputError(f"{folder['path']} is not a folder.")
    return answer({"entries": sorted(entries, key=lambda entry: entry["path"].split("/"))})


@routes.post("/filesystem.Filesystem/MakeDir")
@needs("analyst")
def make_folder() -> Response:
    record = inside.sandbox()
    path = asked(_At).path
    with contextlib.suppress(NotFoundError):
        there = _entries(record, path)[0]
        raise (AlreadyThereError if there["type"] == _FOLDER else BadInputError)(f"{there['path']} exists.")
    _do(record, "make folder", path).close()
    return answer({"entry": _entries(record, path)[0]})


@routes.post("/filesystem.Filesystem/Move")
@needs("analyst")
def move() -> Response:
    record = inside.sandbox()
    order = asked(_Move)
    target = inside.absolute(record, order.destination)
    _do(record, "make folder", posixpath.dirname(target)).close()
    _do(record, "move", order.source, target=target).close()
    return answer({"entry": _entries(record, target)[0]})


@routes.post("/filesystem.Filesystem/Remove")
@needs("analyst")
def remove() -> Response:
    _do(inside.sandbox(), "remove", asked(_At).path).close()
    return answer({})

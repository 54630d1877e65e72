"""What the API and the page do alike with checks."""

from typing import Any, get_args

from apiflask import Schema, fields
from apiflask.validators import Length, OneOf
from flask import Response, request

from blastcell.model.check_in.checks import MAX_PATH, Check, Problem
from blastcell.model.errors import ConflictError, NotAllowedError
from blastcell.report.pdf.receipt import render_receipt

from ._access import account, actor
from ._backend import backend
from ._inputs import Query, described, number


class NewCheck(Schema):
    name = fields.String(load_default="", metadata=described("What is checked, such as a stick's label."))


class SentFile(Query):
    path = fields.String(required=True, validate=Length(1, MAX_PATH), metadata=described("Its path in the folder."))
    problem = fields.String(
        validate=OneOf(get_args(Problem)), metadata=described("Why its content cannot be sent. The body is then empty.")
    )


class Closing(Schema):
    files = number("How many files were sent.", least=1, required=True)


def describe(check: int) -> Check:
    checks = backend().store.checks
    return checks.describe(checks.get(check))


def _require_own(check: int) -> None:
    if backend().store.checks.get(check).owner != account().id and not account().may("admin"):
        raise NotAllowedError(f"Only the account that began check {check}, or an admin, can do that.")


def begin(name: str) -> Check:
    shared = backend()
    shared.submissions.require_open()
    digest = shared.rule_files.current().digest
    return describe(shared.store.checks.open(actor(), account().id, name, digest, shared.settings.check).id)


def receive(check: int, sent: dict[str, Any]) -> None:
    """Take the request's body as a file of a check."""
    _require_own(check)
    shared = backend()
    if problem := sent.get("problem"):
        shared.store.checks.note_problem(check, sent["path"], problem, shared.settings.check)
    else:
        shared.store.checks.receive(check, sent["path"], request.stream, shared.settings.check)


def close(check: int, files: int) -> Check:
    _require_own(check)
    backend().store.checks.close(check, files)
    return describe(check)


def cancel(check: int) -> Check:
    _require_own(check)
    backend().store.checks.end(check, f"It was stopped by {account().name} before it was complete.")
    return describe(check)


def receipt(check: int) -> Response:
    described_check = describe(check)
    if described_check.status != "done":
        raise ConflictError(f"Check {check} has no receipt yet, since it is not done.")
    store = backend().store
    store.audit.add(actor(), "downloaded", f"check {check}, receipt")
    pdf = render_receipt(described_check, store.checks.files.every(check))
    disposition = f'attachment; filename="check-{check}.pdf"'
    return Response(pdf, mimetype="application/pdf", headers={"Content-Disposition": disposition})

"""Cases, as the API and the pages both use them."""

from flask import Response

from blastcell.model.display import timestamp
from blastcell.model.errors import ConflictError, NotAllowedError, NotFoundError
from blastcell.model.team import Case
from blastcell.report.exports import CASE_FORMATS, export_case
from blastcell.store.cases import MAX_IN_CASE, CaseRecord
from blastcell.store.history.analyses import AnalysisRecord

from ._access import account, actor, find_analyses
from ._backend import backend


def analyses_in(case: CaseRecord) -> list[AnalysisRecord]:
    """List the analyses in a case that the caller may see, oldest first."""
    return find_analyses(f"case:{case.id}", MAX_IN_CASE)[0][::-1]


def describe_case(case: CaseRecord) -> Case:
    return Case(case.id, case.name, case.made_by, timestamp(case.made_at), tuple(one.id for one in analyses_in(case)))


def may_delete(case: CaseRecord) -> bool:
    return account().may("admin") or (account().may("analyst") and account().id == case.owner)


def delete(case: CaseRecord) -> None:
    if not may_delete(case):
        raise NotAllowedError(f"Only the account that opened case {case.id}, or an admin, can delete it.")
    backend().store.cases.delete(actor(), case)


def exported(case: CaseRecord, form: str) -> Response:
    store = backend().store
    if form not in CASE_FORMATS:
        raise NotFoundError(f"A case has no such export. Choose from: {', '.join(CASE_FORMATS)}.")
    reported = [one for one in analyses_in(case) if one.revision]
    if not reported:
        raise ConflictError(f"No analysis in case {case.id} has a report yet.")
    reports = (
        (store.analyses.report(one, whole=form == "csv"), store.analyses.history(one, one.revision)) for one in reported
    )
    content = export_case(describe_case(case), reports, form, backend().settings.never_block())
    name = f"case-{case.id}.{CASE_FORMATS[form].suffix}"
    store.audit.add(actor(), "downloaded", f"case {case.id}, {name}")
    headers = {"Content-Disposition": f'attachment; filename="{name}"'}
    return Response(content, mimetype=CASE_FORMATS[form].media_type, headers=headers)

"""Suppressions, which users know as exceptions: making one from a finding, and listing and withdrawing them."""

import secrets
import time

from apiflask import APIBlueprint, fields
from apiflask.validators import OneOf
from flask import flash, redirect, render_template, request, url_for
from flask.typing import ResponseReturnValue

from blastcell.model.display import timestamp
from blastcell.model.errors import ConflictError, NotFoundError
from blastcell.model.policy.suppressions import MAX_DAYS, Suppression, evidence_digests, shows_all_its_evidence
from blastcell.model.results.report import Finding
from blastcell.report.assemble import own_findings
from blastcell.rule_sets import policy
from blastcell.store.history.analyses import AnalysisRecord
from blastcell.store.history.query import quoted
from blastcell.store.triage import MAX_REASON, typed_text

from ... import _appliance as appliance
from ... import _inputs as inputs
from ..._access import account, actor, find_analyses, needs, visible_analysis
from ..._backend import backend
from ..analysis.report import part

routes = APIBlueprint("false_alarms", __name__, enable_openapi=False)
_PREVIEWED = 1000


class _Choice(inputs.Query):
    rule = fields.String(required=True)
    scope = fields.String(load_default="file", validate=OneOf(["file", "evidence"]))
    days = inputs.number("How long it lasts.", 1, MAX_DAYS, load_default=30)


def _findings(analysis: AnalysisRecord, rule: str) -> list[Finding]:
    """List a rule's findings in an analysis and in each of its members."""
    if analysis.kind == "session":
        raise ConflictError("A session is private, and exceptions are for all to see. Review it instead.")
    analyses = backend().store.analyses
    found = [one for one in own_findings(analyses.report(analysis)) if one.rule == rule and one.severity != "info"]
    return found + [one for member in analyses.directly_below(analysis).values() for one in _findings(member, rule)]


def _draft(analysis: AnalysisRecord, findings: list[Finding], scope: str, days: int, reason: str = "") -> Suppression:
    if not findings:
        raise ConflictError(f"That rule does not count against analysis {analysis.id}.")
    if scope == "evidence" and not all(map(shows_all_its_evidence, findings)):
        raise ConflictError("It matched in more places than the report lists, so only this file can be excepted.")
    now = time.time()
    return Suppression(
        id=secrets.token_hex(4),
        rule=findings[0].rule,
        reason=reason,
        by=account().name,
        analysis=analysis.id,
        made_at=now,
        expires_at=now + 86400 * days,
        sha256=analysis.sha256 if scope == "file" else None,
        evidence=() if scope == "file" else tuple(sorted(set[str]().union(*map(evidence_digests, findings)))),
    )


@routes.get("/analyses/<int:id>/false-alarm")
@needs("analyst")
def form(id: int) -> str:
    analysis = visible_analysis(id)
    choice = inputs.load(_Choice, request.args)
    findings = _findings(analysis, choice["rule"])
    draft = _draft(analysis, findings, choice["scope"], choice["days"])
    same_file = f"hash:{analysis.sha256}" if draft.sha256 else ""
    matched, more = find_analyses(f"{quoted('rule', draft.rule)} {same_file}", _PREVIEWED)
    heads = dict.fromkeys(one.parent or one.id for one in (analysis, *matched) if one.kind != "session")
    return render_template(
        "false_alarm.html",
        analysis=analysis,
        findings=findings,
        choice=choice,
        can_go_by_evidence=all(map(shows_all_its_evidence, findings)),
        changes=appliance.preview_suppression(draft, [*heads]),
        looked_at=len(heads),
        has_older=more is not None,
        max_days=MAX_DAYS,
    )


@routes.post("/analyses/<int:id>/false-alarm")
@needs("analyst")
def create(id: int) -> ResponseReturnValue:
    analysis = visible_analysis(id)
    choice = inputs.load(_Choice, request.form)
    reason = typed_text(request.form.get("reason", ""), "A reason", MAX_REASON)
    suppression = _draft(analysis, _findings(analysis, choice["rule"]), choice["scope"], choice["days"], reason)
    until = timestamp(suppression.expires_at)[:10]
    summary = f"{suppression.id}: {suppression.rule}, by {choice['scope']} of analysis {id}, until {until}: {reason}"
    backend().store.audit.add(actor(), "made exception", summary)
    policy.add_suppression(backend().home, suppression)
    appliance.rescore(id)
    flash(f"The exception holds until {until}, and this analysis has been rescored.")
    return redirect(url_for("report.overview", id=id), 303)


@routes.get("/rule-exceptions")
def listing() -> str:
    rows = part(policy.read_policy(backend().home).exceptions[::-1])
    return render_template("rule_exceptions.html", rows=rows, exists=backend().store.analyses.exists)


@routes.post("/rule-exceptions/<name>/withdraw")
@needs("analyst")
def withdraw(name: str) -> ResponseReturnValue:
    """Withdraw a suppression. Any analyst may, because that only makes the rules stricter."""
    home = backend().home
    suppression = next((one for one in policy.read_policy(home).exceptions if one.id == name), None)
    if suppression is None:
        raise NotFoundError("That exception has expired, or has been withdrawn.")
    policy.withdraw_suppression(home, suppression)
    backend().store.audit.add(actor(), "withdrew exception", f"{suppression.id}: {suppression.rule}")
    flash("The exception is withdrawn. Reports that it changed stay so until they are rescored.")
    return redirect(url_for(".listing"), 303)

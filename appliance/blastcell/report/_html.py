"""A report as one HTML file, with no script, link or outside resource, for sending and printing."""

import shlex

from jinja2 import Environment, PackageLoader, StrictUndefined

from blastcell.config._attack import technique_name
from blastcell.model._display import defang, inert, shorten
from blastcell.model._report import Report
from blastcell.report._mail_summary import mail_rows
from blastcell.report._summary import did_it_run, link_kind, no_reason, proofs_sentence

_ROWS = 300


def render(report: Report) -> str:
    environment = Environment(
        loader=PackageLoader("blastcell.report"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        finalize=lambda value: inert(value) if type(value) is str else "" if value is None else value,
    )
    environment.filters.update(
        command=shlex.join, defang=defang, shorten=shorten, technique_name=technique_name, link_kind=link_kind
    )
    facts = {
        "report": report,
        "ran": did_it_run(report),
        "proofs": proofs_sentence(report),
        "no_reason": no_reason(report),
        "mail_rows": mail_rows,
        "most": _ROWS,
    }
    return environment.get_template("report.html").render(facts) + "\n"

"""A report as one HTML file, with no script, link or outside resource, for sending and printing."""

import base64
import contextlib
import shlex
from collections.abc import Callable, Iterator
from pathlib import Path

from jinja2 import Environment, PackageLoader, StrictUndefined

from blastcell.config.attack import technique_name
from blastcell.model.display import defang, inert, shorten
from blastcell.model.errors import NotFoundError
from blastcell.model.guest.screen import Screenshot
from blastcell.model.results.report import Report
from blastcell.report import summary
from blastcell.report.blame import worst_mail_first
from blastcell.report.blocking import names_of_files, to_block
from blastcell.report.mail.mail_summary import mail_rows
from blastcell.report.programs import installation_rows

_ROWS = 300
_PICTURES = 12


def _pictures(report: Report, find_file: Callable[[str], Path]) -> Iterator[tuple[Screenshot, str]]:
    """Yield the screenshots in base64. One that is missing from the store is left out."""
    for one in summary.spread(report.screenshots, _PICTURES):
        with contextlib.suppress(NotFoundError):
            yield one, base64.b64encode(find_file(one.sha256).read_bytes()).decode()


def render(report: Report, find_file: Callable[[str], Path] | None = None) -> str:
    environment = Environment(
        loader=PackageLoader("blastcell.report"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        finalize=lambda value: inert(value) if type(value) is str else "" if value is None else value,
    )
    environment.filters.update(
        command=shlex.join, defang=defang, shorten=shorten, technique_name=technique_name, link_kind=summary.link_kind
    )
    facts = {
        "report": report,
        "summary": summary,
        "installed": list(installation_rows(report.installation)),
        "mails": worst_mail_first(report),
        "blocked": to_block(report),
        "names": names_of_files(report),
        "mail_rows": mail_rows,
        "most": _ROWS,
        "pictures": list(_pictures(report, find_file)) if find_file else [],
    }
    return environment.get_template("report.html").render(facts) + "\n"

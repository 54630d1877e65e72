"""The files that a report can leave as."""

import importlib
from typing import NamedTuple

from blastcell.model._report import Report


class Format(NamedTuple):
    title: str
    suffix: str
    media_type: str


FORMATS = {
    "html": Format("Report, as one HTML file", "html", "text/html"),
    "stix": Format("STIX 2.1 bundle", "stix.json", "application/stix+json;version=2.1"),
    "misp": Format("MISP event", "misp.json", "application/json"),
    "csv": Format("Indicators, as CSV", "csv", "text/csv"),
}


def export(report: Report, form: str) -> bytes:
    """Each module is imported when it is first used: two of the libraries take a second and tens of megabytes."""
    text: str = importlib.import_module(f"blastcell.report._{form}").render(report)
    return text.encode()

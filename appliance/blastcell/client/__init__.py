"""A typed client for a Blastcell appliance. It needs neither root nor libvirt: only httpx2 and msgspec.

with Client("https://sandbox.example:8090", token) as client:
    report = client.analyze("suspicious.bin")
    print(report.verdict, [finding.title for finding in report.findings])
"""

from blastcell.client._client import Client
from blastcell.client._connection import ClientError
from blastcell.client._session import Command, Session
from blastcell.model.api import Accepted, Analysis, ApplianceStatus, Priority
from blastcell.model.check_in.checks import Check
from blastcell.model.evidence import Event
from blastcell.model.guest.cells import CellResult
from blastcell.model.results.report import Changes, Report, Review
from blastcell.model.sessions import CommandResult, Findings
from blastcell.model.team import Case, Comment

__all__ = [
    "Accepted",
    "Analysis",
    "ApplianceStatus",
    "Case",
    "CellResult",
    "Changes",
    "Check",
    "Client",
    "ClientError",
    "Command",
    "CommandResult",
    "Comment",
    "Event",
    "Findings",
    "Priority",
    "Report",
    "Review",
    "Session",
]

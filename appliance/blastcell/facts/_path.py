"""The servers that a mail passed, and the hop at which it came in from outside.

Each server adds its lines above those that it was given. So the recipient's servers wrote the lines down to that hop,
and all below may be the sender's invention.
"""

import re
from collections.abc import Sequence
from typing import NamedTuple

from msgspec.structs import replace

from blastcell.facts._domains import GOOGLE, MICROSOFT, Organisation, as_ascii
from blastcell.facts._received import Received, is_inside, read_received
from blastcell.model.domains.sites import is_under, site_of
from blastcell.model.results.documents import Hop

Headers = Sequence[tuple[str, str]]

_MICROSOFTS_ENTRANCE = ".mail.protection.outlook.com"


class Handover(NamedTuple):
    """The line in which the provider took the mail from our gateway."""

    header: int
    address: str
    is_certain: bool  # If not, only the client's greeting says that it was the gateway.


class Path(NamedTuple):
    """A mail's path. `hops` and `entered` use header numbers. The sender cannot have written the `receivers`."""

    hops: dict[int, Hop]
    receivers: list[int]
    entered: int | None
    handover: Handover | None


def _names_microsoft_looked_up(headers: Headers) -> list[str]:
    """Read the client's name from the filter's report. Microsoft renames any such header that a sender brings."""
    reports = (value for name, value in headers if name.lower() == "x-forefront-antispam-report")
    return [as_ascii(name) for report in reports for name in re.findall(r"\bPTR:([^;,\s]*)", report)]


def _is_from_a_peer(line: Received, ours: Organisation) -> bool:
    """Tell whether one server of the recipient's handed the mail to the next."""
    hop = line.hop
    if ours.has_server_at(hop.address):
        return True
    # Every customer of a provider sends through its servers, so those are never taken for our own.
    if not line.is_looked_up or is_under(hop.host, (*MICROSOFT, *GOOGLE)):
        return False
    return ours.runs(hop.host) if ours.servers else site_of(hop.host) == site_of(hop.by)


def _is_within_microsoft(hop: Hop) -> bool:
    is_between_its_servers = is_under(hop.by, MICROSOFT) and is_under(hop.host, MICROSOFT)
    return is_between_its_servers and not hop.by.endswith(_MICROSOFTS_ENTRANCE)


def _handover(number: int, line: Received, headers: Headers, ours: Organisation) -> Handover | None:
    """Find out whether a provider's line names our gateway as its client."""
    hop = line.hop
    if not is_under(hop.by, (*MICROSOFT, *GOOGLE)):
        return None
    if _is_from_a_peer(line, ours):
        return Handover(number, hop.address, is_certain=True)
    if not hop.by.endswith(_MICROSOFTS_ENTRANCE) or ours.server_networks or not ours.runs_itself(hop.host):
        return None
    looked_up = _names_microsoft_looked_up(headers)
    if all(map(ours.runs_itself, looked_up)):
        return Handover(number, hop.address, is_certain=bool(looked_up))
    return None


def read_path(headers: Headers, ours: Organisation) -> Path:
    lines = {at: read_received(value) for at, (name, value) in enumerate(headers) if name.lower() == "received"}
    receivers = []
    entered = None
    handover = None
    for number, line in lines.items():
        receivers.append(number)
        if is_inside(line.hop.address) or _is_within_microsoft(line.hop):
            continue
        has_earlier_lines = number != max(lines)
        if has_earlier_lines and not handover and (handover := _handover(number, line, headers, ours)):
            continue
        if not (has_earlier_lines and _is_from_a_peer(line, ours)):
            entered = number
            break

    hops = {number: line.hop for number, line in lines.items()}
    for number in receivers:
        hop = hops[number]
        is_from_ours = ours.has_server_at(hop.address) or (ours.runs(hop.host) and lines[number].is_looked_up)
        is_from_gateway = _handover(number, lines[number], headers, ours) is not None
        hops[number] = replace(hop, trusted=ours.runs(hop.by), from_ours=is_from_ours or is_from_gateway)
    return Path(hops, receivers, entered, handover)

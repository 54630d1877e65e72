"""The verdict on a session so far, from its growing evidence, by the same stages as a report."""

import collections

import msgspec
from msgspec.structs import replace

from blastcell.model._evidence import Event
from blastcell.model._report import Finding, Gap
from blastcell.model._sessions import Findings
from blastcell.pipeline._children import memory_file
from blastcell.pipeline._reading import gap_on_failure, match, observe
from blastcell.pipeline._stages import Stages
from blastcell.pipeline.sessions._session import Session
from blastcell.pipeline.sessions._work import phase_of
from blastcell.scoring._verdict import score, verdict

_SHOWN_EVENTS = 100
_ROUTINE = {"open", "read", "map_exec", "dup", "fork", "thread", "memory", "socket", "list", "find", "exit"}


def findings_so_far(stages: Stages, session: Session, command: int | None, gaps: list[Gap]) -> Findings:
    """`gaps` are those of the guest that is running."""
    gaps, found = [*session.state.gaps, *gaps, *session.timeout_gaps(command)], tuple[Finding, ...]()
    uploads = (one for one in session.state.supplied if command in (None, one.before_command))
    with memory_file() as events:
        behaviour = observe(stages.children, session.folder, events, gaps, phase_of(command) if command else None)
        behaviour = replace(behaviour, kept={one.sha256: (one.path, None) for one in uploads} | behaviour.kept)
        with gap_on_failure(gaps, "Loading the rules"):
            rules = stages.rulebook.current()
            gaps += rules.gaps()
            found = match(stages.children, rules, session.folder, None, behaviour, events, gaps)
        events.seek(0)
        decoded = (msgspec.json.decode(line, type=Event) for line in events if line.endswith(b"\n"))
        latest = collections.deque((event for event in decoded if event.action not in _ROUTINE), 20 * _SHOWN_EVENTS)
    points, shown = score(found)[0], sorted(latest, key=lambda event: event.time)[-_SHOWN_EVENTS:]
    return Findings(verdict(points, gaps), points, found, tuple(dict.fromkeys(gaps)), tuple(shown))

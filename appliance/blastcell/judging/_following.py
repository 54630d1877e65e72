"""The verdict on a session so far, from its growing evidence, by the same stages as a report."""

import collections
from collections.abc import Sequence
from typing import BinaryIO

import msgspec
from msgspec.structs import replace

from blastcell.confinement._jobs import memory_file
from blastcell.judging._judge import apply_rules, weigh
from blastcell.judging._reading import observe
from blastcell.model._evidence import Event
from blastcell.model._proofs import Proofs
from blastcell.model._report import Gap
from blastcell.model._sessions import Findings
from blastcell.service._pipeline import Stages
from blastcell.service.sessions._session import COMMANDS_READ, Session
from blastcell.service.sessions._work import phase_of

_SHOWN_EVENTS = 100
_ROUTINE = {"open", "read", "map_exec", "dup", "fork", "thread", "memory", "socket", "list", "find", "exit"}


def _latest(events: BinaryIO) -> tuple[Event, ...]:
    events.seek(0)
    decoded = (msgspec.json.decode(line, type=Event) for line in events if line.endswith(b"\n"))
    latest = collections.deque((event for event in decoded if event.action not in _ROUTINE), 20 * _SHOWN_EVENTS)
    return tuple(sorted(latest, key=lambda event: event.time)[-_SHOWN_EVENTS:])


def findings_so_far(stages: Stages, session: Session, command: int | None, guest_gaps: Sequence[Gap]) -> Findings:
    """`guest_gaps` are those of the guest that is running. Evidence that is not sealed has no digests to check."""
    uploads = (one for one in session.state.supplied if command in (None, one.before_command))
    with memory_file() as events:
        behaviour = observe(stages.children, session.folder, events, phase_of(command) if command else None)
        behaviour = replace(behaviour, kept={one.sha256: (one.path, None) for one in uploads} | behaviour.kept)
        digest, matches = apply_rules(stages.children, stages.rulebook.current, session.folder, None, behaviour, events)
        shown = _latest(events)
    proofs = Proofs(COMMANDS_READ, behaviour.ran, behaviour.ended, behaviour.whole, matches.judged)
    found_gaps = (*session.state.gaps, *guest_gaps, *session.timeout_gaps(command), *behaviour.gaps)
    judgement = weigh(digest, matches, proofs, found_gaps)
    return Findings(judgement.verdict, judgement.score, judgement.findings, judgement.gaps, shown)

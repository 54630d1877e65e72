"""The verdict on an open session, and the policy that ends one as soon as that is malicious."""

import contextlib
import threading
import time

from blastcell.model.errors import ApplianceError, ConflictError
from blastcell.model.sessions import Findings
from blastcell.running.live.guest import RunningGuest
from blastcell.service._sessions._session import KeptSession
from blastcell.service._sessions._work import phase_of
from blastcell.service.pipeline import Pipeline

_LOOK_SECONDS = 0.1


def findings_of(pipeline: Pipeline, session: KeptSession, command: int | None) -> Findings:
    """Judge one command, or the whole session so far."""
    if command is not None:
        session.commands.get(command)
    with session.lock:
        session.require_open()
        guest = session.guest
        guest_gaps = guest.drain() if guest else []
        moment = (session.state.next_stream, guest.activity if guest else None)
        known = (*session.state.gaps, *guest_gaps, *session.timeout_gaps(command))
        uploads = {one.sha256: one.path for one in session.state.supplied if command in (None, one.before_command)}
    phase = phase_of(command) if command else None
    return session.follower.findings(pipeline.rulebook.current(), moment, phase, uploads, known)


def _guard(pipeline: Pipeline, session: KeptSession, guest: RunningGuest) -> None:
    judged = None
    while session.guest is guest:
        time.sleep(_LOOK_SECONDS)
        moment = (guest.activity, len(session.state.supplied))
        if moment == judged:
            continue
        with contextlib.suppress(ApplianceError, ConflictError, OSError):
            if findings_of(pipeline, session, None).verdict == "malicious":
                session.close("It was stopped when it turned malicious.")
            judged = moment


def guard(pipeline: Pipeline, session: KeptSession) -> None:
    """Watch a running session, and close it once it turns malicious, if its owner or the admin asked for that."""
    is_wanted = session.record.terms.stop_on_malicious or pipeline.settings.sessions.stop_on_malicious
    if is_wanted and session.guest:
        threading.Thread(target=_guard, args=(pipeline, session, session.guest), daemon=True).start()

"""All the open sessions: opening them, answering for them, and pausing or closing those that nobody tends."""

import contextlib
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import msgspec
from msgspec.structs import replace

from blastcell.config._log import log
from blastcell.config._profiles import check_profile_name
from blastcell.model import _gaps as gaps
from blastcell.model import _sessions as asks
from blastcell.model._display import one_line
from blastcell.model._errors import ApplianceError, BadInputError, ConflictError, TryLaterError
from blastcell.platforms._systems import system_of
from blastcell.running._camera import Camera
from blastcell.running._recording import network_gaps, record_bait, trust_network
from blastcell.running.live._guest import RunningGuest
from blastcell.running.live._state import State
from blastcell.service._pipeline import Pipeline
from blastcell.service.sessions import _work as work
from blastcell.service.sessions._quotas import Quotas
from blastcell.service.sessions._session import KeptSession
from blastcell.slot._guests import Guest
from blastcell.slot._slot import Slot
from blastcell.store._sessions import SessionRecord


class Sessions:
    """A session takes a warm slot only when no analysis waits, and holds no worker, so it cannot starve the queue."""

    def __init__(self, pipeline: Pipeline, take_warm_slot: Callable[[str], Slot | None]) -> None:
        self._pipeline = pipeline
        self._take_warm_slot = take_warm_slot
        self._store = pipeline.store
        self._settings = pipeline.settings
        self._quotas = Quotas(self._store, self._settings)
        self._open: dict[int, KeptSession] = {}
        self._stopping = False

    def recover(self) -> None:
        """At the pipeline's start. A session that was running has lost its guest, but not its evidence."""
        for record in self._store.sessions.open():
            try:
                state = msgspec.json.decode(
                    (self._store.home.sessions / record.folder / "state.json").read_bytes(), type=State
                )
                self._open[record.id] = session = KeptSession(self._pipeline, record, state)
                if record.status == "running":
                    session.close("The appliance died while it ran.", blocking=True)
            except (OSError, msgspec.DecodeError) as error:
                self._store.sessions.change(record.id, status="closed", note=f"It was lost: {error}")
        self._store.sessions.sweep()

    def stop(self) -> None:
        """At the pipeline's end: each is saved, and wakes when it is next used."""
        self._stopping = True
        with ThreadPoolExecutor(4) as threads:
            list(
                threads.map(
                    lambda session: self._set_aside(session, "The appliance stopped"), list(self._open.values())
                )
            )

    def _set_aside(self, session: KeptSession, why: str) -> None:
        with session.lock, contextlib.suppress(ApplianceError, OSError):
            if session.guest and (
                full := self._quotas.out_of_disk(session.record.owner, session.state.machine.memory_mib)
            ):
                session.close(f"{why}, and it could not be paused. {full}")
            elif session.guest:
                session.pause(wakes=True)
                log("session paused", session=session.record.id, why=why)

    def tend(self) -> None:
        for session in list(self._open.values()):
            if session.lock.acquire(blocking=False):
                try:
                    self._tend(session)
                finally:
                    session.lock.release()

    def _tend(self, session: KeptSession) -> None:
        record = session.record
        if session.guest is None:
            session.follower.rest()
        if session.analysis:
            self._open.pop(record.id, None)
        elif time.time() > record.expires_at:
            session.close("It expired (sessions.life_seconds).")
        elif session.guest:
            session.charge()
            if session.commands.awaited():
                session.used_at = time.monotonic()
            if reason := self._quotas.out_of_disk(record.owner) or (
                session.guest.failure and session.guest.failure.reason
            ):
                session.close(reason, blocking=True)
            elif self._quotas.out_of_time(record.owner):
                self._set_aside(session, "Its owner ran out of time")
            elif time.monotonic() - session.used_at > self._settings.sessions.idle_seconds:
                self._pause_unless_busy(session, session.guest)

    def _pause_unless_busy(self, session: KeptSession, guest: RunningGuest) -> None:
        if work.has_a_busy_terminal(session, guest):
            session.used_at = time.monotonic()
        else:
            self._set_aside(session, "It was idle")

    def _guest_for(self, order: asks.OpenSession) -> Guest:
        check_profile_name(self._store.home, order.profile)
        if order.network not in (networks := ("simulated", "none", *self._settings.sessions.allowlists)):
            raise BadInputError(f"{one_line(order.network, 40)} is not a network. Choose from: {', '.join(networks)}.")
        if (name := self._settings.guest.chosen(order.profile)) not in self._pipeline.guests:
            raise ConflictError(f"That guest is not built. Run `blastcell guest build {name}`, then restart.")
        return self._pipeline.guests[name]

    def _add_record(self, owner: str, **facts: Any) -> SessionRecord:
        now = time.time()
        return self._store.sessions.add(
            owner=owner, created_at=now, expires_at=now + self._settings.sessions.life_seconds, **facts
        )

    def _require_going(self) -> None:
        if self._stopping:
            raise ApplianceError("The appliance is stopping.")

    def _slot_for(self, guest: Guest, network: str) -> Slot:
        is_silent = network == "none"
        kept = None if is_silent else self._take_warm_slot(guest.name)
        with contextlib.ExitStack() as unfinished:
            slot = unfinished.enter_context(kept or self._pipeline.restore(guest, silent=is_silent))
            trust_network(self._pipeline.equipment, slot, guest, network)
            unfinished.pop_all()
        return slot

    def open(self, order: asks.OpenSession) -> int:
        guest = self._guest_for(order)
        store = self._store
        self._require_going()
        with self._quotas.admitting:
            self._quotas.require_another(order.owner)
            self._quotas.require_running(order.owner)
            with store.folders.new() as folder:
                facts = {"status": "running", "profile": guest.name, "network": order.network}
                record = self._add_record(order.owner, owner_id=order.owner_id, folder=folder.path.name, **facts)
        try:
            baseline = store.folders.keep(folder, guest.baseline)
            slot = self._slot_for(guest, order.network)
        except BaseException as error:
            store.sessions.change(record.id, status="closed", note=f"It could not be started: {error}")
            raise
        state = State(guest.profile, guest.machine, guest.image_digest, baseline, slot.bait, time.time())
        session = KeptSession(self._pipeline, record, state)
        with session.lock, session.closing_on_failure():
            self._open[record.id] = session
            session.attach(slot, resumed=False)
            session.record = replace(record, ready_seconds=round(time.time() - order.accepted_at, 4))
            self._furnish(session)
        log("session opened", session=record.id, owner=order.owner, network=order.network)
        return record.id

    def _furnish(self, session: KeptSession) -> None:
        record_bait(session.folder, session.state.bait)
        if caveat := system_of(session.state.profile).caveat:
            session.add_gaps(gaps.BEST_EFFORT.gap(caveat))
        session.add_gaps(*network_gaps(self._settings, session.record.network))
        session.remember()
        self._store.sessions.change(session.record.id, ready_seconds=session.record.ready_seconds)

    def _find(self, number: int) -> KeptSession:
        if session := self._open.get(number):
            return session
        record = self._store.sessions.get(number)
        report = f" Its report is analysis {record.analysis}." if record.analysis else ""
        raise ConflictError(f"Session {number} is {record.status}. {record.note or ''}".strip() + report)

    def _resume(self, session: KeptSession) -> RunningGuest:
        if session.guest is None:
            self._require_going()
            with self._quotas.admitting:
                self._quotas.require_running(session.record.owner)
                self._store.sessions.change(session.record.id, status="running")
            try:
                session.resume()
            finally:
                if not (session.guest or session.analysis):
                    self._store.sessions.change(session.record.id, status="paused")
        assert session.guest
        return session.guest

    def _require_disk(self, session: KeptSession, copies: int) -> None:
        if reason := self._quotas.out_of_disk(session.record.owner, copies * session.state.machine.memory_mib):
            raise ConflictError(f"{reason} Close a session first.")

    def _fork(self, session: KeptSession) -> int:
        """The copy runs if there is room for it, and else waits, paused, until it is used."""
        record = session.record
        was_running = session.guest is not None
        self._quotas.require_another(record.owner)
        self._require_disk(session, 2 if was_running else 1)
        session.pause(wakes=was_running or session.state.wakes)
        with self._store.folders.new() as folder:
            session.copy_into(folder)
            with self._quotas.admitting:
                self._quotas.require_another(record.owner)
                facts = {"profile": record.profile, "network": record.network, "forked_from": record.id}
                facts |= {"owner_id": record.owner_id}
                made = self._add_record(record.owner, folder=folder.path.name, status="paused", **facts)
        self._open[made.id] = copy = KeptSession(
            self._pipeline, made, msgspec.json.decode(msgspec.json.encode(session.state), type=State)
        )
        with copy.lock:
            copy.pause(wakes=True)
            for one in (session, copy) if was_running else (copy,):
                with contextlib.suppress(TryLaterError):
                    self._resume(one)
        return made.id

    def _change(self, session: KeptSession, change: str) -> int:
        """Return the id of the session, of its copy, or of its analysis."""
        with session.lock:
            if change == "close":
                return session.close()
            session.require_open()
            if change == "fork":
                return self._fork(session)
            if change == "resume":
                self._resume(session)
            else:
                self._require_disk(session, 1 if session.guest else 0)
                session.pause(wakes=False)
            return session.record.id

    @contextlib.contextmanager
    def _using(self, session: KeptSession) -> Iterator[RunningGuest]:
        with session.lock:
            session.require_open()
            if session.guest is None and not session.state.wakes:
                raise ConflictError(f"Session {session.record.id} is paused. Resume it first.")
            guest = self._resume(session)
            session.used_at = time.monotonic()
            yield guest

    def _findings(self, session: KeptSession, command: int | None) -> asks.Findings:
        """Of one command, or of the whole session."""
        if command is not None:
            session.commands.get(command)
        with session.lock:
            session.require_open()
            guest = session.guest
            guest_gaps = guest.drain() if guest else []
            moment = (session.state.next_stream, guest.activity if guest else None)
            known = (*session.state.gaps, *guest_gaps, *session.timeout_gaps(command))
            uploads = {one.sha256: one.path for one in session.state.supplied if command in (None, one.before_command)}
        phase = work.phase_of(command) if command else None
        return session.follower.findings(self._pipeline.rulebook.current(), moment, phase, uploads, known)

    def _screen(self, session: KeptSession) -> Camera:
        """Looking at it is no use of the session, and does not wake it."""
        session.require_open()
        guest = session.guest
        if not session.state.machine.has_screen:
            raise ConflictError(f"The guest of session {session.record.id} has no screen. Open one on the desktop.")
        if guest is None or guest.camera is None:
            raise ConflictError(f"Session {session.record.id} is paused.")
        return guest.camera

    def answer(self, question: asks.SessionAsk) -> object:
        session = self._find(question.session)
        match question:
            case asks.ChangeSession():
                return self._change(session, question.change)
            case asks.ListCommands():
                return session.commands.all()
            case asks.AwaitCommand():
                # A terminal that was left open keeps asking too, and is no use of the session.
                if session.commands.get(question.command).state.command not in (asks.TERMINAL, asks.SSH):
                    session.used_at = time.monotonic()
                return session.commands.wait(question.command, question.seen, question.seconds)
            case asks.ShowFindings():
                return self._findings(session, question.command)
            case asks.ShowScreen():
                return self._screen(session).view(question.seen, question.seconds)
        with self._using(session) as guest:
            match question:
                case asks.StartCommand():
                    return work.start_command(session, guest, question)
                case asks.SteerCommand():
                    work.steer(session, guest, question)
                    return None
                case asks.UseScreen():
                    self._screen(session)
                    guest.slot.use_screen(question.actions)
                    return None
                case asks.PutFile():
                    return work.put_file(self._store, session, guest, question)
                case asks.ReadFile():
                    return work.read_file(session, guest, question)

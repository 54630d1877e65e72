"""The event source for the notes that a visit prints while it opens a page or a document."""

from blastcell.behaviour._sources.source import EventSource
from blastcell.config.profiles import USER_ID
from blastcell.model.guest.frames import Frame, FrameType


class VisitSource(EventSource):
    def read(self, seconds: float, frame: Frame) -> None:
        if frame.type != FrameType.STDOUT or self._state.role_of(frame.stream) != "visit":
            return
        visit = self._state.visit
        for note in visit.notes_in(frame.stream, frame.payload):
            pid = note.detail("pid")
            # The browser or the office program started before the trace did, so only this note names it.
            if note.what == "program" and visit.program is None and pid.isdecimal():
                visit.program = self._state.add_process(int(pid[:9]), USER_ID, "sample")
                visit.program.replace_program(note.subject, (note.subject,))
            visit.log(note, self._state.since_the_start(seconds), self._state.log)

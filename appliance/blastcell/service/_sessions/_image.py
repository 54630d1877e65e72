"""Making a container image a session's root, by the steps with which an analysis unpacks one."""

import posixpath

import msgspec

from blastcell.model.display import one_line, to_text
from blastcell.model.errors import BadInputError
from blastcell.model.evidence import PHASE_PLANNER, CommandNote
from blastcell.platforms.images import IMAGE_SCRIPTS, PLANNER
from blastcell.running.live.guest import RunningGuest
from blastcell.running.phases import Listed
from blastcell.service._sessions._session import KeptSession
from blastcell.service._sessions._work import absolute
from blastcell.store.sessions import output_path
from blastcell.store.store import Store

_MAX_STEPS = 140


def _carry_out(store: Store, session: KeptSession, guest: RunningGuest, step: CommandNote) -> bytes:
    """Run one step of unpacking, and return its output."""
    stream = guest.agent.new_stream()
    seconds = guest.limits.fetch_seconds
    command = session.commands.add("", stream, seconds, is_transfer=True, is_recorded=False).id
    guest.run(stream, msgspec.structs.replace(step, check="nothing"), {"PATH": "/usr/bin"}, "/", 0)
    guest.agent.flush()
    state = session.commands.wait(command, 2**62, seconds)
    output, errors = (output_path(store.home, session.record, command, name) for name in ("stdout", "stderr"))
    if state.exit_code != 0:
        error_line = (
            to_text(errors.read_bytes()).strip().rpartition("\n")[2] if state.stderr_bytes else "it took too long"
        )
        raise BadInputError(f"That is not a container image that can be unpacked: {one_line(error_line, 200)}")
    return output.read_bytes() if state.stdout_bytes else b""


def enter_image(store: Store, session: KeptSession, guest: RunningGuest, path: str) -> None:
    """Unpack an image in the guest and make it the session's root. Its entry point is not started."""
    for name in IMAGE_SCRIPTS:
        guest.install_script(name)
    waiting = [CommandNote("listing", (*PLANNER, absolute(session, path)), role=PHASE_PLANNER)]
    for _ in range(_MAX_STEPS):
        if not waiting:
            session.state.is_in_an_image = True
            session.state.sample_name = posixpath.basename(path)
            session.remember()
            return
        step = waiting.pop(0)
        output = _carry_out(store, session, guest, step)
        try:
            listed = msgspec.json.Decoder(Listed).decode_lines(output) if step.role == PHASE_PLANNER else []
        except (msgspec.DecodeError, UnicodeError) as error:
            raise BadInputError("The image's layers could not be listed.") from error
        waiting += (one.command() for one in listed if one.argv and one.role in ("tool", PHASE_PLANNER))
    raise BadInputError("The image has too many layers.")

"""What can be done in a session's running guest: commands and files."""

import io
import os
import posixpath

from blastcell.config._profiles import uid_of
from blastcell.model._display import one_line
from blastcell.model._errors import BadInputError, ConflictError
from blastcell.model._evidence import CommandNote
from blastcell.model._frames import MAX_PAYLOAD
from blastcell.model._sessions import SSH, TERMINAL, CommandState, PutFile, ReadFile, StartCommand, SteerCommand
from blastcell.running._launch_plan import login_environment
from blastcell.running.live._guest import RunningGuest
from blastcell.running.live._state import Supplied
from blastcell.service.sessions._session import KeptSession
from blastcell.store._store import Store

_TRANSFER_SECONDS = 60
_MAX_UPLOADS = 10_000
# systemd starts it, so that it is one of the guest's daemons, and only what it starts is traced. It goes by the name
# of a PAM service that lets root in: the API has already checked who is asking.
_SSH = """mkdir -p /run/setup; ln -sf /usr/sbin/sshd /run/setup/runuser
exec systemd-run --pipe --quiet --collect --property=KillMode=process /run/setup/runuser -i \
    -o PermitRootLogin=yes -o PermitEmptyPasswords=yes -o PrintLastLog=no"""


def phase_of(command: int) -> str:
    return f"command {command}"


def _absolute(session: KeptSession, path: str) -> str:
    return posixpath.normpath(posixpath.join(session.state.profile.incoming, path))


def start_command(session: KeptSession, guest: RunningGuest, order: StartCommand) -> CommandState:
    what = order.what
    state = session.state
    stream = guest.agent.new_stream()
    uid = 0 if what.ssh else uid_of(what.user)
    environment = login_environment(state.profile, uid, state.bait) | {
        "TERM": "xterm-256color" if what.terminal else "dumb"
    }
    if len(f"{what.command}{what.env}{what.cwd}".encode()) > MAX_PAYLOAD // 2:
        raise BadInputError("A command and its environment hold at most 512 KiB.")
    text = SSH if what.ssh else what.command or TERMINAL
    tracked = session.commands.add(text, stream, what.timeout, is_transfer=False, is_recorded=not what.ssh)
    if what.ssh:
        note = CommandNote(phase_of(tracked.id), ("/bin/sh", "-c", _SSH), role="lister", check="nothing")
    else:
        note = CommandNote(
            phase_of(tracked.id), ("/bin/bash", *(("-c", what.command) if what.command else ("-l",))), check="nothing"
        )
    stays_open = what.open_stdin or what.ssh
    folder = _absolute(session, what.cwd or "")
    how = {"stdin": bool(stays_open or order.stdin), "terminal": bool(what.terminal), "hidden": what.ssh, "leads": True}
    guest.run(stream, note, environment | what.env, folder, uid, **how)
    close_stdin = bool(order.stdin) and not (stays_open or what.terminal)
    steer(session, guest, SteerCommand(order.session, tracked.id, order.stdin, close_stdin, 0, what.terminal))
    return tracked


def steer(session: KeptSession, guest: RunningGuest, order: SteerCommand) -> None:
    tracked = session.commands.get(order.command)
    agent = guest.agent
    if order.terminal:
        agent.resize(tracked.stream, *order.terminal)
    for start in range(0, len(order.stdin), MAX_PAYLOAD):
        agent.write(tracked.stream, order.stdin[start : start + MAX_PAYLOAD])
    if order.close_stdin:
        agent.write(tracked.stream, b"")
    if order.signal:
        agent.signal(tracked.stream, order.signal)
    agent.flush()


def put_file(store: Store, session: KeptSession, guest: RunningGuest, order: PutFile) -> str:
    """Return its path. A copy is kept with the evidence, to be scanned."""
    path = _absolute(session, order.path)
    supplied = session.state.supplied
    if len(supplied) >= _MAX_UPLOADS:
        raise ConflictError(f"A session takes at most {_MAX_UPLOADS:,} uploads. Send an archive.")
    content = (store.folders.get(order.folder).files / order.sha256).read_bytes()
    if error := guest.put(path, io.BytesIO(content), order.mode, uid_of(order.user), is_sample=order.is_sample):
        raise BadInputError(f"Cannot write {one_line(path, 200)}: {os.strerror(error & 0xFFFF)}.")
    supplied.append(Supplied(path, store.folders.keep(session.folder, content), len(session.commands.all()) + 1))
    session.remember()  # If the appliance dies, the upload is still scanned.
    return path


def read_file(session: KeptSession, guest: RunningGuest, order: ReadFile) -> CommandState:
    """It is traced, because the run may have replaced these programs."""
    path = _absolute(session, order.path)
    stream = guest.agent.new_stream()
    listing = ("/usr/bin/find", f"{path}/", "-mindepth", "1", "-maxdepth", "1", "-printf", r"%y %s %m %T@ %f\0")
    seconds = guest.limits.scaled(_TRANSFER_SECONDS)
    tracked = session.commands.add(path, stream, seconds, is_transfer=True, is_recorded=False)
    note = CommandNote("download", listing if order.listing else ("/usr/bin/cat", path), role="lister", check="nothing")
    guest.run(stream, note, {}, "/", 0)
    guest.agent.flush()
    return tracked

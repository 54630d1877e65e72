"""What can be done in a session's running guest: commands and files."""

import io
import os
import posixpath

from blastcell.config._profiles import uid_of
from blastcell.model._display import name_to_text, one_line, text_to_name
from blastcell.model._errors import BadInputError, ConflictError
from blastcell.model._evidence import CommandNote
from blastcell.model._frames import MAX_PAYLOAD
from blastcell.model._sessions import SSH, TERMINAL, CommandState, PutFile, ReadFile, StartCommand, SteerCommand, User
from blastcell.running._launch_plan import login_environment
from blastcell.running.live._guest import RunningGuest
from blastcell.running.live._state import Supplied
from blastcell.service.sessions._session import KeptSession
from blastcell.store._store import Store

_TRANSFER_SECONDS = 60
_LOOK_SECONDS = 5
_MAX_UPLOADS = 10_000
# It fails if anything but a waiting shell is on a pseudo-terminal. Their devices have the major numbers from 136.
_AT_REST = """for file in /proc/[0-9]*/stat; do
    read -r line < "$file" || continue
    set -- ${line##*) }
    [ $(($5 >> 8 & 4095)) -ge 136 ] || continue
    case $line in *"("bash") S"* | *"("sh") S"* | *"("su") S"* | *"("sudo") S"*) ;; *) exit 1 ;; esac
done 2> /dev/null"""
# systemd starts it, so that it is one of the guest's daemons, and only what it starts is traced. It goes by the name
# of a PAM service that lets root in: the API has already checked who is asking.
_SSH = """mkdir -p /run/setup; ln -sf /usr/sbin/sshd /run/setup/runuser
exec systemd-run --pipe --quiet --collect --property=KillMode=process /run/setup/runuser -i \
    -o PermitRootLogin=yes -o PermitEmptyPasswords=yes -o PrintLastLog=no"""


def phase_of(command: int) -> str:
    return f"command {command}"


def _absolute(session: KeptSession, path: str, user: User = "root") -> str:
    r"""As a shell of that user's would read it. \xNN stands for a byte that is not UTF-8, as it does in a listing."""
    profile = session.state.profile
    homes = {"~root": "/root", f"~{profile.user}": f"/home/{profile.user}"}
    homes["~"] = homes["~root" if user == "root" else f"~{profile.user}"]
    first, slash, rest = text_to_name(path).partition("/")
    return posixpath.normpath(posixpath.join(profile.incoming, homes.get(first, first) + slash + rest))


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
    folder = _absolute(session, what.cwd or "", what.user)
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
    path = _absolute(session, order.path, order.user)
    shown = name_to_text(path)
    supplied = session.state.supplied
    if len(supplied) >= _MAX_UPLOADS:
        raise ConflictError(f"A session takes at most {_MAX_UPLOADS:,} uploads. Send an archive.")
    content = (store.folders.get(order.folder).files / order.sha256).read_bytes()
    if error := guest.put(path, io.BytesIO(content), order.mode, uid_of(order.user), is_sample=order.is_sample):
        raise BadInputError(f"Cannot write {one_line(shown, 200)}: {os.strerror(error & 0xFFFF)}.")
    supplied.append(Supplied(shown, store.folders.keep(session.folder, content), len(session.commands.all()) + 1))
    if order.is_sample:
        session.state.sample_name = posixpath.basename(shown)
    session.remember()  # If the appliance dies, the upload is still scanned.
    return shown


def read_file(session: KeptSession, guest: RunningGuest, order: ReadFile) -> CommandState:
    """It is traced, because the run may have replaced these programs."""
    path = _absolute(session, order.path)
    stream = guest.agent.new_stream()
    listing = ("/usr/bin/find", f"{path}/", "-mindepth", "1", "-maxdepth", "1", "-printf", r"%y %s %m %T@ %f\0")
    seconds = guest.limits.scaled(_TRANSFER_SECONDS)
    tracked = session.commands.add(name_to_text(path), stream, seconds, is_transfer=True, is_recorded=False)
    guest.look(stream, "download", listing if order.listing else ("/usr/bin/cat", path))
    return tracked


def has_a_busy_terminal(session: KeptSession, guest: RunningGuest) -> bool:
    """Only the guest can tell. By lying it stays awake, which its owner's quota of time ends."""
    if not any(one.command in (TERMINAL, SSH) and one.exit_code is None for one in session.commands.all()):
        return False
    stream = guest.agent.new_stream()
    seconds = guest.limits.scaled(_LOOK_SECONDS)
    tracked = session.commands.add("", stream, seconds, is_transfer=True, is_recorded=False)
    guest.look(stream, "download", ("/bin/sh", "-c", _AT_REST))
    return session.commands.wait(tracked.id, 0, seconds).exit_code != 0

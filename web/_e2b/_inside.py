"""Reading what every request to the inside of a sandbox names: the sandbox, a user, and paths."""

import posixpath

from flask import request

from blastcell.model.display import one_line
from blastcell.model.errors import BadInputError
from blastcell.model.guest.command_text import User
from blastcell.model.sessions import AGENT_HOME
from blastcell.store.sessions import SessionRecord

from .._sessions import actions as sessions
from .refusals import not_running


def sandbox() -> SessionRecord:
    """Return the request's sandbox. Raise an error unless it is running, or resumes when it is used."""
    record = sessions.own_session(request.headers.get("E2b-Sandbox-Id", 0, int))
    if record.status == "closed":
        raise not_running(f"{record.note or 'It was killed.'} Its report is analysis {record.analysis}.")
    if record.status == "paused" and record.is_held:
        raise not_running("It is paused. Connect to it first.")
    return record


def user() -> User:
    basic = request.authorization
    name = request.args.get("username") or (basic.username if basic and basic.type == "basic" else None) or "user"
    if name not in ("root", "user"):
        raise BadInputError(f"A sandbox has the users root and user, and no {one_line(name, 40)}.")
    return "root" if name == "root" else "user"


def absolute(record: SessionRecord, path: str) -> str:
    """Make a path absolute. A relative one begins in the user's home."""
    users_home = AGENT_HOME if record.terms.has_agent_home else "~"
    home = "/root" if user() == "root" else users_home
    in_the_home = path[2:] if path == "~" or path.startswith("~/") else path
    return posixpath.normpath(posixpath.join(home, in_the_home))

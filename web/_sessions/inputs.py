"""The schemas of requests about sessions."""

from typing import Any, TypeVar
from urllib.parse import parse_qs

import msgspec
from apiflask import Schema, fields
from apiflask.validators import Length, OneOf, Range, Regexp
from flask import request
from marshmallow import RAISE, post_load

from blastcell.model.errors import BadInputError
from blastcell.model.guest.cells import MAX_CODE, Cell
from blastcell.model.guest.command_text import MAX_COMMAND, MAX_SECONDS
from blastcell.model.guest.screen import MAX_ACTIONS, MAX_TYPED
from blastcell.model.job import AUTO, Options
from blastcell.model.sessions import TEMPLATE_NAME, Exec, SteerCommand, UseScreen

from .._inputs import Query, described, number

T = TypeVar("T")


def _user() -> fields.String:
    return fields.String(
        load_default="root", validate=OneOf(["root", "user"]), metadata=described("The account in the guest.")
    )


def _terminal(description: str) -> "fields.List[int]":
    return fields.List(
        fields.Integer(validate=Range(1, 1000)), validate=Length(equal=2), metadata=described(description)
    )


def _flag(description: str) -> fields.Boolean:
    return fields.Boolean(load_default=False, metadata=described(description))


class _Body(Schema):
    class Meta:
        unknown = RAISE


class NewSession(_Body):
    profile = fields.String(load_default=AUTO, metadata=described("The guest to use."))
    network = fields.String(
        load_default="simulated", metadata=described("`simulated`, `none`, or the name of an allowlist.")
    )
    template = fields.String(
        load_default="", metadata=described("Start from a template of yours, which sets the guest and the network.")
    )
    image = _flag("The `file` is a container image, and is to be the root of the session's commands and paths.")
    stop_on_malicious = _flag("Close the session as soon as its verdict is `malicious`.")


class TemplateFields(_Body):
    name = fields.String(
        required=True,
        validate=Regexp(TEMPLATE_NAME, error="Use up to 63 small letters, digits, dots, hyphens and underscores."),
        metadata=described("A name that you have already used is refused."),
    )
    replace = fields.Boolean(load_default=False, metadata=described("Replace your template of that name."))


class CodeFields(_Body):
    code = fields.String(required=True, validate=Length(max=MAX_CODE))
    language = fields.String(load_default="python", validate=OneOf(["python", "javascript", "bash"]))
    env = fields.Dict(
        keys=fields.String(), values=fields.String(), metadata=described("More variables, for this cell.")
    )
    timeout = fields.Float(
        load_default=Options().timeout,
        validate=Range(0, MAX_SECONDS, min_inclusive=False),
        metadata=described("Interrupt it after this many seconds."),
    )


class ExecFields(_Body):
    command = fields.String(validate=Length(max=MAX_COMMAND), metadata=described("The command, which `bash -c` runs."))
    stdin = fields.String(load_default="", metadata=described("Its input, as text."))
    env = fields.Dict(keys=fields.String(), values=fields.String(), metadata=described("More variables."))
    cwd = fields.String(metadata=described("The folder to start in. The default is /home/deploy/incoming."))
    user = _user()
    timeout = fields.Float(
        validate=Range(0, MAX_SECONDS, min_inclusive=False),
        metadata=described(
            f"Kill it after this many seconds. The default is {Options().timeout}, or none in the background."
        ),
    )
    background = _flag("Answer at once, with the command's id.")
    stream = _flag("Answer with one JSON object to a line: `stdout` or `stderr` as they come, then `exit_code`.")
    open_stdin = _flag("Leave its input open, to send more.")
    terminal = _terminal("Give it a terminal of these rows and columns. With no command, it is a login shell.")
    ssh = _flag("In place of a command: its input and output are a connection to an SSH server in the guest.")


class SteerFields(_Body):
    stdin = fields.String(load_default="", metadata=described("More input, in base64."))
    close_stdin = _flag("End its input.")
    signal = number("Send this signal to it and what it started.", 1, 64)
    terminal = _terminal("Its terminal's new rows and columns.")


class _ActionFields(_Body):
    action = fields.String(required=True, validate=OneOf(["move", "press", "release", "click", "key", "type"]))
    x = fields.Float(validate=Range(0, 1), metadata=described("As a share of the screen's width."))
    y = fields.Float(validate=Range(0, 1), metadata=described("As a share of its height."))
    button = fields.String(validate=OneOf(["left", "middle", "right", "wheel-up", "wheel-down"]))
    text = fields.String(
        validate=Length(max=MAX_TYPED), metadata=described("What to type, or a key such as `Enter` or `ctrl+l`.")
    )


class ScreenFields(_Body):
    actions = fields.List(fields.Nested(_ActionFields), required=True, validate=Length(max=MAX_ACTIONS))


class ScreenQuery(Query):
    seen = number("The `Screen-Version` of the picture that you have.", load_default=0, most=2**53)
    wait = fields.Float(
        load_default=5, validate=Range(min=0), metadata=described("Wait up to this long, at most 30 s, for another.")
    )


class OutputQuery(Query):
    stdout_at = number("How many bytes of its output you have.", load_default=0, most=2**53)
    stderr_at = number("How many bytes of its errors you have.", load_default=0, most=2**53)
    wait = fields.Float(
        load_default=0, validate=Range(min=0), metadata=described("Wait up to this long, at most 30 s, for more.")
    )


class PathQuery(Query):
    path = fields.String(
        load_default=".",
        validate=Length(max=4096),
        metadata=described(r"Absolute, from `~`, or from /home/deploy/incoming. `\xNN` is a byte that is not UTF-8."),
    )

    @post_load
    def _keep_bytes(self, loaded: dict[str, Any], **_: object) -> dict[str, Any]:
        """Keep a path's bytes that are not UTF-8. Werkzeug leaves them quoted, like a name with % in it."""
        sent = parse_qs(request.query_string.decode(errors="backslashreplace"), errors="backslashreplace")
        return loaded | {"path": sent["path"][0]} if "path" in sent else loaded


class UploadQuery(PathQuery):
    mode = fields.String(
        load_default="644", validate=Regexp(r"^[0-7]{3,4}\Z"), metadata=described("The file's permissions, in octal.")
    )
    user = _user()


class FindingsQuery(Query):
    command = number("Only what this command, and what it started, did.", 1)


def checked(given: object, shape: type[T]) -> T:
    """Convert input to a request for the pipeline. Raise BadInputError if the pipeline would refuse it."""
    try:
        msgspec.json.encode(given)
        return msgspec.convert(given, shape)
    except (msgspec.ValidationError, UnicodeError) as error:
        raise BadInputError(str(error).replace("`$.", "`")) from error


def to_exec(given: dict[str, Any]) -> tuple[Exec, bytes]:
    lasting = given["background"] or given["ssh"] or "terminal" in given
    what = checked({"timeout": None if lasting else Options().timeout} | given, Exec)
    return what, given["stdin"].encode()


def to_screen_use(session: int, given: dict[str, Any]) -> UseScreen:
    return checked(given | {"session": session}, UseScreen)


def to_steering(session: int, command: int, given: dict[str, Any]) -> SteerCommand:
    """Make the request that sends a command input or a signal. msgspec decodes `stdin` from base64."""
    return checked(given | {"session": session, "command": command}, SteerCommand)


def to_cell(given: dict[str, Any]) -> Cell:
    return checked(given | {"context": {"language": given["language"]}}, Cell)

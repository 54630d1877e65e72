"""The schemas of requests. The API's specification is generated from them, and the pages' forms use them too."""

import shlex
from collections.abc import Mapping
from typing import Any, get_args

import msgspec
from apiflask import Schema, fields
from apiflask.validators import Length, OneOf, Range
from marshmallow import EXCLUDE, RAISE, ValidationError, pre_load
from werkzeug.datastructures import FileStorage, MultiDict

from blastcell.evidence.folders import Upload
from blastcell.model.api import Priority
from blastcell.model.errors import BadInputError
from blastcell.model.job import Options, parse_options
from blastcell.platforms.kinds import LAUNCHER_NAMES
from blastcell.store.history.analyses import MAX_ID
from blastcell.store.history.query import MAX_QUERY
from blastcell.store.submissions import MAX_FILES

MAX_WAIT = 60
_REPEATED_FIELDS = {"passwords": "password", "members": "member"}  # A form repeats such a field for each value.


def described(description: str) -> dict[str, str]:
    return {"description": description}


def number(description: str, least: int = 0, most: int = MAX_ID, **more: Any) -> fields.Integer:
    return fields.Integer(validate=Range(least, most), metadata=described(description), **more)


def _limit(default: int, most: int) -> fields.Integer:
    return number("How many entries a page holds.", 1, most, load_default=default)


def _after() -> fields.Integer:
    return number("The `next` of the page before.")


def _option_field(name: str, schema: dict[str, Any]) -> "fields.Field[Any]":
    """Make the form field for one of the `Options`. `parse_options` checks its limits."""
    documented = {key: value for key, value in schema.items() if key not in ("type", "items", "pattern")}
    if schema.get("type") == "array":
        return fields.List(fields.String(), data_key=_REPEATED_FIELDS.get(name), metadata=documented)
    choices = LAUNCHER_NAMES if name == "launcher" else schema.get("enum")  # The model does not know the launchers.
    if choices:
        return fields.String(validate=OneOf(choices), metadata=documented)
    return (fields.Integer if schema.get("type") == "integer" else fields.String)(metadata=documented)


def _option_fields() -> Any:
    """Return a schema with a field for each of the `Options`, but for those that come as files."""
    options = msgspec.json.schema(Options)["$defs"]["Options"]["properties"]
    uploaded = ("stages", "attachments")
    return Schema.from_dict({name: _option_field(name, one) for name, one in options.items() if name not in uploaded})


class RunFields(_option_fields()):  # type: ignore[misc]
    class Meta:
        unknown = RAISE

    stage = fields.List(
        fields.File(),  # type: ignore[no-untyped-call]
        load_default=list,
        metadata=described("A file to serve when the sample downloads its `stage_url`, or else its file name."),
    )
    stage_url = fields.List(fields.String(), load_default=list, metadata=described("One for each `stage`, in order."))
    attachment = fields.List(
        fields.File(),  # type: ignore[no-untyped-call]
        load_default=list,
        metadata=described(
            "A file to put beside the sample. Those of a package are installed first, as its dependencies."
        ),
    )
    priority = fields.String(
        load_default="normal",
        validate=OneOf(get_args(Priority)),
        metadata=described("Uploads from the web UI go ahead of all three."),
    )


class SubmitFields(RunFields):
    file = fields.List(
        fields.File(),  # type: ignore[no-untyped-call]
        load_default=list,
        validate=Length(max=MAX_FILES),
        metadata=described("The sample. Repeat the field for more; all are accepted, or none."),
    )
    url = fields.List(
        fields.String(),
        load_default=list,
        validate=Length(max=MAX_FILES),
        metadata=described("A URL as the sample. The guest fetches its `stage` and runs that."),
    )
    reuse = fields.Boolean(
        load_default=False, metadata=described("Answer with an earlier analysis of the same file, options and rules.")
    )


class IdempotencyHeader(Schema):
    key = fields.String(
        data_key="Idempotency-Key",
        validate=Length(1, 200),
        metadata=described("Repeating a request with the same key gives the same analyses, for as long as they exist."),
    )


class Query(Schema):
    class Meta:
        unknown = EXCLUDE

    @pre_load
    def _drop_blanks(self, given: Mapping[str, str], **_: object) -> dict[str, str]:
        return {name: given[name] for name in given if given[name] != ""}


class WaitQuery(Query):
    wait = fields.Float(
        load_default=0,
        validate=Range(min=0),
        metadata=described(
            f"Wait up to this many seconds for the analysis to end. More than {MAX_WAIT} counts as that."
        ),
    )


class PageQuery(Query):
    limit = _limit(50, 500)
    after = _after()


class SearchQuery(PageQuery):
    q = fields.String(
        load_default="",
        validate=Length(max=MAX_QUERY),
        metadata=described("Words that must all match, such as a hash, `verdict:malicious` or `domain:evil.example`."),
    )


class AuditQuery(SearchQuery):
    q = fields.String(load_default="", metadata=described("Text that an entry must contain."))


class RevisionQuery(Query):
    revision = number("An earlier revision, from before a rescore.", 1)


class ListQuery(RevisionQuery):
    limit = _limit(200, 5000)
    after = _after()


class EventQuery(ListQuery):
    q = fields.String(metadata=described("Text that the subject, program or details must contain, in any case."))
    words = fields.String(metadata=described("Words that must all be there, in any order. They may be defanged."))
    without = fields.String(metadata=described("Words of which none may be there."))
    action = fields.String(metadata=described("Such as `exec`, `write` or `connect`; or several, with commas."))
    result = fields.String(validate=OneOf(["ok", "failed"]), metadata=described("Whether it succeeded."))
    order = fields.String(
        validate=OneOf(["id", "time"]), metadata=described("The default is `id`, by which the network's come last.")
    )
    process = number("The id of a process in the report.")


def load(schema: type[Schema], given: Mapping[str, object] | MultiDict[str, str]) -> dict[str, Any]:
    """Validate a page's input. The API's routes declare their schemas instead."""
    try:
        loaded: dict[str, Any] = schema().load(given)
    except ValidationError as error:
        messages = (f"{name}: {' '.join(map(str, problems))}" for name, problems in error.normalized_messages().items())
        raise BadInputError(" ".join(messages)) from error
    return loaded


def options_from(given: Mapping[str, object], base: Options) -> Options:
    known = msgspec.structs.asdict(base)
    known |= {name: value for name, value in given.items() if name in known}
    return parse_options(known)


def split_arguments(text: str) -> list[str]:
    try:
        return shlex.split(text)
    except ValueError as error:
        raise BadInputError(f"The arguments are not quoted as a shell would want: {error}.") from error


def uploads(files: list[FileStorage]) -> list[Upload]:
    return [Upload(file.filename or "sample", file.stream) for file in files]


def samples(files: list[FileStorage], urls: list[str]) -> list[Upload]:
    if not (files or urls):
        raise BadInputError("file: Send the sample as a multipart file, as with curl -F file=@PATH, or give a url.")
    return [*uploads(files), *map(Upload.of_url, urls)]


def stages(files: list[FileStorage], urls: list[str]) -> tuple[Upload, ...]:
    if urls and len(urls) != len(files):
        raise BadInputError("Give one stage_url for each stage.")
    return tuple(Upload(urls[at] if urls else file.filename or "", file.stream) for at, file in enumerate(files))

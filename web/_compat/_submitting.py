"""Their options, as ours. What has no meaning here is named in the answer, the task and the report."""

import hashlib
import shlex
from collections.abc import Sequence

from flask import request

from blastcell.config._profiles import profile_names
from blastcell.evidence._folders import Upload
from blastcell.model._display import one_line, refang
from blastcell.model._errors import BadInputError, ConflictError
from blastcell.model._job import AUTO, MAX_TIMEOUT, parse_options
from blastcell.platforms._kinds import KINDS
from blastcell.store._analyses import AnalysisRecord
from blastcell.store._listing import labels_of, set_labels
from blastcell.store._submissions import Order

from .._access import actor
from .._backend import backend
from ._tasks import Json, by_hash, option_pairs

NOT_UNIQUE = "Not unique, as unique option set on submit or in conf/web.conf"  # IntelOwl compares with this.
_TRUE = ("true", "yes", "1", "on")
_FALSE = ("", "false", "none", "no", "0", "off")
# Packages that name a kind of file, which its content tells better.
_BY_CONTENT = {
    "",
    "generic",
    "exe",
    "dll",
    "elf",
    "js",
    "batch",
    "archive",
    "zip",
    "rar",
    "7z",
    "tar",
    "iso",
    "eml",
    "wget",
}
_ECHOED = (
    "custom",
    "owner",
    "machine",
    "package",
    "platform",
    "options",
    "route",
    "tlp",
    "tags",
    "tags_tasks",
    "clock",
)
_UNDERSTOOD = {*_ECHOED, "timeout", "priority", "unique", "url", "strings", "dlnexec"} - {"clock", "tags"}


class NotUniqueError(ConflictError):
    pass


def _whole_number(name: str) -> int:
    try:
        return int(request.form.get(name, "").strip()[:9] or 0)
    except ValueError:
        raise BadInputError(f"{name} must be a whole number.") from None


def _inner_options(given: Json, ignored: list[str]) -> None:
    for name, value in option_pairs(request.form.get("options", "")).items():
        if name == "arguments":
            try:
                given["args"] = [*given.get("args", ()), *shlex.split(value)]
            except ValueError as error:
                raise BadInputError(f"options: The arguments are not quoted as a shell would want: {error}.") from error
        elif name == "function":
            given["args"] = [value, *given.get("args", ())]
        elif name in ("password", "file"):
            given["passwords" if name == "password" else "members"] = [value]
        else:
            ignored.append(f"options.{name}")


def _order() -> tuple[Order, Json]:
    form = request.form
    given = Json()
    ignored = [name for name, value in form.items() if name not in _UNDERSTOOD and value.strip().lower() not in _FALSE]
    if (timeout := _whole_number("timeout")) > 0:
        given["timeout"] = min(timeout, MAX_TIMEOUT)
        ignored += [f"timeout over {MAX_TIMEOUT}"] * (timeout > MAX_TIMEOUT)
    if (package := form.get("package", "").lower()) not in _BY_CONTENT:
        given["launcher"] = package if package in KINDS else AUTO
        ignored += [f"package={package}"] * (package not in KINDS)
    if (machine := form.get("machine", "")) in profile_names(backend().home):
        given["profile"] = machine
    elif machine.lower() not in ("", "first", "all", AUTO):
        ignored.append(f"machine={machine}")
    if (route := form.get("route", "").lower()) in ("none", "drop"):
        given["network"] = "none"
    elif route not in ("", "inetsim", "false"):
        ignored.append(f"route={route}")
    ignored += (
        [f"platform={form['platform']}"] if form.get("platform", "").lower() not in ("", "linux", "windows") else []
    )
    _inner_options(given, ignored)

    priority = _whole_number("priority")
    sent: Json = {name: form[name][:2000] for name in _ECHOED if form.get(name)}
    sent |= {name: form.get(name, "").lower() in _TRUE for name in ("memory", "enforce_timeout")}
    sent |= {"timeout": timeout, "priority": priority or 1, "ignored": [one_line(name, 80) for name in ignored[:50]]}
    return Order(actor(), "api", parse_options(given), "high" if priority > 1 else "normal"), sent


def url_sample(text: str) -> Upload:
    """Their clients often send a bare host name."""
    return Upload.of_url(text if "://" in refang(text) else f"http://{text.strip()}")


def _require_new(sample: Upload) -> None:
    digest = hashlib.file_digest(sample.content, "sha256").hexdigest()  # type: ignore[call-overload]
    sample.content.seek(0)
    if by_hash("sha256", digest):
        raise NotUniqueError(NOT_UNIQUE)


def submit(samples: Sequence[Upload]) -> tuple[list[int], list[str]]:
    """Return the ids, and the options that were ignored."""
    order, sent = _order()
    for sample in samples if request.form.get("unique", "").lower() in _TRUE else ():
        _require_new(sample)
    numbers = [taken.analysis.id for taken in backend().submissions.submit(samples, order)]
    for number in numbers:
        set_labels(backend().store.db, number, sent)
    return numbers, sent["ignored"]


def reschedule(analysis: AnalysisRecord, priority: int = 1) -> int:
    db = backend().store.db
    order = Order(actor(), "api", analysis.options, "high" if priority > 1 else "normal")
    number = backend().submissions.rerun(analysis, order).analysis.id
    set_labels(db, number, labels_of(db, analysis.id))
    return number

"""Which dormant code matters. Large libraries are full of sensitive calls, so the flow and its destination decide."""

import ipaddress
import re
from collections.abc import Iterator

from blastcell.model.code import Check, Operation
from blastcell.model.secrets import belongs_to

_HARMFUL_KINDS = ("run_download", "remote_shell", "persist", "destroy", "tamper")
# Services that hand whatever is sent to them to whoever made the address.
_DROP_BOXES = re.compile(
    r"(?i)(webhook\.site|requestbin\.\w+|pipedream\.net|ngrok(-free)?\.(io|app)|oast(ify)?\.\w+|interact\.sh"
    r"|burpcollaborator\.net|trycloudflare\.com|transfer\.sh|pastebin\.com/raw|discord(app)?\.com/api/webhooks/\d"
    r"|api\.telegram\.org/bot\d)"
)
_NAMING = ("==", "contains")
_ORDINARY_NAMES = ("root", "localhost", "c", "posix", "utc")
_OF_THE_MACHINE = (
    "date",
    "host name",
    "user",
    "locale",
    "time zone",
    "platform",
    "variable",
    "processors",
    "memory",
    "random",
)


def checks_of(operation: Operation) -> Iterator[Check]:
    return (check for guard in operation.guards for check in guard.checks)


def _is_a_trigger(check: Check) -> bool:
    """Tell whether a check singles out one time or one victim, which ordinary software has little reason to do."""
    if check.subject == "date":
        is_a_moment = "%Y" in check.name or "%F" in check.name or check.name == "%s" or "%m" in check.name
        return is_a_moment and check.operator in ("==", "contains", ">", ">=") and len(check.value) >= 4
    is_about_the_victim = check.subject in ("host name", "user", "locale", "time zone") and not check.name
    return is_about_the_victim and check.operator in _NAMING and check.value.lower() not in _ORDINARY_NAMES


def has_trigger(operation: Operation) -> bool:
    """Tell whether an operation in source waits for a date, or for one particular host, user or country."""
    return bool(operation.line) and any(map(_is_a_trigger, checks_of(operation)))


def is_theft(operation: Operation) -> bool:
    """Tell whether an operation sends a secret to a host that the secret is not meant for."""
    return operation.kind == "send_secret" and not belongs_to(operation.secret, operation.host)


def _is_a_bare_address(host: str) -> bool:
    try:
        ipaddress.ip_address(host)
    except ValueError:
        return False
    return host not in ("1.1.1.1", "8.8.8.8", "8.8.4.4", "1.2.3.4") and not host.startswith(
        ("0.", "100.100.", "22", "23", "25")
    )


def waits_for_something(operation: Operation) -> bool:
    """Tell whether code that starts by itself holds an operation back until the machine, or a visitor, is right."""
    subjects = {check.subject for check in checks_of(operation) if check.operator not in ("unset", "lacks", "!=")}
    return not operation.function and not subjects.isdisjoint((*_OF_THE_MACHINE, "file", "folder", "key", "event"))


def matters(operation: Operation) -> bool:
    """Tell whether an operation prevents `clean` for as long as no run has shown it."""
    if operation.kind in _HARMFUL_KINDS or is_theft(operation) or has_trigger(operation):
        return True
    if operation.kind != "contact":
        return False
    is_at_start = not operation.function and not any(check.subject == "main" for check in checks_of(operation))
    goes_to_an_address = is_at_start and _is_a_bare_address(operation.host)
    return operation.hides_host or goes_to_an_address or bool(_DROP_BOXES.search(operation.target))

"""Saying in words what an operation does, and under which condition."""

import contextlib
from datetime import UTC, datetime

from blastcell.model.code import UNKNOWN_TEXT, WHOLE_ENVIRONMENT, Check, Guard, Operation
from blastcell.model.display import one_line

_MAX_CONDITIONS = 4
_DATE_PARTS = {"%Y": "the year", "%m": "the month", "%d": "the day of the month", "%H": "the hour"}
_DATE_PARTS |= dict.fromkeys(("%w", "%u", "%_w", "%a", "%A"), "the day of the week")
_DATE_PARTS["%_m"] = "the month, counted from 0,"
_SUBJECTS = {
    "host name": "the host name",
    "user": "the user",
    "locale": "the locale",
    "time zone": "the time zone",
    "platform": "the platform",
    "processors": "the number of processors",
    "memory": "the size of memory",
    "random": "a random draw",
    "key": "the key",
}
_COMPARISONS = {
    "==": "is {}",
    "!=": "is not {}",
    "<": "is below {}",
    "<=": "is at most {}",
    ">": "is above {}",
    ">=": "is {} or more",
    "contains": "contains {}",
    "lacks": "does not contain {}",
    "set": "is set",
    "unset": "is not set",
}
_IN_TIME = {"<": "is before {}", "<=": "is {} or earlier", ">": "is after {}", ">=": "is {} or later"}
_PLATFORM_NAMES = {"windows": "Windows", "macos": "macOS"}


def platform_named(value: str) -> str:
    """Return "windows" or "macos" for any language's name for one, and otherwise an empty text."""
    name = value.lower()
    if "darwin" in name or name.startswith(("mac", "osx")):
        return "macos"
    return "windows" if name == "nt" or any(word in name for word in ("win", "mingw", "msys")) else ""


def _subject(check: Check) -> str:
    match check.subject:
        case "date":
            return _DATE_PARTS.get(check.name, "the date")
        case "variable":
            return f"the variable {check.name}"
        case "argument":
            return "the number of arguments" if check.name == "#" else "an argument"
        case "user" if check.name:
            return "the user's id"
        case "file":
            return f"the content of {check.name}"
    return _SUBJECTS.get(check.subject, check.subject)


def _value(check: Check) -> str:
    if check.subject == "date" and check.name == "%s":
        with contextlib.suppress(ValueError, OverflowError, OSError):
            seconds = float(check.value)
            return f"{datetime.fromtimestamp(seconds / 1000 if seconds > 1e11 else seconds, UTC):%Y-%m-%d}"
    return _PLATFORM_NAMES.get(platform_named(check.value), check.value) if check.subject == "platform" else check.value


def describe_check(check: Check) -> str:
    """Write a check as a clause, such as "the year is 2029 or later"."""
    if check.subject in ("file", "folder", "program") and check.operator in ("set", "unset"):
        return f"the {check.subject} {check.name} {'exists' if check.operator == 'set' else 'does not exist'}"
    if check.subject == "event":
        return f"the page gets a {check.name} event"
    if check.subject == "main":
        return "the file is started as a program" if check.operator in ("==", "set") else "the file is imported"
    wordings = _COMPARISONS | _IN_TIME if check.subject == "date" else _COMPARISONS
    operator = {"contains": "==", "lacks": "!="}.get(check.operator) if check.subject == "platform" else None
    return f"{_subject(check)} {wordings[operator or check.operator].format(_value(check))}"


def _describe_guard(guard: Guard) -> list[str]:
    if not guard.line:
        guesses = " or ".join(
            dict.fromkeys(_subject(check).removeprefix("the content of ") for check in guard.checks[:3])
        )
        return [f"a condition that cannot be read holds{f', perhaps one on {guesses}' if guesses else ''}"]
    if guard.checks:
        return [describe_check(check) for check in guard.checks]
    return [f"the condition in line {guard.line} holds ({' '.join(guard.text.split())})"] if guard.text else []


def condition_of(operation: Operation, *, is_started: bool) -> str:
    """Write what must hold for an operation to happen. `is_started` says whether the run starts its file."""
    clauses = []
    if operation.function:
        is_named = UNKNOWN_TEXT not in operation.function and operation.function != "default"
        clauses.append(f"the function {operation.function} is called" if is_named else "its function is called")
    elif not is_started:
        clauses.append(f"{operation.start_file} is started")
    understood_first = sorted(operation.guards, key=lambda guard: not guard.checks)
    clauses += (clause for guard in understood_first for clause in _describe_guard(guard))
    distinct = list(dict.fromkeys(clauses))[:_MAX_CONDITIONS]
    return one_line(" and ".join(distinct).replace(UNKNOWN_TEXT, "…"), 400) or "the program gets that far"


def _secret(secret: str) -> str:
    if secret == WHOLE_ENVIRONMENT:
        return "all environment variables"
    return f"the variable {secret[1:]}" if secret.startswith("$") else secret


def does(operation: Operation) -> str:
    """Write what an operation does, beginning with a verb."""
    host = operation.host or "a host that could not be worked out"
    is_a_path = operation.target.startswith(("/", "~", UNKNOWN_TEXT))
    sentences = {
        "send_secret": f"sends {_secret(operation.secret)} to {host}",
        "run_download": f"runs what it gets from {operation.host or operation.target}",
        "remote_shell": f"gives {host} a shell",
        "persist": f"installs itself {'in' if is_a_path else 'with'} {operation.target}",
        "destroy": f"deletes {operation.target}" if is_a_path else f"destroys data with {operation.target}",
        "tamper": f"changes {operation.target}" if is_a_path else f"weakens the system with {operation.target}",
        "contact": f"contacts {host}" + (", whose name it builds from pieces" if operation.hides_host else ""),
        "read_secret": f"reads {_secret(operation.secret)}",
        "run": f"runs {operation.target or 'a command or code that could not be worked out'}",
        "capability": f"can {operation.target}",
    }
    return one_line(sentences[operation.kind].replace(UNKNOWN_TEXT, "…"), 400)

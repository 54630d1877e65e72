"""From an operation's checks to the variation of the machine under which they hold.

The checks come from a sample, so each value is checked for its form before it goes into a variation.
"""

import re
from collections.abc import Sequence
from typing import Any

from msgspec.structs import replace

from blastcell.dormant._dates import moment_for
from blastcell.dormant.footprint import Footprint
from blastcell.dormant.sentences import platform_named
from blastcell.model.code import UNKNOWN_TEXT, Check, Variation

_MAX_STARTS = 10
_USUAL_STARTS = 3
_MAX_PROCESSORS = 512
_LARGE_MEMORY_GIB = 1024
_NAME = re.compile(r"\w[\w.-]{0,62}", re.ASCII)
_VARIABLE = re.compile(r"[A-Za-z_]\w{0,99}", re.ASCII)
_PATH = re.compile(r"(?!/(proc|sys|dev)/)[^\0\n]{1,400}")
_POSITIVE = ("==", "contains", "set", ">", ">=")
_COUNTRIES = {
    "en": "US",
    "zh": "CN",
    "ja": "JP",
    "ko": "KR",
    "uk": "UA",
    "fa": "IR",
    "he": "IL",
    "be": "BY",
    "ar": "SA",
}


def _number(check: Check) -> float | None:
    """Return a number that meets a check, if the check compares with one."""
    if not re.fullmatch(r"-?[0-9]{1,15}(\.[0-9]{1,15})?", check.value):
        return None
    return float(check.value) + {">": 1, "<": -1, "!=": 1}.get(check.operator, 0)


def _text(check: Check) -> str:
    number = _number(check)
    return f"{number:.0f}" if number is not None and check.operator in (">", "<") else check.value.replace("\0", "")


def _host_name(part: str) -> str:
    """Complete the beginning or the end of a host's name to a whole one."""
    return re.sub(r"(?<=[.-])$", "01", re.sub(r"^(?=[.-])", "pc", part))


def _locale(value: str) -> str:
    found = re.match(r"([A-Za-z]{2})(?:[_-]([A-Za-z]{2}))?", value)
    if found is None:
        return ""
    language = found[1].lower()
    return f"{language}_{(found[2] or _COUNTRIES.get(language, language)).upper()}"


def _draw(check: Check) -> tuple[float, int]:
    try:
        low, size = map(float, check.name.split())
        wanted = float(check.value or 0)
        if check.operator == "==" and low <= wanted < low + size:
            return (wanted - low + 0.5) / size, int(wanted)
        is_high = check.operator in (">", ">=", "set") or (check.operator == "!=" and wanted == low)
        return (0.999999, int(low + size - 1)) if is_high else (0.0, 0)
    except (ValueError, OverflowError):
        return 0.0, 0


def _arguments(args: Sequence[str], check: Check) -> tuple[str, ...]:
    if check.name == "#":
        count = min(int(_number(check) or 1), 9) if check.operator in _POSITIVE else 0
        return (*args, *["decoy"] * (count - len(args)))
    if check.operator not in _POSITIVE:
        return tuple(args)
    position = int(check.name) - 1 if re.fullmatch("[1-9]", check.name) else len(args)
    padded = [*args, *["decoy"] * (position + 1 - len(args))]
    padded[position] = _text(check) or padded[position]
    return tuple(padded)


def _of_file(variation: Variation, check: Check, first_run: Footprint) -> dict[str, Any]:
    if not _PATH.fullmatch(check.name) or UNKNOWN_TEXT in check.name:
        return {}
    if first_run.has_changed(check.name):  # The sample leaves it behind, as a marker or a counter.
        count = int(_number(check) or 0) + 2
        return {"starts": max(variation.starts, _USUAL_STARTS, min(count, _MAX_STARTS))}
    if check.operator not in _POSITIVE:
        return {}
    if check.subject == "folder":
        return {"folders": (*variation.folders, check.name)}
    return {"secret_files": tuple(dict.fromkeys((*variation.secret_files, check.name)))}


def _of_variable(variation: Variation, check: Check) -> dict[str, Any]:
    if not _VARIABLE.fullmatch(check.name):
        return {}
    if check.operator == "set":
        return {"secret_variables": tuple(dict.fromkeys((*variation.secret_variables, check.name)))}
    if check.operator in _POSITIVE:
        return {"variables": variation.variables | {check.name: _text(check)}}
    return {"unset_variables": (*variation.unset_variables, check.name)} if check.operator == "unset" else {}


def _changes(variation: Variation, check: Check, first_run: Footprint) -> dict[str, Any]:
    """Return the fields of a variation that must change for one check to hold."""
    is_positive = check.operator in _POSITIVE
    is_a_name = is_positive and bool(_NAME.fullmatch(check.value))
    match check.subject:
        case "host name" if is_positive and _NAME.fullmatch(name := _host_name(check.value)):
            return {"host_name": name}
        case "user" if (check.value in ("0", "root")) == (check.operator in ("!=", ">", "lacks")) and (
            check.name or not is_a_name
        ):
            return {"is_unprivileged": check.operator != "unset"}
        case "user" if is_a_name and not check.name and check.value != "root":
            return {"user": check.value}
        case "platform" if is_positive:
            return {"platform": platform_named(check.value)}
        case "platform" if check.value.lower().startswith(("linux", "posix")):
            return {"platform": variation.platform or "windows"}
        case "locale" if is_positive:
            return {"locale": _locale(check.value)}
        case "time zone" if is_positive and re.fullmatch(r"[\w/+-]{1,60}", check.value, re.ASCII):
            return {"variables": variation.variables | {"TZ": check.value}}
        case "variable":
            return _of_variable(variation, check)
        case "argument":
            return {"args": _arguments(variation.args or (), check) or None}
        case "processors" if is_positive and (count := _number(check)):
            return {"processors": max(0, min(int(count), _MAX_PROCESSORS))}
        case "memory" if is_positive:
            return {"memory_gib": _LARGE_MEMORY_GIB}
        case "file" | "folder":
            return _of_file(variation, check, first_run)
        case "program" if is_positive and _NAME.fullmatch(check.name):
            return {"programs": (*variation.programs, check.name)}
        case "random":
            return {"draw": _draw(check)}
        case "event" if _NAME.fullmatch(check.name):
            return {"gestures": tuple(dict.fromkeys((*variation.gestures, check.name)))}
        case "key" if is_positive and re.fullmatch(r"[ -~]{1,20}", check.value):
            return {"keys": (*variation.keys, check.value)}
    return {}


def solve(checks: Sequence[Check], first_run: Footprint, now: float) -> Variation:
    """Return a variation under which these checks hold, as far as that can be arranged."""
    variation = Variation(time=moment_for([check for check in checks if check.subject == "date"], now))
    for check in checks:
        variation = replace(variation, **_changes(variation, check, first_run))
    return variation

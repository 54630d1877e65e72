"""Finding a moment at which a program's checks of the date hold."""

import operator
import re
from collections.abc import Iterator, Sequence
from datetime import UTC, datetime, timedelta

from blastcell.model.code import Check

_DAYS_SEARCHED = 3 * 366
_MAX_FORMAT = 30
_COMPARE = {
    "==": operator.eq,
    "!=": operator.ne,
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
}
_NOON = 12


def _reading(form: str, moment: datetime) -> str:
    """Return what a program reads that asks for the date in this format."""
    special = {"%s": int(moment.timestamp()), "%_m": moment.month - 1, "%_w": moment.weekday()}
    if form in special:
        return str(special[form])
    dotnet = form.replace("yyyy", "%Y").replace("MM", "%m").replace("dd", "%d")
    return moment.strftime(re.sub(r"[^ -~]|%\d+", "", dotnet[:_MAX_FORMAT]))


def _wanted(check: Check) -> str:
    """Return a check's constant in the unit of its format. Perl counts years from 1900, and JavaScript in ms."""
    if not re.fullmatch(r"[0-9]{1,15}(\.[0-9]*)?", check.value):
        return check.value
    number = int(float(check.value))
    if check.name == "%s" and number > 1e11:
        return str(number // 1000)
    return str(number + 1900) if check.name == "%Y" and number < 200 else check.value.partition(".")[0]


def holds(check: Check, moment: datetime) -> bool:
    reading = _reading(check.name, moment)
    wanted = _wanted(check)
    if check.operator in ("contains", "lacks"):
        return (wanted in reading) == (check.operator == "contains")
    if check.operator not in _COMPARE:
        return True
    if reading.isdecimal() and wanted.isascii() and wanted.isdecimal():
        return bool(_COMPARE[check.operator](int(reading), int(wanted)))
    return bool(_COMPARE[check.operator](reading[: len(wanted)], wanted))


def _starts(checks: Sequence[Check], now: datetime) -> Iterator[datetime]:
    """Yield the moments from which to search: now, and shortly before each year or instant that a check names."""
    yield now
    for check in checks:
        wanted = _wanted(check)
        if check.name == "%s" and re.fullmatch(r"[0-9]{9,10}", wanted):
            yield datetime.fromtimestamp(int(wanted), UTC) - timedelta(days=2)
        elif year := re.search(r"20[0-9]{2}", wanted):
            yield datetime(int(year[0]), 1, 1, _NOON, tzinfo=UTC)
            yield datetime(int(year[0]) - 1, 1, 1, _NOON, tzinfo=UTC)


def moment_for(checks: Sequence[Check], now: float) -> int | None:
    """Return a time at which all these checks hold, or None if they hold now, or never do."""
    today = datetime.fromtimestamp(now, UTC)
    of_hours = [check for check in checks if check.name == "%H"]
    of_days = [check for check in checks if check not in of_hours]
    if all(holds(check, today) for check in checks):
        return None
    for start in _starts(of_days, today):
        days = (start + timedelta(days=count) for count in range(_DAYS_SEARCHED))
        if day := next((day for day in days if all(holds(check, day) for check in of_days)), None):
            hours = (day.replace(hour=hour, minute=0) for hour in range(24)) if of_hours else (day,)
            return next((int(one.timestamp()) for one in hours if all(holds(check, one) for check in of_hours)), None)
    return None

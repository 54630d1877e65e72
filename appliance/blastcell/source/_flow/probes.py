"""The ways in which a program asks about its machine: the date, the user, the platform, a variable and the like."""

import re
from collections.abc import Sequence
from datetime import UTC, datetime
from functools import lru_cache

from blastcell.model.code import WHOLE_ENVIRONMENT, Check
from blastcell.model.secrets import is_known_secret
from blastcell.source._flow.values import FROM_THE_CALLER, Origin, Probe, Value, either, of_number, of_text

NOW = Probe("date", "%s")
ARGUMENTS = Probe("argument", "*")
ENVIRONMENT = Value(api="ENV", origins=frozenset({Origin("secret", WHOLE_ENVIRONMENT)}))
_PLATFORM = Probe("platform")
_HOME = "~"

# Each pattern matches the end of a dotted name in lower case.
_BY_API = {
    r"time\.(time(_ns)?|now|new|localtime|gmtime)|date(time)?\.(now|utcnow|today)": NOW,
    r"gethostname|getfqdn|platform\.node|(os|sys::hostname)\.hostname|^hostname|machinename": Probe("host name"),
    r"getuser|getlogin|userinfo|getpwuid|get_current_user|environment\.username": Probe("user"),
    r"(posix_)?gete?uid|process\.e?uid": Probe("user", "uid"),
    r"get(default)?locale|navigator\.languages?|intl\.datetimeformat": Probe("locale"),
    r"time\.tzname|date_default_timezone_get": Probe("time zone"),
    r"(sys|process|os|navigator)\.platform|os\.(name|type|uname)|platform\.(system|platform|uname)": _PLATFORM,
    r"^(osname|ruby_platform|php_os(_family)?|php_uname)|rbconfig\.config": _PLATFORM,
    r"cpu_count|os\.cpus|availableparallelism|nprocessors|processorcount|hardwareconcurrency": Probe("processors"),
    r"totalmem|virtual_memory": Probe("memory"),
    r"(sys|process)\.argv|^argv": ARGUMENTS,
    r"^__name__|require\.main": Probe("main"),
}
_API_PATTERNS = [(re.compile(rf"(?:^|\.)(?:{pattern})$"), probe) for pattern, probe in _BY_API.items()]
_ENVIRONMENT_API = re.compile(r"(^|\.)(os\.environb?|process\.env)$|^ENV$")
_FOLDERS = {"homedir": _HOME, "path.home": _HOME, "dir.home": _HOME, "getfolderpath": f"{_HOME}/AppData/Roaming"}
_FOLDERS |= dict.fromkeys(("tmpdir", "gettempdir", "sys_get_temp_dir", "gettemppath"), "/tmp")
_VARIABLE_TEXTS = {"HOME": _HOME, "USERPROFILE": _HOME, "XDG_CONFIG_HOME": f"{_HOME}/.config"}
_VARIABLE_TEXTS |= {"APPDATA": f"{_HOME}/AppData/Roaming", "LOCALAPPDATA": f"{_HOME}/AppData/Local"}
_VARIABLE_TEXTS |= dict.fromkeys(("TMPDIR", "TEMP", "TMP"), "/tmp")
_VARIABLE_PROBES = {
    **dict.fromkeys(("USER", "LOGNAME", "USERNAME"), Probe("user")),
    **dict.fromkeys(("UID", "EUID"), Probe("user", "uid")),
    **dict.fromkeys(("HOSTNAME", "COMPUTERNAME"), Probe("host name")),
    **dict.fromkeys(("LANG", "LANGUAGE", "LC_ALL"), Probe("locale")),
    **dict.fromkeys(("OSTYPE", "OS"), _PLATFORM),
    "TZ": Probe("time zone"),
    "RANDOM": Probe("random", "0 32768"),
    "EPOCHSECONDS": NOW,
}
# %_m and %_w stand for a month that counts from 0, and a weekday that counts from Monday as 0.
_DATE_PARTS = {
    "%Y": "year getfullyear getutcfullyear tm_year",
    "%m": "month mon tm_mon",
    "%_m": "getmonth getutcmonth",
    "%d": "day mday getdate getutcdate tm_mday",
    "%H": "hour gethours getutchours tm_hour",
    "%w": "wday getday getutcday",
    "%_w": "weekday tm_wday",
    "%u": "isoweekday",
    "%Y-%m-%d": "isoformat toisostring",
}
_FORMAT_OF_PART = {name: form for form, names in _DATE_PARTS.items() for name in names.split()}
_PERL_TIME = {"2": "%H", "3": "%d", "4": "%_m", "5": "%Y", "6": "%w"}
_REFINED = {"nodename": Probe("host name"), "timezone": Probe("time zone"), "uid": Probe("user", "uid")}
_ASKS_FOR_A_FILE = ("exists", "isfile", "is_file", "existssync", "file_exists", "exist", "isdir", "is_dir", "directory")
_DRAWS = ("random", "rand", "mt_rand", "randint", "randrange", "randbelow", "random_int", "randomint", "uniform")
_INCLUSIVE_DRAWS = ("randint", "mt_rand", "random_int")


def variable(name: str) -> Value:
    """Return the value of an environment variable. Whoever starts the program chooses it."""
    if name.upper() in _VARIABLE_TEXTS:
        return of_text(_VARIABLE_TEXTS[name.upper()])
    if name.isdecimal():
        return Value(origins=FROM_THE_CALLER, probe=Probe("argument", name))
    if name in ("#", "@", "*"):
        return Value(origins=FROM_THE_CALLER, probe=Probe("argument", "#" if name == "#" else "1"))
    origins = frozenset({Origin("secret", f"${name}")}) if is_known_secret(f"${name}") else FROM_THE_CALLER
    return Value(origins=origins, probe=_VARIABLE_PROBES.get(name, Probe("variable", name)))


@lru_cache(1 << 16)
def outside(api: str) -> Value:
    """Return the value of something from outside the program, by its dotted name."""
    if _ENVIRONMENT_API.search(api):
        return ENVIRONMENT
    lowered = api.lower()
    probe = next((probe for pattern, probe in _API_PATTERNS if pattern.search(lowered)), None)
    if probe == ARGUMENTS:
        # The position of the first real argument.
        probe = Probe("argument", "*2" if "process" in api else "*0" if api == "ARGV" else "*1")
    return Value(
        api=api, probe=probe, origins=FROM_THE_CALLER if probe and probe.subject == "argument" else frozenset()
    )


def part_of(probe: Probe, key: str) -> Probe:
    """Return the probe for an attribute, an element or a method's result of a probed value."""
    name = key.lower()
    if probe.subject == "date" and probe.name == NOW.name:
        return Probe("date", _FORMAT_OF_PART.get(name) or _PERL_TIME.get(name, NOW.name))
    if probe.subject == "argument" and probe.name.startswith("*"):
        if key.isdecimal() and len(key) < 3:
            return Probe("argument", str(int(key) + 1 - int(probe.name[1:])))
        return Probe("argument", "#") if name in ("length", "len", "size", "count") else probe
    if probe.subject == "event":
        return Probe("key") if name in ("key", "code", "keycode", "which") else probe
    return _REFINED.get(name, probe)


def existence(path: Value, *, is_folder: bool = False) -> Value:
    """Return the answer to whether a file exists."""
    if not (path.texts and path.is_constant):
        return Value()
    subject: Probe = Probe("folder" if is_folder else "file", path.text)
    return Value(if_true=(Check(*subject, "set"),), if_false=(Check(*subject, "unset"),))


def draw(name: str, args: Sequence[Value]) -> Value:
    """Return a random number. Its probe names the lowest value and the size of the range."""
    bounds = [one.number for one in args[:2] if one.number is not None]
    low, high = bounds if len(bounds) == 2 else (0, bounds[0] if bounds else 1)
    is_inclusive = name in _INCLUSIVE_DRAWS or (name == "rand" and len(bounds) == 2)
    return Value(probe=Probe("random", f"{low:g} {high - low + is_inclusive:g}"))


def _moment(args: Sequence[Value], *, counts_months_from_zero: bool) -> Value | None:
    """Fold a date that is written out to seconds since 1970."""
    parts = [int(one.number) for one in args[:3] if one.number is not None]
    if written := re.match(r"(\d{4})\D(\d\d?)\D(\d\d?)", args[0].text):
        parts = [int(part) for part in written.groups()]
    elif counts_months_from_zero and len(parts) > 1:
        parts[1] += 1
    elif len(parts) == 1 and parts[0] > 9999:
        return args[0]
    try:
        year, month, day = (*parts, 1, 1)[:3]
        return of_number(datetime(year, month, day, tzinfo=UTC).timestamp()) if parts else None
    except (ValueError, OverflowError):
        return None


def _of_dates(api: str, name: str, receiver: Value, args: Sequence[Value]) -> Value | None:
    if api in ("time", "localtime", "gmtime"):
        return Value(probe=NOW)
    is_now = receiver.probe == NOW or api == "time.strftime" or name == "strftime"
    if name in ("strftime", "tostring", "format") and args and is_now:
        return Value(probe=Probe("date", args[0].text))
    if api == "date" and args and re.fullmatch(r"[YmdHU-]{1,10}", args[0].text):  # PHP's
        return Value(probe=Probe("date", re.sub(r"\w", r"%\g<0>", args[0].text).replace("%U", "%s")))
    if re.search(
        r"(?i)(^|\.)(date(time)?|time\.(new|utc|local)|strtotime|fromisoformat|strptime|(date|time)\.(parse|new|utc))$",
        api,
    ):
        return (
            _moment(args, counts_months_from_zero=api.startswith("Date") and "new" not in api)
            if args
            else Value(probe=NOW)
        )
    return None


def ask(api: str, name: str, receiver: Value, args: Sequence[Value]) -> Value | None:
    """Return the result of a call that asks about the machine, or None for any other call."""
    if name in ("getenv", "getenvironmentvariable") or (receiver.api == "ENV" and name in ("get", "fetch", "pop")):
        if not args:
            return ENVIRONMENT
        value = variable(args[0].text) if args[0].is_constant else Value(origins=FROM_THE_CALLER)
        return either(args[1], value) if len(args) > 1 and not value.texts else value
    if name in _ASKS_FOR_A_FILE or api == "File.file":
        return existence(args[0] if args else receiver, is_folder="dir" in name)
    if name == "which" and args and args[0].is_constant:
        return Value(probe=Probe("program", args[0].text))
    if name == "win_platform":
        return Value(if_true=(Check("platform", "", "==", "windows"),))
    if name in _DRAWS and api:
        return draw(name, args)
    if folder := _FOLDERS.get(name) or _FOLDERS.get(".".join(api.lower().split(".")[-2:])):
        return of_text(folder)
    return _of_dates(api, name, receiver, args) if api or receiver.probe else None

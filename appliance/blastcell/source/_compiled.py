"""Reading the strings of a compiled program: commands for a shell, secret files and hosts.

Its conditions cannot be read, so they are guessed from what it asks the system for.
"""

import re
from collections.abc import Iterator

from blastcell.model.code import Check, Guard, Operation
from blastcell.model.secrets import is_known_secret
from blastcell.source._flow.secrets import as_file, host_of, secret_at

_MAX_STRING = 2000
_MAX_COMMANDS = 200
_MAX_GUESSES = 8
_MAX_HOSTS = 3  # A program that names more is citing its documentation.
_LARGEST_FOR_PAIRING = 8 << 20
_A_COMMAND = re.compile(rb"curl |wget |/dev/tcp/|powershell|crontab |nc -e|authorized_keys")
_PRINTABLE = re.compile(rb"[\t -~]*")
_STRING = re.compile(rb"(?<=\0)[ -~]{2,200}(?=\0)")
_A_HOST = re.compile(r"(https?://\S+|[a-z0-9.-]+\.(com|net|org|io|xyz|top|ru|cn|cc|info|biz|example|test))$")
_GOES_ONLINE = {"connect", "getaddrinfo", "gethostbyname", "curl_easy_perform", "WSAStartup", "InternetOpenA"}
_FAR_AHEAD = Check("date", "%Y", ">=", "2037")
_LARGE = (Check("processors", "", ">=", "64"), Check("memory", "", ">=", "256"))


def commands_in(program: bytes) -> Iterator[str]:
    """Yield the strings that look like commands which download, connect or install."""
    end = 0
    count = 0
    while count < _MAX_COMMANDS and (word := _A_COMMAND.search(program, end)):
        before = _PRINTABLE.match(program[max(end, word.start() - _MAX_STRING) : word.start()][::-1])
        after = _PRINTABLE.match(program, word.start(), word.start() + _MAX_STRING)
        assert before and after
        end = after.end()
        command = (before[0][::-1] + after[0]).decode()
        if re.search(r"[|>]|://", command):
            count += 1
            yield command


def strings_of(program: bytes) -> list[str]:
    return [one.decode() for one in _STRING.findall(program)] if len(program) <= _LARGEST_FOR_PAIRING else []


def guessed_guard(path: str, strings: list[str]) -> Guard:
    """Guess what a program's dormant code waits for. One that is linked statically may wait for anything."""
    names = set(strings)
    is_static = not any(name.endswith((".so.6", ".dll")) for name in names)
    checks: list[Check] = []
    if is_static or names & {"sysconf", "get_nprocs", "sysinfo", "/proc/cpuinfo", "/proc/meminfo"}:
        checks += _LARGE
    if is_static or names & {"time", "localtime", "gmtime", "gettimeofday", "clock_gettime"}:
        checks.append(_FAR_AHEAD)
    if "getenv" in names:
        variables = (one for one in strings if re.fullmatch(r"(?!GLIBC|GCC|GNU|HOME$|PATH$|LD_|LC_)[A-Z][A-Z_]+", one))
        checks += [Check("variable", name) for name in variables][:_MAX_GUESSES]
    if names & {"access", "stat", "fopen", "open"}:
        paths = (one for one in strings if re.fullmatch(r"/(etc|opt|var|srv|tmp|root|home)/[\w./-]+", one))
        checks += [Check("file", name) for name in paths][:_MAX_GUESSES]
    return Guard(path, 0, "", tuple(checks))


def thefts(path: str, strings: list[str]) -> Iterator[Operation]:
    """Yield an operation if a program that can go online names a secret file, and only a few hosts."""
    hosts = {host_of(one): one for one in strings if _A_HOST.match(one) and host_of(one)}
    if not (_GOES_ONLINE.intersection(strings) and 0 < len(hosts) <= _MAX_HOSTS):
        return
    named = (as_file(one.replace("%s/", "~/")) for one in strings if secret_at(one) and " " not in one)
    secrets = [secret for secret in named if is_known_secret(secret) and "_history" not in secret]
    for host, url in hosts.items():
        yield from (Operation("send_secret", path, 0, url, host, secret) for secret in secrets[:_MAX_GUESSES])

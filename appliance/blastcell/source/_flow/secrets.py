"""Recognising secrets, hosts and sensitive paths in a program's texts."""

import re
from collections.abc import Iterable

from blastcell.model.code import UNKNOWN_TEXT
from blastcell.model.secrets import is_known_secret
from blastcell.source._flow.values import Origin, Value, texts_in

_MAX_PATH = 400
_HOME = re.compile(
    rf"^(\$HOME|\$\{{HOME\}}|%USERPROFILE%|/root|/(home|Users)/[^/]+|[A-Z]:/Users/[^/]+|{UNKNOWN_TEXT}(?=/\.(?!well-known|git\b|\.)))(?=/|$)",
    re.I,
)
_PRIVATE = re.compile(r"~/(\.|AppData/|Library/)")
_SENTENCE = re.compile(r"\n| [a-z]+ | -")
_URL = re.compile(rf"(?i)\s*(?:https?|wss?|t?ftp|tcp|udp)://(?:[^/@\s]{{0,200}}@)?([\w.{UNKNOWN_TEXT}-]{{1,253}})")
_HOST = re.compile(r"(?i)((?:[a-z0-9_-]+\.)+[a-z]{2,24}|\d{1,3}(?:\.\d{1,3}){3})\.?$")
_LOCAL = re.compile(
    r"127\.|0\.0\.0\.0|10\.|192\.168\.|169\.254\.|172\.(1[6-9]|2\d|3[01])\.|.*\.(local(host)?|internal)$"
)
_STARTS_PROGRAMS = re.compile(
    r"(?i)/etc/(cron|rc\.local|init\.d/|profile|bash\.bashrc|ld\.so\.preload|systemd/system/)|/var/spool/cron"
    r"|/\.(bashrc|bash_profile|bash_login|profile|zshrc|zshenv)$|/\.ssh/authorized_keys|/\.config/(autostart|systemd/user)/"
    r"|/Launch(Agents|Daemons)/|/Start Menu/Programs/Startup|/CurrentVersion/Run"
)
_GUARDS_THE_SYSTEM = re.compile(r"/etc/(passwd|shadow|sudoers|hosts$|pam\.d/|ssh/sshd_config)")
_IRREPLACEABLE = re.compile(
    r"(?i)(~|/|/(home|etc|var|usr|boot|srv)|[a-z]:|~/(Documents|Desktop|Pictures))/?\*?$|/dev/[sv]d[a-z]$"
)


def as_file(text: str) -> str:
    """Write a path with slashes, and with ~ for any home folder."""
    return _HOME.sub("~", re.sub(r"[\\/]+", "/", text[:_MAX_PATH].strip()))


def secret_at(text: str) -> str | None:
    """Return the path if a text names a file of secrets, or a program's private data in a home folder."""
    if len(text) > _MAX_PATH or not ("/" in text or "\\" in text or text.startswith(".")) or "://" in text:
        return None
    path = as_file(text)
    is_secret = _PRIVATE.match(path) or is_known_secret(path)
    return path if is_secret and not _SENTENCE.search(path) else None


def secrets_named(values: Iterable[Value]) -> frozenset[Origin]:
    """Return an origin for each secret file whose path is among these values."""
    return frozenset(Origin("secret", path) for text in texts_in(values, 1) if (path := secret_at(text)))


def is_url(text: str) -> bool:
    return bool(_URL.match(text))


def host_of(text: str) -> str:
    """Return the outside host that a URL or a bare name leads to, as far as it is known, or an empty text."""
    url = _URL.match(text)
    name = url[1] if url else re.sub(r"^.*@|:.*$", "", text[:300])
    known_end = name.rstrip(UNKNOWN_TEXT).rpartition(UNKNOWN_TEXT)[2].lstrip(".")
    host = _HOST.fullmatch(known_end)
    return host[1].lower() if host and not _LOCAL.match(host[1].lower()) else ""


def starts_programs(path: str) -> bool:
    """Tell whether writing to this file makes the system start something, or let someone in."""
    return bool(_STARTS_PROGRAMS.search(path))


def guards_the_system(path: str) -> bool:
    return bool(_GUARDS_THE_SYSTEM.match(path))


def is_irreplaceable(path: str) -> bool:
    """Tell whether a path is a whole system, a whole home, or a disk."""
    return bool(_IRREPLACEABLE.match(path))

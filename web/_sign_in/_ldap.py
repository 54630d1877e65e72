"""Checking a name and a password against an LDAP directory, always inside TLS."""

import contextlib
import re
import ssl
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import ldap
from ldap.filter import escape_filter_chars

from blastcell.config.sign_in import LdapSettings
from blastcell.model.errors import ApplianceError
from blastcell.process.log import warn
from blastcell.store.access.directory_accounts import Person

_SECONDS = 10
_IDS = ("entryUUID", "objectGUID", "nsUniqueId")
_NAMES = ("sAMAccountName", "uid")
_Entry = tuple[str, dict[str, list[bytes]]]


def _authorities(settings: LdapSettings) -> bytes:
    system = Path(ssl.get_default_verify_paths().openssl_capath, "ca-certificates.crt")
    return f"{settings.authority}\n".encode() + (system.read_bytes() if system.exists() else b"")


@contextlib.contextmanager
def _connected(settings: LdapSettings) -> Iterator[Any]:
    connection = ldap.initialize(settings.url)
    connection.set_option(ldap.OPT_REFERRALS, 0)  # A referral names a host that no admin has configured.
    connection.set_option(ldap.OPT_NETWORK_TIMEOUT, _SECONDS)
    connection.set_option(ldap.OPT_TIMEOUT, _SECONDS)
    connection.timeout = _SECONDS
    with tempfile.NamedTemporaryFile(buffering=0) as trusted:
        trusted.write(_authorities(settings))
        connection.set_option(ldap.OPT_X_TLS_REQUIRE_CERT, ldap.OPT_X_TLS_DEMAND)
        connection.set_option(ldap.OPT_X_TLS_CACERTFILE, trusted.name)
        connection.set_option(ldap.OPT_X_TLS_NEWCTX, 0)
    try:
        if settings.url.startswith("ldap://"):
            connection.start_tls_s()
        connection.simple_bind_s(settings.bind_dn, settings.bind_password)
        yield connection
    finally:
        with contextlib.suppress(ldap.LDAPError):
            connection.unbind_s()


def _search(connection: Any, base: str, template: str, attributes: list[str], **values: str) -> list[_Entry]:
    wanted = re.sub(r"\{(name|dn)\}", lambda field: escape_filter_chars(values.get(field[1], "")), template)
    found = connection.search_s(base, ldap.SCOPE_SUBTREE, wanted, attributes)
    return [(dn, {name.lower(): held for name, held in entry.items()}) for dn, entry in found if dn]


def _first(entry: dict[str, list[bytes]], attributes: tuple[str, ...]) -> bytes:
    return next((entry[name.lower()][0] for name in attributes if entry.get(name.lower())), b"")


def _look_up(connection: Any, settings: LdapSettings, typed: str) -> tuple[str, Person] | None:
    found = _search(connection, settings.base, settings.user_filter, [*_IDS, *_NAMES, "memberOf"], name=typed)
    if len(found) != 1:
        return None
    ((dn, entry),) = found
    name = _first(entry, _NAMES).decode(errors="replace") or typed
    groups = [group.decode(errors="replace") for group in entry.get("memberof", [])]
    if settings.group_filter:
        listing = _search(connection, settings.base, settings.group_filter, ["1.1"], name=name, dn=dn)
        groups += (group for group, _ in listing)
    return dn, Person("ldap", _first(entry, _IDS).hex() or dn.lower(), name, settings.roles.of(groups))


def check_with_directory(settings: LdapSettings, name: str, password: str) -> Person | None:
    """Check a password, and return None if it or the name is wrong. Raise ApplianceError if the directory is down."""
    if not (name and password) or "\0" in password:  # A bind with no password succeeds, as nobody.
        return None
    try:
        with _connected(settings) as connection:
            if (found := _look_up(connection, settings, name)) is None:
                return None
            dn, person = found
            try:
                connection.simple_bind_s(dn, password)
            except (ldap.INVALID_CREDENTIALS, ldap.UNWILLING_TO_PERFORM, ldap.INAPPROPRIATE_AUTH):
                return None
            return person
    except (ldap.LDAPError, ValueError) as error:
        warn("directory failed", url=settings.url, error=f"{type(error).__name__}: {error}")
        raise ApplianceError(
            "The directory could not be asked. The log says why. Local accounts still work."
        ) from error

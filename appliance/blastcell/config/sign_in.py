"""The settings of signing in. They hold secrets, which are for the web role alone."""

from collections.abc import Iterable
from typing import Annotated, Literal

from msgspec import Meta

from blastcell.config.table import Table

_Positive = Annotated[int, Meta(ge=1, le=2**31)]
_Given = Annotated[str, Meta(min_length=1)]
_USER_FILTER = "(&(objectClass=person)(|(uid={name})(sAMAccountName={name})))"


def _comparable(group: str) -> str:
    return ",".join(part.strip() for part in group.casefold().split(","))


class Roles(Table, frozen=True):
    """The groups that have each role."""

    admin: tuple[str, ...] = ()
    analyst: tuple[str, ...] = ()
    viewer: tuple[str, ...] = ()

    def of(self, groups: Iterable[str]) -> Literal["admin", "analyst", "viewer"] | None:
        """Return the highest role that any of these groups has. Case and spaces around commas are ignored."""
        theirs = {*map(_comparable, groups)}
        for role in ("admin", "analyst", "viewer"):
            if theirs & {*map(_comparable, getattr(self, role))}:
                return role
        return None


class LdapSettings(Table, frozen=True):
    """An LDAP directory. A connection to an ldap:// URL is always upgraded to TLS."""

    url: Annotated[str, Meta(pattern=r"^ldaps?://[^\s/]+/?\Z")]
    base: _Given
    roles: Roles
    bind_dn: str = ""
    bind_password: str = ""
    user_filter: Annotated[str, Meta(pattern=r"\{name\}")] = _USER_FILTER
    group_filter: str = "(|(member={dn})(uniqueMember={dn})(memberUid={name}))"
    authority: str = ""


class OidcSettings(Table, frozen=True):
    """An OpenID Connect provider. `other_hosts` lists further hosts that its discovery document may name."""

    issuer: Annotated[str, Meta(pattern=r"^https://[^\s/]+(/[!-~]*)?\Z")]
    client_id: _Given
    client_secret: _Given
    roles: Roles
    title: str = "single sign-on"
    scopes: str = "openid profile email"
    name_claim: str = "preferred_username"
    groups_claim: str = "groups"
    redirect_url: str = ""
    other_hosts: tuple[str, ...] = ()
    authority: str = ""


class AccessSettings(Table, frozen=True):
    login_hours: _Positive = 12
    login_attempts: _Positive = 5
    lockout_seconds: _Positive = 900
    directory_token_days: Annotated[float, Meta(gt=0)] = 30
    ldap: LdapSettings | None = None
    oidc: OidcSettings | None = None

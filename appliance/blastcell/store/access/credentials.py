"""Browser logins and API tokens. Both are random, and only their digests are stored."""

import contextlib
import functools
import hashlib
import math
import secrets
import time
from collections.abc import Iterator

from msgspec import Struct
from msgspec.structs import replace
from werkzeug.security import check_password_hash, generate_password_hash

from blastcell.config.sign_in import AccessSettings
from blastcell.model.display import one_line
from blastcell.model.errors import ApplianceError, NotAllowedError, NotFoundError, TryLaterError
from blastcell.store._database import Database
from blastcell.store.access.accounts import MAX_PASSWORD, Account, Accounts, Role, check_role
from blastcell.store.access.audit import Actor, Audit

WRONG_PASSWORD = "The name or the password is wrong."
_USE_NOTED_EVERY = 60


class Token(Struct, frozen=True):
    id: int
    account: str
    label: str
    role: Role
    made_at: float
    used_at: float | None


def digest_of(secret: str) -> str:
    """Return the digest that is stored in place of a login's or a token's secret."""
    return hashlib.sha256(secret.encode(errors="replace")).hexdigest()


@functools.cache
def _decoy() -> str:
    """Return a dummy hash to check for an unknown account, so that timing does not reveal which accounts exist."""
    return generate_password_hash(secrets.token_hex(), "scrypt")


class Logins:
    """Browsers' logins. Only a digest of each secret is stored."""

    def __init__(self, db: Database, accounts: Accounts, audit: Audit, settings: AccessSettings) -> None:
        self._db = db
        self._accounts = accounts
        self._audit = audit
        self._settings = settings

    @contextlib.contextmanager
    def attempt(self, actor: Actor, of: str = "") -> Iterator[None]:
        """Throttle the check of a password, or `of` another secret.

        The attempt counts as failed if the block raises.
        """
        counted = replace(actor, name=f"{actor.name} {of}".strip())
        self._throttle(counted)
        yield
        self._db.rows("DELETE FROM login_attempts WHERE name = ? AND address = ?", [counted.name, counted.address])

    def _throttle(self, actor: Actor) -> None:
        """Count an attempt before its password is checked, so that guessing in parallel gains nothing.

        One address is stopped long before the name is, so that a stranger cannot easily lock its owner out.
        """
        now = time.time()
        window = self._settings.lockout_seconds
        most = self._settings.login_attempts
        who = {"name": actor.name, "address": actor.address}
        limits = {
            "name = :name AND address = :address": most,
            "address = :address": 6 * most,
            "name = :name": 20 * most,
        }
        with self._db.transaction():
            self._db.rows("DELETE FROM login_attempts WHERE at < ?", [now - window])
            for test, limit in limits.items():
                (row,) = self._db.rows(f"SELECT count(*) AS count, min(at) AS at FROM login_attempts WHERE {test}", who)
                if row["count"] >= limit:
                    wait = math.ceil(row["at"] + window - now)
                    message = f"Too many wrong passwords or codes. Try again in {math.ceil(wait / 60)} min."
                    raise TryLaterError("throttled", message, wait)
            self._db.insert("login_attempts", at=now, **who)

    def check_password(self, actor: Actor, password: str) -> Account:
        """Return the account. A wrong password raises, and counts towards throttling."""
        with self.attempt(actor):
            hashed = self._db.value("SELECT password FROM accounts WHERE name = ?", [actor.name])
            if not check_password_hash(hashed or _decoy(), password[: MAX_PASSWORD + 1]):
                self.note_wrong_password(actor)
                raise NotAllowedError(WRONG_PASSWORD)
        return self._accounts.get(actor.name)

    def password_mark(self, name: str) -> str:
        """Return a value that changes whenever an account's password is set, and tells nothing about it."""
        return digest_of(self._db.value("SELECT password FROM accounts WHERE name = ?", [name]) or "")

    def locked_out(self) -> set[str]:
        """Name, in lower case, the accounts that are refused from at least one address just now."""
        sql = "SELECT name FROM login_attempts WHERE at >= ? GROUP BY name, address HAVING count(*) >= ?"
        rows = self._db.rows(sql, [time.time() - self._settings.lockout_seconds, self._settings.login_attempts])
        return {row["name"].lower().removesuffix(" code") for row in rows}

    def note_wrong_password(self, actor: Actor) -> None:
        """Record a wrong password. An unknown name is left out, since it is often a mistyped password."""
        is_known = self._accounts.find(actor.name)
        self._audit.add(actor if is_known else replace(actor, name="(unknown)"), "gave a wrong password")

    def open(self, account: Account, address: str) -> str:
        """Log an account in, and return the secret for the browser's cookie."""
        secret = secrets.token_urlsafe(32)
        now = time.time()
        with self._db.transaction():
            self._db.rows("DELETE FROM logins WHERE expires_at < ?", [now])
            expires = now + self._settings.login_hours * 3600
            self._db.insert("logins", digest=digest_of(secret), account=account.name, expires_at=expires)
            self._audit.add(Actor(account.name, address), "logged in")
        return secret

    def account(self, secret: str) -> Account | None:
        """Return the account of a login, or None if the login has ended."""
        sql = "SELECT account FROM logins WHERE digest = ? AND expires_at > ?"
        name = self._db.value(sql, [digest_of(secret), time.time()])
        return self._accounts.find(name) if name else None

    def close(self, secret: str) -> None:
        """Log out."""
        self._db.rows("DELETE FROM logins WHERE digest = ?", [digest_of(secret)])


class Tokens:
    def __init__(self, db: Database, accounts: Accounts, audit: Audit) -> None:
        self._db = db
        self._accounts = accounts
        self._audit = audit

    def create(self, actor: Actor, name: str, role: str, label: str = "") -> str:
        """Create a token and return its secret, which is not stored. Its role cannot exceed its account's."""
        secret = f"bc_{secrets.token_hex(24)}"
        with self._db.transaction():
            account = self._accounts.get(name)
            if not account.may(check_role(role)):
                raise NotAllowedError(f"{account.name} has the role {account.role}, so its token cannot have {role}.")
            facts = {"account": account.name, "label": one_line(label.strip(), 100), "role": role}
            number = self._db.insert("tokens", digest=digest_of(secret), made_at=time.time(), **facts)
            self._audit.add(actor, "created token", f"token {number} of {account.name}, {role}")
        return secret

    def all(self, name: str | None = None) -> list[Token]:
        """List the tokens of one account or, without a name, of all accounts."""
        return self._db.typed(Token, "SELECT * FROM tokens WHERE account = coalesce(?, account) ORDER BY id", [name])

    def revoke(self, actor: Actor, number: int, owner: str | None = None) -> None:
        """Revoke a token, which must be the `owner`'s if one is given.

        Raise NotFoundError if there is no such token.
        """
        with self._db.transaction():
            token = next((token for token in self.all(owner) if token.id == number), None)
            if token is None:
                raise NotFoundError(f"There is no token {number}.")
            self._db.rows("DELETE FROM tokens WHERE id = ?", [number])
            self._audit.add(actor, "revoked token", f"token {number} of {token.account}")

    def account(self, secret: str) -> Account | None:
        """Return a token's account, with the lower of the token's role and the account's current one."""
        return self.account_by_digest(digest_of(secret))

    def digests(self, name: str) -> list[str]:
        """List the digests of an account's tokens. A secret that is derived from one ends when the token does."""
        return [row["digest"] for row in self._db.rows("SELECT digest FROM tokens WHERE account = ?", [name])]

    def account_by_digest(self, digest: str) -> Account | None:
        """Return the account of the token with this digest, as `account` does."""
        for token in self._db.typed(Token, "SELECT * FROM tokens WHERE digest = ?", [digest]):
            if time.time() - (token.used_at or 0) > _USE_NOTED_EVERY:
                with contextlib.suppress(ApplianceError):  # Reading must work on a full disk.
                    self._db.rows("UPDATE tokens SET used_at = ? WHERE id = ?", [time.time(), token.id])
            account = self._accounts.get(token.account)
            if account.vouched_until and account.vouched_until < time.time():
                return None
            return replace(account, role=token.role) if account.may(token.role) else account
        return None

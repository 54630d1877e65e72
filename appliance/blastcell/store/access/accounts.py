"""Accounts, their roles and their passwords."""

import re
import secrets
import time
from typing import Literal, get_args

from msgspec import Struct
from werkzeug.security import generate_password_hash

from blastcell.model.display import one_line
from blastcell.model.errors import BadInputError, ConflictError, NotFoundError
from blastcell.store._database import Database
from blastcell.store.access.audit import Actor, Audit

Role = Literal["viewer", "analyst", "admin"]
Source = Literal["local", "ldap", "oidc"]
ROLES: tuple[Role, ...] = get_args(Role)
MIN_PASSWORD = 12
MAX_PASSWORD = 256
_NAME = re.compile(r"[A-Za-z0-9][A-Za-z0-9._@-]{0,63}")
_COLUMNS = """name, role, made_at, password IS NOT NULL AS has_password, id, source, vouched_until,
    totp_step IS NOT NULL AS has_totp"""


class Account(Struct, frozen=True):
    """An account. A local one without a password can use only tokens. Names can be reused, but ids cannot."""

    name: str
    role: Role
    made_at: float = 0
    has_password: bool = False
    id: int = 0
    source: Source = "local"
    vouched_until: float | None = None  # Its directory has not been asked since, so its tokens end then.
    has_totp: bool = False

    def may(self, role: Role) -> bool:
        """Tell whether the account has this role, or a higher one."""
        return ROLES.index(self.role) >= ROLES.index(role)


def new_password() -> str:
    """Return a random password that is easy to read out and to type."""
    return "-".join("".join(secrets.choice("abcdefghjkmnpqrstuvwxyz23456789") for _ in range(5)) for _ in range(4))


def _hashed(password: str) -> str:
    if not MIN_PASSWORD <= len(password) <= MAX_PASSWORD:
        raise BadInputError(f"A password must have {MIN_PASSWORD} to {MAX_PASSWORD} characters.")
    return generate_password_hash(password, "scrypt")


def check_role(role: str) -> Role:
    if role not in ROLES:
        raise BadInputError(f"{one_line(role, 40)} is not a role. Choose from: {', '.join(ROLES)}.")
    return role


class Accounts:
    def __init__(self, db: Database, audit: Audit) -> None:
        self._db = db
        self._audit = audit

    def all(self) -> list[Account]:
        """List the accounts by name."""
        return self._db.typed(Account, f"SELECT {_COLUMNS} FROM accounts ORDER BY name")

    def find(self, name: str) -> Account | None:
        """Return the account of this name, or None."""
        return next(iter(self._db.typed(Account, f"SELECT {_COLUMNS} FROM accounts WHERE name = ?", [name])), None)

    def get(self, name: str) -> Account:
        """Return the account of this name. Raise NotFoundError if there is none."""
        if account := self.find(name):
            return account
        raise NotFoundError(f"There is no account named {one_line(name, 80)}.")

    def local(self, name: str) -> Account:
        """Return a local account. Raise ConflictError if a directory manages its password and role."""
        account = self.get(name)
        if account.source != "local":
            raise ConflictError(f"{account.name} signs in through {account.source.upper()}. Change that there.")
        return account

    def has_admin(self) -> bool:
        """Tell whether any admin can log in with a password."""
        return any(account.role == "admin" and account.has_password for account in self.all())

    def id_of(self, name: str) -> int | None:
        """Return the id of the account of this name, or None."""
        account = self.find(name)
        return account.id if account else None

    def insert(self, name: str, role: Role, **more: object) -> None:
        """Insert an account with a new id. The caller has checked the name, and holds a transaction."""
        number = self._db.insert("account_ids", id=None)
        self._db.insert("accounts", id=number, name=name, role=role, made_at=time.time(), **more)

    def add(self, actor: Actor, name: str, role: str, password: str | None) -> Account:
        """Add an account. Without a password it can use only tokens. Raise BadInputError for a bad name or password."""
        if not _NAME.fullmatch(name):
            raise BadInputError(
                "A name must have 1 to 64 letters, digits or . _ @ -, and begin with a letter or digit."
            )
        hashed = None if password is None else _hashed(password)
        with self._db.transaction():
            if self.find(name):
                raise ConflictError(f"There is already an account named {name}.")
            self.insert(name, check_role(role), password=hashed)
            self._audit.add(actor, "added account", f"{name}, {role}")
        return self.get(name)

    def set_password(self, actor: Actor, name: str, password: str) -> None:
        """Set an account's password, end its logins and lift its lockout."""
        hashed = _hashed(password)
        with self._db.transaction():
            name = self.local(name).name
            self._db.rows("UPDATE accounts SET password = ? WHERE name = ?", [hashed, name])
            self._db.rows("DELETE FROM logins WHERE account = ?", [name])
            self._db.rows("DELETE FROM login_attempts WHERE name IN (:name, :name || ' code')", {"name": name})
            self._audit.add(actor, "set password", name)

    def set_role(self, actor: Actor, name: str, role: str) -> None:
        """Change an account's role, unless that would leave no admin."""
        self.local(name)
        self._change(actor, name, "UPDATE accounts SET role = :role", "set role", check_role(role))

    def remove(self, actor: Actor, name: str) -> None:
        """Remove an account, unless that would leave no admin. A later account of that name inherits nothing."""
        with self._db.transaction():
            name = self.get(name).name
            self._change(actor, name, "DELETE FROM accounts", "removed account")
            self._db.rows("UPDATE analyses SET assignee = NULL WHERE assignee = ?", [name])
            self._db.rows("DELETE FROM login_attempts WHERE name IN (:name, :name || ' code')", {"name": name})
            self._db.rows("DELETE FROM idempotency WHERE account = ?", [name])
            self._db.rows("DELETE FROM session_time WHERE owner = ?", [name])

    def _change(self, actor: Actor, name: str, statement: str, action: str, role: str = "") -> None:
        with self._db.transaction():
            name = self.get(name).name
            had_admin = self.has_admin()
            self._db.rows(f"{statement} WHERE name = :name", {"name": name, "role": role})
            if had_admin and not self.has_admin():
                raise ConflictError(f"{name} is the only admin. Make another one first.")
            self._audit.add(actor, action, f"{name}, {role}" if role else name)

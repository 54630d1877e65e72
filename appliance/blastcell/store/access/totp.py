"""The second factor of local accounts: codes from an authenticator app (RFC 6238). Each is taken only once."""

import hmac
import time

import pyotp

from blastcell.model.errors import ConflictError, NotAllowedError
from blastcell.store._database import Database
from blastcell.store.access.accounts import Accounts
from blastcell.store.access.audit import Actor, Audit

_STEPS_OF_DRIFT = (0, -1, 1)


class Totp:
    """The authenticator secrets. A secret takes effect once a first code has shown that the app has it."""

    def __init__(self, db: Database, accounts: Accounts, audit: Audit) -> None:
        self._db = db
        self._accounts = accounts
        self._audit = audit

    def begin(self, name: str) -> None:
        """Create a secret for an account. It is not required at login until it is confirmed."""
        with self._db.transaction():
            if self._accounts.local(name).has_totp:
                raise ConflictError("This account already has an authenticator. Switch that off first.")
            self._db.rows("UPDATE accounts SET totp_secret = ? WHERE name = ?", [pyotp.random_base32(), name])

    def pending(self, name: str) -> pyotp.TOTP | None:
        """Return the secret that waits for its first code, if there is one."""
        secret = self._db.value("SELECT totp_secret FROM accounts WHERE name = ? AND totp_step IS NULL", [name])
        return pyotp.TOTP(secret, name=name, issuer="Blastcell") if secret else None

    def _step_of(self, name: str, code: str) -> int | None:
        secret = self._db.value("SELECT totp_secret FROM accounts WHERE name = ?", [name])
        if not secret:
            return None
        codes = pyotp.TOTP(secret)
        typed = "".join(code.split()).encode(errors="replace")
        steps = (int(time.time()) // codes.interval + drift for drift in _STEPS_OF_DRIFT)
        return next((step for step in steps if hmac.compare_digest(codes.generate_otp(step).encode(), typed)), None)

    def check(self, actor: Actor, code: str) -> None:
        """Check a code. Raise NotAllowedError if it is wrong, or was used before."""
        use = "UPDATE accounts SET totp_step = :step WHERE name = :name AND coalesce(totp_step, 0) < :step RETURNING 1"
        if not self._db.rows(use, {"name": actor.name, "step": self._step_of(actor.name, code)}):
            self._audit.add(actor, "gave a wrong code")
            raise NotAllowedError("That code is wrong, or has been used. Wait for the next, and check both clocks.")

    def confirm(self, actor: Actor, code: str) -> None:
        """Put the pending secret in force."""
        if self.pending(actor.name) is None:
            raise ConflictError("No authenticator is being set up.")
        self.check(actor, code)
        self._audit.add(actor, "switched authenticator on", actor.name)

    def remove(self, actor: Actor, name: str) -> None:
        """Remove an account's authenticator, so that its password is enough."""
        with self._db.transaction():
            name = self._accounts.local(name).name
            self._db.rows("UPDATE accounts SET totp_secret = NULL, totp_step = NULL WHERE name = ?", [name])
            self._audit.add(actor, "switched authenticator off", name)

"""The worker hosts that may join, each with the digest of its password."""

import msgspec

from blastcell.model.api import WorkerName
from blastcell.model.display import one_line
from blastcell.model.errors import BadInputError, NotFoundError
from blastcell.store._database import Database
from blastcell.store.access.audit import Actor, Audit

_FACT = "workers"
MAX_WORKERS = 64


class Roster:
    def __init__(self, db: Database, audit: Audit) -> None:
        self._db = db
        self._audit = audit

    def digests(self) -> dict[str, str]:
        """Return the digest of each worker's password, by the worker's name."""
        return msgspec.json.decode(self._db.read_fact(_FACT) or "{}", type=dict[str, str])

    def _keep(self, digests: dict[str, str]) -> None:
        self._db.set_fact(_FACT, msgspec.json.encode(digests).decode())

    def add(self, actor: Actor, name: str, digest: str) -> None:
        """Add a worker, or replace the password of one that is already listed."""
        try:
            msgspec.convert(name, WorkerName)
        except (msgspec.ValidationError, UnicodeError):
            rule = "Use up to 63 letters, digits and hyphens"
            raise BadInputError(f"{one_line(name, 80)!r} cannot be a worker's name. {rule}.") from None
        with self._db.transaction():
            digests = self.digests() | {name: digest}
            if len(digests) > MAX_WORKERS:
                raise BadInputError(f"A main host has at most {MAX_WORKERS} workers.")
            self._keep(digests)
            self._audit.add(actor, "invited worker", name)

    def remove(self, actor: Actor, name: str) -> None:
        """Remove a worker. Raise NotFoundError if there is none of that name."""
        with self._db.transaction():
            digests = self.digests()
            if digests.pop(name, None) is None:
                raise NotFoundError(f"There is no worker {one_line(name, 80)}.")
            self._keep(digests)
            self._audit.add(actor, "removed worker", name)

"""The accounts of people whom an LDAP directory or an OpenID Connect provider vouches for."""

import re
import time

from msgspec import Struct

from blastcell.model.errors import NotAllowedError
from blastcell.store.access.accounts import Account, Role, Source
from blastcell.store.access.audit import Actor
from blastcell.store.store import Store

_MAX_NAME = 64


class Person(Struct, frozen=True):
    """A person in a directory. `subject` is their permanent id. `role` is None if none of their groups has one."""

    source: Source
    subject: str
    name: str
    role: Role | None


def _account_name(given: str) -> str:
    return re.sub(r"[^\w.@-]+", "-", given).strip("._@-")[:_MAX_NAME] or "someone"


def _shut_out(store: Store, name: str | None, actor: Actor) -> None:
    with store.db.transaction():
        store.db.rows("DELETE FROM logins WHERE account = ?", [name])
        store.db.rows("DELETE FROM tokens WHERE account = ?", [name])
        store.audit.add(actor, "was refused", "in no group that has a role")


def _add(store: Store, person: Person, role: Role, actor: Actor) -> None:
    if store.accounts.find(actor.name):
        raise NotAllowedError(f"Another account is already named {actor.name}. Ask an admin to remove that one.")
    store.accounts.insert(actor.name, role, source=person.source, subject=person.subject)
    store.audit.add(actor, "added account", f"{actor.name}, {role}, through {person.source}")


def admit(store: Store, person: Person, address: str, token_days: float) -> Account:
    """Return a person's account, with the role that their groups give now. It is found by subject, never by name.

    Raises NotAllowedError if they have no role, which also ends their logins and tokens.
    """
    known = "SELECT name FROM accounts WHERE source = ? AND subject = ?"
    key = [person.source, person.subject]
    actor = Actor(store.db.value(known, key) or _account_name(person.name), address)
    if person.role is None:
        _shut_out(store, store.db.value(known, key), actor)
        raise NotAllowedError("You are in no group that may use Blastcell. Ask an admin.")
    with store.db.transaction():
        if not store.db.value(known, key):
            _add(store, person, person.role, actor)
        elif store.accounts.get(actor.name).role != person.role:
            store.audit.add(actor, "set role", f"{actor.name}, {person.role}, through {person.source}")
        until = time.time() + 86400 * token_days
        store.db.rows(
            "UPDATE accounts SET role = ?, vouched_until = ? WHERE name = ?", [person.role, until, actor.name]
        )
    return store.accounts.get(actor.name)

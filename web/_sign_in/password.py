"""A name and a password, of a local account or of the directory's."""

from blastcell.model.errors import NotAllowedError
from blastcell.store.access.accounts import Account
from blastcell.store.access.audit import Actor
from blastcell.store.access.credentials import WRONG_PASSWORD
from blastcell.store.access.directory_accounts import admit

from .._backend import backend
from ._ldap import check_with_directory


def by_password(who: Actor, password: str) -> Account:
    """Check a password. A local one never leaves the appliance. If the account `has_totp`, also ask for a code."""
    shared = backend()
    access = shared.settings.access
    known = shared.store.accounts.find(who.name)
    if access.ldap is None or (known and known.source == "local"):
        return shared.logins.check_password(who, password)
    with shared.logins.attempt(who):
        person = check_with_directory(access.ldap, who.name, password)
        if person is None:
            shared.logins.note_wrong_password(who)
            raise NotAllowedError(WRONG_PASSWORD)
    return admit(shared.store, person, who.address, access.directory_token_days)

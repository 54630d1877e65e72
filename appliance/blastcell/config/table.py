"""The base class of the settings' tables, and their TLS trust."""

import ssl

from msgspec import Struct

from blastcell.model.errors import BadInputError


class Table(Struct, frozen=True, forbid_unknown_fields=True):
    """A table of settings. An unknown key is an error, since it is most often a misspelling."""


def trusting(authority: str, setting: str) -> ssl.SSLContext:
    """Return a TLS client context that trusts the system's authorities and the PEM certificates of a setting."""
    context = ssl.create_default_context()
    try:
        if authority:
            context.load_verify_locations(cadata=authority)
    except (ssl.SSLError, TypeError) as error:
        raise BadInputError(f"{setting} must hold PEM certificates.") from error
    return context

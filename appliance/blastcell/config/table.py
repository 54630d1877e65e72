"""What all tables of the settings share."""

import ssl

from msgspec import Struct

from blastcell.model.errors import BadInputError


class Table(Struct, frozen=True, forbid_unknown_fields=True):
    """A key that is not known is an error, since it is most often a misspelt one."""


def trusting(authority: str, setting: str) -> ssl.SSLContext:
    """For a client that trusts the system's authorities, and the PEM certificates that this setting holds."""
    context = ssl.create_default_context()
    try:
        if authority:
            context.load_verify_locations(cadata=authority)
    except (ssl.SSLError, TypeError) as error:
        raise BadInputError(f"{setting} must hold PEM certificates.") from error
    return context

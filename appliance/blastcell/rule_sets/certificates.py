"""Keeping the admin's certificates. They lie among the rules, since they can change a verdict."""

from collections.abc import Sequence

import msgspec

from blastcell.config.settings import Home
from blastcell.evidence.durable import write_whole
from blastcell.evidence.locks import locked
from blastcell.model.errors import ApplianceError
from blastcell.model.policy.certificates import Certificate

FILE = "certificates.json"


def read_certificates(home: Home) -> tuple[Certificate, ...]:
    try:
        return msgspec.json.decode((home.rules / FILE).read_bytes(), type=tuple[Certificate, ...])
    except FileNotFoundError:
        return ()
    except msgspec.DecodeError as error:
        raise ApplianceError(f"{home.rules / FILE} is damaged: {error}. Correct or delete the file.") from error


def add_certificates(home: Home, added: Sequence[Certificate]) -> None:
    """Add imports. One that is already there is not added again."""
    with locked(home.rules):
        by_key = {(one.purpose, one.fingerprint): one for one in (*read_certificates(home), *added)}
        write_whole(home.rules / FILE, msgspec.json.encode(list(by_key.values())))


def remove_certificates(home: Home, fingerprint: str) -> list[Certificate]:
    """Remove the imports that have this fingerprint, and return them."""
    with locked(home.rules):
        stored = read_certificates(home)
        write_whole(home.rules / FILE, msgspec.json.encode([one for one in stored if one.fingerprint != fingerprint]))
    return [one for one in stored if one.fingerprint == fingerprint]

"""The five proofs that `clean` needs. A stage hands over the one that it can give, and None where it cannot."""

from typing import Literal, TypeVar

from msgspec import Struct

ProofName = Literal["read", "ran", "ended", "whole", "judged"]


class Proof(Struct, frozen=True):
    """`basis` says, in a few words, what it rests on."""

    basis: str


class Read(Proof, frozen=True):
    """The type was recognised, and every byte of a container is accounted for."""


class Ran(Proof, frozen=True):
    """The sample's own code ran, under the interpreter that it was written for, and was given what it waits for."""


class Ended(Proof, frozen=True):
    """All that it started or scheduled has ended, or was exercised and is idle."""


class Whole(Proof, frozen=True):
    """The evidence matches its digests, and nothing was cut that could have changed the verdict."""


class Judged(Proof, frozen=True):
    """The shipped rules were on, and every scan finished."""


class Proofs(Struct, frozen=True):
    """No field has a default, so whoever asks for a verdict must say where each proof comes from."""

    read: Read | None
    ran: Ran | None
    ended: Ended | None
    whole: Whole | None
    judged: Judged | None


MEANINGS = {kind.__name__.lower(): kind.__doc__ for kind in (Read, Ran, Ended, Whole, Judged)}
FAILURES = {
    "read": "Its type is one that nothing here reads, or a part of it was not read.",
    "ran": "Its own code was not seen to run in full, or something that it waits for was not given.",
    "ended": "Nothing shows that all it started or scheduled has ended.",
    "whole": "Some evidence was cut, lost or damaged.",
    "judged": "The shipped rules were off, or a scan did not finish.",
}

AnyProof = TypeVar("AnyProof", bound=Proof)


def jointly(*parts: AnyProof | None) -> AnyProof | None:
    """A proof that several stages have a share in. It holds only if each of them handed its share over."""
    if not parts or any(part is None for part in parts):
        return None
    return parts[0]


COMMANDS_READ = Read("its commands were given by its user")  # any session's

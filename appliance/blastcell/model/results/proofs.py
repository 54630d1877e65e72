"""The six proofs that `clean` needs. A stage hands over the one that it can give, and None where it cannot."""

from typing import Literal, TypeVar

from msgspec import Struct

ProofName = Literal["read", "ran", "ended", "covered", "whole", "judged"]


class Proof(Struct, frozen=True):
    """A condition for the verdict `clean`. `basis` says in a few words why it holds."""

    basis: str


class Read(Proof, frozen=True):
    """The file's type was recognised, and all of its content was read."""


class Ran(Proof, frozen=True):
    """The sample's own code ran, in the interpreter that it was written for, and got any input that it waited for."""


class Ended(Proof, frozen=True):
    """Everything that the sample started or scheduled has finished, or was tested and is idle."""


class Covered(Proof, frozen=True):
    """The code that did not run was read, and holds nothing that needs a run."""


class Whole(Proof, frozen=True):
    """The recording of the run is intact, and nothing that could change the verdict was left out."""


class Judged(Proof, frozen=True):
    """The shipped rules were switched on, and every scan finished."""


class Proofs(Struct, frozen=True):
    """The six proofs. No field has a default, so a caller must say where each proof comes from."""

    read: Read | None
    ran: Ran | None
    ended: Ended | None
    covered: Covered | None
    whole: Whole | None
    judged: Judged | None


MEANINGS = {kind.__name__.lower(): kind.__doc__ for kind in (Read, Ran, Ended, Covered, Whole, Judged)}
_LABELS = {
    "read": ("Fully read", "Not fully read"),
    "ran": ("Its code ran", "Did not run in full"),
    "ended": ("Finished", "Did not finish"),
    "covered": ("Unrun code checked", "Has code that did not run"),
    "whole": ("Recording complete", "Recording incomplete"),
    "judged": ("All rules applied", "Not all rules applied"),
}
_LABELS_WITHOUT_A_RUN = {"ran": "Nothing left to run", "ended": "Nothing left waiting", "whole": "Evidence complete"}
FAILURES = {
    "read": "Blastcell cannot read this type of file, or could not read a part of it.",
    "ran": "The sample's code did not run, stopped early, or waited for input that it did not get.",
    "ended": "Something that the sample started or scheduled was not seen to finish.",
    "covered": "Code that did not run is sensitive, or could not be read.",
    "whole": "Part of the recording was left out, lost or damaged.",
    "judged": "The shipped rules were switched off, or a scan did not finish.",
}

AnyProof = TypeVar("AnyProof", bound=Proof)


def proof_label(name: str, *, holds: bool, was_run: bool = True) -> str:
    """Return the few words with which a report says that a proof holds, or that it does not."""
    if_it_holds, if_it_fails = _LABELS[name]
    if holds and not was_run:
        return _LABELS_WITHOUT_A_RUN.get(name, if_it_holds)
    return if_it_holds if holds else if_it_fails


def jointly(*parts: AnyProof | None) -> AnyProof | None:
    """Combine several stages' shares of one proof. The proof holds only if every share does."""
    if not parts or any(part is None for part in parts):
        return None
    return parts[0]


COMMANDS_READ = Read("its commands were given by its user")  # any session's
READ_AT_CLOSING = Covered("a session's files are read when it closes")  # for its findings until then

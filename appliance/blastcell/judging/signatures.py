"""Having a sample's signature verified, and what that means for the rules and for the files beside it."""

from collections.abc import Iterator, Mapping, Sequence

from blastcell.confinement.jobs import Jails
from blastcell.evidence.folder import Folder
from blastcell.model.display import some_of
from blastcell.model.errors import ApplianceError
from blastcell.model.evidence import Manifest
from blastcell.model.facts import Fact, fact
from blastcell.model.policy.certificates import Certificate, VerifySignature
from blastcell.model.results import gaps
from blastcell.model.results.programs import Signature
from blastcell.model.results.report import Gap, Member, Report, Sample

ACTIONS = (b"authenticode ", b"in_signature ")  # how these facts begin
_NOT_SIGNED = Signature("none")
_LARGEST_TAG = 16 << 10  # Honest installers note in their signature where they were downloaded from.
_FOR_READERS = (".txt", ".md", ".rtf", ".pdf")


def verify_signature(
    jails: Jails, folder: Folder, sample: Sample, certificates: Sequence[Certificate]
) -> tuple[Signature, tuple[Gap, ...]]:
    # A mail or a manual may quote a signed script, and is not one.
    is_a_script = sample.type.lower().endswith("script") or sample.name.lower().endswith((".ps1xml", ".cdxml", ".mof"))
    try:
        return jails.run(
            "signature", VerifySignature(sample.sha256, is_a_script, tuple(certificates)), Signature, folder
        ), ()
    except ApplianceError as error:
        return _NOT_SIGNED, (gaps.failed_stage("Verifying its signature", error),)


def _facts(signature: Signature) -> Iterator[Fact]:
    yield fact(
        "authenticode",
        signature.state,
        "",
        revoked=signature.revoked,
        trusted=signature.trusted_publisher,
        fingerprint=signature.fingerprint or "none",
        signer=signature.signer or "unknown",
        reason=signature.reason,
    )
    if size := signature.smuggled_bytes:
        yield fact("in_signature", f"{size:,} bytes", "", large=size > _LARGEST_TAG, program=signature.smuggled_program)


def facts_of_signature(signature: Signature | None) -> bytes:
    """Return the facts as one block of lines, or nothing for a file that is not signed."""
    if signature is None or signature.state == "none":
        return b""
    return b"".join(line for one in _facts(signature) for line in one.lines()) + b"\n"


def _may_steer_a_program(member: Member) -> bool:
    is_text = member.type == "text" or "XML" in member.type
    name = member.name.rpartition("/")[2].lower()
    return is_text and member.state == "harmless" and "." in name and not name.endswith(_FOR_READERS)


def gaps_beside_signed_members(manifest: Manifest, members: Mapping[str, Report]) -> list[Gap]:
    """Return a gap for the text beside a member that is clean by its signature. That may be a script or settings."""
    signed = {
        path for path, one in members.items() if any(gap.kind == gaps.RESTS_ON_SIGNATURE.name for gap in one.gaps)
    }
    archives = {member.inside for member in manifest.members if member.path in signed}
    beside = [one.path for one in manifest.members if one.inside in archives and _may_steer_a_program(one)]
    return [gaps.BESIDE_A_SIGNED_FILE.gap(f"They are {some_of(beside)}.")] if beside else []

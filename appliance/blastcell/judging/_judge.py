"""From evidence and the rules to a verdict. Analyses, members and sessions all come through here."""

from collections.abc import Callable, Mapping, Sequence
from typing import BinaryIO

from msgspec import Struct
from msgspec.structs import replace

from blastcell.confinement._jobs import Jails
from blastcell.evidence._digests import check_evidence
from blastcell.evidence._folder import Folder
from blastcell.judging._reading import failure, match, observe
from blastcell.judging._rulebook import CompiledRules
from blastcell.model import _gaps as gaps
from blastcell.model._errors import ApplianceError
from blastcell.model._evidence import EVIDENCE_VERSION, Behaviour, Manifest, Matches
from blastcell.model._intake import Examine, Examined
from blastcell.model._proofs import Ended, Proofs, Ran, Read, jointly
from blastcell.model._report import Gap, Report, Sample, Static
from blastcell.report._assemble import Judgement
from blastcell.scoring._verdict import decide, score

LoadRules = Callable[[], CompiledRules]


class Case(Struct, frozen=True):
    """All that a report is made of."""

    manifest: Manifest
    behaviour: Behaviour
    static: Static | None
    judgement: Judgement


def apply_rules(
    children: Jails,
    load_rules: LoadRules,
    folder: Folder,
    sample: Sample | None,
    behaviour: Behaviour,
    events: BinaryIO,
) -> tuple[str, Matches]:
    """The digest of the rules in force, and what they find."""
    try:
        rules = load_rules()
    except ApplianceError as error:
        return "", Matches(gaps=(failure("Loading the rules", error),))
    found = match(children, rules, folder, sample, behaviour, events)
    return rules.digest, Matches(found.findings, (*rules.gaps(), *found.gaps), jointly(rules.proof(), found.judged))


def weigh(rules_digest: str, matches: Matches, proofs: Proofs, earlier_gaps: Sequence[Gap]) -> Judgement:
    """The score and the verdict."""
    points, parts = score(matches.findings)
    decision = decide(points, proofs, (*earlier_gaps, *matches.gaps))
    return Judgement(rules_digest, matches.findings, decision.gaps, points, parts, decision.verdict, decision.proofs)


def _examine(children: Jails, folder: Folder, sample: Sample) -> Examined:
    if sample.kind != "file":
        return Examined(read=Read("it is not a file"))
    try:
        return children.run("intake", Examine(sample.sha256), Examined, folder)
    except ApplianceError as error:
        return Examined(gaps=(failure("Reading its headers and strings", error),))


def _through_members(manifest: Manifest, members: Mapping[str, Report]) -> Behaviour:
    """An archive is not run itself. What its members' reports lack is added when they are joined to its own."""
    if unreported := len({*manifest.to_run} - members.keys()):
        return Behaviour(gaps=(gaps.MEMBER_NOT_RUN.gap(f"{unreported} of them have no report."),))
    return Behaviour(ran=Ran("its members were analysed"), ended=Ended("its members were analysed"))


def judge_evidence(
    children: Jails,
    load_rules: LoadRules,
    folder: Folder,
    sample: Sample,
    members: Mapping[str, Report],
    events: BinaryIO,
) -> Case:
    """Judge a sealed folder, however damaged. `sample` stands in for what a lost manifest would have said."""
    checked = check_evidence(folder)
    manifest = checked.manifest or Manifest(EVIDENCE_VERSION, sample, None, ())
    examined = _examine(children, folder, manifest.sample)
    behaviour = observe(children, folder, events)
    if checked.manifest is None:  # The trace was read as that of an open session, so its proofs mean nothing.
        behaviour = replace(behaviour, ran=None, ended=None, gaps=())
    elif manifest.to_run:
        behaviour = replace(_through_members(manifest, members), whole=behaviour.whole)
    digest, matches = apply_rules(children, load_rules, folder, manifest.sample, behaviour, events)

    read = manifest.read if manifest.has_digests else Read("an earlier version read it")
    proofs = Proofs(
        read=jointly(read, examined.read),
        ran=behaviour.ran,
        ended=behaviour.ended,
        whole=jointly(checked.whole, behaviour.whole),
        judged=matches.judged,
    )
    found_gaps = (*manifest.gaps, *checked.gaps, *examined.gaps, *behaviour.gaps)
    return Case(manifest, behaviour, examined.static, weigh(digest, matches, proofs, found_gaps))

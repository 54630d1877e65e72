"""From evidence and the rules to a verdict. Analyses, members and sessions all come through here."""

from collections.abc import Callable, Mapping, Sequence
from typing import BinaryIO

from msgspec.structs import replace

from blastcell.confinement.jobs import Jails, memory_file
from blastcell.evidence.digests import Checked, check_evidence
from blastcell.evidence.folder import Folder
from blastcell.judging._recognising import recognise
from blastcell.judging.reading import gather_facts, match, observe
from blastcell.judging.rulebook import CompiledRules
from blastcell.judging.suppressing import suppressed
from blastcell.model.errors import ApplianceError
from blastcell.model.evidence import EVIDENCE_VERSION, Behaviour, Manifest, Matches
from blastcell.model.intake import Examine, Examined
from blastcell.model.results import gaps
from blastcell.model.results.proofs import Ended, Proofs, Ran, Read, jointly
from blastcell.model.results.report import Gap, Report, Sample
from blastcell.model.rules import Recognised
from blastcell.report.assemble import Heading, Judgement, assemble, with_children, with_families
from blastcell.report.blocking import with_final_indicators
from blastcell.scoring.verdict import decide, score

LoadRules = Callable[[], CompiledRules]


def judge_folder(
    jails: Jails,
    load_rules: LoadRules,
    folder: Folder,
    heading: Heading,
    members: Mapping[str, Report],
    never_block: Sequence[str] = (),
) -> Report:
    """The whole report on a sealed folder, however damaged. Its verdict depends only on that and the rules.

    `members` are the reports on an archive's members, by path. The revision's events and facts go into the folder.
    """
    checked = check_evidence(folder)
    manifest = checked.manifest or Manifest(EVIDENCE_VERSION, heading.sample, None, ())
    examined = _examine(jails, folder, manifest.sample)
    with folder.events_path(heading.revision).open("w+b") as events, _facts_file(folder, manifest, heading) as text:
        behaviour = _observe(jails, folder, checked, members, events)
        facts = gather_facts(jails, folder, checked.manifest, text)
        rules, matches = _apply_rules(jails, load_rules, folder, manifest.sample, behaviour, events, text)

    proofs = Proofs(
        read=jointly(manifest.read, examined.read),
        ran=jointly(behaviour.ran, facts.ran),
        ended=behaviour.ended,
        whole=jointly(checked.whole, behaviour.whole),
        judged=matches.judged,
    )
    known = recognise(jails, rules, folder, manifest, examined.static, matches) if rules else Recognised()
    found_gaps = (*manifest.gaps, *checked.gaps, *examined.gaps, *behaviour.gaps, *facts.gaps, *known.gaps)
    suppressions = rules.policy.exceptions if rules else ()
    findings, notes = suppressed(matches.findings, suppressions, (manifest.sample.sha256, heading.came_in))
    matches = replace(matches, findings=findings, gaps=(*matches.gaps, *notes))
    judgement = weigh(rules, matches, proofs, found_gaps, has_facts=bool(manifest.documents))
    report = assemble(heading, replace(manifest, mail=facts.mail, links=facts.links), behaviour, judgement)
    report = with_children(with_families(report, known.families), members)
    static = examined.static
    if static:
        active = (f"It has {what}" for one in manifest.documents if not one.path for what in one.active)
        static = replace(static, capabilities=known.capabilities, signs=(*static.signs, *active))
    return with_final_indicators(replace(report, static=static), never_block)


def _facts_file(folder: Folder, manifest: Manifest, heading: Heading) -> BinaryIO:
    return folder.facts_path(heading.revision).open("w+b") if manifest.documents else memory_file()


def weigh(
    rules: CompiledRules | None,
    matches: Matches,
    proofs: Proofs,
    earlier_gaps: Sequence[Gap],
    *,
    has_facts: bool = False,
) -> Judgement:
    """Compute the score and the verdict. `rules` is None if they could not be loaded."""
    points, parts = score(matches.findings)
    faults_of_the_rules = rules.gaps(has_facts=has_facts) if rules else []
    proofs = replace(proofs, judged=jointly(rules.proof() if rules else None, proofs.judged))
    decision = decide(points, proofs, (*earlier_gaps, *faults_of_the_rules, *matches.gaps))
    return Judgement(
        rules_digest=rules.digest if rules else "",
        findings=matches.findings,
        gaps=decision.gaps,
        score=points,
        score_parts=parts,
        verdict=decision.verdict,
        proofs=decision.proofs,
    )


def _examine(jails: Jails, folder: Folder, sample: Sample) -> Examined:
    if sample.kind != "file":
        return Examined(read=Read("it is not a file"))
    try:
        return jails.run("intake", Examine(sample.sha256), Examined, folder)
    except ApplianceError as error:
        return Examined(gaps=(gaps.failed_stage("Reading its headers and strings", error),))


def _observe(
    jails: Jails, folder: Folder, checked: Checked, members: Mapping[str, Report], events: BinaryIO
) -> Behaviour:
    behaviour = observe(jails, folder, events)
    if checked.manifest is None:  # The trace was read as that of an open session, so its proofs mean nothing.
        return replace(behaviour, ran=None, ended=None, gaps=())
    if checked.manifest.to_run:
        through = _through_members(checked.manifest, members)
        if checked.manifest.run is None:
            return replace(through, whole=behaviour.whole)
        ran = jointly(behaviour.ran, through.ran)
        return replace(behaviour, ran=ran, gaps=(*behaviour.gaps, *through.gaps))
    if checked.manifest.inert:
        return replace(behaviour, ran=checked.manifest.inert, ended=Ended("nothing was started"))
    return behaviour


def _through_members(manifest: Manifest, members: Mapping[str, Report]) -> Behaviour:
    """Return an archive's proofs, which rest on its members. Their own gaps are added when the reports are joined."""
    if unreported := len({*manifest.to_run} - members.keys()):
        return Behaviour(gaps=(gaps.MEMBER_NOT_RUN.gap(f"{unreported} of them have no report."),))
    return Behaviour(ran=Ran("its members were analysed"), ended=Ended("its members were analysed"))


def _apply_rules(
    jails: Jails,
    load_rules: LoadRules,
    folder: Folder,
    sample: Sample,
    behaviour: Behaviour,
    events: BinaryIO,
    facts: BinaryIO,
) -> tuple[CompiledRules | None, Matches]:
    try:
        rules = load_rules()
    except ApplianceError as error:
        return None, Matches(gaps=(gaps.failed_stage("Loading the rules", error),))
    return rules, match(jails, rules, folder, sample, behaviour, events, facts)

"""Reading evidence, sealed or still growing, through confined children. A stage that fails gives a gap and no proof."""

import contextlib
import os
import re
from collections.abc import Sequence
from typing import BinaryIO

from msgspec.structs import replace

from blastcell.confinement.jobs import Jails, OneAfterAnother, memory_file
from blastcell.evidence.folder import Folder
from blastcell.judging.rulebook import CompiledRules, Rulebook
from blastcell.model.display import some_of
from blastcell.model.errors import ApplianceError
from blastcell.model.evidence import Behaviour, Facts, Manifest, Matches, Traffic
from blastcell.model.log_samples.types import CAPTURE, LOG_TYPES, SCANNED_BYTES, stages_for
from blastcell.model.mail_history import Gather, Understand, Understood
from blastcell.model.results import gaps
from blastcell.model.results.proofs import Judged, Ran, Whole, jointly
from blastcell.model.results.report import Gap, Network, Sample
from blastcell.model.rules import BUILT_IN, ScanBehaviour, ScanContent, ScanFacts, ScanPieces, set_of
from blastcell.network.capture import PCAP_HEADER
from blastcell.scoring.verdict import worst_first

# The files in which a run gathers the descriptions of an MCP server, and a repository's instructions.
_FOR_AN_ASSISTANT = re.compile(r"(/said-to-the-model-\d+|-notes-for-the-model)\.txt\Z")


def _is_quiet(folder: Folder) -> bool:
    """Tell whether the run has no traffic to decode. A compressed segment is never empty."""
    empty_sizes = {"pcap": len(PCAP_HEADER), "journal": 0}
    return all(
        segment.exists() and segment.stat().st_size <= size
        for kind, size in empty_sizes.items()
        for segment in folder.segments(kind)
    )


def decode_traffic(jails: Jails, folder: Folder, capture: Sample | None = None) -> Traffic:
    """Decode a run's traffic, or else a sample that is a capture."""
    if not capture and _is_quiet(folder):
        return Traffic(whole=Whole("there was no traffic"))
    try:
        with contextlib.closing(jails.start("traffic", stages_for(capture.size if capture else 0))) as child:
            return child.run(capture.sha256 if capture else "", Traffic, folder)
    except ApplianceError as error:
        return Traffic(gaps=(gaps.failed_stage("Decoding the traffic", error),))


def _read_trace(jails: Jails, folder: Folder, network: Network, events: BinaryIO | None, size: int) -> Behaviour:
    try:
        with contextlib.closing(jails.start("behaviour", stages_for(size))) as child:
            return child.run(network, Behaviour, folder, [events] if events else [])
    except ApplianceError as error:
        return Behaviour(gaps=(gaps.failed_stage("Reading the trace", error),))


def observe(jails: Jails, folder: Folder, events: BinaryIO | None, log: Sample | None = None) -> Behaviour:
    """Decode the traffic and the trace, or a `log`, into behaviour. Its events are written to `events`."""
    traffic = decode_traffic(jails, folder, log if log and log.type == CAPTURE else None)
    behaviour = Behaviour(whole=Whole("there is no trace"))
    if log or folder.segments("trace"):
        behaviour = _read_trace(jails, folder, traffic.network, events, log.size if log else 0)
    return replace(behaviour, gaps=(*traffic.gaps, *behaviour.gaps), whole=jointly(behaviour.whole, traffic.whole))


def gather_facts(jails: Jails, folder: Folder, manifest: Manifest | None, job: Gather | None, text: BinaryIO) -> Facts:
    """Derive the facts of the sample's texts, if it has a `job`. The text that rules match is written to `text`."""
    if not (manifest and job):
        return Facts(mail=manifest.mail if manifest else (), ran=Ran("nothing in it was read"))
    try:
        return jails.run("facts", job, Facts, folder, [text])
    except ApplianceError as error:
        return Facts(manifest.mail, manifest.links, (gaps.failed_stage("Gathering the facts", error),))


def understand_texts(
    jails: Jails, folder: Folder, manifest: Manifest | None, behaviour: Behaviour
) -> tuple[Understood | None, tuple[Gap, ...]]:
    """Have the model read the sample's mail and documents, and what it would tell an assistant, if it has any."""
    instructions = tuple(digest for digest, (path, _) in behaviour.kept.items() if _FOR_AN_ASSISTANT.search(path))
    if not (manifest and (manifest.documents or instructions)):
        return None, ()
    try:
        return jails.run("facts", Understand(instructions), Understood, folder), ()
    except ApplianceError as error:
        return Understood(), (gaps.failed_stage("Reading what it asks for", error),)


def append_facts(text: BinaryIO, lines: bytes) -> None:
    """Add lines to a text of facts. A child has written that, which the file object does not know."""
    os.pwrite(text.fileno(), lines, os.fstat(text.fileno()).st_size)


def _scan_facts(child: OneAfterAnother, rules: CompiledRules, folder: Folder, text: BinaryIO) -> Matches:
    if not os.fstat(text.fileno()).st_size:
        return Matches(judged=Judged("there are no facts to scan"))
    try:
        with rules.open("facts") as yara:
            return child.run(ScanFacts(), Matches, folder, [yara, text])
    except ApplianceError as error:
        return Matches(gaps=(gaps.failed_stage("Scanning the facts", error),))


def _supplied(folder: Folder) -> dict[str, tuple[str, int | None]]:
    """List the files that came with the sample and need a scan. Members that ran were scanned in their own analyses."""
    if (manifest := folder.sound_manifest()) is None:
        return {}
    members = {one.sha256: one.path for one in manifest.members if one.sha256 and one.path not in manifest.to_run}
    return {digest: (name, None) for digest, name in (members | manifest.supplied).items()}


def _scan_behaviour(
    child: OneAfterAnother, rules: CompiledRules, folder: Folder, behaviour: Behaviour, events: BinaryIO
) -> Matches:
    if not behaviour.events:
        return Matches(judged=Judged("there is no behaviour to scan"))
    os.lseek(events.fileno(), 0, os.SEEK_SET)  # A child wrote it, which the file object does not know.
    try:
        with rules.open("behaviour") as yara, rules.open("sigma") as sigma:
            return child.run(ScanBehaviour(), Matches, folder, [yara, sigma, events])
    except ApplianceError as error:
        return Matches(gaps=(gaps.failed_stage("Scanning the behaviour", error),))


def _scan_content(child: OneAfterAnother, rules: CompiledRules, folder: Folder, job: ScanContent) -> Matches:
    try:
        with rules.open("content") as yara:
            return child.run(job, Matches, folder, [yara])
    except ApplianceError as error:
        return Matches(gaps=(gaps.failed_stage("Scanning the files", error),))


def match(
    jails: Jails,
    rules: CompiledRules,
    folder: Folder,
    sample: Sample,
    behaviour: Behaviour,
    events: BinaryIO,
    facts: BinaryIO,
) -> Matches:
    """Scan the behaviour, the files and the facts of a sealed folder, and apply the admin's policy."""
    job = ScanContent(sample, _supplied(folder) | behaviour.kept, behaviour.memory, layer_of=behaviour.layer_of)
    if sample.type in LOG_TYPES:
        job = replace(job, sample_bytes=SCANNED_BYTES)
    with contextlib.closing(OneAfterAnother(jails, "scoring")) as child:
        in_behaviour = _scan_behaviour(child, rules, folder, behaviour, events)
        in_content = _scan_content(child, rules, folder, job)
        in_facts = _scan_facts(child, rules, folder, facts)
    return under_policy(rules, (in_behaviour, in_content, in_facts))


def under_policy(rules: CompiledRules, scans: Sequence[Matches]) -> Matches:
    """Merge the results of scans, drop the rules that are switched off, and apply the admin's severities."""
    matched = [finding for scan in scans for finding in scan.findings]
    found_gaps = [gap for scan in scans for gap in scan.gaps]
    silenced = [
        one.rule
        for one in matched
        if set_of(one.rule) == BUILT_IN and rules.policy.has_off("rule", one.rule) and one.severity != "info"
    ]
    if silenced:
        found_gaps.append(gaps.RULE_OFF.gap(f"Off: {some_of(silenced)}."))
    findings = worst_first(rules.policy.on_findings(matched))
    to_extract = tuple(wanted for scan in scans for wanted in scan.to_extract)
    processes = {rule: found for scan in scans for rule, found in scan.processes.items()}
    return Matches(findings, tuple(found_gaps), jointly(*(scan.judged for scan in scans)), to_extract, processes)


def with_further(rules: CompiledRules, matches: Matches, further: Matches) -> Matches:
    """Add the result of another scanner, under the admin's policy."""
    further = under_policy(rules, [further])
    findings = worst_first((*matches.findings, *further.findings))
    judged = jointly(matches.judged, further.judged)
    return replace(matches, findings=findings, gaps=(*matches.gaps, *further.gaps), judged=judged)


def scan_pieces(jails: Jails, rulebook: Rulebook, pieces: Sequence[bytes]) -> list[list[str]]:
    """Return the ids of the rules that match each piece of content. Raise ApplianceError if the scan fails."""
    job = ScanPieces(tuple(map(len, pieces)))
    with rulebook.current().open("content") as yara, memory_file(b"".join(pieces)) as content:
        return jails.run("scoring", job, list[list[str]], None, [yara, content])

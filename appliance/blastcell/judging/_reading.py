"""Reading evidence, sealed or still growing, through confined children. A stage that fails gives a gap and no proof."""

import os
from collections.abc import Sequence
from typing import BinaryIO

from msgspec.structs import replace

from blastcell.confinement._jobs import Jails, memory_file
from blastcell.evidence._folder import Folder
from blastcell.judging._rulebook import CompiledRules, Rulebook
from blastcell.model import _gaps as gaps
from blastcell.model._display import some_of
from blastcell.model._errors import ApplianceError
from blastcell.model._evidence import Behaviour, Matches, Observe, Traffic
from blastcell.model._proofs import Judged, Whole, jointly
from blastcell.model._report import Gap, Sample
from blastcell.model._rules import BUILT_IN, ScanBehaviour, ScanContent, Sift, set_of
from blastcell.network._capture import PCAP_HEADER
from blastcell.scoring._verdict import worst_first


def failure(stage: str, error: Exception) -> Gap:
    """The gap for a stage that failed."""
    return gaps.STAGE_FAILED.gap(f"{stage}: {error}")


def _is_quiet(folder: Folder) -> bool:
    """Whether there is nothing to decode. A segment that has been compressed is not empty."""
    empty_sizes = {"pcap": len(PCAP_HEADER), "journal": 0}
    return all(
        segment.exists() and segment.stat().st_size <= size
        for kind, size in empty_sizes.items()
        for segment in folder.segments(kind)
    )


def _decode_traffic(children: Jails, folder: Folder) -> Traffic:
    if _is_quiet(folder):
        return Traffic(whole=Whole("there was no traffic"))
    try:
        return children.run("traffic", "", Traffic, folder)
    except ApplianceError as error:
        return Traffic(gaps=(failure("Decoding the traffic", error),))


def _read_trace(children: Jails, folder: Folder, job: Observe, events: BinaryIO | None) -> Behaviour:
    if not folder.segments("trace"):
        return Behaviour(whole=Whole("there is no trace"))
    try:
        return children.run("behaviour", job, Behaviour, folder, [events] if events else [])
    except ApplianceError as error:
        return Behaviour(gaps=(failure("Reading the trace", error),))


def observe(children: Jails, folder: Folder, events: BinaryIO | None, phase: str | None = None) -> Behaviour:
    """What the run did. Its events are written to `events`, one to a line."""
    traffic = _decode_traffic(children, folder)
    behaviour = _read_trace(children, folder, Observe(traffic.network, phase), events)
    return replace(behaviour, gaps=(*traffic.gaps, *behaviour.gaps), whole=jointly(behaviour.whole, traffic.whole))


def _supplied(folder: Folder) -> dict[str, tuple[str, int | None]]:
    """What came with the sample. Members that were run have been scanned in their own analyses."""
    if (manifest := folder.sound_manifest()) is None:
        return {}
    members = {one.sha256: one.path for one in manifest.members if one.sha256 and one.path not in manifest.to_run}
    return {digest: (name, None) for digest, name in (members | manifest.supplied).items()}


def _scan_behaviour(
    children: Jails, rules: CompiledRules, folder: Folder, behaviour: Behaviour, events: BinaryIO
) -> Matches:
    if not behaviour.events:
        return Matches(judged=Judged("there is no behaviour to scan"))
    os.lseek(events.fileno(), 0, os.SEEK_SET)  # A child wrote it, which the file object does not know.
    try:
        with rules.open("behaviour") as yara, rules.open("sigma") as sigma:
            return children.run("scoring", ScanBehaviour(), Matches, folder, [yara, sigma, events])
    except ApplianceError as error:
        return Matches(gaps=(failure("Scanning the behaviour", error),))


def _scan_content(children: Jails, rules: CompiledRules, folder: Folder, job: ScanContent) -> Matches:
    try:
        with rules.open("content") as yara:
            return children.run("scoring", job, Matches, folder, [yara])
    except ApplianceError as error:
        return Matches(gaps=(failure("Scanning the files", error),))


def match(
    children: Jails,
    rules: CompiledRules,
    folder: Folder,
    sample: Sample | None,
    behaviour: Behaviour,
    events: BinaryIO,
) -> Matches:
    """What the rules find, under the admins' policy. A session that is still open has no `sample`."""
    job = ScanContent(sample, _supplied(folder) | behaviour.kept, behaviour.memory, all_memory=sample is not None)
    scans = [_scan_behaviour(children, rules, folder, behaviour, events), _scan_content(children, rules, folder, job)]
    matched = [finding for scan in scans for finding in scan.findings]
    found_gaps = [gap for scan in scans for gap in scan.gaps]
    silenced = [
        one.rule
        for one in matched
        if set_of(one.rule) == BUILT_IN and one.rule in rules.policy.off and one.severity != "info"
    ]
    if silenced:
        found_gaps.append(gaps.RULE_OFF.gap(f"Off: {some_of(silenced)}."))
    findings = worst_first(rules.policy.on_findings(matched))
    return Matches(findings, tuple(found_gaps), jointly(*(scan.judged for scan in scans)))


def sift(children: Jails, rulebook: Rulebook, pieces: Sequence[bytes]) -> list[list[str]]:
    """The ids of the rules that match each piece of content. Raises ApplianceError if the scan fails."""
    job = Sift(tuple(map(len, pieces)))
    with rulebook.current().open("content") as yara, memory_file(b"".join(pieces)) as content:
        return children.run("scoring", job, list[list[str]], None, [yara, content])

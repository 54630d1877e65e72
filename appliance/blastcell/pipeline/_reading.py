"""Reading evidence, sealed or still growing, through confined children. A stage that fails becomes a gap."""

import contextlib
import os
from collections.abc import Iterator
from typing import BinaryIO

from blastcell.model._errors import ApplianceError
from blastcell.model._evidence import Behaviour, Matches, Observe, Traffic
from blastcell.model._report import Finding, Gap, Sample
from blastcell.model._rules import ScanBehaviour, ScanContent
from blastcell.network._capture import PCAP_HEADER
from blastcell.pipeline._children import Children
from blastcell.pipeline._rulebook import CompiledRules
from blastcell.scoring._verdict import worst_first
from blastcell.store._evidence import Folder


@contextlib.contextmanager
def gap_on_failure(gaps: list[Gap], stage: str) -> Iterator[None]:
    try:
        yield
    except ApplianceError as error:
        gaps.append(Gap("stage_failed", f"{stage} failed. {error}", True))


def observe(
    children: Children, folder: Folder, events: BinaryIO | None, gaps: list[Gap], phase: str | None = None
) -> Behaviour:
    """What the run did. Its events are written to `events`, one to a line."""
    traffic, behaviour = Traffic(), Behaviour()
    if any(not pcap.exists() or pcap.stat().st_size > len(PCAP_HEADER) for pcap in folder.segments("pcap")):
        with gap_on_failure(gaps, "Decoding the traffic"):
            traffic = children.run("traffic", "", Traffic, folder)
    if folder.segments("trace"):
        with gap_on_failure(gaps, "Reading the trace"):
            behaviour = children.run(
                "behaviour", Observe(traffic.network, phase), Behaviour, folder, [events] if events else []
            )
    gaps += (*traffic.gaps, *behaviour.gaps)
    return behaviour


def _supplied(folder: Folder) -> dict[str, tuple[str, int | None]]:
    """What came with the sample. Members that were run have been scanned in their own analyses."""
    if (manifest := folder.manifest()) is None:
        return {}
    members = {one.sha256: one.path for one in manifest.members if one.sha256 and one.path not in manifest.to_run}
    return {digest: (name, None) for digest, name in (members | manifest.supplied).items()}


def match(
    children: Children,
    rules: CompiledRules,
    folder: Folder,
    sample: Sample | None,
    behaviour: Behaviour,
    events: BinaryIO,
    gaps: list[Gap],
) -> tuple[Finding, ...]:
    """A session that is still open has no `sample`."""
    found: list[Matches] = []
    if behaviour.events:
        os.lseek(events.fileno(), 0, os.SEEK_SET)  # A child wrote it, which the file object does not know.
        with (
            gap_on_failure(gaps, "Scanning the behaviour"),
            rules.open("behaviour") as yara,
            rules.open("sigma") as sigma,
        ):
            found.append(children.run("scoring", ScanBehaviour(), Matches, folder, [yara, sigma, events]))
    with gap_on_failure(gaps, "Scanning the files"), rules.open("content") as yara:
        job = ScanContent(sample, _supplied(folder) | behaviour.kept, behaviour.memory, sample is not None)
        found.append(children.run("scoring", job, Matches, folder, [yara]))
    gaps += (gap for matches in found for gap in matches.gaps)
    return worst_first(rules.policy.on_findings(finding for matches in found for finding in matches.findings))

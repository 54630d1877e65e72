"""Identifying a sample's capabilities and family. This does not affect the score, so a failure is only a note."""

from msgspec.structs import replace

from blastcell.confinement.jobs import Jails
from blastcell.evidence.folder import Folder
from blastcell.judging.rulebook import CompiledRules
from blastcell.model.errors import ApplianceError
from blastcell.model.evidence import Manifest, Matches
from blastcell.model.results import gaps
from blastcell.model.results.report import PACKED, Family, Static
from blastcell.model.rules import CAPABILITY, ExtractConfigurations, FindCapabilities, Recognised

_MAX_EXTRACTIONS = 200


def _ask(jails: Jails, rules: CompiledRules, folder: Folder, job: object) -> Recognised:
    try:
        with rules.open("recognisers") as files:
            return jails.run("recognising", job, Recognised, folder, [files])
    except ApplianceError as error:
        return Recognised(gaps=(gaps.NOT_RECOGNISED.gap(str(error)),))


def _program(manifest: Manifest) -> str:
    """Return the digest of the program to examine: the unpacked one if the sample was packed with UPX."""
    inner = (one for one in manifest.members if one.reason == PACKED and one.path == "unpacked" and "ELF" in one.type)
    return next((one.sha256 for one in inner if one.sha256), manifest.sample.sha256)


def recognise(
    jails: Jails, rules: CompiledRules, folder: Folder, manifest: Manifest, static: Static | None, matches: Matches
) -> Recognised:
    """Run the capa rules and the configuration extractors that are switched on."""
    on = [rule for rule in rules.catalogue.rules if not rules.policy.is_off(rule.id)]
    labels = frozenset(rule.file for rule in on if rule.tactic == CAPABILITY)
    is_a_program = static is not None and "machine" in static.header
    of_capa = Recognised()
    if is_a_program and labels:
        of_capa = _ask(jails, rules, folder, FindCapabilities(_program(manifest), labels))

    by_label = {rule.file: rule for rule in on}
    wanted = tuple((by_label[label], content) for label, content in matches.to_extract if label in by_label)
    extracted = Recognised()
    if wanted:
        extracted = _ask(jails, rules, folder, ExtractConfigurations(wanted[:_MAX_EXTRACTIONS]))

    matched = {finding.rule for finding in matches.findings}
    named = (Family(rule.family, rule.id) for rule in on if rule.family and rule.id in matched)
    return replace(of_capa, families=(*extracted.families, *named), gaps=(*of_capa.gaps, *extracted.gaps))

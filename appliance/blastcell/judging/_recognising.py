"""Identifying a sample's capabilities and family. This does not affect the score, so a failure is only a note."""

from msgspec.structs import replace

from blastcell.confinement.jobs import Jails
from blastcell.evidence.folder import Folder
from blastcell.judging.rulebook import CompiledRules
from blastcell.model.errors import ApplianceError
from blastcell.model.evidence import Manifest, Matches
from blastcell.model.results import gaps
from blastcell.model.results.report import PACKED, Family, Static
from blastcell.model.rules import CAPABILITY, ExtractConfigurations, FindCapabilities, Recognised, Rule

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


def _rules_on(rules: CompiledRules) -> list[Rule]:
    return [rule for rule in rules.catalogue.rules if not rules.policy.is_off(rule.id)]


def find_capabilities(
    jails: Jails, rules: CompiledRules, folder: Folder, manifest: Manifest, static: Static | None
) -> Recognised:
    """Run the capa rules that are switched on, if the sample is a compiled program."""
    is_a_program = static is not None and "machine" in static.header
    labels = frozenset(rule.file for rule in _rules_on(rules) if rule.tactic == CAPABILITY) if is_a_program else None
    return _ask(jails, rules, folder, FindCapabilities(_program(manifest), labels)) if labels else Recognised()


def find_families(jails: Jails, rules: CompiledRules, folder: Folder, matches: Matches) -> Recognised:
    """Run the configuration extractors that are switched on, and add the families that rules name."""
    on = _rules_on(rules)
    by_label = {rule.file: rule for rule in on}
    wanted = tuple((by_label[label], content) for label, content in matches.to_extract if label in by_label)
    extracted = Recognised()
    if wanted:
        extracted = _ask(jails, rules, folder, ExtractConfigurations(wanted[:_MAX_EXTRACTIONS]))

    matched = {finding.rule for finding in matches.findings}
    named = (Family(rule.family, rule.id) for rule in on if rule.family and rule.id in matched)
    return replace(extracted, families=(*extracted.families, *named))

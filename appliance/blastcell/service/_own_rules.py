"""Importing the analyst's own rules, and trying rules against stored evidence."""

from collections.abc import Iterable, Iterator
from typing import BinaryIO

from blastcell.confinement._jobs import memory_file
from blastcell.judging._reading import gather_facts, match, observe
from blastcell.judging._rulebook import compile_files
from blastcell.model._errors import BadInputError
from blastcell.model._gaps import SCAN_FAILED, STAGE_FAILED
from blastcell.model._rules import Imported, RuleFile, Trial, UnpackRules, suffix_for
from blastcell.rule_sets._sets import install_set
from blastcell.service._pipeline import Pipeline


def import_rules(pipeline: Pipeline, content: BinaryIO, file_name: str, name: str) -> Imported:
    """A file that does not compile is named and left out, so it never becomes a gap in reports."""
    files = pipeline.jails.run("intake", UnpackRules(file_name, name), list[RuleFile], None, [content])
    if any(file.set != name or {"", ".", ".."} & {*file.path.split("/")} for file in files):
        raise BadInputError("The archive has a path that leads outside it.")
    catalogue = compile_files(pipeline.jails, files).catalogue
    if not catalogue.rules:
        why = " ".join(catalogue.problems[:5]) or "It holds no YARA or Sigma rule."
        raise BadInputError(f"Nothing was imported. {why}")
    used = {rule.file for rule in catalogue.rules}
    install_set(pipeline.store.home, name, [file for file in files if file.label in used])
    pipeline.rulebook.current()  # Now, and not on the next analysis's clock.
    return Imported(name, len(catalogue.rules), sum(not rule.severity for rule in catalogue.rules), catalogue.problems)


def try_rules(pipeline: Pipeline, text: str, numbers: Iterable[int]) -> Iterator[Trial]:
    """Nothing is stored, and no sample is run."""
    rules = compile_files(pipeline.jails, [RuleFile("trial", f"rules{suffix_for(text)}", text)])
    if not rules.catalogue.rules:
        raise BadInputError(" ".join(rules.catalogue.problems) or "That holds no rule.")
    for analysis in map(pipeline.store.analyses.get, numbers):
        folder = pipeline.store.folder(analysis)
        sample = pipeline.store.analyses.report(analysis).sample
        with memory_file() as events, memory_file() as of_facts:
            behaviour = observe(pipeline.jails, folder, events)
            facts = gather_facts(pipeline.jails, folder, folder.sound_manifest(), of_facts)
            found = match(pipeline.jails, rules, folder, sample, behaviour, events, of_facts)
        failed = (STAGE_FAILED.name, SCAN_FAILED.name)
        failures = tuple(gap.message for gap in (*behaviour.gaps, *facts.gaps, *found.gaps) if gap.kind in failed)
        yield Trial(analysis.id, analysis.name, analysis.verdict, found.findings, failures)

"""Importing the analyst's own rules, and trying rules against stored evidence."""

from collections.abc import Iterable, Iterator
from typing import BinaryIO

from msgspec.structs import replace

from blastcell.confinement.jobs import memory_file
from blastcell.judging.covering import facts_of_code_in
from blastcell.judging.reading import append_facts, gather_facts, match, observe, understand_texts
from blastcell.judging.rulebook import CompiledRules, compile_files
from blastcell.model.errors import BadInputError, ConflictError
from blastcell.model.evidence import Behaviour
from blastcell.model.mail_history import Gather
from blastcell.model.results.gaps import SCAN_FAILED, STAGE_FAILED
from blastcell.model.results.report import Severity
from blastcell.model.rules import EXTRACTOR, Imported, Rule, RuleFile, Trial, UnpackRules, set_of, suffix_for
from blastcell.rule_sets import policy
from blastcell.rule_sets.sets import install_set
from blastcell.service.pipeline import Pipeline
from blastcell.store.history.analyses import AnalysisRecord


def import_rules(
    pipeline: Pipeline, content: BinaryIO, file_name: str, name: str, level: Severity | None, *, is_named: bool
) -> Imported:
    """Import a set of rules. One that does not compile is named and left out, so it never becomes a gap."""
    files = pipeline.jails.run("intake", UnpackRules(file_name, name), list[RuleFile], None, [content])
    if any(file.set != name or {"", ".", ".."} & {*file.path.split("/")} for file in files):
        raise BadInputError("The archive has a path that leads outside it.")
    catalogue = compile_files(pipeline.jails, files).catalogue
    if not catalogue.rules:
        why = " ".join(catalogue.problems[:5]) or "It holds no YARA, Sigma or capa rule, and no MACO extractor."
        raise BadInputError(f"Nothing was imported. {why}")
    has_extractors = any(rule.tactic == EXTRACTOR for rule in catalogue.rules)
    usable = (file for file in files if file.label not in catalogue.broken and (has_extractors or not file.is_python))
    repaired = [replace(file, text=catalogue.repaired.get(file.label, file.text)) for file in usable]
    home = pipeline.store.home
    before = _in_set(pipeline, name)
    if before and not is_named and not {rule.file for rule in before} & {file.label for file in repaired}:
        raise ConflictError(f"A set named {name} holds other files. Give another name, or that one to replace it.")
    install_set(home, name, repaired)
    policy.set_level(home, name, level)
    policy.forget_rules(home, name, {rule.id for rule in catalogue.rules})
    pipeline.rulebook.current()  # Now, and not on the next analysis's clock.
    unrated = sum(not rule.severity for rule in catalogue.rules)
    return Imported(name, len(catalogue.rules), unrated, catalogue.problems, len(before))


def _in_set(pipeline: Pipeline, name: str) -> list[Rule]:
    return [rule for rule in pipeline.rulebook.current().catalogue.rules if set_of(rule.id) == name]


def compile_typed(pipeline: Pipeline, text: str) -> CompiledRules:
    """Compile rules that were typed in. Raise BadInputError unless all of them compile."""
    typed = RuleFile("trial", f"rules{suffix_for(text)}", text)
    if typed.is_python or typed.is_capa:
        raise BadInputError("Only YARA and Sigma rules can be tried. An admin can import this, and then rescore.")
    rules = compile_files(pipeline.jails, [typed])
    if rules.catalogue.problems or not rules.catalogue.rules:
        raise BadInputError(" ".join(rules.catalogue.problems) or "That holds no rule.")
    return rules


def try_on(pipeline: Pipeline, rules: CompiledRules, analysis: AnalysisRecord) -> Trial:
    """Match rules against an analysis's stored evidence. Nothing is stored, and no sample is run."""
    folder = pipeline.store.folder(analysis)
    sample = analysis.sample(analysis.type or "unknown")
    targets = {rule.target for rule in rules.catalogue.rules}
    with memory_file() as events, memory_file() as of_facts:
        behaviour = observe(pipeline.jails, folder, events) if targets - {"facts"} else Behaviour()
        manifest = folder.sound_manifest() if "facts" in targets else None
        understood, of_the_model = understand_texts(pipeline.jails, folder, manifest, behaviour)
        job = Gather(understood, pipeline.store.mails.recall(analysis.id, understood.traits)) if understood else None
        facts = gather_facts(pipeline.jails, folder, manifest, job, of_facts)
        if "facts" in targets and analysis.revision and folder.has_facts(analysis.revision):
            append_facts(of_facts, facts_of_code_in(folder, analysis.revision))
        found = match(pipeline.jails, rules, folder, sample, behaviour, events, of_facts)
    failed = (STAGE_FAILED.name, SCAN_FAILED.name)
    all_gaps = (*behaviour.gaps, *of_the_model, *facts.gaps, *found.gaps)
    failures = tuple(gap.message for gap in all_gaps if gap.kind in failed)
    return Trial(analysis.id, analysis.name, analysis.verdict, found.findings, failures)


def try_rules(pipeline: Pipeline, text: str, numbers: Iterable[int]) -> Iterator[Trial]:
    """Compile a text of rules, and yield a Trial for each of these analyses."""
    rules = compile_typed(pipeline, text)
    for analysis in map(pipeline.store.analyses.get, numbers):
        pipeline.store.analyses.revision(analysis)  # Raises, with the reason, if there is no evidence.
        yield try_on(pipeline, rules, analysis)

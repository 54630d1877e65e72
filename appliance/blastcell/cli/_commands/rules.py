"""blastcell rules"""

import io
import os
from pathlib import Path
from typing import BinaryIO

import click

from blastcell.cli._access import open_pipeline, open_store, operator
from blastcell.cli._job_options import open_sample
from blastcell.cli._output import say
from blastcell.config.text import decode_rules
from blastcell.confinement.jobs import memory_file
from blastcell.judging.rulebook import failed_examples
from blastcell.model.display import name_to_text, one_line
from blastcell.model.errors import BadInputError, NotFoundError
from blastcell.model.results.report import SEVERITIES, Severity
from blastcell.model.rules import Switched, kinds_named
from blastcell.report.summary import count, import_summary
from blastcell.rule_sets import policy
from blastcell.rule_sets import sets as rule_sets
from blastcell.rule_sets.packing import is_rule_file, pack_folder
from blastcell.service.own_rules import import_rules, try_rules
from blastcell.service.pipeline import Pipeline
from blastcell.store.history.search import count_matches, search


@click.group()
def rules() -> None:
    """Import, list, test, try and switch rules."""


@rules.command("list")
def list_rules() -> None:
    """Print each rule's id, severity, techniques and title."""
    with open_pipeline() as pipeline:
        current = pipeline.rulebook.current()
    for rule in current.policy.on_rules(current.catalogue.rules):
        click.echo(
            f"{rule.id}\t{'off' if rule.off else rule.severity or 'info'}\t{','.join(rule.attack)}\t{rule.title}"
        )
    for gap in current.gaps():
        say(gap.message)


@rules.command()
def test() -> int:
    """Check that every rule compiles, matches its example, and does not match its near_miss."""
    with open_pipeline() as pipeline:
        current = pipeline.rulebook.current()
        failures = [gap.message for gap in current.gaps()] + failed_examples(pipeline.jails, current)
    for failure in failures:
        say(failure)
    click.echo(f"{len(current.catalogue.rules)} rules, {len(failures)} problems")
    return 1 if failures else 0


def _as_one_file(path: str) -> tuple[BinaryIO, str]:
    if not os.path.isdir(path):
        return open_sample(path)
    folder = Path(path).resolve()
    found = [file for file in sorted(folder.rglob("*")) if is_rule_file(file.name) and file.is_file()]
    packed = pack_folder((str(file.relative_to(folder)), io.BytesIO(file.read_bytes())) for file in found)
    return memory_file(packed), name_to_text(folder.name)


@rules.command("import")
@click.argument("path")
@click.option("--name", default="", help="The set's name. The default comes from PATH.")
@click.option("--level", type=click.Choice(SEVERITIES), help="Give every rule of the set this severity.")
def import_set(path: str, name: str, level: Severity | None) -> None:
    """Import YARA or Sigma rules from a file, folder or archive. This replaces an earlier import of the same name."""
    content, file_name = _as_one_file(path)
    is_named = bool(name)
    name = rule_sets.set_name(name, file_name)
    with content, open_pipeline() as pipeline:
        imported = import_rules(pipeline, content, file_name, name, level, is_named=is_named)
        pipeline.store.audit.add(operator(), "imported rules", f"{name}, {imported.rules} rules")
    for problem in imported.skipped:
        say(f"Skipped {problem}")
    click.echo(import_summary(imported, has_level=bool(level)))


@rules.command()
@click.argument("name")
def remove(name: str) -> None:
    """Remove an imported set."""
    store = open_store()
    rule_sets.remove_set(store.home, name)
    store.audit.add(operator(), "removed rules", name)


def _kinds_named(pipeline: Pipeline, name: str, wanted: Switched | None) -> list[Switched]:
    kinds = kinds_named(pipeline.rulebook.current().catalogue.rules, name)
    if not kinds or (wanted and wanted not in kinds):
        raise NotFoundError(f"There is no {wanted or 'rule or set'} named {one_line(name, 80)}.")
    return kinds


def _switch(name: str, kind: Switched | None, *, on: bool) -> None:
    with open_pipeline() as pipeline:
        kinds = _kinds_named(pipeline, name, kind)
        if len(kinds) > 1 and kind is None:
            raise BadInputError(f"Both a rule and a set are named {name}. Say which, with --rule or --set.")
        policy.switch(pipeline.store.home, kind or kinds[0], name, on=on, has_namesake=len(kinds) > 1)
        pipeline.store.audit.add(operator(), f"switched rules {'on' if on else 'off'}", name)


_as_rule = click.option(
    "--rule", "kind", flag_value="rule", default=None, help="NAME is a rule, though a set has the same name."
)
_as_set = click.option(
    "--set", "kind", flag_value="set", default=None, help="NAME is a set, though a rule has the same name."
)


@rules.command()
@click.argument("name")
@_as_rule
@_as_set
def off(name: str, kind: Switched | None) -> None:
    """Switch a rule, or a whole set, off."""
    _switch(name, kind, on=False)


@rules.command()
@click.argument("name")
@_as_rule
@_as_set
def on(name: str, kind: Switched | None) -> None:
    """Switch a rule, or a whole set, on again."""
    _switch(name, kind, on=True)


@rules.command("level")
@click.argument("name", metavar="SET")
@click.argument("level", type=click.Choice([*SEVERITIES, "own"]))
def set_level(name: str, level: str) -> None:
    """Give every rule of a set one severity, or with "own" each its own again."""
    with open_pipeline() as pipeline:
        _kinds_named(pipeline, name, "set")
        policy.set_level(pipeline.store.home, name, next((one for one in SEVERITIES if one == level), None))
        pipeline.store.audit.add(operator(), "set the level of rules", f"{name}, {level}")


@rules.command("try")
@click.argument("file")
@click.argument("numbers", metavar="[ID]...", type=int, nargs=-1)
@click.option(
    "--last",
    type=click.IntRange(1, 10**9),
    default=50,
    show_default=True,
    help="How many of the latest analyses to try, if no ID is given.",
)
def try_file(file: str, numbers: tuple[int, ...], last: int) -> None:
    """Show what the rules in FILE would find in stored evidence. Nothing is stored or run."""
    with open_sample(file)[0] as content:
        text = decode_rules(file, content.read())
    with open_pipeline() as pipeline:
        chosen = numbers or [one.id for one in search(pipeline.store.db, "status:done", last)[0]]
        matched = 0
        for trial in try_rules(pipeline, text, chosen):
            if trial.findings:
                matched += 1
            for problem in trial.problems:
                say(f"Analysis {trial.analysis}: {problem}")
            for finding in trial.findings:
                why = finding.evidence[0].text if finding.evidence else ""
                click.echo(f"{trial.analysis}\t{trial.verdict}\t{one_line(trial.name, 60)}\t{finding.rule}\t{why}")
        left_out = 0 if numbers else count_matches(pipeline.store.db, "status:done") - len(chosen)
    say(f"Matched {matched} of {count(len(chosen), 'analysis', 'analyses')}.")
    if left_out > 0:
        say(f"{left_out:,} older ones were not tried. Raise --last to try them too.")

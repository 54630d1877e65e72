"""blastcell rules"""

import click

from blastcell.cli._access import open_stages
from blastcell.cli._output import say
from blastcell.pipeline._rulebook import failed_examples


@click.group()
def rules() -> None:
    """List and test the rules."""


@rules.command("list")
def list_rules() -> None:
    """Print each rule's id, severity, techniques and title."""
    with open_stages() as stages:
        current = stages.rulebook.current()
    for rule in current.catalogue.rules:
        click.echo(f"{rule.id}\t{rule.severity or 'info'}\t{','.join(rule.attack)}\t{rule.title}")
    for gap in current.gaps():
        say(gap.message)


@rules.command()
def test() -> int:
    """Check that every rule compiles, matches its example and leaves its near miss alone."""
    with open_stages() as stages:
        current = stages.rulebook.current()
        failures = [gap.message for gap in current.gaps()] + failed_examples(stages.children, current)
    for failure in failures:
        say(failure)
    click.echo(f"{len(current.catalogue.rules)} rules, {len(failures)} problems")
    return 1 if failures else 0

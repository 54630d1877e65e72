"""python -m tests.coverage_page: write docs/coverage.md from the rules."""

import tomllib
from collections import defaultdict
from pathlib import Path

from blastcell.config.attack import TACTICS, technique_name, techniques
from blastcell.model.rules import BUILT_IN, RuleFile
from blastcell.scoring.compile import compile_rules

CHECKOUT = Path(__file__).parents[1]
PAGE = CHECKOUT / "docs/coverage.md"
MATRIX = tomllib.loads((CHECKOUT / "tests/linux_matrix.toml").read_text())
FILES = [RuleFile(BUILT_IN, path.name, path.read_text()) for path in sorted(CHECKOUT.glob("rules/*.yar"))]
CATALOGUE, SAVED = compile_rules(FILES)


def by_technique():
    rules = defaultdict(list)
    for rule in CATALOGUE.rules:
        for key in rule.attack:
            rules[key].append(rule)
    return dict(sorted(rules.items()))


def uncovered():
    """Of the Linux matrix. A technique is covered if any of its sub-techniques is."""
    named = {part for key in by_technique() for part in (key, key.partition(".")[0])}
    return [key for key in MATRIX["techniques"].split() if key not in named]


def _what_is_not_covered():
    total = len(MATRIX["techniques"].split())
    yield from ("", "## What is not covered", "")
    yield f"Of the {total} techniques and sub-techniques of the Linux matrix, no rule names these {len(uncovered())}."
    yield from ("", "| Why | Techniques |", "|---|---|")
    for reason, keys in MATRIX["uncovered"].items():
        yield f"| {reason} | " + "; ".join(f"{key} {techniques()[key].name}" for key in keys.split()) + " |"


def page():
    covered = by_technique()
    lines = [
        "# ATT&CK coverage",
        "",
        "`python -m tests.coverage_page` writes this page from the rules.",
        "",
        f"The {len(CATALOGUE.rules)} built-in rules name {len(covered)} techniques and sub-techniques, under "
        f"{len({key.partition('.')[0] for key in covered})} techniques of MITRE ATT&CK® Enterprise.",
        "Rules in bold move the score. A technique stands under the first of its tactics.",
    ]
    for tactic in TACTICS:
        rows = [
            f"| {key} | {technique_name(key)} | "
            + ", ".join(rule.id if rule.severity == "info" else f"**{rule.id}**" for rule in rules)
            + " |"
            for key, rules in covered.items()
            if tactic == min(techniques()[key].tactics, key=TACTICS.index)
        ]
        lines += [
            "",
            f"## {tactic.replace('-', ' ').capitalize()}",
            "",
            "| Id | Technique | Rules |",
            "|---|---|---|",
            *rows,
        ]
    return "\n".join([*lines, *_what_is_not_covered(), ""])


if __name__ == "__main__":
    PAGE.write_text(page())

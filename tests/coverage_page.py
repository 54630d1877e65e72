"""python -m tests.coverage_page: write docs/coverage.md from the rules."""

from collections import defaultdict
from pathlib import Path

from blastcell.config._attack import TACTICS, technique_name, techniques
from blastcell.model._rules import BUILT_IN, RuleFile
from blastcell.scoring._compile import compile_rules

CHECKOUT = Path(__file__).parents[1]
PAGE = CHECKOUT / "docs/coverage.md"
FILES = [RuleFile(BUILT_IN, path.name, path.read_text()) for path in sorted(CHECKOUT.glob("rules/*.yar"))]
CATALOGUE, SAVED = compile_rules(FILES)


def by_technique():
    rules = defaultdict(list)
    for rule in CATALOGUE.rules:
        for key in rule.attack:
            rules[key].append(rule)
    return dict(sorted(rules.items()))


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
    return "\n".join([*lines, ""])


if __name__ == "__main__":
    PAGE.write_text(page())

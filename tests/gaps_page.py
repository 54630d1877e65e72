"""python -m tests.gaps_page: write docs/gaps.md from the table of gaps."""

from pathlib import Path

from blastcell.model.results.gaps import KINDS
from blastcell.model.results.proofs import MEANINGS, proof_label

PAGE = Path(__file__).parents[1] / "docs/gaps.md"
_INTRODUCTION = """# Gaps

A gap is something that is missing from an analysis. A blocking gap turns `clean` into `inconclusive`, and changes no
other verdict. The other gaps are only notes. [Verdicts](verdicts.md) explains the six proofs.
"""


def _section(title, meaning, proof):
    rows = [
        f"| `{kind.name}` | {'yes' if kind.blocks else 'no'} | {kind.sentence} | {kind.advice} |"
        for kind in KINDS.values()
        if kind.proof == proof
    ]
    head = ["| Kind | Blocks | What happened | What to do |", "|---|---|---|---|"]
    return "\n".join([f"## {title}", "", meaning, "", *head, *rows, ""])


def page():
    sections = [_section(proof_label(name, holds=True), meaning, name) for name, meaning in MEANINGS.items()]
    sections.append(_section("Any proof", "These stand in for whichever proof is lacking.", None))
    return "\n".join([_INTRODUCTION, *sections])


if __name__ == "__main__":
    PAGE.write_text(page())

"""python -m tests.gaps_page: write docs/gaps.md from the table of gaps."""

from pathlib import Path

from blastcell.model.results.gaps import KINDS
from blastcell.model.results.proofs import MEANINGS

PAGE = Path(__file__).parents[1] / "docs/gaps.md"
_INTRODUCTION = """# Gaps

`python -m tests.gaps_page` writes this page from the table in the code.

A gap is something that was not read, run, ended, kept or judged. One that blocks turns `clean` into `inconclusive`, and
changes no other verdict. The others are notes. [Verdicts](verdicts.md) explains the five proofs.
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
    sections = [_section(name.capitalize(), meaning, name) for name, meaning in MEANINGS.items()]
    sections.append(_section("Any proof", "These stand in for whichever proof is lacking.", None))
    return "\n".join([_INTRODUCTION, *sections])


if __name__ == "__main__":
    PAGE.write_text(page())

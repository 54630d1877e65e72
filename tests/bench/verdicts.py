"""scripts/bench verdicts FOLDER...: the verdicts that folders of files get, and their causes."""

import json
import tempfile
from collections import Counter, defaultdict
from pathlib import Path

from tests.appliance import Appliance

EXAMPLES = 3


def show_causes(heading, names_by_cause):
    print(f"  {heading}:" if names_by_cause else f"  {heading}: none")
    for cause, names in sorted(names_by_cause.items(), key=lambda pair: -len(pair[1])):
        print(f"    {len(names):>4}  {cause}  ({', '.join(names[:EXAMPLES])})")


def summarise(folder, reports):
    """Print the counts for one folder. `reports` maps each file's name to its report, or to None if it was refused."""
    verdicts = Counter(report["verdict"] if report else "refused" for report in reports.values())
    convictions = defaultdict(list)
    gaps = defaultdict(list)
    for name, report in reports.items():
        if report and report["verdict"] in ("suspicious", "malicious"):
            for rule in {finding["rule"] for finding in report["findings"] if finding["severity"] != "info"}:
                convictions[rule].append(name)
        elif report:
            for kind in {gap["kind"] for gap in report["gaps"] if gap["blocking"]}:
                gaps[kind].append(name)
    counts = ", ".join(f"{count} {verdict}" for verdict, count in verdicts.most_common())
    print(f"\n{folder}: {len(reports)} files: {counts}")
    show_causes("Rules behind convictions", convictions)
    show_causes("Gaps that kept a file from clean", gaps)


def analyse(appliance, path):
    output = appliance.run("analyze", path, "--json").stdout
    return json.loads(output) if output.strip() else None


def count_verdicts(folders):
    """Analyse every file in the folders. Return a message if that cannot be done."""
    if not folders or not all(Path(folder).is_dir() for folder in folders):
        return "Name one or more folders, as in: scripts/bench verdicts /srv/known-good"
    with tempfile.TemporaryDirectory() as scratch:
        appliance = Appliance(Path(scratch))
        for folder in map(Path, folders):
            paths = sorted(path for path in folder.rglob("*") if path.is_file())
            summarise(folder, {str(path.relative_to(folder)): analyse(appliance, path) for path in paths})
    return None

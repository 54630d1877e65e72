"""scripts/bench verdicts FOLDER...: the verdicts that folders of files get, and their causes."""

import tempfile
from collections import Counter, defaultdict
from pathlib import Path

from tests.appliance import ONLY_READING, Appliance
from tests.bench import spamassassin
from tests.builders.frauds import write_frauds
from tests.serving import Service

EXAMPLES = 3
FRAUDS = "simulated-frauds"  # In place of a folder, this names those of tests/samples/frauds.toml.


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


def analyse(service, path):
    answer = service.api.post("/analyses", files={"file": (path.name, path.read_bytes())})
    return service.report(answer.json()["id"], seconds=3000) if answer.is_success else None


def show_spamassassin(paths, reports):
    """Print how many of the mails SpamAssassin calls spam, if it is installed. It reads no other kind of file."""
    mails = [
        path for path, report in zip(paths, reports, strict=True) if report and report["sample"]["type"] == "e-mail"
    ]
    if mails and spamassassin.is_installed():
        with spamassassin.running() as is_spam:
            flagged = sum(is_spam(path.read_bytes()) for path in mails)
        print(f"  SpamAssassin, with local rules, flags {flagged} of {len(mails)}")


def count_verdicts(folders):
    """Analyse every file in the folders. Return a message if that cannot be done."""
    if not folders or not all(folder == FRAUDS or Path(folder).is_dir() for folder in folders):
        return "Name one or more folders, as in: scripts/bench verdicts /srv/known-good"
    with tempfile.TemporaryDirectory() as scratch:
        appliance = Appliance(Path(scratch))
        appliance.configure(ONLY_READING)
        with Service(appliance) as service:
            for folder in folders:
                path = write_frauds(Path(scratch) / "frauds") if folder == FRAUDS else Path(folder)
                paths = sorted(one for one in path.rglob("*") if one.is_file())
                reports = [analyse(service, one) for one in paths]
                summarise(folder, dict(zip((str(one.relative_to(path)) for one in paths), reports, strict=True)))
                show_spamassassin(paths, reports)
    return None

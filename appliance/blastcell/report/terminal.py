"""The report in a terminal. Everything from the sample goes through `_plain`, never through rich's markup."""

import shlex
from collections.abc import Iterable, Iterator, Sequence

from rich.console import Group, RenderableType
from rich.padding import Padding
from rich.text import Text

from blastcell.model.display import defang, defang_within, one_line
from blastcell.model.results.documents import Link
from blastcell.model.results.dormant import Dormant
from blastcell.model.results.report import FileActivity, Indicator, Report
from blastcell.report import summary
from blastcell.report.blame import worst_mail_first
from blastcell.report.blocking import heading_of_indicators, headline_indicators, names_of_files
from blastcell.report.mail.mail_summary import mail_rows
from blastcell.report.programs import installation_rows

_VERDICT_STYLES = {
    "malicious": "bold white on red",
    "suspicious": "bold black on yellow",
    "inconclusive": "bold white on blue",
    "clean": "bold black on green",
}
_SEVERITY_STYLES = {"critical": "bold red", "high": "red", "medium": "yellow", "low": "cyan", "info": "dim"}
_MAX_ROWS = 15
_MAX_MAIL = 3
_MAX_DEPTH = 12


def _plain(text: str, style: str = "", limit: int = 400) -> Text:
    return Text(one_line(text, limit), style=style, overflow="fold")


def _section(title: str, rows: Sequence[RenderableType], total: int = 0) -> Iterator[RenderableType]:
    if rows:
        yield Text(f"\n{title}", style="bold")
        more = [Text(f"and {total - len(rows):,} more", style="dim")] if total > len(rows) else []
        yield Padding(Group(*rows, *more), (0, 0, 0, 2), expand=False)


def _labelled(rows: Iterable[tuple[str, str]]) -> list[RenderableType]:
    return [_plain(f"{label:<13}", "dim") + _plain(value) for label, value in rows]


def _completeness(report: Report) -> list[RenderableType]:
    rows: list[RenderableType] = [Text(summary.did_it_run(report))]
    if report.proofs:
        rows.append(Text(summary.proofs_sentence(report), style="dim"))
    for gap in report.gaps:
        label = "Missing" if gap.blocking else "Note"
        rows.append(_plain(f"{label}: {gap.message}", "yellow", 800))
        if gap.advice:
            rows.append(Padding(_plain(gap.advice, "dim"), (0, 0, 0, 2), expand=False))
    return rows


def _why(report: Report) -> list[RenderableType]:
    rows: list[RenderableType] = [] if report.score else [Text(summary.no_reason(report))]
    for finding in [finding for finding in report.findings if finding.severity != "info"][:_MAX_ROWS]:
        level = Text(f"{finding.severity:<9}", style=_SEVERITY_STYLES[finding.severity])
        labels = (*finding.attack, *(f"(layer {number})" for number in finding.layers))
        rows.append(level + _plain(finding.title) + _plain(f"  {' '.join(labels)}", "dim"))
        rows += [Padding(_plain(item.text, "dim"), (0, 0, 0, 9), expand=False) for item in finding.evidence[:2]]
    if len(report.score_parts) > 1:
        points = " + ".join(str(part.points) for part in report.score_parts)
        rows.append(
            Text(f"Score: {points}, for the worst finding of each tactic and for the chain; at most 10.", "dim")
        )
    if noted := [finding.title for finding in report.findings if finding.severity == "info"]:
        rows.append(_plain("Also noted: " + "; ".join(noted), "dim", 1000))
    return rows


def _processes(report: Report) -> list[RenderableType]:
    depths: dict[int | None, int] = {None: -1}
    rows: list[RenderableType] = []
    for process in report.processes[:_MAX_ROWS]:
        depths[process.id] = depth = depths.get(process.parent, -1) + 1
        by = _plain(f"  (started by {process.started_by})", "dim") if process.started_by else Text()
        rows.append(Text("  " * min(depth, _MAX_DEPTH)) + _plain(" ".join(process.argv), limit=160) + by)
    return rows


def _members(report: Report) -> list[RenderableType]:
    analysed = {child.path: f"{child.verdict} (analysis {child.id})" for child in report.children}
    read = {one.path: ", ".join(("read", *one.active)) for one in report.documents if not one.unread}
    results = {one.path: read.get(one.path) for one in report.members if one.state != "locked"} | analysed
    shown = sorted(report.members, key=lambda member: member.path not in analysed)[:_MAX_ROWS]
    return [
        _plain(one.path) + _plain(f"  {one.type}, {results.get(one.path) or one.reason or one.state}", "dim")
        for one in shown
    ]


def _dormant(report: Report, dormant: Dormant) -> RenderableType:
    styles = {"condition": "yellow", "action": "red", "": "dim"}
    excerpt = (_plain(f"{one.number:>6}  {defang_within(one.text)}", styles[one.role], 160) for one in dormant.excerpt)
    heading = _plain(f"{dormant.place}: {dormant.does}. ") + _plain(summary.when_it_happens(dormant), "bold")
    return Group(heading, *excerpt, _plain(summary.what_became_of(report, dormant), limit=800))


def _link(link: Link) -> RenderableType:
    shown = f', shown as "{link.text}"' if link.text else ""
    return _plain(defang(link.url)) + _plain(f"  {summary.link_kind(link.how)}{shown}", "dim")


def _change(file: FileActivity) -> RenderableType:
    lines = [line for line in (file.diff or "").split("\n")[2:] if line.startswith(("+", "-"))][:4]
    diff = (_plain(f"  {line}", "green" if line[0] == "+" else "red", 160) for line in lines)
    return Group(_plain(file.path) + _plain(f"  {', '.join(file.actions)}", "dim"), *diff)


def _indicator(item: Indicator, name: str) -> Text:
    context = f"  do not block: {item.context}" if item.context else f"  {name}".rstrip()
    return _plain(f"{item.type:<11} {defang(item.value)}") + _plain(context, "dim")


def _parts(report: Report) -> Iterator[RenderableType]:
    sample = report.sample
    run = report.run
    badge = Text(f" {report.verdict.upper()} ", style=_VERDICT_STYLES[report.verdict])
    yield Text.assemble(badge, f"  score {report.score}/10  ", _plain(sample.name, "bold"))
    yield _plain(f"Analysis {report.id}: {sample.type}, {sample.size:,} bytes", "dim")
    if report.review:
        yield _plain(summary.review_sentence(report.review), "bold")
    if run:
        yield Text(f"Profile {run.profile}" + (f", launcher {run.launcher}" if run.launcher else ""), style="dim")
    yield Text(f"SHA-256 {sample.sha256}", style="dim")
    yield from _section("What it is", _labelled(summary.what_it_is(report)))
    yield from _section("What it installed", _labelled(installation_rows(report.installation)))
    is_only_read = bool(report.documents) and run is None
    for mail in [one for one in worst_mail_first(report) if not one.wrapper][:_MAX_MAIL]:
        yield from _section("Mail", _labelled(mail_rows(report, mail)))
    yield from _section("Links", [_link(link) for link in report.links[:_MAX_ROWS]], report.totals.get("links", 0))
    yield from _section("Was it read?" if is_only_read else "Did it run?", _completeness(report))
    steps = report.visit.steps if report.visit else ()
    rows = [_plain(f"{one.seconds:5.1f} s  ", "dim") + _plain(one.sentence.replace("://", "[://]")) for one in steps]
    yield from _section("On the screen", rows[:_MAX_ROWS], len(rows))
    if report.screenshots:
        yield Text(
            f"\n{summary.count(len(report.screenshots), 'screenshot')}, in the web UI and the HTML export", style="dim"
        )
    yield from _section("Members", _members(report), len(report.members))
    rows = [_plain(f"{one.name} {one.version}") + _plain(f"  {one.digest}", "dim", 80) for one in report.dependencies]
    yield from _section("From the mirror", rows[:_MAX_ROWS], len(rows))
    rows = [_plain(f"{one.number:<3} {one.created_by or one.digest}", limit=160) for one in report.layers]
    yield from _section("Layers", rows[:_MAX_ROWS], len(rows))
    yield from _section("Why", _why(report))
    hidden = [one for one in report.dormant if one.matters]
    yield from _section("Code that did not run at first", [_dormant(report, one) for one in hidden[:5]], len(hidden))
    listed = headline_indicators(report)
    names = names_of_files(report)
    rows = [_indicator(item, names.get(item.value, "")) for item in listed[:_MAX_ROWS]]
    yield from _section(heading_of_indicators(report), rows, len(listed))
    faked = [download.url for download in report.network.downloads if not download.staged]
    rows = [_plain(f"--stage {shlex.quote(defang(url) + '=FILE')}") for url in faked[:_MAX_ROWS]]
    yield from _section("Downloads that got a placeholder. To analyse the real file, add", rows, len(faked))
    rows = [_plain(f"{one.source}: ", "dim") + _plain(one.text) for one in report.decoded[:_MAX_ROWS]]
    yield from _section("Decoded", rows, len(report.decoded))
    changed = [file for file in report.files if file.changed]
    yield from _section("Changed", [_change(file) for file in changed[:_MAX_ROWS]], len(changed))
    rows = [
        _plain(f"{one.action} {one.key}  {one.value or ''}  {one.data or ''}") for one in report.registry[:_MAX_ROWS]
    ]
    yield from _section("Registry", rows, len(report.registry))
    yield from _section("Signs", [_plain(sign) for sign in (report.static.signs if report.static else ())[:_MAX_ROWS]])
    rows = [_plain(f"Analysis {one.id}, {one.verdict}: {one.name}") for one in report.similar]
    yield from _section("Similar samples", rows)
    yield from _section("Processes", _processes(report), report.totals["processes"])
    if run:
        for title, output in (("Output", run.stdout), ("Errors", run.stderr)):
            lines = summary.shown_output(report, output).splitlines()
            yield from _section(title, [_plain(line, limit=200) for line in lines[:_MAX_ROWS]], len(lines))
    if warning := summary.emulation_warning(report):
        yield Text(f"\n{warning}", style="yellow")


def render(report: Report) -> RenderableType:
    """Render a report for a terminal."""
    return Group(*_parts(report))

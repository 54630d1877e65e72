"""Analyses, through the REST API."""

import contextlib
import io
import os
import time
import uuid
from collections.abc import Callable, Iterator, Mapping, Sequence
from types import NoneType
from typing import Any, BinaryIO, Literal, Self, TypedDict, Unpack
from urllib.parse import quote

from blastcell.client._checks import run_check
from blastcell.client._connection import ClientError, StrPath, Transport
from blastcell.client._session import Session
from blastcell.model.api import Accepted, Analysis, AnalysisPage, ApplianceStatus, EventPage, Priority, Submission
from blastcell.model.check_in.checks import Check
from blastcell.model.display import name_to_text
from blastcell.model.evidence import Event
from blastcell.model.results.report import Changes, Report, Verdict
from blastcell.model.sessions import Session as SessionInfo
from blastcell.model.sessions import SessionList, Template, TemplateList
from blastcell.model.team import Case, Comment, CommentList

_OPENING_SECONDS = 900  # An image is unpacked meanwhile.
Sample = StrPath | bytes | BinaryIO


class RunOptions(TypedDict, total=False):
    """The options for running a sample. One that is left out has its default, or on a rerun its old value."""

    timeout: int
    user: Literal["root", "user"]
    profile: str
    args: Sequence[str]
    priority: Priority
    network: str
    sleeps: Literal["cut", "real"]
    stages: Mapping[str, Sample]  # by URL
    launcher: str
    passwords: Sequence[str]
    members: Sequence[str]
    attachments: Mapping[str, Sample]  # by file name


class _Metered:
    """A file that reports how much of it has been read."""

    def __init__(self, file: BinaryIO, progress: Callable[[int, int], None]) -> None:
        self._file = file
        self._progress = progress
        self._size = file.seek(0, os.SEEK_END)
        self.seek = file.seek
        self.tell = file.tell

    def read(self, size: int = -1) -> bytes:
        data = self._file.read(size)
        self._progress(self._file.tell(), self._size)
        return data


def _opened(sample: Sample, held: contextlib.ExitStack) -> BinaryIO:
    if isinstance(sample, str | os.PathLike):
        return held.enter_context(open(sample, "rb"))
    if isinstance(sample, bytes):
        return io.BytesIO(sample)
    return sample if sample.seekable() else io.BytesIO(sample.read())


def _form(options: RunOptions, held: contextlib.ExitStack) -> tuple[dict[str, object], list[tuple[str, object]]]:
    stages = options.get("stages", {})
    fields = {name: list(value) if isinstance(value, tuple) else value for name, value in options.items()}
    fields |= {"stage_url": list(stages), "password": fields.pop("passwords", []), "member": fields.pop("members", [])}
    files: list[tuple[str, object]] = [("stage", ("stage", _opened(one, held))) for one in stages.values()]
    files += [("attachment", (name, _opened(one, held))) for name, one in options.get("attachments", {}).items()]
    return {name: value for name, value in fields.items() if name not in ("stages", "attachments")}, files


class Client:
    """A connection to an appliance. Every failure raises ClientError.

    A full queue or a restart is waited out for up to `patience` seconds.
    """

    def __init__(self, url: str, token: str, *, ca_file: StrPath | None = None, patience: float = 60) -> None:
        self._api = Transport(url, token, ca_file, patience)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        """Close the connections. Sessions stay open."""
        self._api.close()

    def submit(
        self,
        sample: Sample,
        *,
        name: str | None = None,
        reuse: bool = False,
        idempotency_key: str | None = None,
        progress: Callable[[int, int], None] = lambda sent, total: None,
        **options: Unpack[RunOptions],
    ) -> Accepted:
        """Queue a path, some bytes or an open file. An upload that has to be repeated is still analysed once."""
        if isinstance(sample, str | os.PathLike):
            name = name or name_to_text(os.path.basename(sample))
        with contextlib.ExitStack() as held:
            fields, files = _form(options, held)
            return self._api.json(
                Submission,
                "POST",
                "/analyses",
                files=[("file", (name or "sample", _Metered(_opened(sample, held), progress))), *files],
                data=fields | {"reuse": reuse},
                headers={"Idempotency-Key": idempotency_key or str(uuid.uuid4())},
            ).items[0]

    def submit_url(self, url: str, *, reuse: bool = False, **options: Unpack[RunOptions]) -> Accepted:
        """Queue a URL. The guest fetches it from the simulated internet, so give its content in `stages`."""
        with contextlib.ExitStack() as held:
            fields, files = _form(options, held)
            data = fields | {"url": url, "reuse": reuse}
            key = {"Idempotency-Key": str(uuid.uuid4())}
            return self._api.json(Submission, "POST", "/analyses", data=data, files=files, headers=key).items[0]

    def get(self, analysis_id: int) -> Analysis:
        """Get an analysis's status, and its verdict once it is done."""
        return self._api.json(Analysis, "GET", f"/analyses/{analysis_id}")

    def wait(
        self, analysis_id: int, *, seconds: float | None = None, progress: Callable[[Analysis], None] | None = None
    ) -> Analysis:
        """Wait until an analysis is done. Raise ClientError if it fails, is cancelled, or outlasts `seconds`."""
        deadline = time.monotonic() + (float("inf") if seconds is None else seconds)
        while True:
            wait = round(max(0, min(1 if progress else 30, deadline - time.monotonic())), 3)
            analysis = self._api.json(Analysis, "GET", f"/analyses/{analysis_id}", params={"wait": wait})
            if analysis.status == "done":
                return analysis
            if analysis.ended:
                raise ClientError(analysis.status, f"Analysis {analysis_id} {analysis.status}: {analysis.error}")
            if time.monotonic() >= deadline:
                raise ClientError("timeout", f"Analysis {analysis_id} is still {analysis.status}.")
            if progress:
                progress(analysis)
            time.sleep(0.05)  # An appliance with many callers waiting answers at once.

    def report(self, analysis_id: int, *, revision: int | None = None) -> Report:
        """Get the latest report on an analysis that is done, or an earlier revision."""
        return self._api.json(Report, "GET", f"/analyses/{analysis_id}/report", params={"revision": revision})

    def changes(self, old_id: int, new_id: int) -> Changes:
        """Get what the second analysis shows that the first did not, as for two versions of a package."""
        return self._api.json(Changes, "GET", f"/analyses/{new_id}/changes", params={"since": old_id})

    def analyze(
        self, sample: Sample, *, name: str | None = None, reuse: bool = False, **options: Unpack[RunOptions]
    ) -> Report:
        """Submit, wait, and return the report."""
        return self.report(self.wait(self.submit(sample, name=name, reuse=reuse, **options).id).id)

    def check(
        self,
        path: StrPath,
        *,
        name: str | None = None,
        sent: Callable[[int, int], None] = lambda sent, total: None,
        progress: Callable[[Check], None] = lambda check: None,
    ) -> Check:
        """Check a folder or a disk image, and wait for its go or no-go. A check that fails here is stopped."""
        return run_check(self._api, path, name, sent, progress)

    def save_receipt(self, check_id: int, to: StrPath) -> None:
        """Save the receipt of a check, as a PDF."""
        self._api.save(f"/checks/{check_id}/receipt", to)

    def search(self, query: str = "") -> Iterator[Analysis]:
        """Yield the analyses that match a search, newest first. Pages are fetched as they are needed."""
        after = None
        while True:
            page = self._api.json(AnalysisPage, "GET", "/analyses", params={"q": query, "after": after})
            yield from page.items
            if (after := page.next) is None:
                return

    def events(
        self, analysis_id: int, *, text: str | None = None, action: str | None = None, process: int | None = None
    ) -> Iterator[Event]:
        """Yield a run's events in order, fetching them as they are needed. Each given argument narrows them."""
        wanted = {"q": text, "action": action, "process": process, "limit": 1000, "after": 0}
        while wanted["after"] is not None:
            page = self._api.json(EventPage, "GET", f"/analyses/{analysis_id}/events", params=wanted)
            yield from page.items
            wanted["after"] = page.next

    def save_export(
        self, analysis_id: int, form: Literal["html", "pdf", "stix", "misp", "csv", "sarif"], to: StrPath
    ) -> None:
        """Save the report in one of the export formats."""
        self._api.save(f"/analyses/{analysis_id}/export/{form}", to)

    def save_pcap(self, analysis_id: int, to: StrPath) -> None:
        """Save the run's packets."""
        self._api.save(f"/analyses/{analysis_id}/pcap", to)

    def save_pcapng(self, analysis_id: int, to: StrPath) -> None:
        """Save the run's packets with their TLS keys, which Wireshark shows in clear."""
        self._api.save(f"/analyses/{analysis_id}/pcapng", to)

    def save_memory(self, analysis_id: int, to: StrPath) -> None:
        """Save the memory dumps, as a zip with the password `infected`."""
        self._api.save(f"/analyses/{analysis_id}/memory", to)

    def save_sample(self, analysis_id: int, to: StrPath) -> None:
        """Save the sample, as a zip with the password `infected`."""
        self._api.save(f"/analyses/{analysis_id}/sample", to)

    def save_files(self, analysis_id: int, to: StrPath, *, sha256: str | None = None) -> None:
        """Save one dropped file, or all of them, as a zip with the password `infected`."""
        self._api.save(f"/analyses/{analysis_id}/files" + (f"/{sha256}" if sha256 else ""), to)

    def rerun(self, analysis_id: int, **options: Unpack[RunOptions]) -> Accepted:
        """Run the same sample again. Options that are not given stay as they were."""
        key = {"Idempotency-Key": str(uuid.uuid4())}
        path = f"/analyses/{analysis_id}/rerun"
        with contextlib.ExitStack() as held:
            fields, files = _form(options, held)
            return self._api.json(Submission, "POST", path, data=fields, files=files, headers=key).items[0]

    def rescore(self, analysis_id: int) -> Report:
        """Judge the stored evidence again with today's rules. Nothing is run."""
        return self._api.json(Report, "POST", f"/analyses/{analysis_id}/rescore", repeatable=False)

    def cancel(self, analysis_id: int) -> Analysis:
        """Stop an analysis that is queued or running."""
        return self._api.json(Analysis, "POST", f"/analyses/{analysis_id}/cancel", repeatable=False)

    def pin(self, analysis_id: int, *, pinned: bool = True) -> None:
        """Pin or unpin an analysis. A pinned one is kept from retention and cannot be deleted."""
        self._api.json(NoneType, "PUT" if pinned else "DELETE", f"/analyses/{analysis_id}/pin")

    def delete(self, analysis_id: int) -> None:
        """Delete an analysis, with its sample and evidence."""
        self._api.json(NoneType, "DELETE", f"/analyses/{analysis_id}", repeatable=False)

    def tag(self, analysis_id: int, tags: Sequence[str]) -> Analysis:
        """Replace an analysis's tags."""
        return self._api.json(Analysis, "PUT", f"/analyses/{analysis_id}/tags", json={"tags": list(tags)})

    def assign(self, analysis_id: int, assignee: str | None) -> Analysis:
        """Assign an analysis to the account of that name, or with None to nobody."""
        return self._api.json(Analysis, "PUT", f"/analyses/{analysis_id}/assignee", json={"assignee": assignee})

    def review(self, analysis_id: int, verdict: Verdict, reason: str) -> Analysis:
        """Give an analyst's verdict. Blastcell's own verdict stays as it is."""
        given = {"verdict": verdict, "reason": reason}
        return self._api.json(Analysis, "PUT", f"/analyses/{analysis_id}/review", json=given)

    def comment(self, analysis_id: int, text: str) -> Comment:
        """Add a comment."""
        return self._api.json(
            Comment, "POST", f"/analyses/{analysis_id}/comments", json={"text": text}, repeatable=False
        )

    def comments(self, analysis_id: int) -> tuple[Comment, ...]:
        """List an analysis's comments, oldest first."""
        return self._api.json(CommentList, "GET", f"/analyses/{analysis_id}/comments").items

    def open_case(self, name: str, analyses: Sequence[int] = ()) -> Case:
        """Open a case, which groups analyses."""
        return self._api.json(Case, "POST", "/cases", json={"name": name, "analyses": list(analyses)}, repeatable=False)

    def add_to_case(self, case_id: int, analysis_id: int) -> Case:
        """Add an analysis to a case. An analysis may be in several."""
        return self._api.json(Case, "PUT", f"/cases/{case_id}/analyses/{analysis_id}")

    def save_case(self, case_id: int, form: Literal["stix", "misp", "csv"], to: StrPath) -> None:
        """Save the merged indicators of a case."""
        self._api.save(f"/cases/{case_id}/export/{form}", to)

    def status(self) -> ApplianceStatus:
        """Get the state of the appliance: its queue, slots and disk."""
        return self._api.json(ApplianceStatus, "GET", "/status")

    def session(
        self,
        *,
        profile: str = "auto",
        network: str = "simulated",
        sample: Sample | None = None,
        name: str = "",
        template: str = "",
        image: Sample | None = None,
        stop_on_malicious: bool = False,
    ) -> Session:
        """Open a live session. `network` is `simulated`, `none` or the name of an allowlist.

        A `template` gives the guest and the network, in place of those arguments. A container `image` becomes the root.
        """
        sample = sample if image is None else image
        if isinstance(sample, str | os.PathLike):
            name = name or name_to_text(os.path.basename(sample))
        with contextlib.ExitStack() as held:
            files = [] if sample is None else [("file", (name or "sample", _opened(sample, held)))]
            fields = {"profile": profile, "network": network}
            # An older appliance refuses fields that it does not know.
            fields |= {"template": template} if template else {}
            fields |= {} if image is None else {"image": "true"}
            fields |= {"stop_on_malicious": "true"} if stop_on_malicious else {}
            sent: dict[str, Any] = {"data": fields, "files": files, "timeout": _OPENING_SECONDS}
            return self.attach(self._api.json(SessionInfo, "POST", "/sessions", repeatable=False, **sent).id)

    def attach(self, session_id: int) -> Session:
        """Attach to a session that is already open."""
        return Session(self._api, session_id, lambda analysis_id: self.report(self.wait(analysis_id).id))

    def sessions(self) -> tuple[SessionInfo, ...]:
        """List the sessions that this token may see."""
        return self._api.json(SessionList, "GET", "/sessions").items

    def templates(self) -> tuple[Template, ...]:
        """List the templates that this account has saved."""
        return self._api.json(TemplateList, "GET", "/templates").items

    def delete_template(self, name: str) -> None:
        """Delete a template. Sessions that were opened from it go on."""
        self._api.json(NoneType, "DELETE", f"/templates/{quote(name, safe='')}", repeatable=False)

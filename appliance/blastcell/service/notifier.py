"""The notifier role: it tells the receivers that an admin has configured of each verdict, each at its own pace."""

import contextlib
import hashlib
import hmac
import json
import socket
import ssl
import time
from collections.abc import Callable
from functools import partial
from itertools import islice
from typing import Any
from urllib.parse import urlsplit

import httpx2
import msgspec

from blastcell.config.settings import NotifySettings, Webhook
from blastcell.config.table import trusting
from blastcell.model.display import timestamp
from blastcell.model.errors import ApplianceError, BadInputError
from blastcell.model.results.report import Report
from blastcell.process.log import warn
from blastcell.report.blame import worst_mail_first
from blastcell.report.blocking import to_block
from blastcell.report.mail.mail_summary import reporter_of
from blastcell.report.summary import scored_techniques
from blastcell.service._mail.answers import Answers
from blastcell.service._threads import run_until_one_fails
from blastcell.store.notices import Notice, Notices
from blastcell.store.store import Store

_SECONDS = 10
_LOOK_SECONDS = 0.25
_LONGEST_WAIT = 600
_NAMED = 20
_LONGEST_VALUE = 255
_SYSLOG_FACILITY = 16 << 3  # local0
_SYSLOG_SEVERITIES = {"malicious": 2, "suspicious": 4, "inconclusive": 5, "clean": 6, "failed": 3}
Send = Callable[[Store, Notice], None]


def _of_the_mail(report: Report) -> dict[str, Any] | None:
    if not report.mail:
        return None
    mail = worst_mail_first(report)[0]
    reporter = reporter_of(report, mail)
    return {
        "sender": mail.sender and mail.sender.address[:_LONGEST_VALUE],
        "subject": mail.header("Subject")[:_LONGEST_VALUE],
        "reporter": reporter and reporter.sender and reporter.sender.address[:_LONGEST_VALUE],
        "exposed": any(one.exposed for one in report.mail),
        "asks": list(dict.fromkeys(ask.kind for ask in mail.asks)),
        "campaign": report.campaign and report.campaign.id,
    }


def _to_block(report: Report) -> list[dict[str, str]]:
    """List the first indicators that are safe to block. A long one is left out, since a part would be wrong."""
    found = (one for one in to_block(report) if len(one.value) <= _LONGEST_VALUE)
    return [{"type": one.type, "value": one.value} for one in islice(found, _NAMED)]


def _message(store: Store, notice: Notice) -> dict[str, Any]:
    facts: dict[str, Any] = {"time": timestamp(notice.made_at), "event": "verdict", "review": None}
    facts |= json.loads(notice.facts)
    with contextlib.suppress(BadInputError, OSError):  # It failed, or has been deleted since.
        report = store.analyses.report(store.analyses.get(facts["id"]), facts["revision"])
        if facts["event"] == "verdict":  # A rescore does not undo a review.
            facts["review"] = msgspec.to_builtins(report.review)
        weighty = [finding for finding in report.findings if finding.severity != "info"]
        facts["rules"] = [finding.rule for finding in weighty][:_NAMED]
        facts["attack"] = scored_techniques(report)[:_NAMED]
        facts["gaps"] = sorted({gap.kind for gap in report.gaps if gap.blocking})
        facts["mail"] = _of_the_mail(report)
        facts["indicators"] = _to_block(report)
    return facts


def _standing(message: dict[str, Any]) -> str:
    """Return the analyst's verdict in a notice, or else the automatic one."""
    return str((message["review"] or message)["verdict"] or "failed")


def _post(webhook: Webhook, context: ssl.SSLContext, store: Store, notice: Notice) -> None:
    message = _message(store, notice)
    # Whoever heard the machine's verdict must also hear that an analyst overruled it.
    if webhook.only and not {message["verdict"] or "failed", _standing(message)} & {*webhook.only}:
        return
    body = json.dumps(message).encode()
    now = str(int(time.time()))
    headers = {
        "Content-Type": "application/json",
        "X-Blastcell-Delivery": str(notice.id),
        "X-Blastcell-Timestamp": now,
        "X-Blastcell-Signature": "sha256="
        + hmac.digest(webhook.secret.encode(), f"{now}.".encode() + body, "sha256").hex(),
    }
    # No proxy and no redirect: either would lead to a host that nobody configured.
    with httpx2.stream(
        "POST", webhook.url, content=body, headers=headers, verify=context, trust_env=False, timeout=_SECONDS
    ) as answer:
        if not answer.is_success:
            raise OSError(f"It answered {answer.status_code}.")


def _syslog(address: str, context: ssl.SSLContext, store: Store, notice: Notice) -> None:
    """Send a notice to syslog, by RFC 5424. Its JSON is ASCII, so no file name can break the line."""
    message = _message(store, notice)
    url = urlsplit(address)
    priority = _SYSLOG_FACILITY + _SYSLOG_SEVERITIES[_standing(message)]
    head = f"<{priority}>1 {message['time']} {socket.gethostname()} blastcell - {message['event']} -"
    line = f"{head} {json.dumps(message)}".encode()
    if url.scheme == "unix":  # journald reads only the older form.
        with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as local:
            local.settimeout(_SECONDS)
            local.sendto(f"<{priority}>blastcell: {json.dumps(message)}".encode(), url.path)
    elif url.scheme == "udp":
        family, _, _, _, to = socket.getaddrinfo(url.hostname, url.port, type=socket.SOCK_DGRAM)[0]
        with socket.socket(family, socket.SOCK_DGRAM) as datagrams:
            datagrams.sendto(line, to)
    else:
        with socket.create_connection((url.hostname, url.port or 0), _SECONDS) as stream:
            if url.scheme == "tcp":
                stream.sendall(line + b"\n")
                return
            with context.wrap_socket(stream, server_hostname=url.hostname) as secured:
                secured.sendall(b"%d %s" % (len(line), line))  # RFC 5425
                with contextlib.suppress(OSError):
                    secured.unwrap()


def _answer(answers: Answers, store: Store, notice: Notice) -> None:
    facts = json.loads(notice.facts)
    if facts.get("review"):
        answers.answer(store, facts["id"])


def receivers(settings: NotifySettings) -> dict[str, Send]:
    """Return a sender for each receiver, under a stable name that reveals no secret from its URL."""
    if not (settings.syslog or settings.webhooks or settings.answers):
        return {}
    context = trusting(settings.authority, "notify.authority")
    found: dict[str, Send] = {"syslog": partial(_syslog, settings.syslog, context)} if settings.syslog else {}
    for webhook in settings.webhooks:
        digest = hashlib.sha256(f"{webhook.url} {webhook.only}".encode()).hexdigest()[:8]
        found[f"webhook {digest} to {urlsplit(webhook.url).hostname}"] = partial(_post, webhook, context)
    if settings.answers:
        found["answers to reporters"] = partial(_answer, Answers(settings.answers, context))
    return found


def _tell(store: Store, name: str, send: Send, retry_seconds: float) -> bool:
    """Send a receiver its next notice, and tell whether there may be more to send at once."""
    notices = Notices(store.db)
    if (notice := notices.next_due(name)) is None:
        return False
    try:
        send(store, notice)
    except (OSError, ValueError, httpx2.HTTPError, httpx2.InvalidURL) as error:
        warn(
            "notice not delivered", receiver=name, attempt=notice.attempts + 1, error=str(error) or type(error).__name__
        )
        notices.put_off(notice, min(_LONGEST_WAIT, 2 ** min(notice.attempts, 10)))
        if dropped := notices.drop_older(name, retry_seconds):
            warn("notices given up", receiver=name, count=dropped)
        return False
    notices.drop(notice)
    return True


def serve_notices(store: Store, settings: NotifySettings) -> None:
    """Serve each receiver in a thread. Return when one fails, so that the supervisor restarts the role."""

    def serve(name: str, send: Send) -> None:
        while True:
            with contextlib.suppress(ApplianceError):  # a locked database, or a full disk
                if _tell(store, name, send, 3600 * settings.retry_hours):
                    continue
            time.sleep(_LOOK_SECONDS)

    run_until_one_fails(partial(serve, name, send) for name, send in receivers(settings).items())

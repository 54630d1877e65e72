"""The sentences in which every rendering of a report says who sent a mail."""

from blastcell.model.display import defang
from blastcell.model.results.documents import Sender
from blastcell.model.results.report import Mail, Report


def checks_sentence(sender: Sender) -> str:
    """Describe the results of SPF, DKIM and DMARC, and who recorded them."""
    if not sender.authentication:
        return "No server of ours recorded SPF, DKIM or DMARC, so the sender's address is unconfirmed."
    results = ", ".join(f"{one.method.upper()} {one.result}" for one in sender.authentication)
    return f"{results}. {recorder_sentence(sender)}"


def recorder_sentence(sender: Sender) -> str:
    """Say which server recorded the results of SPF, DKIM and DMARC."""
    first = min(sender.authentication, key=lambda one: one.trusted)
    if first.trusted:
        return f"Recorded by our server {defang(first.by)}."
    if any(hop.trusted for hop in sender.route):
        return f"Claimed in the name of {defang(first.by)}, in a place where the sender could have written it."
    return f"Claimed by {defang(first.by)}, which no admin has named in mail.provider or mail.servers."


def origin_sentence(sender: Sender) -> str:
    """Say where a mail came in from outside, if its headers show that."""
    entry = sender.entry
    if entry is None:
        if not sender.route:
            return "It has no Received line, so its origin is unknown."
        if any(hop.trusted for hop in sender.route):
            return "No header shows it coming in from outside."
        return "No server on its route is one of ours, and none names an outside address."
    is_confirmed = any(hop.trusted for hop in sender.route)
    caveat = "" if is_confirmed else ". This is unconfirmed: no server on its route is one of ours."
    return f"{defang(entry.address)} ({defang(entry.host)}), to {defang(entry.by)}{caveat}"


def reporter_of(report: Report, mail: Mail) -> Mail | None:
    """Return the mail that forwards this one, if there is one."""
    if not mail.forwarded or mail.document is None:
        return None
    holder = report.documents[mail.document].parent
    return next((other for other in report.mail if other.document == holder), None)


def mail_rows(report: Report, mail: Mail) -> list[tuple[str, str]]:
    """Return a mail's labels and values, for formats that are only text."""
    rows = [("Subject", mail.header("Subject")), ("Date", mail.header("Date"))]
    if sender := mail.sender:
        rows += [
            ("From", defang(sender.address)),
            ("Shown as", sender.name),
            ("Replies to", ", ".join(map(defang, sender.reply_to))),
            ("Bounces to", defang(sender.return_path)),
            ("Came from", origin_sentence(sender)),
            ("Checks", checks_sentence(sender)),
        ]
    else:
        rows.append(("From", mail.header("From")))
    if reporter := reporter_of(report, mail):
        rows.append(("Forwarded by", f"{reporter.header('From')} ({mail.forwarded})"))
    return [(label, value) for label, value in rows if value]

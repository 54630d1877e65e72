"""The sentences in which every rendering of a report says who sent a mail, and what it asks for."""

from blastcell.model.display import defang, defang_within
from blastcell.model.results.documents import Sender
from blastcell.model.results.report import Mail, Report
from blastcell.model.results.sentences import ASKED_FOR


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


def history_sentence(sender: Sender) -> str:
    """Say what was known of a sender when its mail was judged."""
    history = sender.history
    if history is None:
        return ""
    earlier = "1 earlier mail" if history.earlier == 1 else f"{history.earlier:,} earlier mails"
    why_established = f"a mail of theirs was reviewed as clean in analysis {history.review}"
    sentences = {
        "ours": "One of our own addresses.",
        "established": f"Established: {why_established if history.review else 'an admin trusts its domain'}.",
        "flagged": f"A mail of theirs was reviewed as harmful in analysis {history.review}.",
        "seen": f"Seen in {earlier}, and not established by any review.",
        "first_contact": "First contact: no earlier mail from this address has been analysed.",
    }
    elsewhere = f" This name has come from {defang(history.usual_address)} before." if history.usual_address else ""
    return sentences[history.state] + elsewhere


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
            ("History", history_sentence(sender)),
        ]
    else:
        rows.append(("From", mail.header("From")))
    rows += [("Asks for", f'{ASKED_FOR[ask.kind]}: "{defang_within(ask.words)}"') for ask in mail.asks]
    if reporter := reporter_of(report, mail):
        rows.append(("Forwarded by", f"{reporter.header('From')} ({mail.forwarded})"))
    return [(label, value) for label, value in rows if value]

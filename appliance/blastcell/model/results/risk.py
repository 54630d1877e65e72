"""The order of the inbox. The verdict counts most, and the rest sorts the analyses that share one."""

from blastcell.model.results.documents import IN_CODE
from blastcell.model.results.report import Report

_OF_VERDICTS = {"malicious": 600, "suspicious": 400, "inconclusive": 200, "clean": 0}
_OF_A_POINT = 5
_EXPOSED = 1000


def risk(report: Report) -> int:
    """Return how urgently a report needs a review. One whose reporter fell for the mail comes before all others."""
    asks = [ask for mail in report.mail for ask in mail.asks]
    waiting = {link.group for link in report.links if not link.cleared and link.how != IN_CODE}
    senders = [mail.sender for mail in report.mail if mail.sender and not mail.wrapper]
    signs = (
        (_EXPOSED, any(mail.exposed for mail in report.mail)),
        (40, any(ask.pressing for ask in asks)),
        (30, any(document.active for document in report.documents)),
        (20, bool(asks)),
        (15, bool(waiting & {"unknown", "open"})),
        (10, any(not sender.authenticated for sender in senders)),
        (5, any(sender.history and sender.history.state == "first_contact" for sender in senders)),
    )
    return _OF_VERDICTS[report.verdict] + _OF_A_POINT * report.score + sum(weight for weight, holds in signs if holds)

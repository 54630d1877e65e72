"""Choosing the links of a mail that are visited without an analyst's asking."""

import re
from itertools import islice
from urllib.parse import unquote

from blastcell.config.settings import Settings
from blastcell.model.job import is_url
from blastcell.model.results.documents import LINK_GROUPS, Link
from blastcell.model.results.report import Report

_FOLLOWED_BY_HAND = ("link", "text", "qr")
# Opening such a link would act in the recipient's name, or use it up.
_ACTS = re.compile(
    r"unsub|opt[\W_]?out|abmeld|abbestell|d[eé]sabon|d[eé]sinscri|\bbaja\b|afmeld|disiscri|descadastr|отписа|配信停止|退订"
    r"|confirm|verify[\W_]?e?-?mail|activat|reset|magic|one[\W_]?time|token|\botp\b|nonce|[?&]code="
    r"|accept|decline|approve|reject|rsvp|invit",
    re.IGNORECASE,
)


def _may_act(link: Link, report: Report) -> bool:
    """Tell whether a link looks like one that unsubscribes, or that works only once."""
    to_unsubscribe = (
        value for mail in report.mail for name, value in mail.headers if name.lower() == "list-unsubscribe"
    )
    path = unquote(link.url.partition(link.host)[2])
    return bool(_ACTS.search(f"{path} {link.text}")) or any(link.url in value for value in to_unsubscribe)


def links_to_visit(report: Report, settings: Settings) -> list[str]:
    """List the links to visit, the odd ones first. There are none unless an admin has configured live links."""
    asks = [ask for mail in report.mail for ask in mail.asks]
    is_a_reset = any(ask.kind == "sign_in" for ask in asks) and not any(ask.pressing for ask in asks)
    if not (report.mail and settings.mail.visit_links and settings.live_network()) or is_a_reset:
        return []
    acting = {link.url for link in report.links if _may_act(link, report)}
    waiting = [link for link in report.links if link.how in _FOLLOWED_BY_HAND and not link.cleared]
    waiting.sort(key=lambda link: LINK_GROUPS.index(link.group))
    urls = dict.fromkeys(link.url for link in waiting if link.url.startswith("http") and is_url(link.url))
    return list(islice((url for url in urls if url not in acting), settings.limits.link_visits))

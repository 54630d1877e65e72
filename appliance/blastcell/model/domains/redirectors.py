"""Addresses that count a click, and then send the reader wherever somebody else has chosen."""

import re

from blastcell.model.domains.reputation import is_popular
from blastcell.model.domains.sites import is_under, site_of

_OF_MAILING_SERVICES = """
    awstrack.me sendgrid.net mandrillapp.com list-manage.com rs6.net mjt.lu mailgun.org sparkpostmail.com pstmrk.it
    klclick.com klclick1.com hubspotlinks.com sendibt2.com sendibt3.com sendibm1.com exct.net createsend.com
    createsend1.com cmail19.com cmail20.com acemlna.com mlsend.com aweber.com googleadservices.com
"""
_REDIRECTING = re.compile(r"/(url|amp|redir(ect)?|ck|out|away|slink|click|l\.php)(/|\.|\Z)", re.IGNORECASE)


def counts_clicks(host: str, path: str) -> bool:
    """Tell whether an address is a mailing service's, or the redirector of a popular site."""
    if is_under(host, _OF_MAILING_SERVICES.split()):
        return True
    return bool(_REDIRECTING.match(path)) and is_popular(site_of(host))

"""The DNS query in a web request: in RFC 8484's two forms, or in the JSON form that public resolvers offer."""

import base64
import re
from typing import NamedTuple
from urllib.parse import parse_qsl

import dns.exception
import dns.message
import dns.rdatatype

from blastcell.network._signatures import DNS_QUERY

_RESOLVER = re.compile(r"/(dns-query|resolve|doh)/?$")


class Asked(NamedTuple):
    message: bytes
    wants_json: bool = False


def asked_in(url: str, body: bytes) -> Asked | None:
    """Return the DNS query in a web request, or None if it has none."""
    if DNS_QUERY.match(body):
        return Asked(body)
    path, _, query = url.partition("?")
    try:
        fields = dict(parse_qsl(query, max_num_fields=64))
        if "dns" in fields and DNS_QUERY.match(message := base64.urlsafe_b64decode(fields["dns"] + "==")):
            return Asked(message)
        if "name" in fields and _RESOLVER.search(path):
            kind = fields.get("type", "A")
            wanted = dns.rdatatype.from_text(f"TYPE{kind}" if kind.isdecimal() else kind)
            return Asked(dns.message.make_query(fields["name"], wanted).to_wire(), wants_json=True)
    except (dns.exception.DNSException, ValueError):
        return None
    return None

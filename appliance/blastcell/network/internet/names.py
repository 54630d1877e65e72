"""The simulated internet's DNS: every name exists, and always has the same address."""

import hashlib
import ipaddress
import json
from collections.abc import Callable

import dns.exception
import dns.flags
import dns.message
import dns.rdatatype
import dns.rrset

from blastcell.model.machine import PUBLIC_ADDRESS

# Reserved for benchmarking, so it is never a real host, nor a documentation address that a sample names itself.
_ADDRESSES = ipaddress.IPv4Network("198.18.0.0/15")
_TTL = 300
_TELLS_THE_ASKER = ("myip.opendns.", "o-o.myaddr.", "whoami.")


def address_for(name: str) -> str:
    if name.lower().startswith(_TELLS_THE_ASKER):
        return PUBLIC_ADDRESS
    digest = hashlib.sha256(name.lower().rstrip(".").encode()).digest()
    return str(_ADDRESSES[(int.from_bytes(digest[:3]) % 512) << 8 | 1 + digest[3] % 254])


def answer(query: bytes, resolved: Callable[[str, str], None] = lambda name, address: None) -> bytes | None:
    """Return the reply to one DNS message, or None if it is not a query."""
    try:
        request = dns.message.from_wire(query, ignore_trailing=True)
        if not request.question:
            return None
        reply = dns.message.make_response(request, recursion_available=True)
        for question in request.question[:1]:
            name = question.name.to_text()
            resolved(name.rstrip(".").lower(), address_for(name))
            values = {
                dns.rdatatype.A: address_for(name),
                dns.rdatatype.MX: f"10 {name}",
                dns.rdatatype.NS: name,
                dns.rdatatype.TXT: f'"{PUBLIC_ADDRESS}"' if address_for(name) == PUBLIC_ADDRESS else '"v=spf1 -all"',
            }
            if value := values.get(question.rdtype):
                reply.answer.append(dns.rrset.from_text(question.name, _TTL, "IN", question.rdtype, value))
        return reply.to_wire()
    except (dns.exception.DNSException, ValueError):
        return None


def answer_as_json(query: bytes, resolved: Callable[[str, str], None]) -> bytes:
    """Answer a query that we built ourselves, in the JSON form of public resolvers."""
    reply = dns.message.from_wire(answer(query, resolved) or query)
    questions = [{"name": str(one.name), "type": one.rdtype} for one in reply.question]
    answers = [{"name": str(one.name), "type": one.rdtype, "TTL": _TTL, "data": str(one[0])} for one in reply.answer]
    return json.dumps({"Status": 0, "Question": questions, "Answer": answers}).encode()

"""The answers that clients expect when they check that they are online, or ask for their own address."""

import json
import re

from blastcell.model.job import staged_url_key
from blastcell.model.machine import PUBLIC_ADDRESS
from blastcell.network.internet._content import Served

_NOTHING = Served("", b"")
_LOCATION = {
    **dict.fromkeys(("ip", "query", "origin", "ip_addr"), PUBLIC_ADDRESS),
    **dict.fromkeys(("country", "countryCode", "country_code"), "NL"),
    "city": "Amsterdam",
    "status": "success",
    "success": True,
}
_AS_JSON = Served("application/json", json.dumps(_LOCATION).encode() + b"\n")
_ASKS_ITS_ADDRESS = re.compile(
    r"ifconfig\.|ipify|icanhazip|ipinfo|ip-api|ipapi\.|ipwho|geoip|ident\.me|checkip|my-?ip|ipecho|/ip$"
)


def _text(text: str, kind: str = "plain") -> Served:
    return Served(f"text/{kind}", text.encode())


# By the end of the URL, without its scheme and query. The first that fits is taken.
_ANSWERS = {
    r"/gen(erate)?_?204|^connectivity-check\.[^/]+/?": _NOTHING,
    r"/success\.txt": _text("success\n"),
    r"/ncsi\.txt": _text("Microsoft NCSI"),
    r"/connecttest\.txt": _text("Microsoft Connect Test"),
    r"/hotspot-detect\.html|/library/test/success\.html|^captive\.apple\.[^/]+/?": _text(
        "<HTML><HEAD><TITLE>Success</TITLE></HEAD><BODY>Success</BODY></HTML>\n", "html"
    ),
    r"/check_network_status\.txt|/nm-check\.txt|^network-test\.[^/]+/nm": _text("NetworkManager is online\n"),
    r"/static/hotspot\.txt": _text("OK\n"),
    r"/cdn-cgi/trace": _text(f"ip={PUBLIC_ADDRESS}\nloc=NL\n"),
    r"^checkip\.dyndns\.[^/]+/?": _text(f"<html><body>Current IP Address: {PUBLIC_ADDRESS}</body></html>\r\n", "html"),
    r"^(ipinfo\.|ipwho\.|api\.myip\.)[^/]+/?|^httpbin\.[^/]+/ip": _AS_JSON,
    r"^(ipinfo|ipapi|ifconfig)\.[^/]+/country(_code|-iso)?/?": _text("NL\n"),
}


def answer_check(url: str) -> Served | None:
    """Answer a connectivity check, or return None if the URL is not one. No media type means no content."""
    key = staged_url_key(url).lower()
    path = key.partition("?")[0]
    for pattern, served in _ANSWERS.items():
        if re.search(f"(?:{pattern})$", path):
            return served
    if not _ASKS_ITS_ADDRESS.search(path):
        return None
    ends_its_line = not re.search(r"ipify|ident\.me|ifconfig\.me|ipinfo|ipecho", path)
    return _AS_JSON if "json" in key else _text(PUBLIC_ADDRESS + ("\n" if ends_its_line else ""))

"""Finding addresses in text, and reading them as a browser does."""

import re
from collections.abc import Iterator

import ada_url

from blastcell.model.display import refang

_LABEL = r"[^\W_][\w-]{0,62}"
_STOPS = r"\s<>\"\x00-\x1f\x7f\ufffd\u3001\u3002\uff0c\uff08\uff09\u300c\u300d\u201c\u201d\xab\xbb"
_WITH_SCHEME = r"(?:https?|hxxps?|ftp|(?<![\w+.-])[a-z][a-z0-9+-]{1,20}):(?://|(?<=http:)\\\\|(?<=https:)\\\\)"
_HANDLER = r"\b(?:ms-[a-z-]{3,20}|search-ms):(?=[a-z/])"
_IN_PROSE = re.compile(
    rf"(?:{_WITH_SCHEME}|{_HANDLER}|(?<![\w@./-])www\.(?={_LABEL}\.\w)|(?<![\w\\])\\\\(?=\w[\w.@-]*\\))[^{_STOPS}]+"
    rf"|(?<![\w@./\\:-])(?:[a-z0-9][a-z0-9-]{{0,62}}\.){{1,8}}(?:com|net|org|io|co|ly|me|info|app|xyz|top|ru|cn|de|uk"
    rf"|example|test)/[^{_STOPS}]+",
    re.IGNORECASE,
)
_IN_CODE = re.compile(
    rf"(?:{_WITH_SCHEME}|{_HANDLER}|(?<![\w\\])\\\\(?={_LABEL}\.\w[\w.@-]*\\))[^{_STOPS}'`|^]+", re.IGNORECASE
)
# They name a vocabulary, and nothing fetches them.
_NAMESPACE = re.compile(
    r"https?://(www\.w3\.org|schemas\.(microsoft\.com|openxmlformats\.org|xmlsoap\.org)|ns\.adobe\.com|purl\.org"
    r"|www\.apple\.com/DTDs|www\.xfa\.org|(www\.)?openoffice\.org/20\d\d)/",
    re.IGNORECASE,
)
_LEADS_NOWHERE = re.compile(
    r"(mailto|tel|sms|callto|sip|cid|mid|urn|about|geo):|file:/*[a-z][:|]|file:///(?![/\\])", re.I
)
_SCHEME = re.compile(r"[a-z][a-z0-9+-]{1,30}:", re.IGNORECASE)
_BEGINS_WITH_HOST = re.compile(
    rf"www\.{_LABEL}\.|({_LABEL}\.)+[a-z]{{2,24}}(:\d+)?/|({_LABEL}\.)+(com|net|org|example|test)([?#]|\Z)", re.I
)
_SHARE = re.compile(r"(?:file:[/\\]*?)?(?:\\\\|////)(?:[?.]\\UNC\\)?([^\\/@]+)(?:@ssl)?(?:@\d+)?(.*)", re.I | re.S)
_PAIRS = {")": "(", "]": "[", "}": "{"}
_PUNCTUATION = ".,;:!?'*\u2019\u2026"


def _trimmed(address: str) -> str:
    """Trim a sentence's punctuation from a URL. A bracket that the URL opened is part of it."""
    spare = {closing: address.count(closing) - address.count(opening) for closing, opening in _PAIRS.items()}
    end = len(address)
    while end and (address[end - 1] in _PUNCTUATION or spare.get(address[end - 1], 0) > 0):
        end -= 1
        if address[end] in spare:
            spare[address[end]] -= 1
    return address[:end]


def addresses_in(text: str) -> Iterator[str]:
    """Yield the addresses in a text that a mail program would make links of, and those that are defanged."""
    for match in _IN_PROSE.finditer(text):
        address = refang(match[0]) if "[.]" in match[0] or match[0][:4].lower() == "hxxp" else match[0]
        for piece in re.split(r"\]\((?=https?://)", address):  # Markdown puts two in one word.
            yield _trimmed(piece)


def addresses_in_code(text: str) -> Iterator[str]:
    for match in _IN_CODE.finditer(text.replace("\\/", "/")):
        if not _NAMESPACE.match(match[0]):
            yield _trimmed(re.split(r"\)[;.&,]|;(?=\$|[A-Za-z]+-[A-Za-z]+\b(?!=))", match[0])[0])


def tidied(written: str) -> str:
    """Drop what a browser drops from an address: tabs and line ends anywhere, and controls and spaces around it."""
    return re.sub(r"[\t\r\n]", "", written).strip("".join(map(chr, range(33))) + "\xa0\ufeff")


def as_url(written: str) -> str | None:
    """Return an address as a URL with a scheme, or None if it leads to no other machine or program."""
    address = tidied(written)
    if share := _SHARE.match(address):
        return f"file://{share[1]}{share[2]}".replace("\\", "/")
    if re.match(r"[/\\]{2}", address):
        return "https://" + address.lstrip("/\\")
    if _BEGINS_WITH_HOST.match(address):
        return f"http://{address}"
    has_a_scheme = _SCHEME.match(address) and not address.endswith(":")
    return address if has_a_scheme and not _LEADS_NOWHERE.match(address) else None


def host_of(url: str) -> str:
    """Return the host that a browser would contact: in lower case, in punycode, and with a number as an address."""
    try:
        return ada_url.URL(url).hostname.strip("[]").rstrip(".").lower()[:253]
    except ValueError:
        return ""


def against(base: str, relative: str) -> str:
    """Resolve a relative address against a page's base."""
    try:
        return ada_url.join_url(base, relative)
    except ValueError:
        return relative

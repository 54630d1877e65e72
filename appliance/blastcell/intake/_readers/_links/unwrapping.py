"""Finding where a link leads from its URL alone: past the rewriting of mail gateways, and through redirects."""

import base64
import contextlib
import re
import string
from collections.abc import Iterator
from typing import NamedTuple
from urllib.parse import unquote

from blastcell.intake._readers._links.urls import as_url, host_of

# Services that only pass a visitor on, by host and path. Under a reserved name, which nobody can register, each stands
# for itself in tests and in training material.
_GATEWAYS = {
    r"(.+\.)?safelinks\.protection\.(outlook|office365)": ("com|us", r"/(ap/[\w-]+/)?\?"),
    r"statics\.teams\.cdn\.office": ("net", "/evergreen-assets/safelinks/"),
    r"urldefense(\.proofpoint)?": ("com|us", "/v[123]/"),
    r"linkprotect\.cudasvc": ("com", r"/url\?"),
    r"secure-web\.cisco": ("com", "/"),
    r"[\w-]+\.protection\.sophos": ("com", r"/?\?"),
    r"[\w.-]+\.trendmicro": ("com", "/wis/clicktime/"),
    r"clicktime\.symantec": ("com", "/"),
    r"protect2?\.fireeye": ("com", "/"),
    r"(protect|url)\.(checkpoint|avanan)": ("com|click", "/v2/"),
    r"(www\.)?google": ("com", r"/(url\?|amp/)"),
    r"lm?\.facebook": ("com", r"/l\.php\?"),
}
_GATEWAY = re.compile(
    "|".join(rf"(?:{host}\.(?:{ends}|example|test) {path})" for host, (ends, path) in _GATEWAYS.items())
)
_WEB = re.compile(r"(https?|ftp|file)://|www\.\w|\\\\\w", re.IGNORECASE)
_AFTER_HOST = re.compile(r"[a-z]+://[^/\\?#]*(.*)", re.IGNORECASE | re.DOTALL)
_RUN_LENGTHS = string.ascii_uppercase + string.ascii_lowercase + string.digits + "-_"
_MAX_DEPTH = 8
_MAX_TARGETS = 8


class Destination(NamedTuple):
    """A URL that a link leads to. `via` lists the URLs that wrapped it, from the outside in."""

    url: str
    via: tuple[str, ...]


def _from_base64(text: str) -> str:
    with contextlib.suppress(ValueError):
        return base64.urlsafe_b64decode(text.rstrip("=") + "===").decode()
    return ""


def _proofpoint_3(escaped: str, spared: str) -> str:
    """Decode a Proofpoint v3 URL. Each * stands for the next character of `spared`, and ** for a run of bytes."""
    left = bytearray(_from_base64(spared).encode())

    def restore(mark: re.Match[str]) -> str:
        count = _RUN_LENGTHS.index(mark[1]) + 2 if mark[1] else 1
        taken = left[:count].decode(errors="ignore")
        del left[: len(taken.encode())]
        return taken or mark[0]

    return re.sub(r"^(\w+:/)(?!/)", r"\1/", re.sub(r"\*(?:\*([A-Za-z0-9_-]))?", restore, escaped))


def _by_own_format(rest: str, host: str) -> str | None:
    """Return the target of a gateway that has an encoding of its own."""
    if found := re.match(r"/v3/__(.+?)__;([\w-]*)", rest):
        return _proofpoint_3(found[1], found[2])
    if found := re.match(r"/v2/url\?(?:.*?&)?u=(\w+-3A[^&]+)", rest):
        return unquote(found[1].replace("-", "%").replace("_", "/"))
    if found := re.match(r"/v2/(?:r\d+/)?___(.+)___\.", rest):
        return re.sub(r"^(\w+)%3A", r"\1:", found[1], flags=re.IGNORECASE)
    if found := re.match(r"/amp/(s/)?(.+)", rest) if "google." in host else None:
        return f"http{'s' if found[1] else ''}://{unquote(found[2])}"
    if found := re.search(r"[?&]domain=([\w.-]+)", rest) if "mimecast" in host else None:
        return f"http://{found[1]}/"  # The rest of the target is known only to the gateway.
    return None


def _carried(rest: str) -> Iterator[str]:
    """Yield the URLs in a parameter, a fragment or the path, whether plain, escaped, or in base64."""
    path, *parameters = re.split(r"[?&#]", rest)
    if found := re.search(r"/(https?:/)/?(.+)", path, re.IGNORECASE):
        yield f"{found[1]}/{found[2]}{rest[len(path) :]}"
        return
    for value in (*path.split("/"), *(one.partition("=")[2] or one for one in parameters)):
        once = unquote(value)
        in_base64 = re.search(r"aHR0c[\w+/-]+", once)
        readings = (once, unquote(once), _from_base64(in_base64[0]) if in_base64 else "")
        if target := next(filter(_WEB.match, readings), None):
            yield target


def _targets(url: str, rest: str, host: str) -> list[str]:
    if not rest and (nested := re.search(r"(https?://|\\\\\w)[^|&!\s]+", unquote(url).partition(":")[2], re.I)):
        return [nested[0]]  # It is for another program, as in ms-word:ofe|u|https://…
    own = _by_own_format(rest, host)
    return [own] if own else list(dict.fromkeys(_carried(rest)))[:_MAX_TARGETS]


def destinations(url: str, via: tuple[str, ...] = ()) -> Iterator[Destination]:
    """Yield where a URL may lead. A known gateway is skipped, but any other redirect counts, as it may not pass on."""
    after_host = _AFTER_HOST.match(url)
    rest = after_host[1] if after_host else ""
    host = host_of(url)
    written = _targets(url, rest, host) if len(via) < _MAX_DEPTH else []
    targets = [target for target in map(as_url, written) if target and len(target) < len(url)]
    if not (targets and _GATEWAY.match(f"{host} {rest}")):
        yield Destination(url, via)
    for target in targets:
        yield from destinations(target, (*via, url))

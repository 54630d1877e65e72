"""Wallets and mining pools that turn up in commands, written files and traffic."""

import hashlib
import re
from collections.abc import Iterable, Iterator

from blastcell.model.evidence import Event

_BASE58 = "123456789ABCDEFGHJKLMNPQRSTUVWXYZabcdefghijkmnopqrstuvwxyz"
_WALLET = re.compile(
    rf"\b(?:[48][0-9AB][{_BASE58}]{{93}}|0x[0-9a-fA-F]{{40}}|bc1[qp][02-9ac-hj-np-z]{{38,58}}|[13][{_BASE58}]{{25,34}})\b"
)
_POOL = re.compile(r"stratum\d?\+(?:tcp|ssl|tls)://([\w.-]{1,253}:\d{1,5})")
_POOL_OPTION = re.compile(r"""(?:\s-o\s+|--url[= ]|"url":\s*")([\w.-]{1,253}:\d{2,5})\b""")
_STRATUM = re.compile(r'"method": ?"(mining\.|login")')
_MAX_MENTIONS = 200


def _is_sound(wallet: str) -> bool:
    """Tell whether a wallet address is valid. Old Bitcoin addresses look like any word, so their checksum is tested."""
    if wallet[0] not in "13":
        return True
    number = sum(_BASE58.index(digit) * 58**exponent for exponent, digit in enumerate(reversed(wallet)))
    raw = (number % 256**25).to_bytes(25)
    return hashlib.sha256(hashlib.sha256(raw[:21]).digest()).digest()[:4] == raw[21:]


def _in_event(event: Event) -> Iterator[tuple[str, str]]:
    for name in event.details.keys() & {"command", "text", "data", "body"}:
        text = event.details[name]
        wallets = list(filter(_is_sound, _WALLET.findall(text)))
        yield from (("wallet", wallet) for wallet in wallets)
        for pattern in (_POOL, _POOL_OPTION) if wallets else (_POOL,):
            yield from (("mining_pool", pool) for pool in pattern.findall(text))
        if event.action == "flow" and _STRATUM.search(text):
            address, _, port = event.subject.partition(":")[2].rpartition(":")
            yield "mining_pool", f"{address if event.details['host'] == 'none' else event.details['host']}:{port}"


def mentions(events: Iterable[Event]) -> tuple[tuple[str, str], ...]:
    return tuple(sorted({found for event in events if event.details for found in _in_event(event)}))[:_MAX_MENTIONS]

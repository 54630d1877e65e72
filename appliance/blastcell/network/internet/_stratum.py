"""A mining pool's greeting, in Monero's and Bitcoin's dialects of Stratum. Any wallet may log in."""

import json
from typing import Any

from blastcell.network.internet._peer import Peer

_IDLE_SECONDS = 5
_MAX_LINE = 1 << 16
_JOB = {"job_id": "1", "blob": "1010" + "00" * 74, "target": "01000000", "height": 1, "seed_hash": "00" * 32}
_RESULTS: dict[str, Any] = {
    "login": {"id": "1", "job": _JOB | {"algo": "rx/0"}, "status": "OK"},
    "keepalived": {"status": "KEEPALIVED"},
    "submit": {"status": "OK"},
    "mining.subscribe": [[["mining.set_difficulty", "1"], ["mining.notify", "1"]], "00000001", 4],
}


def _reply(line: bytes) -> bytes:
    try:
        call = json.loads(line)
        reply = {"id": call.get("id"), "jsonrpc": "2.0", "error": None, "result": _RESULTS.get(call["method"], True)}
    except (ValueError, KeyError, TypeError, AttributeError, RecursionError):
        return b""
    return json.dumps(reply).encode() + b"\n"


async def serve_stratum(peer: Peer, data: bytes) -> None:
    pending = b""
    while data and len(pending) < _MAX_LINE:
        *lines, pending = (pending + data).split(b"\n")
        await peer.write(b"".join(map(_reply, lines)))
        data = await peer.read(_IDLE_SECONDS * peer.world.time_scale)

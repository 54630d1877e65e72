"""Telling the host what happened, one JSON object to a line. blastcell/model/guest/visit.py is the other side."""

import json

_MAX_TEXT = 1 << 16
_told: set[str] = set()


def tell(what: str, subject: str = "", **details: object) -> None:
    """Tell the host of something that happened, unless it has been told already."""
    texts = {name: str(value)[:_MAX_TEXT] for name, value in details.items()}
    note = json.dumps({"what": what, "subject": subject[:_MAX_TEXT], "details": texts}, ensure_ascii=False)
    if note not in _told:
        _told.add(note)
        print(note.encode(errors="replace").decode(), flush=True)

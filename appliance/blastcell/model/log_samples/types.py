"""Logs and captures: samples that record what another machine did. docs/logs.md describes them."""

import re
import time

EVENT_LOG = "Windows event log"
AUDIT_LOG = "audit log"
CAPTURE = "packet capture"
LOG_TYPES = (EVENT_LOG, AUDIT_LOG, CAPTURE)
LOG_PHASE = "log"
HEAD_BYTES = 1 << 16  # This much of a file tells whether it is one.
SCANNED_BYTES = 128 << 20  # The rules for content see this much of one.
_BYTES_IN_A_STAGE = 256 << 20
_SHARE_OF_A_STAGE = 0.6  # Reading stops after this share of its time limit, so that what was read is still judged.

_CAPTURE_START = re.compile(
    rb"(\xd4\xc3|\x4d\x3c)\xb2\xa1\x02\0|\xa1\xb2(\xc3\xd4|\x3c\x4d)\0\x02"
    rb"|\n\r\r\n.{4}(\x4d\x3c\x2b\x1a|\x1a\x2b\x3c\x4d)",
    re.DOTALL,
)
_AUDIT_RECORD = re.compile(r"(node=\S+ )?type=\S+ msg=audit\(")
BETWEEN_AUDIT_RECORDS = re.compile(r"(----|time->.*|)\Z")  # as ausearch writes it


def stages_for(size: int) -> int:
    """Return how many times a stage's time limit a log of this size is given."""
    return 1 + size // _BYTES_IN_A_STAGE


def deadline_for(size: int, stage_seconds: float) -> float:
    """Return the monotonic time at which to stop reading a log that is begun now."""
    return time.monotonic() + _SHARE_OF_A_STAGE * stages_for(size) * stage_seconds


def text_encoding(head: bytes) -> str:
    """Return the encoding of an audit log. A shell on Windows saves what it is piped as UTF-16."""
    return "utf-16" if head.startswith((b"\xff\xfe", b"\xfe\xff")) else "utf-8-sig"


def _is_an_audit_log(head: bytes) -> bool:
    """Tell whether every line is a record, so that a script cannot pass for a log by beginning as one."""
    lines = re.split(r"[\r\n]+", head.decode(text_encoding(head), "replace"))
    whole_lines = lines[:-1] if len(head) >= HEAD_BYTES else lines
    records = [line for line in map(str.strip, whole_lines) if not BETWEEN_AUDIT_RECORDS.match(line)]
    return bool(records) and all(map(_AUDIT_RECORD.match, records))


def log_type(head: bytes) -> str | None:
    """Return the type of a log or a capture, by its first HEAD_BYTES. Return None for any other file."""
    if head.startswith(b"ElfFile\0"):
        return EVENT_LOG
    if _CAPTURE_START.match(head):
        return CAPTURE
    return AUDIT_LOG if _is_an_audit_log(head[:HEAD_BYTES]) else None

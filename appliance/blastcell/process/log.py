"""The service's log: one JSON object to a line, on stderr, so that text from a sample cannot forge a line."""

import json
import logging
import sys
import time

from blastcell.model.display import timestamp

_logger = logging.getLogger("blastcell")
_logger.addHandler(logging.NullHandler())  # A command in a shell says things in its own way.


class _JsonLines(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        line = {"time": timestamp(time.time()), "level": record.levelname.lower(), "event": record.getMessage()}
        line |= getattr(record, "fields", {})
        if record.exc_info:
            line["traceback"] = self.formatException(record.exc_info)
        return json.dumps(line, default=str)


def start_logging() -> None:
    """Send the log to stderr, one JSON object to a line."""
    handler = logging.StreamHandler(sys.stderr)
    handler.setFormatter(_JsonLines())
    logging.basicConfig(handlers=[handler], level=logging.WARNING, force=True)
    _logger.setLevel(logging.INFO)


def log(event: str, **fields: object) -> None:
    """Log something that happened in the ordinary way."""
    _logger.info(event, extra={"fields": fields})


def warn(event: str, *, traceback: bool = False, **fields: object) -> None:
    """Log something that went wrong. With `traceback`, add that of the exception being handled."""
    _logger.warning(event, extra={"fields": fields}, exc_info=traceback)
